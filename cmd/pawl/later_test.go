package main

import (
	"context"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/store/jsonl"
	"github.com/pawl/pawl/tool"
)

const (
	sayAsked = `{"text": "I have asked."}`
	sayTold  = `{"text": "It is over."}`

	// awaitGo is a call that goes on until the test writes the file go.
	awaitGo = `{"calls": [{"name": "shell", "input": {"command": "until [ -e go ]; do sleep 0.02; done; echo ran >> log"}}]}`
)

// decision returns the words of the hint that says how to decide.
func (p *process) decision() []string {
	return shellWords(regexp.MustCompile(`decide with: pawl (.*?); then`).FindStringSubmatch(p.stderr.String())[1])
}

func TestADetachedCallWaitsWhileTheChatGoesOn(t *testing.T) {
	onEachStore(t, func(t *testing.T, u *user) {
		run := []string{"run", u.script(writeNote, sayAsked, `{"text": "Welcome."}`, sayTold), "--workspace=.", "--detach=write_file", "--session=s", "--as=ann"}
		hint := u.pawl(0, append(run, "Write")...).printed("I have asked.\n").said("detached: c1 (waits for a person) write_file").pasted()
		state := u.json(0, append(run, "Thanks")...)
		equal(t, "the state", []string{state("text"), state("pending", 0, "detached"), state("detached", 0, "id")}, []string{"Welcome.", "true", "c1"})
		u.pawl(0, "resume", "s").printed("").said("waits for a person")
		contains(t, u.pawl(0, "pending").stdout.String(), "DETACHED")
		contains(t, u.pawl(0, "sessions").stdout.String(), "1 detached call")
		contains(t, u.pawl(0, "detached", "s").stdout.String(), "waits for a person")
		contains(t, u.pawl(1, "check", run[1]).stdout.String(), "call c1: it is bound to the workspace")
		u.pawl(0, "check", run[1], "--workspace=.", "--detach=write_file")

		for _, bad := range []string{"", "{", "[1]", `{"path": 7}`} {
			u.pawl(2, "approve", "s", "c1", "--input", bad)
		}
		u.pawl(0, "approve", "s", "c1", "--as=maria", "--input", `{"path": "note", "content": "edited"}`)
		u.pawl(2, "resume", "s").said("--workspace")
		equal(t, "the note before the call", u.read("note"), "")
		u.pawl(0, hint...).printed("It is over.\n").said("✓ c1 write_file")
		equal(t, "the note", u.read("note"), "edited")
		show := u.json(0, "show", "s")
		equal(t, "both versions", []string{show("edited", 0, "input", "content"), show("edited", 0, "proposed", "input", "content"), show("detached")}, []string{"edited", "x", "absent"})
		contains(t, u.pawl(0, "show", "s", "--call=c1").stdout.String(), "c1 (success)", "edited from")
		equal(t, "who", u.json(0, "approvals", "s", "--state=approved", "--requester=ann", "--run=1")(0, "decided_by"), "maria")
		equal(t, "of another run", u.json(0, "approvals", "s", "--state=approved", "--run=2")(), "[]")
		u.pawl(0, "replay", "s")
	})
}

func TestDetachNamesATool(t *testing.T) {
	u := newUser(t)
	u.env = []string{tokenVariable + "=secret"}
	model := u.script(sayDone)
	for _, command := range [][]string{{"run", "Hi"}, {"check"}, {"serve", "--listen=127.0.0.1:0"}} {
		u.pawl(2, append(command, model, "--workspace=.", "--detach=shell", "--detach=write_flie")...).said(`unknown tool "write_flie"; did you mean write_file?`)
	}
	u.pawl(2, "run", model, "--detach=", "Hi").said("there are: none")
}

func TestRunLetsADetachedCallFinish(t *testing.T) {
	needUnix(t)
	u := newUser(t)
	run := []string{"run", u.script(awaitGo, sayAsked, sayTold), "--workspace=.", "--approve=auto", "--detach=shell", "Go"}
	p := u.start(run...)
	p.stdout.await(t, "I have asked.")
	u.write("go", "")
	p.exits(0).printed("I have asked.\n\nIt is over.\n")
	equal(t, "the log", u.read("log"), "ran\n")
}

