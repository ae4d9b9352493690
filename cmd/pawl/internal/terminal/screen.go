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
}

func newScreen(answer, progress *os.File) screen {
	s := screen{answer: answer, progress: progress, watched: IsTerminal(progress)}
	s.moves = s.watched && os.Getenv("TERM") != "dumb" && (runtime.GOOS != "windows" || os.Getenv("WT_SESSION") != "")
	s.colours = s.moves && os.Getenv("NO_COLOR") == ""
	return s
}

// say writes part of the answer, which the caller has made safe.
func (s *screen) say(text string) {
	if text == "" {
		return
	}
	s.erase()
	s.midLine = !strings.HasSuffix(text, "\n")
	if _, err := io.WriteString(s.answer, text); !errors.Is(err, syscall.EPIPE) { // a reader may stop, as head does
		s.err = cmp.Or(s.err, err)
	}
}

func (s *screen) endLine() {
	if s.midLine {
		s.say("\n")
	}
}

// note writes a line of progress.
func (s *screen) note(st style, text string) {
	s.erase()
	if s.midLine && s.watched && IsTerminal(s.answer) {
		s.endLine()
	}
	fmt.Fprintln(s.progress, s.paint(st, plain.Line(text)))
}

// pass shows a line until there is something else to show.
func (s *screen) pass(text string) {
	if s.moves && !s.midLine {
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
