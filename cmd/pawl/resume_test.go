package main

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

// until asks again until a condition that no event announces holds.
func until(t *testing.T, what string, holds func() bool) {
	t.Helper()
	ticker, timeout := time.NewTicker(20*time.Millisecond), time.After(hang)
	defer ticker.Stop()
	for !holds() {
		select {
		case <-ticker.C:
		case <-timeout:
			t.Fatalf("still waiting for %s", what)
		}
	}
}

func (u *user) awaitQueued() {
	until(u.t, "the input", func() bool { return u.json(0, "show", "s")("waiting") != "[]" })
}

func TestDecisions(t *testing.T) {
	needUnix(t)
	onEachStore(t, func(t *testing.T, u *user) {
		model := u.script(addToLog, writeNote, `{"calls": [{"name": "ask_user", "input": {"question": "Where?"}}]}`, sayDone)
		u.pawl(3, "run", model, "--workspace=.", "--ask-user", "--session=s", "--as=ann", "Go").printed("").said("pawl approve s c1", "pawl resume s --workspace")
		call := u.json(0, "show", "s")
		equal(t, "pending", []string{call("pending", 0, "id"), call("pending", 0, "name"), call("pending", 0, "input"), call("pending", 0, "stage")},
			[]string{"c1", "shell", `{"command":"echo ran \u003e\u003e log"}`, "held"})
		equal(t, "asked by", u.json(0, "pending")(0, "asked_by"), "ann")
		u.pawl(3, "resume", "s")
		u.pawl(1, "approve", "s", "c9").said("no call")
		u.pawl(2, "answer", "s", "c1", "yes").said("approve or deny")
		u.pawl(0, "approve", "s", "c1").printed("approved c1\n")
		u.pawl(1, "deny", "s", "c1").said("already approved")

		before := u.pawl(0, "export", "s").stdout.String()
		u.pawl(2, "resume", "s").said("--workspace")
		u.pawl(2, "resume", "s", "--workspace=.", "--model=ollama:m", "--base-url="+newChatServer(t).url).said("pinned", "script:")
		u.pawl(2, "run", model, "--session=s", "More").said("unfinished", "--workspace")
		u.pawl(1, "run", model, "--session=s", "--on-busy=reject", "More").said("busy")
		u.pawl(0, "export", "s").printed(before)
		equal(t, "the log before a resume", u.read("log"), "")

		u.pawl(3, "resume", "s", "--workspace=.")
		u.pawl(0, "deny", "s", "c2", "--reason=Not there.")
		u.pawl(3, "resume", "s", "--workspace=.", "--approve=auto").said("Where?", "pawl answer s c3")
		u.pawl(0, "answer", "s", "c3", "Oslo")
		u.pawl(0, "resume", "s", "--workspace=.").printed("Done.\n")
		equal(t, "files", []string{u.read("log"), u.read("note")}, []string{"ran\n", ""})
		contains(t, u.pawl(0, "show", "s").stdout.String(), "Not there.", "[c3 success] Oslo")
		u.pawl(0, "replay", "s")
	})
}

func TestResumeLoosensTheMode(t *testing.T) {
	needUnix(t)
	u := newUser(t)
	model := u.script(writeNote, addToLog, addToLog, sayDone, sayHello)
	u.pawl(3, "run", model, "--workspace=.", "--session=s", "Go")
	u.pawl(3, "run", model, "--workspace=.", "--session=s", "--approve=auto", "Next") // it approves nothing of the run before it
	equal(t, "the note", u.read("note"), "")
	u.pawl(3, "resume", "s", "--workspace=.", "--approve=accept-edits", "--max-steps=1").said("--max-steps has no effect")
	equal(t, "files", []string{u.read("note"), u.read("log")}, []string{"x", ""})
	u.pawl(0, "resume", "s", "--workspace=.", "--approve=auto").printed("Done.\n\nHello.\n")
	equal(t, "the log", u.read("log"), "ran\nran\n")
}

