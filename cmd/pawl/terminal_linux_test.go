package main

import (
	"fmt"
	"io"
	"os"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

// onTerminal starts the command on a pseudo-terminal, and returns its keyboard.
func (u *user) onTerminal(args ...string) (*process, func(after, keys string)) {
	t := u.t
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	keyboard, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	must(err)
	t.Cleanup(func() { keyboard.Close() })
	must(unix.IoctlSetPointerInt(int(keyboard.Fd()), unix.TIOCSPTLCK, 0))
	n, err := unix.IoctlGetInt(int(keyboard.Fd()), unix.TIOCGPTN)
	must(err)
	tty, err := os.OpenFile(fmt.Sprint("/dev/pts/", n), os.O_RDWR|unix.O_NOCTTY, 0)
	must(err)
	defer tty.Close()

	screen := newOutput()
	p := &process{t, u.command(args...), screen, screen}
	p.cmd.Stdin, p.cmd.Stdout, p.cmd.Stderr = tty, tty, tty
	p.cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	must(p.cmd.Start())
	go func() { _, _ = io.Copy(screen, keyboard) }()
	return p, func(after, keys string) {
		t.Helper()
		screen.await(t, after)
		_, err := keyboard.WriteString(keys)
		must(err)
	}
}

func TestTerminalStreamsAndAsks(t *testing.T) {
	u, model := newUser(t), newChatServer(t)
	p, press := u.onTerminal(model.with("run", "--session=s", "--workspace=.", "--ask-user", "Go")...)
	call := model.next().say("Early \x1b").say("]0;title\a")
	p.stdout.await(t, `Early \x1b]0;title\a`)
	call.use("shell", `{"command": "echo one >> log"}`)
	press(`"command": "echo one >> log"`, "a moment\ny\n")
	model.next().use("shell", `{"command": "echo two >> log"}`)
	press(`"command": "echo two >> log"`, "n Once is enough.\n")
	call = model.next()
	contains(t, call.request, "Once is enough.")
	call.use("ask_user", `{"question": "Where?"}`)
	press("Your answer", "Oslo\n")
	call = model.next()
	contains(t, call.request, "Oslo")
	call.use("shell", `{"command": "echo three >> log"}`)
	p.stdout.await(t, `"command": "echo three >> log"`)
	u.pawl(0, "approve", "s", "c4")
	model.next().use("shell", `{"command": "echo four >> log"}`)
	press(`"command": "echo four >> log"`, "a\n")
	model.next().use("shell", `{"command": "echo five >> log"}`)
	model.next().say("Done.").finish("stop")
	p.exits(0).stdout.await(t, "217 tokens in")
	equal(t, "the log", u.read("log"), "one\nthree\nfour\nfive\n")
	if screen := p.stdout.String(); strings.Contains(screen, "\x1b]") || strings.Count(screen, "Done.") != 1 {
		t.Errorf("the screen has %q", screen)
	}
}

func TestTerminalLeavesAQuestion(t *testing.T) {
	for keys, code := range map[string]int{"l\n": 3, "\x04": 3, "\x03": 130} {
		t.Run(fmt.Sprintf("%q", keys), func(t *testing.T) {
			u := newUser(t)
			p, press := u.onTerminal("run", u.script(writeNote), "--session=s", "--workspace=.", "Go")
			press("Run it?", keys)
			p.exits(code)
			equal(t, "the note", u.read("note"), "")
			equal(t, "phase", u.json(0, "show", "s")("phase"), map[int]string{3: "dispatching", 130: "faulted"}[code])
		})
	}
}

func TestTerminalConfirmsADelete(t *testing.T) {
	u := newUser(t)
	u.pawl(0, "run", u.script(sayHello), "--session=s", "Hi")
	for _, c := range []struct {
		keys string
		code int
	}{{"\n", 1}, {"y\n", 0}} {
		p, press := u.onTerminal("delete", "s")
		press("[y/N]", c.keys)
		p.exits(c.code)
		u.pawl(1-c.code, "show", "s")
	}
}