func TestASignalLetsADetachedCallFinish(t *testing.T) {
	needUnix(t)
	u := newUser(t)
	p := u.start("run", u.script(awaitGo, sayAsked, sayTold), "--workspace=.", "--approve=auto", "--detach=shell", "--session=s", "Go")
	p.stdout.await(t, "I have asked.")
	p.stderr.await(t, "→ c1")
	_ = p.cmd.Process.Signal(syscall.SIGTERM)
	p.stderr.await(t, "stopping")
	u.write("go", "")
	u.pawl(0, p.exits(exitTerminated).pasted()...).printed("It is over.\n")
	equal(t, "the log", u.read("log"), "ran\n")
}

func TestARunningCallIsCancelledOrCutShort(t *testing.T) {
	needUnix(t)
	u := newUser(t)
	t.Cleanup(func() { u.write("go", "") })
	start := func(session string) *process {
		p := u.start("run", u.script(awaitGo, sayAsked, sayTold), "--workspace=.", "--approve=auto", "--detach=shell", "--session="+session, "Go")
		p.stdout.await(t, "I have asked.")
		p.stderr.await(t, "→ c1")
		return p
	}
	p := start("s")
	u.pawl(0, "cancel", "s", "c1", "--reason=Enough.").printed("cancelled c1\n")
	p.exits(0).printed("I have asked.\n\nIt is over.\n")
	contains(t, u.pawl(0, "show", "s").stdout.String(), "Enough.")
	u.pawl(1, "cancel", "s", "c1").said("already ended")

	start("t").kill()
	u.pawl(1, "resume", "t", "--workspace=.").said("tool_indeterminate")
}

func TestResumeRunsADetachedCallBesideAHeldRun(t *testing.T) {
	u := newUser(t)
	model := u.script(writeNote, `{"calls": [{"name": "ask_user", "input": {"question": "Which?"}}]}`, sayDone)
	hint := u.pawl(3, "run", model, "--workspace=.", "--ask-user", "--detach=write_file", "--session=s", "Go").said("pawl approve s c1", "pawl answer s c2").pasted()
	u.pawl(0, "approve", "s", "c1")
	u.pawl(3, hint...).said("pawl answer s c2")
	equal(t, "the note", u.read("note"), "x")
	u.pawl(0, "answer", "s", "c2", "This")
	u.pawl(0, hint...).printed("Done.\n")
}

func TestADetachedSubAgentAsksForApproval(t *testing.T) {
	u := newUser(t)
	u.write("boss.jsonl", strings.Join([]string{`{"calls": [{"name": "clerk", "input": {"task": "Write"}}]}`, sayAsked, sayTold}, "\n"))
	u.write("clerk.jsonl", writeNote+"\n"+sayDone)
	boss := u.agent("boss.md", "model: script:boss.jsonl", "subagents: clerk", "detach: clerk")
	clerk := u.agent("clerk.md", "model: script:clerk.jsonl", "workspace: .")
	p := u.pawl(0, "run", boss, clerk, "--session=s", "Go").printed("I have asked.\n").said("c1 (waits for its sub-agent)")
	u.pawl(0, p.decision()...).printed("approved c1.c1\n")
	u.pawl(0, p.pasted()...).printed("It is over.\n")
	equal(t, "the note", u.read("note"), "x")
}

func TestADetachedCallIsBoundToItsWorkspace(t *testing.T) {
	u := newUser(t)
	u.folders("work", "moved")
	model := u.script(writeNote, sayAsked, sayTold)
	u.pawl(0, "run", model, "--workspace=work", "--detach=write_file", "--session=s", "Go")
	u.pawl(0, "approve", "s", "c1")
	u.pawl(2, "resume", "s", "--workspace=moved").said("bound to the workspace")
	u.pawl(0, "resume", "s", "--workspace=moved", "--rebind").printed("It is over.\n")
	equal(t, "the notes", []string{u.read("work/note"), u.read("moved/note")}, []string{"", "x"})
}

func TestAnApprovedCallIsLeftAloneWithoutItsTool(t *testing.T) {
	u := newUser(t)
	shop, payments := u.shop(true)
	model := u.script(`{"calls": [{"name": "pay"}]}`, sayAsked, sayTold)
	hint := u.pawl(0, "run", model, shop, "--detach=pay", "--session=s", "Go").pasted()
	u.pawl(0, "approve", "s", "c1")
	u.pawl(2, "run", model, "--session=s", "Thanks").said("missing (", "--mcp", "pawl cancel s c1")
	u.pawl(2, "resume", "s").said("--mcp")
	u.pawl(0, u.pawl(0, hint...).said("Really pay?", "pawl answer s c1").pasted()...)
	equal(t, "payments", payments.Load(), 1)
}

