// Package linediff shows people how two texts, or two JSON values, differ.
package linediff

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"

	"github.com/pawl/pawl/internal/clip"
)

const (
	context  = 3       // unchanged lines shown around a change
	maxLines = 80      // of a diff
	maxWidth = 200     // of a line, in bytes
	maxCells = 1 << 22 // of the table that aligns the lines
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

// align marks the lines outside a longest common subsequence.
func align(was, now []string) []line {
	var head, tail []line
	for len(was) > 0 && len(now) > 0 && was[0] == now[0] {
		head, was, now = append(head, line{mark: ' ', text: was[0]}), was[1:], now[1:]
	}
	for len(was) > 0 && len(now) > 0 && was[len(was)-1] == now[len(now)-1] {
		tail, was, now = append(tail, line{mark: ' ', text: was[len(was)-1]}), was[:len(was)-1], now[:len(now)-1]
	}
	slices.Reverse(tail)

	common, lines := commonLengths(was, now), head
	for i, j := 0, 0; i < len(was) || j < len(now); {
		i0, j0 := i, j
		for (i < len(was) || j < len(now)) && (i == len(was) || j == len(now) || was[i] != now[j]) {
			if j == len(now) || i < len(was) && common(i+1, j) >= common(i, j+1) {
				i++
			} else {
				j++
			}
		}
		lines = append(append(lines, marked('-', was[i0:i], now[j0:j])...), marked('+', now[j0:j], was[i0:i])...)
		if i < len(was) {
			lines, i, j = append(lines, line{mark: ' ', text: was[i]}), i+1, j+1
		}
	}
	return append(lines, tail...)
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

// commonLengths returns how many lines was[i:] and now[j:] have in common. For
// texts too long to align it says none, which makes the diff longer but no less true.
func commonLengths(was, now []string) func(i, j int) int32 {
	width := len(now) + 1
	if len(was)+1 > maxCells/width {
		return func(int, int) int32 { return 0 }
	}
	table := make([]int32, (len(was)+1)*width)
	for i := len(was) - 1; i >= 0; i-- {
		for j := len(now) - 1; j >= 0; j-- {
			if at := i*width + j; was[i] == now[j] {
				table[at] = table[at+width+1] + 1
			} else {
				table[at] = max(table[at+width], table[at+1])
			}
		}
	}
	return func(i, j int) int32 { return table[i*width+j] }
}
