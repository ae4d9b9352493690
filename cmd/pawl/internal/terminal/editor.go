package terminal

import (
	"bytes"
	"context"
	"errors"
	"io"
	"strings"
	"unicode/utf8"

	"golang.org/x/term"

	"github.com/pawl/pawl/cmd/pawl/internal/plain"
)

// ErrInterrupt is Ctrl-C at an empty prompt.
var ErrInterrupt = errors.New("interrupted")

var errCleared = errors.New("the line was cleared")

const (
	promptText = "> "

	ctrlC, escape, altEnter = "\x03", "\x1b", "\x1b\r"

	pasteStart, pasteEnd = "\x1b[200~", "\x1b[201~"

	// lineEnd stands for one in pasted text, so that all of that is one line to edit and send.
	lineEnd = "␤"

	maxRecalled = 16 << 10 // bytes of an earlier prompt that goes into the history
)

// An Editor reads prompts, with line editing and a history. While it does, its view
// writes whole lines above the one that is being typed.
type Editor struct {
	view    *View
	keys    *Keyboard
	history history
}

// NewEditor returns an editor whose history has the earlier prompts, oldest first.
func NewEditor(view *View, keys *Keyboard, earlier []string) *Editor {
	e := &Editor{view: view, keys: keys}
	for _, text := range earlier {
		if len(text) <= maxRecalled {
			e.history.Add(strings.NewReplacer("\r\n", lineEnd, "\n", lineEnd).Replace(plain.Text(text)))
		}
	}
	return e
}

// Read returns the next prompt, or io.EOF for Ctrl-D. If wake is closed while nothing has
// been typed, it takes its own prompt away and returns [ErrWoken]. Later it does not, or the
// rest of a sentence could be taken for the answer to a question.
func (e *Editor) Read(ctx context.Context, wake <-chan struct{}) (string, error) {
	if !e.view.moves {
		e.view.show(promptText)
		line, err := e.keys.line(ctx, nil)
		if err != nil {
			e.view.show("\n")
		}
		return line, err
	}
	for {
		if line, err := e.edit(ctx, wake); !errors.Is(err, errCleared) {
			return strings.TrimSpace(strings.ReplaceAll(line, lineEnd, "\n")), err
		}
	}
}

func (e *Editor) edit(ctx context.Context, wake <-chan struct{}) (string, error) {
	fd, out := int(e.keys.file.Fd()), e.view.progress
	keys := &strokes{keys: e.keys, wake: wake, fill: func(wake <-chan struct{}) error { return e.keys.fill(ctx, wake) }}
	t := term.NewTerminal(struct {
		io.Reader
		io.Writer
	}{keys, out}, promptText)
	t.History = &e.history
	if width, height, err := term.GetSize(int(out.Fd())); err == nil && width > 0 {
		_ = t.SetSize(width, height) // it writes nothing yet
	}
	above := e.view.writeAbove(t)
	var line string
	cooked, err := term.MakeRaw(fd)
	if err == nil {
		t.SetBracketedPasteMode(true)
		line, err = t.ReadLine()
	}

	e.view.mu.Lock()
	defer e.view.mu.Unlock()
	t.SetBracketedPasteMode(false)
	if cooked != nil {
		_ = term.Restore(fd, cooked) // which fails only if the terminal has gone
	}
	end := ""
	switch {
	case errors.Is(err, term.ErrPasteIndicator):
		err = nil
	case errors.Is(err, ErrWoken):
		end = "\r\x1b[K"
	case errors.Is(err, ErrInterrupt) || errors.Is(err, errCleared):
		end = "^C\n"
	case err != nil:
		end = "\n"
	}
	e.view.above = nil
	_, _ = io.WriteString(out, end+string(above.partial))
	return line, err
}

// writeAbove has the view write to a line editor's terminal from now on.
func (v *View) writeAbove(t *term.Terminal) *wholeLines {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.clearWay()
	v.above = &wholeLines{to: t}
	return v.above
}

// wholeLines holds back a line until it has ended.
type wholeLines struct {
	to      io.Writer
	partial []byte
}

func (w *wholeLines) Write(p []byte) (_ int, err error) {
	end := bytes.LastIndexByte(p, '\n') + 1
	if end > 0 {
		_, err = w.to.Write(append(w.partial, p[:end]...))
		w.partial = nil
	}
	w.partial = append(w.partial, p[end:]...)
	return len(p), err
}

// strokes gives the line editor one key at a time, so that it never takes what follows its
// line. The editor would not tell Ctrl-C from Ctrl-D, or a pasted line end from Enter. It
// would also echo pasted control characters, and have Esc swallow the keys after it.
type strokes struct {
	keys *Keyboard
	fill func(wake <-chan struct{}) error
	wake <-chan struct{}

	touched, pasting, afterReturn bool
}

func (s *strokes) Read(p []byte) (int, error) {
	for isStartOf(s.keys.unread, pasteStart) || isStartOf(s.keys.unread, pasteEnd) {
		if err := s.fill(s.wake); err != nil {
			return 0, err
		}
	}
	next, afterReturn := string(s.keys.unread[:min(len(s.keys.unread), len(pasteStart))]), s.afterReturn
	key, taken := next[:1], 1
	var err error
	switch s.afterReturn = key == "\r"; {
	case next == pasteStart || next == pasteEnd:
		key, taken, s.pasting = next, len(next), next == pasteStart
	case key == ctrlC && !s.touched:
		key, err = "", ErrInterrupt
	case key == ctrlC && (!s.pasting || next == key): // a paste that has lost its end must not trap the user
		key, err = "", errCleared
	case s.pasting && key == "\n" && afterReturn:
		key = ""
	case s.pasting && (key == "\n" || key == "\r"):
		key = lineEnd
	case s.pasting && key[0] < utf8.RuneSelf:
		key = plain.Text(key)
	case strings.HasPrefix(next, altEnter):
		key, taken = lineEnd, len(altEnter)
	case key == escape && next[1] != '[':
		key = ""
	}
	if s.keys.unread = s.keys.unread[taken:]; key != "" {
		s.touched, s.wake = true, nil
	}
	return copy(p, key), err
}

// isStartOf reports whether keys, which may be none, are some but not all of a sequence.
func isStartOf(keys []byte, sequence string) bool {
	return len(keys) < len(sequence) && strings.HasPrefix(sequence, string(keys))
}

// A history is a [term.History] without blank lines and immediate repeats.
type history []string

func (h *history) Add(line string) {
	if strings.TrimSpace(line) != "" && (h.Len() == 0 || h.At(0) != line) {
		*h = append(*h, line)
	}
}

func (h *history) Len() int        { return len(*h) }
func (h *history) At(i int) string { return (*h)[len(*h)-1-i] }