func TestCancelByRequester(t *testing.T) {
	u := newUser(t)
	model := u.script(writeNote, sayAsked, sayTold)
	for session, who := range map[string]string{"a": "ann", "b": "ann", "c": "bob"} {
		u.pawl(0, "run", model, "--workspace=.", "--detach=write_file", "--session", session, "--as", who, "Go")
	}
	for _, wrong := range [][]string{{}, {"a"}, {"--requester="}, {"a", "--requester=ann"}} {
		u.pawl(2, append([]string{"cancel"}, wrong...)...)
	}
	u.pawl(0, "cancel", "--requester=ann", "--as=maria").printed("cancelled 2 calls\n")
	left := u.json(0, "approvals")
	equal(t, "left", []string{left(0, "session"), left(1)}, []string{"c", "absent"})
	contains(t, u.pawl(0, "approvals", "--state=cancelled").stdout.String(), "ann", "maria")
	u.pawl(0, "resume", "a", "--workspace=.").printed("It is over.\n")
	u.pawl(0, u.pawl(1, "abort", "c").pasted()...).printed("cancelled c1\n")
	equal(t, "the note", u.read("note"), "")
}

func TestRunAfter(t *testing.T) {
	onEachStore(t, func(t *testing.T, u *user) {
		model := u.script(sayDone)
		for _, wrong := range []string{"--after=-1s", "--after=soon", "--on-busy=interrupt"} {
			u.pawl(2, "run", model, "--after=1h", wrong, "Hi")
		}
		u.pawl(0, "run", model, "--after=3d", "--session=s", "Hi").printed("").said("starts at", "pawl resume s")
		u.pawl(0, "resume", "s").printed("").said("starts at")
		contains(t, u.pawl(0, "sessions").stdout.String(), "1 scheduled input")
		contains(t, u.pawl(1, "check", model, "--name=other").stdout.String(), "s ")
		id := u.json(0, "show", "s")("scheduled", 0, "run")
		u.pawl(1, "abort", "s").said("pawl abort s --run " + id)
		u.pawl(0, "abort", "s", "--run", id)

		// It is due by the time that another process has started.
		equal(t, "phase", u.json(0, "run", model, "--after=1ms", "--session=t", "Hi")("phase"), "idle")
		u.pawl(0, "resume", "t").printed("Done.\n")
	})
}

func TestServeStartsAndRunsWhatIsDue(t *testing.T) {
	u := newUser(t)
	u.env = []string{tokenVariable + "=secret"}
	flags := []string{u.script(writeNote, sayAsked, sayTold), "--workspace=.", "--detach=write_file"}
	u.pawl(0, append([]string{"run", "--after=300ms", "--session=s", "Go"}, flags...)...)
	s := u.served(append([]string{"serve"}, flags...)...)
	events, _ := s.ask(200, "secret", "GET /v1/sessions/s/events", "")
	events.await(t, "I have asked.")
	s.ask(403, "secret", "POST /v1/sessions/s/invoke", `{"tool": "list_files"}`)
	s.ask(202, "secret", "POST /v1/sessions/s/calls/c1/decide", `{"choice": "approve", "input": {"path": "note", "content": "edited"}}`)
	events.await(t, "It is over.")
	equal(t, "the note", u.read("note"), "edited")
	s.kill()

	// This one is approved while no process is serving.
	p := u.pawl(0, append([]string{"run", "--session=t", "Go"}, flags...)...)
	u.pawl(0, p.decision()...)
	contains(t, u.pawl(0, "sessions", "--prefix=t").stdout.String(), "queued", "1 detached call")
	s = u.served(append([]string{"serve"}, flags...)...)
	events, _ = s.ask(200, "secret", "GET /v1/sessions/t/events", "")
	events.await(t, "It is over.")
	s.kill()
}

