package main

import (
	"os"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

const (
	atPrompt       = "\x1b[?2004h" // the terminal is raw by the time that pasting is turned on
	ctrlC, ctrlD   = "\x03", "\x04"
	keyUp, keyLeft = "\x1b[A", "\x1b[D"
)

// A talk is a chat on a pseudo-terminal, read from top to bottom.
type talk struct {
	*process
	keys func(after, keys string)
	seen int
}

func (u *user) chat(args ...string) *talk {
	p, press := u.onTerminal(append([]string{"chat"}, args...)...)
	return &talk{process: p, keys: press}
}

// sees waits for texts, each after the last that was seen.
func (c *talk) sees(texts ...string) *talk {
	c.t.Helper()
	for _, text := range texts {
		c.seen = c.stdout.awaitFrom(c.t, c.seen, text)
	}
	return c
}

func (c *talk) types(keys string) *talk {
	c.keys("", keys)
	return c
}

func (c *talk) says(line string) *talk {
	c.t.Helper()
	return c.sees(atPrompt).types(line + "\r")
}

func (c *talk) leaves() *talk {
	c.t.Helper()
	c.sees(atPrompt).types(ctrlD).exits(0)
	return c
}

// prompts returns those of the session s.
func (u *user) prompts() (texts []string) {
	show := u.json(0, "show", "s")
	for i := 0; show("turns", i) != "absent"; i++ {
		if show("turns", i, "role") == "user" {
			texts = append(texts, show("turns", i, "blocks", 0, "text"))
		}
	}
	return texts
}

func TestChatEditsLinesAndRemembersThem(t *testing.T) {
	u := newUser(t)
	c := u.chat(u.script(sayHello), "s")
	c.says("Hllo wörld" + "\x01\x1b[C" + "e").sees("Hello.")
	c.says("never mind" + ctrlC + keyUp + keyLeft + "!").sees("Hello.")
	c.says("Paste: \x1b[200~one\r\ntwo\rthree\x1b[201~").sees("Hello.")
	c.sees(atPrompt).types(ctrlC).sees("no run is under way")
	c.leaves().sees("continue with: pawl chat s --store store --model script:")

	u.chat("--continue").sees("session s.", "last reply: Hello.").says(keyUp).sees("Hello.").leaves()
	equal(t, "the prompts", u.prompts(), []string{"Hello wörld", "Hello wörl!d", "Paste: one\ntwo\nthree", "Paste: one\ntwo\nthree"})
	u.pawl(0, "replay", "s")
	u.pawl(2, "chat", "s").said("needs a terminal")

	u.env = []string{"TERM=dumb"}
	c = u.chat("s").sees("\n> ").types("Plain\n").sees("Hello.", "\n> ").types(ctrlD)
	if screen := c.exits(0).stdout.String(); strings.Contains(screen, "\x1b") {
		t.Errorf("a dumb terminal got %q", screen)
	}
}

func TestChatGoesOnAfterCtrlC(t *testing.T) {
	u, model := newUser(t), newChatServer(t)
	c := u.chat(model.with("--session=s", "--workspace=.", "--ask-user", "--retries=0", "--verbose")...).says("One")
	model.next().say("Early \x1b").say("]0;title\a")
	c.sees(`Early \x1b]0;title\a`).types(ctrlC).sees("interrupted").says("Two")

	model.next().use("shell", `{"command": "echo no >> log"}`)
	c.sees("Run it?").types(ctrlC).sees("interrupted").says("Three")

	model.next().use("shell", `{"command": "printf 'go\\033[2Jing'; sleep 600; echo no >> log"}`)
	c.sees("Run it?").types("y\n").sees(`c2 │ go\x1b[2Jing`).types(ctrlC).sees("interrupted").says("Four")

	model.next().use("shell", `{"command": "echo no >> log"}`)
	c.sees("Run it?").types("l\n").says("").sees("Run it?").types("l\n").sees(atPrompt).types(ctrlC).sees("aborted").says("Five")

	model.next().say("Half").drop()
	c.sees("model_failed").says("Six")

	model.next().send(`{"delta": {"reasoning_content": "Hm\u001b[2J"}}`).use("ask_user", `{"question": "Where?"}`)
	c.sees(`thinking │ Hm\x1b[2J`, "Where?", "Your answer").types("Oslo\n")
	call := model.next()
	contains(t, call.request, "Oslo")
	call.say("Done.").finish("stop")
	c.sees("Done.").leaves()

	equal(t, "the log", u.read("log"), "")
	if screen := c.stdout.String(); strings.Contains(screen, "\x1b]") || strings.Contains(screen, "\x1b[2J") || strings.Count(screen, "Done.") != 1 {
		t.Errorf("the screen has %q", screen)
	}
	u.pawl(0, "replay", "s")
}

func TestChatPicksUpAHeldRunAndShowsItsEdit(t *testing.T) {
	u := newUser(t)
	u.write("note", "one\n\ttwo\nthree\n")
	edit := `{"calls": [{"name": "edit_file", "input": {"path": "note", "old": "two", "new": "2\u001b[2J"}}]}`
	u.pawl(3, "run", u.script(edit, sayDone), "--workspace=.", "--session=s", "Go").said("  -\ttwo\n  +\t2\\x1b[2J\n   three\n")
	u.chat("s").sees("--workspace").exits(2)
	u.chat("s", "--workspace=.").sees("Run it?").types("l\n").leaves()
	u.chat("-c", "--workspace=.").sees("+++ note", "-\ttwo", "+\t2\\x1b[2J", "Run it?").types("y\n").sees("Done.").leaves()
	equal(t, "the note", u.read("note"), "one\n\t2\x1b[2J\nthree\n")
}

func TestChatPicksUpACrashedRun(t *testing.T) {
	u, model := newUser(t), newChatServer(t)
	c := u.chat(model.with("s")...).says("Hi")
	model.next().say("It is")
	c.sees("It is").kill()

	c = u.chat(model.with("s")...)
	model.next().say("It was")
	if err := c.sees("It was").cmd.Process.Signal(syscall.SIGTERM); err != nil {
		t.Fatal(err)
	}
	c.exits(exitTerminated)

	c = u.chat(model.with("s")...)
	model.next().say("It is so.").finish("stop")
	c.sees("It is so.").leaves()
	equal(t, "the prompts", u.prompts(), []string{"Hi"})
}

func TestChatGivesTheTerminalBackWhenTerminated(t *testing.T) {
	u := newUser(t)
	c := u.chat(u.script(sayHello)).sees(atPrompt)
	tty, err := os.OpenFile(c.cmd.Stdin.(*os.File).Name(), os.O_RDWR|unix.O_NOCTTY, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer tty.Close()
	echoes := func() bool {
		state, err := unix.IoctlGetTermios(int(tty.Fd()), unix.TCGETS)
		return err == nil && state.Lflag&unix.ECHO != 0
	}
	equal(t, "echo at the prompt", echoes(), false)
	if err := c.cmd.Process.Signal(syscall.SIGTERM); err != nil {
		t.Fatal(err)
	}
	c.sees("\x1b[?2004l").exits(exitTerminated)
	equal(t, "echo afterwards", echoes(), true)
}

func TestChatGoesOnBesideADetachedCall(t *testing.T) { onEachStore(t, chatBesideADetachedCall) }

func chatBesideADetachedCall(t *testing.T, u *user) {
	model := newChatServer(t)
	c := u.chat(model.with("s", "--workspace=.", "--detach=shell", "--detach=write_file")...).says("Build")
	model.next().use("shell", `{"command": "until [ -e go ]; do sleep 0.05; done; echo built"}`)
	model.next().say("I have asked.").finish("stop")
	c.sees("I have asked.", "Run it? y = yes, n [REASON] = no, l").types("y\n").says("Meanwhile")
	model.next().say("Still here.").finish("stop")

	// The outcome comes in the middle of a line, and leads to a question that must not take the rest of it.
	c.sees("Still here.", atPrompt).types("Good da").sees("Good da")
	u.write("go", "")
	call := model.next()
	contains(t, call.request, "built")
	call.say("It is built.").use("write_file", `{"path": "note", "content": "x"}`)
	model.next().say("Asked again.").finish("stop")
	c.sees("It is built.", "Asked again.", "> Good da").types("y\r")
	call = model.next()
	contains(t, call.request, "Good day")
	call.say("And you.").finish("stop")
	c.sees("And you.", "(a new file)", "+x", "Run it?").types("l\n").sees(atPrompt)
	equal(t, "the note", u.read("note"), "")

	u.pawl(0, "approve", "s", "c2")
	model.next().say("It is written.").finish("stop")
	c.sees("It is written.", "settled").leaves()
	equal(t, "the note", u.read("note"), "x")
}

func TestChatWaitsForADetachedCallBeforeItLeaves(t *testing.T) {
	u := newUser(t)
	wait := `{"calls": [{"name": "shell", "input": {"command": "until [ -e go ]; do sleep 0.05; done"}}]}`
	c := u.chat(u.script(wait, sayAsked, sayTold), "--workspace=.", "--detach=shell", "--approve=auto").says("Go")
	c.sees("have", "asked.", atPrompt) // the line for the call's start may come between any two words
	c.types(ctrlD).sees("waiting for the detached calls")
	u.write("go", "")
	c.sees("It is over.").exits(0)
}

func TestChatStartsAScheduledInput(t *testing.T) {
	u := newUser(t)
	model := u.script(sayHello, sayDone)
	c := u.chat(model, "s").says("Hi").sees("Hello.", atPrompt)
	u.pawl(0, "run", model, "--session=s", "--after=1s", "Later")
	c.sees("Done.", "settled").leaves()
}

func TestWhatIsTypedAheadDecidesNothing(t *testing.T) {
	u, model := newUser(t), newChatServer(t)
	c := u.chat(model.with("s", "--workspace=.")...).says("Go\ry") // the line editor has read both lines
	call := model.next().say("Shall I go on?")
	c.sees("Shall I go on?").types("a\nyes\n").sees("yes")
	call.use("shell", `{"command": "echo one >> log"}`)
	c.sees("ignored, since it was typed before the question: y", `a\nyes`, "Run it?").types("n Not that.\n")

	call = model.next()
	contains(t, call.request, "Not that.")
	call.say("Very well.")
	c.sees("Very well.").types("Good da").sees("Good da")
	call.use("shell", `{"command": "echo two >> log"}`)
	c.sees("question: Good da", "Run it?").types("y\n").sees("answer again", "Run it?").types("n\n")

	model.next().use("shell", `{"command": "echo three >> log"}`)
	c.sees("echo three", "Run it?").types("y\n")
	model.next().say("Done.").finish("stop")
	c.sees("Done.").leaves()
	equal(t, "the log", u.read("log"), "three\n")
	equal(t, "the prompts", u.prompts(), []string{"Go"})
}

func TestChatQueuesBehindAHeldRunAndAbortsItOnADumbTerminal(t *testing.T) {
	u := newUser(t)
	u.env = []string{"TERM=dumb"}
	c := u.chat(u.script(writeNote, sayDone), "s", "--workspace=.").sees("\n> ").types("Go\n")
	c.sees("Run it?").types("l\n").sees("\n> ").types("Next\n").sees("Run it?").types(ctrlD)
	c.sees("the prompt is queued", "\n> ").types(ctrlC).sees("Done.", "\n> ").types(ctrlD).exits(0)
	equal(t, "the note", u.read("note"), "")
}

func TestTheHintOfAChatKeepsItsLimits(t *testing.T) {
	u := newUser(t)
	model := u.script(sayHello)
	c := u.chat(model, "s", "--max-steps=3", "--ask-user", "--fallback=script:"+u.write("spare.jsonl", sayDone)).says("Hi").leaves()
	hint := c.sees("continue with: ", "--ask-user --max-steps=3 --fallback script:", "\n").pasted()
	u.chat(hint[1:]...).sees("last reply: Hello.").leaves()
}

func TestChatTakesOddKeysAndPastes(t *testing.T) {
	u := newUser(t)
	c := u.chat(u.script(sayHello), "s")
	c.sees(atPrompt).types("\x1b").types("Hi\x1b\rthere\r").sees("Hello.")
	c.says("\x1b[200~\x1b[31mred\a\t" + ctrlC + "é\rmore\x1b[201~").sees("Hello.")
	c.sees(atPrompt).types("\x1b[200~no end").sees("no end").types(ctrlC).leaves()
	equal(t, "the prompts", u.prompts(), []string{"Hi\nthere", `\x1b[31mred\a` + "\t" + `\x03é` + "\nmore"})
}