func TestKillWhileStreaming(t *testing.T) {
	needUnix(t)
	onEachStore(t, func(t *testing.T, u *user) {
		model := newChatServer(t)
		p := u.start(model.with("run", "--session=s", "--workspace=.", "--approve=auto", "Go")...)
		model.next().use("shell", `{"command": "echo ran >> log"}`)
		model.next().say("Half")
		p.kill()

		u.pawl(2, "resume", "s", "--workspace=.").said("--base-url " + model.url)
		u.pawl(2, model.with("resume", "s", "--workspace=.", "--approve=manual")...).said("stricter")
		p = u.start("resume", "s", "--workspace=.", "--base-url", model.url)
		model.next().say("Whole.").finish("stop")
		p.exits(0).printed("Whole.\n")
		equal(t, "the log", u.read("log"), "ran\n")
		u.pawl(0, "replay", "s")
	})
}

// waitForGo runs until the file "go" exists, or its folder no longer does.
const waitForGo = `{"calls": [{"name": "shell", "input": {"command": "echo $$ >> log; while [ -e log ] && [ ! -e go ]; do sleep 0.05; done"}}]}`

func (u *user) startTool(args ...string) *process {
	p := u.start(append([]string{"run", u.script(waitForGo, sayDone), "--session=s", "--workspace=.", "--approve=auto", "Go"}, args...)...)
	until(u.t, "the tool", func() bool { return strings.HasSuffix(u.read("log"), "\n") })
	return p
}

func TestKillWhileAToolRuns(t *testing.T) {
	needUnix(t)
	t.Run("fault", func(t *testing.T) {
		u := newUser(t)
		u.startTool().kill()
		u.pawl(1, "resume", "s", "--workspace=.").said("tool_indeterminate", "pawl run --session s TEXT --store ")
		equal(t, "times run", strings.Count(u.read("log"), "\n"), 1)
		u.pawl(0, "run", "--model=script:script.jsonl", "--session=s", "Go on").printed("Done.\n")
	})
	t.Run("rerun", func(t *testing.T) {
		u := newUser(t)
		u.startTool("--indeterminate=hold").kill()
		u.pawl(3, "resume", "s", "--workspace=.").said("rerun")
		u.pawl(0, "rerun", "s", "c1")
		u.write("go", "")
		u.pawl(0, "resume", "s", "--workspace=.").printed("Done.\n")
		equal(t, "times run", strings.Count(u.read("log"), "\n"), 2)
	})
	t.Run("hold", func(t *testing.T) {
		u := newUser(t)
		u.startTool("--indeterminate=hold").kill()
		u.pawl(3, "resume", "s", "--workspace=.", "--approve=auto").said("indeterminate")
		u.pawl(2, "approve", "s", "c1").said("may already have done its work")
		u.pawl(0, "answer", "s", "c1", "It ran.")
		u.pawl(0, "resume", "s", "--workspace=.").printed("Done.\n")
		equal(t, "times run", strings.Count(u.read("log"), "\n"), 1)
	})
}

