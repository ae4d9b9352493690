package main

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/pawl/pawl/internal/testenv"
	"github.com/pawl/pawl/internal/teststore"
)

// pasted returns the arguments of the last command that a process suggested.
func (p *process) pasted() []string {
	text := p.stderr.String()
	return shellWords(text[strings.LastIndex(text, ": pawl ")+len(": pawl "):])
}

// shellWords splits a line as a shell does, if its only quotes are single ones around whole words.
func shellWords(line string) []string {
	words := regexp.MustCompile(`'[^']*'|\S+`).FindAllString(line, -1)
	for i := range words {
		words[i] = strings.Trim(words[i], "'")
	}
	return words
}

func (u *user) folders(names ...string) {
	for _, name := range names {
		if err := os.MkdirAll(filepath.Join(u.dir, name), 0o700); err != nil {
			u.t.Fatal(err)
		}
	}
}

func (u *user) link(name, target string) {
	_ = os.Remove(filepath.Join(u.dir, name))
	if err := os.Symlink(target, filepath.Join(u.dir, name)); err != nil {
		u.t.Fatal(err)
	}
}

func (u *user) move(from, to string) {
	if err := os.Rename(filepath.Join(u.dir, from), filepath.Join(u.dir, to)); err != nil {
		u.t.Fatal(err)
	}
}

func (u *user) notes(inA, inB string) {
	u.t.Helper()
	equal(u.t, "the notes in a and b", []string{u.read("a/note"), u.read("b/note")}, []string{inA, inB})
}

func TestANamedRun(t *testing.T) {
	u := newUser(t)
	model := u.script(writeNote, sayDone, sayHello)
	u.pawl(2, "serve", model, "--name", strings.Repeat("n", 129)).said("128 bytes")
	held := u.pawl(3, "run", model, "--name=billing", "--workspace=.", "--session=s", "Go")
	equal(t, "names", []string{u.json(0, "show", "s")("agent"), u.json(0, "sessions")(0, "agent"), u.json(0, "pending")(0, "agent")},
		[]string{"billing", "billing", "billing"})
	for _, command := range []string{"show s", "sessions", "pending"} {
		contains(t, u.pawl(0, strings.Fields(command)...).stdout.String(), "billing")
	}

	u.pawl(0, "approve", "s", "c1")
	u.pawl(2, "resume", "s", "--workspace=.", "--name=triage").said("--name billing", "--former-name billing")
	u.pawl(2, "run", model, "--workspace=.", "--session=s", "More").said("--name billing")
	equal(t, "the note", u.read("note"), "")
	equal(t, "the resumed run's agent", u.json(0, held.pasted()...)("agent"), "billing")
	equal(t, "the note", u.read("note"), "x")

	equal(t, "the agent without --name", u.json(0, "run", model, "--session=s", "More")("agent"), "absent")
	equal(t, "an earlier run's agent", u.json(0, "show", "s", "--run=1")("agent"), "billing")
	if listed := u.pawl(0, "sessions").stdout.String(); strings.Contains(listed, agentHeading) {
		t.Errorf("an empty column in:\n%s", listed)
	}
}

func TestAFormerNameTakesUnnamedRuns(t *testing.T) {
	u := newUser(t)
	u.pawl(3, "run", u.script(writeNote, sayDone), "--workspace=.", "--session=s", "Go")
	u.pawl(0, "approve", "s", "c1")
	u.pawl(2, "resume", "s", "--workspace=.", "--name=billing").said("--former-name ''")
	u.pawl(0, "resume", "s", "--workspace=.", "--name=billing", "--former-name", "").printed("Done.\n")
}

func TestTheHintAfterAnUnknownOutcomeKeepsTheAgent(t *testing.T) {
	needUnix(t)
	u := newUser(t)
	u.startTool("--name=billing").kill()
	u.stdin = "It ran."
	equal(t, "agent", u.json(0, u.pawl(1, "resume", "s", "--workspace=.").pasted()...)("agent"), "billing")
}

func TestARunIsBoundToItsWorkspace(t *testing.T) {
	needUnix(t)
	u := newUser(t)
	u.env = []string{"PAWL_TOKEN=t"}
	u.folders("a/inner", "b")
	u.link("current", "a")
	model := u.script(writeNote, sayDone)
	u.pawl(3, "run", model, "--workspace=current", "--session=s", "Go")
	u.link("current", "b")
	u.pawl(2, "resume", "s", "--workspace=b").said("--rebind")
	contains(t, u.json(1, "check", model, "--workspace=b")(0, "reason"), "bound to the workspace")
	u.pawl(0, "approve", "s", "c1")

	before := u.pawl(0, "export", "s").stdout.String()
	refusal := u.pawl(2, "resume", "s", "--workspace=current").said("bound to the workspace")
	u.pawl(2, "run", model, "--workspace=b", "--session=s", "--approve=auto", "More").said("unfinished", "bound to the workspace")
	for _, flags := range [][]string{{model, "--workspace=b"}, {model}} {
		u.pawl(1, append([]string{"check"}, flags...)...)
		s := u.served(append([]string{"serve"}, flags...)...)
		s.stderr.await(t, "bound to the workspace")
		s.kill()
	}
	u.pawl(0, "export", "s").printed(before)
	u.notes("", "")

	u.link("other", "a/inner")
	for _, same := range []string{"a", "./a/", "b/../a", "other/.."} {
		u.pawl(0, "check", model, "--workspace="+same)
	}
	u.pawl(0, refusal.pasted()...).printed("Done.\n")
	u.notes("x", "")
}

