package main

import (
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store/jsonl"
)

const aPNG = "\x89PNG\r\n\x1a\n\x00\x00\x00\rIHDR"

func TestStandardInputJoinsThePrompt(t *testing.T) {
	u := newUser(t)
	model := u.script(sayHello)
	u.stdin = "one\r\ntwo\r\n"
	u.pawl(0, "run", model, "--session=s", "Sum up:", "-")
	equal(t, "the prompt", u.json(0, "show", "s")("turns", 0, "blocks", 0, "text"), "Sum up:\n\none\ntwo")
	u.pawl(2, "run", model, "-", "-").said("too many")
	u.stdin = aPNG
	u.pawl(2, "run", model, "What is it?", "-").said("--file")
	u.pawl(2, "run", model).said("--file")
	u.stdin = strings.Repeat("x", maxAttached+1)
	u.pawl(2, "run", model, "Sum up:", "-").said("over the limit of 32 MiB")
	u.stdin = ""
	u.pawl(0, "run", model, "Sum up:", "-").said("standard input is empty")
}

func TestPipedInputIsNotDroppedSilently(t *testing.T) {
	needUnix(t)
	u := newUser(t)
	model := u.script(sayHello)
	run := func(stdin *os.File, warns bool) {
		t.Helper()
		cmd := u.command("run", model, "Hi")
		cmd.Stdin = stdin
		if out, err := cmd.CombinedOutput(); err != nil || strings.Contains(string(out), "standard input is not read") != warns {
			t.Errorf("want a warning %t, got %q (%v)", warns, out, err)
		}
	}
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer r.Close()
	run(r, true) // the writer may be slow
	_, _ = w.WriteString("data")
	w.Close()
	run(r, true)
	left, _ := io.ReadAll(r)
	equal(t, "what is left for the next reader", string(left), "data")
	run(r, false)
	for text, warns := range map[string]bool{"data": true, "": false} {
		file, err := os.Open(filepath.Join(u.dir, u.write("input", text)))
		if err != nil {
			t.Fatal(err)
		}
		run(file, warns)
		file.Close()
	}
}

func TestFilesAreAttached(t *testing.T) {
	u, model := newUser(t), newChatServer(t)
	p := u.start(model.with("run", "--session=s", "--file", u.write("photo.txt", aPNG), "--file", u.write("notes.ts", asSaved("Två rader")["utf16le"]),
		"--file", u.write("blob", "\x00\x01"), "Look")...)
	call := model.next()
	contains(t, call.request, "data:image/png;base64,", "Två rader", "Look")
	call.say("Seen.").finish("stop")
	p.exits(0).said("blob is not UTF-8 text")

	half := u.write("half", strings.Repeat("x", maxAttached/2+1))
	u.store = "untouched"
	for want, paths := range map[string][2]string{"32 MiB": {half, half}, "absent": {"notes.ts", "absent"}, "is empty": {u.write("empty", ""), half}, "--file": {".", half},
		"mark is empty": {u.write("mark", "\uFEFF"), half}} {
		u.pawl(2, model.with("run", "--file", paths[0], "--file", paths[1], "Look")...).said(want)
	}
	equal(t, "sessions", u.json(0, "sessions")(), "[]")
}

func TestContinueTakesTheLatestSessionOfTheFolder(t *testing.T) {
	onEachStore(t, func(t *testing.T, u *user) {
		model, other := u.script(sayHello, sayDone), *u
		other.dir = t.TempDir()
		u.pawl(1, "run", model, "--continue", "Hi").said("no session was begun in")
		u.pawl(2, "run", model, "--continue", "--session=s", "Hi").said("not both")
		u.pawl(0, "run", model, "--session=z", "Hi")
		u.pawl(0, "run", model, "--session=m", "--name=ann", "Hi")
		other.pawl(0, "run", other.script(sayHello), "--session=a", "Hi")
		u.pawl(0, "run", model, "--session=a", "Not begun here")
		run := u.json(0, "run", "--continue", "Again")
		equal(t, "the run", []string{run("session"), run("agent"), run("text")}, []string{"m", "ann", "Done."})
		equal(t, "elsewhere", other.json(0, "run", "-c", "Again")("session"), "a")
		u.pawl(0, "run", model, "--session=later", "--after=1h", "Hi")
		equal(t, "one that has had no run", u.json(0, "run", "-c", "Now")("session"), "later")
	})
}