func TestSignals(t *testing.T) {
	needUnix(t)
	t.Run("Ctrl-C keeps the partial reply", func(t *testing.T) {
		u, model := newUser(t), newChatServer(t)
		p := u.start(model.with("run", "--session=s", "--retries=0", "Go")...)
		model.next().say("Half")
		p.stdout.await(t, "Half")
		_ = p.cmd.Process.Signal(os.Interrupt)
		p.exits(130).printed("Half\n")
		show := u.json(0, "show", "s")
		equal(t, "state", []string{show("error", "kind"), show("turns", 1, "status")}, []string{"aborted", "interrupted"})
	})
	t.Run("Ctrl-C ends a tool", func(t *testing.T) {
		u := newUser(t)
		p := u.startTool()
		_ = p.cmd.Process.Signal(os.Interrupt)
		p.exits(130)
		equal(t, "outcome", u.json(0, "show", "s")("turns", 2, "blocks", 0, "outcome"), "unknown")
		if state, _ := os.ReadFile(filepath.Join("/proc", strings.TrimSpace(u.read("log")), "cmdline")); len(state) > 0 {
			t.Errorf("the shell outlived the command: %q", state)
		}
	})
	t.Run("SIGTERM lets a tool finish", func(t *testing.T) {
		u := newUser(t)
		p := u.startTool()
		_ = p.cmd.Process.Signal(syscall.SIGTERM)
		p.stderr.await(t, "stopping")
		u.write("go", "")
		_ = p.cmd.Wait()
		u.pawl(0, "resume", "s", "--workspace=.").printed("Done.\n")
		equal(t, "outcome", u.json(0, "show", "s")("turns", 2, "blocks", 0, "outcome"), "success")
	})
	t.Run("SIGTERM leaves a model call resumable", func(t *testing.T) {
		u, model := newUser(t), newChatServer(t)
		p := u.start(model.with("run", "--session=s", "Go")...)
		model.next().say("Half")
		p.stdout.await(t, "Half")
		_ = p.cmd.Process.Signal(syscall.SIGTERM)
		p.exits(143).printed("Half\n").said("pawl resume s --base-url")
		p = u.start(model.with("resume", "s")...)
		model.next().say("Whole.").finish("stop")
		p.exits(0).printed("Whole.\n")
	})
}

func TestTwoProcessesQueue(t *testing.T) {
	onEachStore(t, func(t *testing.T, u *user) {
		model := newChatServer(t)
		first := u.start(model.with("run", "--session=s", "One")...)
		call := model.next()
		second := u.start(model.with("run", "--session=s", "Two")...)
		u.awaitQueued()
		call.say("First.").finish("stop")
		model.next().say("Second.").finish("stop")
		first.exits(0).printed("First.\n")
		second.exits(0).printed("Second.\n")
		u.pawl(0, "replay", "s")
	})
}

func TestTwoProcesses(t *testing.T) {
	begin := func(t *testing.T) (*user, *chatServer, *process, *chatCall) {
		u, model := newUser(t), newChatServer(t)
		first := u.start(model.with("run", "--session=s", "One")...)
		return u, model, first, model.next()
	}
	t.Run("refuse and abort", func(t *testing.T) {
		u, model, first, _ := begin(t)
		u.pawl(1, model.with("resume", "s")...).said("another process")
		u.pawl(1, model.with("run", "--session=s", "--on-busy=reject", "Two")...).said("busy")
		u.pawl(1, "delete", "s")
		u.pawl(0, "abort", "s")
		first.exits(1).said("aborted")
		u.pawl(1, "abort", "s").said("no run under way")
	})
	t.Run("interrupt", func(t *testing.T) {
		u, model, first, _ := begin(t)
		second := u.start(model.with("run", "--session=s", "--on-busy=interrupt", "Two")...)
		model.next().say("Second.").finish("stop")
		first.exits(1).printed("").said("interrupted")
		second.exits(0).printed("Second.\n")
	})
	t.Run("inject", func(t *testing.T) {
		u, model, first, call := begin(t)
		second := u.start(model.with("run", "--session=s", "--on-busy=inject", "Two")...)
		u.awaitQueued()
		call.use("none", "{}")
		call = model.next()
		contains(t, call.request, "Two")
		call.say("Both.").finish("stop")
		first.exits(0).printed("Both.\n")
		second.exits(0).printed("Both.\n")
	})
	t.Run("another model", func(t *testing.T) {
		u, _, first, call := begin(t)
		second := u.start("run", u.script(sayHello), "--session=s", "Two")
		u.awaitQueued()
		call.say("First.").finish("stop")
		first.exits(0).printed("First.\n")
		second.exits(0).printed("Hello.\n")
	})
	t.Run("the owner dies", func(t *testing.T) {
		u, model, first, _ := begin(t)
		second := u.start(model.with("run", "--session=s", "Two")...)
		u.awaitQueued()
		first.kill()
		model.next().say("First.").finish("stop")
		model.next().say("Second.").finish("stop")
		second.exits(0).printed("Second.\n")
	})
}