func TestRebindMovesARunForGood(t *testing.T) {
	onEachStore(t, func(t *testing.T, u *user) {
		u.folders("a", "b")
		model := u.script(writeNote, sayDone)
		u.pawl(3, "run", model, "--workspace=a", "--session=s", "Go")
		u.pawl(2, "resume", "s", "--rebind").said("--workspace")
		u.pawl(3, "resume", "s", "--workspace=b", "--rebind").said(string(filepath.Separator) + "b")
		u.pawl(0, "approve", "s", "c1")
		u.pawl(2, "resume", "s", "--workspace=a").said("bound to the workspace")
		u.pawl(1, "check", model, "--workspace=a")
		u.pawl(0, "resume", "s", "--workspace=b").printed("Done.\n")
		u.notes("", "x")
		u.pawl(0, "replay", "s")
	})
}

func TestEachQueuedInputRunsInItsOwnFolder(t *testing.T) {
	u, model := newUser(t), newChatServer(t)
	u.folders("a", "b")
	first := u.start(model.with("run", "--session=s", "--workspace=a", "--approve=auto", "One")...)
	call := model.next()
	second := u.start(model.with("run", "--session=s", "--workspace=b", "--approve=auto", "Two")...)
	u.awaitQueued()
	u.pawl(1, model.with("resume", "s", "--workspace=b", "--rebind")...).said("another process")
	call.use("write_file", `{"path": "note", "content": "one"}`)
	model.next().say("First.").finish("stop")
	model.next().use("write_file", `{"path": "note", "content": "two"}`)
	model.next().say("Second.").finish("stop")
	first.exits(0)
	second.exits(0)
	u.notes("one", "two")
}

func TestARunOfTheFirstReleaseIsBoundToo(t *testing.T) {
	besideTheFirstRelease(t, func(t *testing.T, u, old *user) {
		u.folders("a", "b")
		u.link("current", "a")
		model := u.script(writeNote, sayDone)
		old.pawl(3, "run", model, "--workspace=current", "--session=s", "Go")
		u.pawl(1, "check", model, "--workspace=b")
		old.pawl(0, "approve", "s", "c1") // so the check has migrated nothing
		u.pawl(2, "resume", "s", "--workspace=b").said("bound to the workspace")
		u.pawl(0, "resume", "s", "--workspace=a")
		u.notes("x", "")
	})
}

func TestCheck(t *testing.T) {
	u := newUser(t)
	model := u.script(`{"calls": [{"name": "ask_user", "input": {"question": "Where?"}}]}`, sayDone)
	u.pawl(2, "check", model, "--store=sqlite:absent.db").said("no store at absent.db")
	u.pawl(2, "check", model).printed("").said("no store at store", "pawl migrate --store store")
	u.pawl(0, "migrate")
	u.pawl(0, "check", model, "--json").printed("[]\n")
	run := u.json(3, "run", model, "--name=billing", "--ask-user", "--namespace=acme", "--session=s", "Go")("run")

	found := u.json(1, "check", model, "--ask-user")
	equal(t, "the run", []string{found(0, "namespace"), found(0, "session"), found(0, "run"), found(0, "agent"), found(1)},
		[]string{"acme", "s", run, "billing", "absent"})
	contains(t, u.pawl(1, "check", model, "--name=triage").stdout.String(), "acme", `belongs to the agent "billing"`)
	contains(t, u.json(1, "check", "--model=ollama:m", "--base-url="+newChatServer(t).url, "--name=billing")(0, "reason"), "needs the model")
	u.pawl(0, "check", model, "--name=invoices", "--former-name=billing", "--ask-user").printed("")
}

func TestCheckListsAHeldCallThatCouldNotRun(t *testing.T) {
	u := newUser(t)
	u.env = []string{"PAWL_TOKEN=t"}
	model := u.script(writeNote, sayDone)
	s := u.served("serve", model, "--name=billing", "--workspace=.")
	s.ask(202, "t", "POST /v1/sessions/s/runs", `{"text": "Go", "agent": "billing"}`)
	events, _ := s.ask(200, "t", "GET /v1/sessions/s/events", "")
	events.await(t, `"held":true`)
	u.pawl(0, "check", model, "--name=billing", "--workspace=.")
	equal(t, "the call", u.json(1, "check", model, "--name=billing")(0, "call"), "c1")
}