// The command has no tool with steps, so a program makes the call.
func TestTheCommandShowsAndCompletesSteps(t *testing.T) {
	u := newUser(t)
	u.env = []string{tokenVariable + "=secret"}
	backend, err := jsonl.Open(filepath.Join(u.dir, u.store))
	if err != nil {
		t.Fatal(err)
	}
	tokens := make(chan string, 1)
	agent := pawl.New(nil, pawl.Store(backend), pawl.Tools(tool.New("flow", "", func(ctx context.Context, _ struct{}) (string, error) {
		return tool.Await[string](ctx, "hook", func(_ context.Context, token string) error {
			tokens <- token
			return nil
		}, tool.Timeout(time.Hour))
	}, tool.Steps())))
	if _, err := agent.Session("s").Invoke(t.Context(), "flow", nil, pawl.Input{}); err != nil {
		t.Fatal(err)
	}
	token := <-tokens
	equal(t, "closing", []error{agent.Close(t.Context()), backend.Close()}, []error{nil, nil})

	contains(t, u.pawl(0, "show", "s").stdout.String(), "c1:hook (waits for the outside until")
	u.pawl(0, "resume", "s").printed("").said("waits for the outside")
	s := u.served("serve", u.script(sayDone), "--workspace=.", "--allow-invoke")
	s.ask(404, "secret", "POST /v1/complete", `{"result": "paid"}`)
	s.ask(401, token, "GET /metrics", "")
	s.ask(202, token, "POST /v1/complete", `{"result": "paid"}`)
	s.ask(409, token, "POST /v1/complete", `{"result": "unpaid"}`)
	s.ask(202, "secret", "POST /v1/sessions/t/invoke", `{"tool": "list_files"}`)
	equal(t, "the step", u.json(0, "show", "s", "--call=c1")("steps", 0, "outcome"), "success")
	s.kill()
	equal(t, "the token was shown", strings.Contains(s.stderr.String()+u.pawl(0, "export", "s").stdout.String(), token), false)
}

func TestACallDetachedAfterARebindMovesToo(t *testing.T) {
	u := newUser(t)
	u.folders("a", "b")
	hold := `{"calls": [{"name": "edit_file", "input": {"path": "none", "old": "a", "new": "b"}}]}`
	run := []string{"run", u.script(hold, writeNote, sayAsked, writeNote, sayAsked, sayTold, writeNote, sayAsked, sayTold),
		"--workspace=a", "--detach=write_file", "--session=s", "Go"}
	u.pawl(0, u.pawl(3, run...).decision()...)
	p := u.pawl(0, "resume", "s", "--workspace=b", "--rebind")
	for range 2 { // the second call is made by the run that tells of the first
		u.pawl(0, p.decision()...)
		p = u.pawl(0, p.pasted()...)
	}
	p.printed("It is over.\n")
	u.notes("", "x")

	p = u.pawl(0, run...) // a new run has not moved
	u.pawl(0, p.decision()...)
	u.pawl(0, p.pasted()...).printed("It is over.\n")
	u.notes("x", "x")
}

func TestTheHintIsForTheInputThatIsDueFirst(t *testing.T) {
	u := newUser(t)
	u.folders("a", "b")
	model := u.script(sayDone)
	u.pawl(0, "run", model, "--session=s", "--workspace=a", "--after=3d", "Later")
	u.pawl(0, u.pawl(0, "run", model, "--session=s", "--workspace=b", "--after=1ms", "Sooner").pasted()...).printed("Done.\n")
}

func TestRunSaysWhenAnOutcomeIsLeftForAnotherFolder(t *testing.T) {
	u, model := newUser(t), newChatServer(t)
	u.folders("a", "b")
	u.pawl(0, "run", u.script(writeNote, sayAsked, sayTold, sayTold), "--session=s", "--workspace=a", "--detach=write_file", "Go")
	p := u.start(model.with("run", "--session=s", "--workspace=b", "Meanwhile")...)
	call := model.next()
	u.pawl(0, "cancel", "s", "c1")
	call.say("Fine.").finish("stop")
	u.pawl(0, p.exits(0).said("yet to be told the outcome of c1").pasted()...).printed("It is over.\n")
}

func TestTheHintForAPinnedModelKeepsItsServer(t *testing.T) {
	u, model := newUser(t), newChatServer(t)
	p := u.start(model.with("run", "--session=s", "Hi")...)
	model.next()
	p.kill()
	p = u.pawl(2, "run", u.script(sayDone), "--session=s", "Again").said("pass --model openai-chat:m --base-url " + model.url + ",")
	u.pawl(0, p.pasted()...)
}
