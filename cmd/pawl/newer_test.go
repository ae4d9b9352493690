package main

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pawl/pawl/fsm"
	"github.com/pawl/pawl/internal/journaltest"
	"github.com/pawl/pawl/internal/teststore"
	"github.com/pawl/pawl/store"
)

func TestASessionOfNewerRulesIsRefusedByName(t *testing.T) {
	u := newUser(t)
	u.env = []string{"PAWL_TOKEN=t"}
	model := u.script(writeNote, sayDone)
	for _, session := range []string{"newer", "other"} {
		u.pawl(3, "run", model, "--workspace=.", "--session="+session, "Go")
	}
	backend := teststore.Store{Location: filepath.Join(u.dir, u.store)}.Open(t)
	journaltest.StepUnderNewerRules(t, backend, store.Ref{Name: "newer"})
	export := u.pawl(0, "export", "newer").stdout.String()
	contains(t, export, "teleport")
	u.write("newer.jsonl", export)

	rules := fmt.Sprint("written under rules ", fsm.Rules+1)
	for _, command := range []string{
		"show newer", "replay newer", "replay --file=newer.jsonl", "export newer --redact", "import newer.jsonl --namespace=elsewhere",
		"resume newer --workspace=.", "approve newer c1", "abort newer", "fork newer", "leaves newer", "delete newer --yes",
		"gc --older-than=0s", "run Hi --session=newer " + model,
	} {
		u.pawl(1, strings.Fields(command)...).said(rules, "upgrade Pawl")
	}
	for _, list := range []string{"sessions", "pending"} {
		contains(t, u.pawl(1, list).said(rules).stdout.String(), "other")
	}
	equal(t, "the replay", u.json(1, "replay", "newer")("result"), "other_rules")

	// A server passes it by, and serves the others.
	u.pawl(0, "approve", "other", "c1")
	s := u.served("serve", model, "--workspace=.")
	until(t, "the other run", func() bool { return u.json(0, "show", "other")("phase") == "settled" })
	_, list := s.ask(200, "t", "GET /v1/sessions", "")
	contains(t, list(), `"other"`)
	s.ask(500, "t", "GET /v1/sessions/newer/turns", "")
	s.stderr.await(t, rules)
	u.pawl(0, "export", "newer").printed(export)
}