func TestCheckLeavesAStoreOfFormat1AsItIs(t *testing.T) {
	u := newUser(t)
	if err := os.CopyFS(filepath.Join(u.dir, "old"), os.DirFS("../../internal/formats/testdata/1")); err != nil {
		t.Fatal(err)
	}
	files := func() map[string]string {
		all := map[string]string{}
		_ = fs.WalkDir(os.DirFS(u.dir), "old", func(path string, _ fs.DirEntry, err error) error {
			all[path] = u.read(path)
			return err
		})
		return all
	}
	before := files()
	for _, u.store = range []string{"old/jsonl", "sqlite:old/sqlite.db"} {
		contains(t, u.pawl(1, "check", u.script(sayDone)).stdout.String(), "chat")
	}
	equal(t, "the files", files(), before)
}

func TestTheDemosAgentHasAName(t *testing.T) {
	u := newUser(t)
	u.store = teststore.New(t, "jsonl").Location
	demo := u.json(0, "demo")
	equal(t, "the demo", []string{demo("agent"), demo("replay", "result"), demo("replay", "state", "agent")}, []string{"cook", "verified", "cook"})
}

func TestAnEmptyReplyIsExplained(t *testing.T) {
	u, model := newUser(t), newChatServer(t)
	p := u.start(model.with("run", "--retries=0", "Hi")...)
	model.next().finish("stop")
	p.exits(4).said("no text and no call")
}

func TestAHintKeepsTheSpacesInAFolder(t *testing.T) {
	u := newUser(t)
	u.folders("my  notes")
	u.pawl(3, "run", u.script(writeNote, sayDone), "--workspace=my  notes", "Go").said("my  notes'")
}

func TestAWorkerOfAnotherFolderPassesARunBy(t *testing.T) {
	needUnix(t)
	temporal := "--temporal=" + testenv.Need(t, "PAWL_TEST_TEMPORAL")
	u := newUser(t)
	u.store, u.env = teststore.New(t, "postgres").Location, []string{"PAWL_TOKEN=t"}
	u.folders("a", "b")
	model := u.script(writeNote, sayDone)
	u.pawl(3, "run", model, "--name=billing", "--workspace=a", "--session=s", "Go")
	work := func(workspace string) *process {
		p := u.start("worker", model, temporal, "--name=billing", "--workspace="+workspace)
		t.Cleanup(p.kill)
		return p
	}
	other, s := work("b"), u.served("serve", model, temporal, "--name=billing", "--workspace=a")
	s.ask(202, "t", "POST /v1/sessions/s/calls/c1/decide", `{"choice": "approve"}`)
	other.stderr.await(t, "bound to the workspace")
	u.notes("", "")

	work("a")
	events, _ := s.ask(200, "t", "GET /v1/sessions/s/events", "")
	events.await(t, `"phase":"settled"`)
	u.notes("x", "")
}

func TestTheHintForAMovedFolderRebinds(t *testing.T) {
	u := newUser(t)
	u.folders("a")
	u.pawl(3, "run", u.script(writeNote, sayDone), "--workspace=a", "--session=s", "Go")
	u.pawl(0, "approve", "s", "c1")
	u.move("a", "b")
	u.pawl(0, u.pawl(2, "resume", "s", "--workspace=b").said("is gone").pasted()...).printed("Done.\n")
	u.notes("", "x")
}

func TestAServerWhoseFolderWasReplacedPassesARunBy(t *testing.T) {
	needUnix(t)
	u := newUser(t)
	u.env = []string{"PAWL_TOKEN=t"}
	u.folders("a")
	model := u.script(writeNote, sayDone)
	s := u.served("serve", model, "--workspace=a")
	u.move("a", "b")
	u.folders("a")
	u.pawl(3, "run", model, "--workspace=a", "--session=s", "Go")
	s.ask(202, "t", "POST /v1/sessions/s/calls/c1/decide", `{"choice": "approve"}`)
	s.stderr.await(t, "moved or replaced")
	u.notes("", "")
	s.kill()
	u.pawl(0, "resume", "s", "--workspace=a")
	u.notes("x", "")
}

func TestAHintHasADatabasesAddressUnlessThatHoldsAPassword(t *testing.T) {
	const plain = "postgres://app@127.0.0.1/app"
	equal(t, "the hint", (&app{store: plain}).hint("pending"), "pawl pending --store "+plain)
	for _, address := range []string{
		"postgres://app:secret@127.0.0.1/app", "postgres://app:1/secret@127.0.0.1/app", "postgres://app:%secret@127.0.0.1/app",
		plain + "?password=secret", plain + "?sslpassword=secret", plain + "?%70assword=secret",
	} {
		equal(t, address, (&app{store: address}).hint("pending"), "pawl pending --store URL")
	}
}
