package main

import (
	"strings"
	"testing"
)

// without returns an --mcp flag for the same file, which from now on leaves a tool out.
func (u *user) without(mcp, tool string) string {
	name := strings.TrimPrefix(mcp, "--mcp=")
	return "--mcp=" + u.write(name, strings.Replace(u.read(name), `"url"`, `"disabledTools": ["`+tool+`"], "url"`, 1))
}

func TestOnlyAToolThatACallWaitsForStrandsARun(t *testing.T) {
	u := newUser(t)
	model := u.script(`{"calls": [{"name": "get_order", "input": {}}]}`, sayDone)
	mcp := u.warehouse("1")
	for _, session := range []string{"resumed", "queued", "stranded"} {
		u.pawl(3, "run", model, mcp, "--session="+session, "Go")
		u.pawl(0, "approve", session, "c1")
	}
	whole := u.read("warehouse1.json")
	u.without(mcp, "merge_audit")
	u.pawl(0, "check", model, mcp)
	u.pawl(2, "resume", "resumed").said("tools that are missing", "--mcp")
	u.pawl(0, "resume", "resumed", mcp).printed("Done.\n").said("tools that are gone (merge_audit)")
	u.pawl(3, "run", model, mcp, "--session=queued", "More")
	equal(t, "the earlier run", u.json(0, "show", "queued", "--run=1")("phase"), "settled")

	if said := u.pawl(2, "revise", "resumed").said("--mcp").stderr.String(); strings.Contains(said, "abort") {
		t.Errorf("a hint to abort a run that has ended: %s", said)
	}
	u.pawl(1, "revise", "resumed", mcp).said("tools that are gone", "--confirm")

	u.write("warehouse1.json", whole)
	u.pawl(0, u.pawl(2, "resume", "stranded", u.without(mcp, "get_order")).said("call c1", "missing (get_order)").pasted()...)
}

func TestARevisionRunsOnTodaysModel(t *testing.T) {
	u, old, today := newUser(t), newChatServer(t), newChatServer(t)
	p := u.start(old.with("run", "--name=ann", "--session=s", "Hi")...)
	old.next().say("Old.").finish("stop")
	p.exits(0)

	p = u.start("revise", "s", "--model=openai-chat:new", "--base-url="+today.url)
	call := today.next()
	contains(t, call.request, `"model":"new"`)
	call.say("New.").finish("stop")
	p.exits(0).printed("New.\n")
	equal(t, "the agent", u.json(0, "show", "s")("agent"), "ann")

	u.pawl(0, "revise", "s", u.script(sayDone)).printed("Done.\n")
	u.pawl(0, "revise", "s").printed("Done.\n") // nothing of the former server is asked for
}
