package terminal

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"strings"
	"syscall"

	"golang.org/x/term"

	"github.com/pawl/pawl/cmd/pawl/internal/plain"
)

// IsTerminal reports whether a file is a terminal.
func IsTerminal(f *os.File) bool { return term.IsTerminal(int(f.Fd())) }

// A style is the parameter of an SGR sequence.
type style string

const (
	faint  style = "2"
	red    style = "31"
	green  style = "32"
	yellow style = "33"
)

// A screen keeps the answer and the progress from running into one another,
// where they share a terminal. Below both it may show one passing line.
type screen struct {
	answer, progress *os.File
	watched          bool // progress goes to a terminal,
	moves, colours   bool // which can erase a line, and should show colour

	midLine bool // the answer has not ended its line
	passing bool // a passing line is showing
	err     error

	source   string       // of the latest trickle
	trickled plain.Stream // its text
	dripping bool         // it has not ended its line

	above *wholeLines // takes all that is for the terminal, while a prompt is being edited
}

func newScreen(answer, progress *os.File) screen {
	s := screen{answer: answer, progress: progress, watched: IsTerminal(progress)}
	s.moves = s.watched && os.Getenv("TERM") != "dumb" && (runtime.GOOS != "windows" || os.Getenv("WT_SESSION") != "")
	s.colours = s.moves && os.Getenv("NO_COLOR") == ""
	return s
}

func (s *screen) writer(f *os.File) io.Writer {
	if s.above != nil && IsTerminal(f) {
		return s.above
	}
	return f
}

// say writes part of the answer, which the caller has made safe.
func (s *screen) say(text string) {
	if text == "" {
		return
	}
	s.erase()
	if IsTerminal(s.answer) {
		s.endTrickle()
	}
	s.midLine = !strings.HasSuffix(text, "\n")
	if _, err := io.WriteString(s.writer(s.answer), text); !errors.Is(err, syscall.EPIPE) { // a reader may stop, as head does
		s.err = cmp.Or(s.err, err)
	}
}

func (s *screen) endLine() {
	if s.midLine {
		s.say("\n")
	}
}

// clearWay lets progress begin a line of its own.
func (s *screen) clearWay() {
	s.erase()
	s.endTrickle()
	if s.midLine && s.watched && IsTerminal(s.answer) {
		s.endLine()
	}
}

// note writes a line of progress.
func (s *screen) note(st style, text string) {
	s.clearWay()
	fmt.Fprintln(s.writer(s.progress), s.paint(st, plain.Line(text)))
}

// trickle writes progress that comes in pieces. Each line begins with its source, so that
// none can pass for the answer or for a question.
func (s *screen) trickle(source, piece string) {
	if source != s.source {
		s.endTrickle()
		s.source, s.trickled = source, plain.Stream{}
	}
	for line := range strings.Lines(s.trickled.Next(piece)) {
		text, ended := strings.CutSuffix(line, "\n")
		if !s.dripping {
			s.clearWay()
			text = source + " │ " + text
		}
		fmt.Fprint(s.writer(s.progress), s.paint(faint, strings.TrimSuffix(text, "\r")))
		if s.dripping = true; ended {
			s.endTrickle()
		}
	}
}

func (s *screen) endTrickle() {
	if s.dripping {
		fmt.Fprintln(s.writer(s.progress))
		s.dripping = false
	}
}

// pass shows a line until there is something else to show.
func (s *screen) pass(text string) {
	if s.moves && !s.midLine && !s.dripping && s.above == nil {
		// Without wrapping, so that wide characters cannot make it two lines.
		fmt.Fprint(s.progress, "\r\x1b[K\x1b[?7l"+s.paint(faint, s.clip(text))+"\x1b[?7h")
		s.passing = true
	}
}

func (s *screen) erase() {
	if s.passing {
		fmt.Fprint(s.progress, "\r\x1b[K")
		s.passing = false
	}
}

func (s *screen) paint(st style, text string) string {
	if !s.colours {
		return text
	}
	return "\x1b[" + string(st) + "m" + text + "\x1b[0m"
}

// clip fits text on one line.
func (s *screen) clip(text string) string {
	width, _, err := term.GetSize(int(s.progress.Fd()))
	if err != nil || width <= 0 {
		width = 160
	}
	return plain.Clip(text[:min(len(text), 8*width)], width-1)
}
