package main

import (
	"context"
	"path/filepath"
	"slices"
	"testing"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/store/jsonl"
	"github.com/pawl/pawl/tool"
)

func TestInvoke(t *testing.T) {
	u := newUser(t)
	invoke := []string{"invoke", u.script(sayHello), "--workspace=.", "--session=s"}
	u.pawl(2, append(invoke, "absent")...).said("no tool named")
	u.pawl(2, append(invoke, "read_file", "{")...).said("not JSON: unexpected end")
	held := u.pawl(3, append(invoke, "write_file", `{"path": "note", "content": "A word"}`)...)
	u.pawl(0, held.decision()...)
	u.pawl(0, held.pasted()...)
	read := slices.Concat(invoke, []string{"read_file", `{"path": "note"}`})
	contains(t, u.pawl(0, read...).stdout.String(), "A word")
	contains(t, u.json(0, read...)("text"), "A word")
	u.pawl(1, append(invoke, "read_file", `{"path": "absent"}`)...).said("tool_failed")
	u.pawl(2, "revise", "s").said("no prompt to revise")
}

func TestComplete(t *testing.T) {
	u := newUser(t)
	backend, err := jsonl.Open(filepath.Join(u.dir, u.store))
	if err != nil {
		t.Fatal(err)
	}
	tokens := make(chan string, 1)
	agent := pawl.New(nil, pawl.Store(backend), pawl.Tools(tool.New("flow", "", func(ctx context.Context, _ struct{}) (string, error) {
		return tool.Await[string](ctx, "hook", func(_ context.Context, token string) error {
			tokens <- token
			return nil
		})
	}, tool.Steps())))
	if _, err := agent.Session("s").Invoke(t.Context(), "flow", nil, pawl.Input{}); err != nil {
		t.Fatal(err)
	}
	token := <-tokens
	equal(t, "closing", []error{agent.Close(t.Context()), backend.Close()}, []error{nil, nil})

	u.pawl(2, "complete", token)
	u.pawl(1, "complete", "wrong", "paid").said("no call has this token")
	u.pawl(0, "complete", token, "paid").printed("completed c1:hook in session s\n")
	u.stdin = token + "\n"
	equal(t, "a repeat", u.json(0, "complete", "-", "paid")(), `{"call":"c1:hook","session":"s"}`)
	u.pawl(1, "complete", "-", "--error=Declined.")
	equal(t, "the step", u.json(0, "show", "s", "--call=c1")("steps", 0, "outcome"), "success")
}
