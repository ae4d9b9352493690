// Package linediff shows people how two texts, or two JSON values, differ.
package linediff

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff/lcs"

	"github.com/pawl/pawl/internal/clip"
)

const (
	context  = 3   // unchanged lines shown around a change
	maxLines = 80  // of a diff
	maxWidth = 200 // of a line, in bytes
)

// JSON is like [Lines] for two JSON values, with one field on each line.
func JSON(was, now []byte) string { return Lines(indent(was), indent(now)) }

func indent(data []byte) []string {
	if len(data) == 0 {
		return nil
	}
	var b bytes.Buffer
	if json.Indent(&b, data, "", "  ") != nil {
		return []string{string(data)}
	}
	return strings.Split(b.String(), "\n")
}

// Lines returns the lines only in was after "- ", those only in now after "+ ",
// and a few around them. It is empty if both are the same, and of bounded size.
func Lines(was, now []string) string {
	if slices.Equal(was, now) {
		return ""
	}
	lines := align(was, now)
	changed := func(l line) bool { return l.mark != ' ' }
	var b strings.Builder
	shown, skipping := 0, false
	for i, l := range lines {
		near := slices.ContainsFunc(lines[max(i-context, 0):min(i+context+1, len(lines))], changed)
		switch {
		case shown == maxLines:
			return b.String() + "  …\n"
		case near:
			b.WriteString(string(l.mark) + " " + l.shortened() + "\n")
			shown++
		case !skipping:
			b.WriteString("  …\n")
		}
		skipping = !near
	}
	return b.String()
}

type line struct {
	mark  rune
	text  string
	other string // the line that it replaces or is replaced by, if any
}

// shortened cuts a long line down to the place where it departs from the other.
func (l line) shortened() string {
	text, same := l.text, 0
	for same < min(len(text), len(l.other)) && text[same] == l.other[same] {
		same++
	}
	if max(len(text), len(l.other)) > maxWidth && same > maxWidth/2 {
		text = "…" + text[len(clip.Head(text, same-maxWidth/4)):]
	}
	if len(text) > maxWidth {
		text = clip.Head(text, maxWidth) + "…"
	}
	return text
}

// align returns the lines of both texts in order, each marked as kept, removed or added.
func align(was, now []string) []line {
	var lines []line
	kept := 0
	for _, d := range lcs.DiffLines(was, now) {
		removed, added := was[d.Start:d.End], now[d.ReplStart:d.ReplEnd]
		lines = append(lines, marked(' ', was[kept:d.Start], nil)...)
		lines = append(lines, marked('-', removed, added)...)
		lines = append(lines, marked('+', added, removed)...)
		kept = d.End
	}
	return append(lines, marked(' ', was[kept:], nil)...)
}

func marked(mark rune, texts, others []string) []line {
	lines := make([]line, len(texts))
	for i, text := range texts {
		if lines[i] = (line{mark: mark, text: text}); i < len(others) {
			lines[i].other = others[i]
		}
	}
	return lines
}