func TestASessionChoosesNoServer(t *testing.T) {
	u, model := newUser(t), newChatServer(t)
	u.pawl(0, model.with("run", "--after=1h", "Hi")...)
	u.pawl(2, "run", "--continue", "Again").said("--base-url " + model.url)
}

func TestRunWarnsOfAMissingPromptAndTools(t *testing.T) {
	needUnix(t)
	u := newUser(t)
	const system = "Be brief.\n\tIt's a \\ \u200b é"
	model := u.script(sayHello)
	first := []string{"run", model, "--session=s", "--system", system, "--workspace=.", "--ask-user", "Hi"}
	for range 2 {
		if said := u.pawl(0, first...).stderr.String(); strings.Contains(said, "warning") {
			t.Errorf("a warning with nothing missing: %s", said)
		}
	}
	said := u.pawl(0, "run", "--continue", "Hi").said("warning: session s had a system prompt and tools (").stderr.String()
	_, flags, _ := strings.Cut(said, "it ran with ")
	flags, _, _ = strings.Cut(flags, "\n")
	words, err := exec.CommandContext(t.Context(), "bash", "-c", `printf '%s\0' `+flags).Output()
	if err != nil {
		t.Fatal(err)
	}
	u.pawl(0, append([]string{"run", "-c", "Hi"}, strings.Split(strings.TrimSuffix(string(words), "\x00"), "\x00")...)...)
	was, now := u.json(0, "show", "s", "--run=1", "--request=1"), u.json(0, "show", "s", "--run=4", "--request=1")
	equal(t, "with the pasted flags", []string{now("system"), now("tools")}, []string{system, was("tools")})
}

func TestTheHintForAForkKeepsTheServer(t *testing.T) {
	u, model := newUser(t), newChatServer(t)
	u.pawl(0, "run", u.script(sayHello), "--session=s", "Hi")
	u.pawl(0, "fork", "s", "copy")
	u.pawl(1, model.with("resume", "copy", "--workspace=.")...).said("pawl run --session copy TEXT --model openai-chat:m --base-url "+model.url, "--workspace")
}

func TestVerboseShowsReasoningAndTheShell(t *testing.T) {
	needUnix(t)
	u := newUser(t)
	run := []string{"run", u.script(`{"reasoning": "Let me\nsee", "calls": [{"name": "shell", "input": {"command": "printf 'a\\nb\\033'"}}]}`, sayDone),
		"--workspace=.", "--approve=auto", "Go"}
	u.pawl(0, append(run, "--verbose")...).printed("Done.\n").said("thinking │ Let me\nthinking │ see\n", "c1 │ a\nc1 │ b\\x1b\n✓ c1")
	if said := u.pawl(0, run...).stderr.String(); strings.Contains(said, "│") {
		t.Errorf("without the flag: %s", said)
	}
}

func TestADiffLeavesNothingOut(t *testing.T) {
	u := newUser(t)
	long := strings.Repeat("x", 500)
	write := `{"calls": [{"name": "write_file", "input": {"path": "new", "content": "` + strings.Repeat(`line\n`, 500) + long + `"}}]}`
	said := u.pawl(3, "run", u.script(write), "--workspace=.", "Go").printed("").said("  +" + long + "\n").stderr.String()
	equal(t, "added lines", strings.Count(said, "  +line\n"), 500)
}

func TestRunWarnsOfASessionsLooserMode(t *testing.T) {
	u := newUser(t)
	backend, err := jsonl.Open(filepath.Join(u.dir, u.store))
	if err != nil {
		t.Fatal(err)
	}
	agent := pawl.New(nil, pawl.Store(backend))
	equal(t, "errors", []error{agent.Session("s").SetMode(t.Context(), snapshot.ModeAuto), agent.Close(t.Context()), backend.Close()}, []error{nil, nil, nil})
	run := []string{"run", u.script(writeNote, sayDone), "--session=s", "--workspace=.", "Go"}
	u.pawl(0, append(run, "--approve=manual")...).said("was set to the mode auto")
	if said := u.pawl(0, append(run, "--approve=auto")...).stderr.String(); strings.Contains(said, "warning") {
		t.Errorf("a warning of the mode that was asked for: %s", said)
	}
}
