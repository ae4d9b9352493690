package main

import (
	"fmt"
	"os/exec"
	"testing"

	"github.com/pawl/pawl/internal/testenv"
)

// The server is killed while the run is held, and again in the middle of a reply.
func TestAnAGUIClientOutlivesTheServer(t *testing.T) {
	needUnix(t)
	modules := testenv.Need(t, "PAWL_TEST_NODE")
	u, model := newUser(t), newChatServer(t)
	u.env = []string{"PAWL_TOKEN=t"}

	cmd := exec.CommandContext(t.Context(), "node", "testdata/agui_test.mjs", modules)
	out := newOutput()
	cmd.Stdout, cmd.Stderr = out, out
	urls, err := cmd.StdinPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	serve := func() served {
		s := u.served(model.with("serve", "--workspace=.")...)
		fmt.Fprintln(urls, s.url)
		return s
	}

	u.write("in.txt", "milk")
	s := serve()
	model.next().use("read_file", `{"path":"in.txt"}`)
	model.next().use("locate", `{}`)
	model.next().use("write_file", `{"path":"out.txt","content":"eggs"}`)
	out.await(t, "is held")
	s.kill()

	s = serve()
	model.next().say("Lost ")
	out.await(t, "has half a reply")
	equal(t, "the file", u.read("out.txt"), "eggs")
	u.write("out.txt", "not written again")
	s.kill()

	serve()
	call := model.next().say("Found ")
	out.await(t, "has picked it up")
	call.say("it.").finish("stop")
	if urls.Close(); cmd.Wait() != nil {
		t.Errorf("the client failed:\n%s", out)
	}
	equal(t, "the file", u.read("out.txt"), "not written again")
}
