// The browser is slow, and serve_test.go restarts a server under the race detector.

//go:build !race

package main

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/pawl/pawl/internal/browsertest"
	"github.com/pawl/pawl/internal/teststore"
)

// testdata/console.mjs keeps one page open, and asks for each of these steps by its name.
func TestTheConsoleOutlivesAKilledServer(t *testing.T) {
	browsertest.Need(t)
	needUnix(t)
	const token = "c2VzYW1l+/=="
	u, model := newUser(t), newChatServer(t)
	u.store, u.env = teststore.New(t, "sqlite").Location, []string{"PAWL_TOKEN=" + token}
	serve := model.with("serve", "--workspace=.", "--indeterminate=hold")
	s := u.served(serve...)
	start := func(args ...string) {
		s.process = u.start(append(args, "--listen="+strings.TrimPrefix(s.url, "http://"))...)
		t.Cleanup(s.kill)
		s.stdout.await(t, "\n")
	}
	steps := map[string]func(){
		"kill": func() {
			s.kill()
			if strings.Contains(s.stdout.String()+s.stderr.String(), token) {
				t.Errorf("the token is in the log:\n%s%s", s.stdout, s.stderr)
			}
		},
		"start":         func() { start(serve...) },
		"start-another": func() { start("serve", u.script(`{"text": "Hi."}`)) },
		"begin":         func() { model.next().say("Lost words") },
		"call": func() {
			model.next().say("One moment.").use("shell", `{"command": "echo x >> ran; echo working; for i in $(seq 900); do [ -e done ] && break; sleep 0.1; done"}`)
		},
		"release": func() { u.write("done", "") },
		"answer": func() {
			call := model.next()
			contains(t, call.request, "It went through")
			call.say("All done.").finish("stop")
		},
	}
	control := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { steps[r.URL.Path[1:]]() }))
	defer control.Close()
	browsertest.Run(t, "testdata/console.mjs", map[string]string{"url": s.url, "control": control.URL, "token": token})
	equal(t, "the command's runs", u.read("ran"), "x\n")
}
