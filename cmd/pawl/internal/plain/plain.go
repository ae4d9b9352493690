// Package plain makes text from models, tools and files safe to print. Whatever
// could steer a terminal is spelt out, as in "\x1b", so that nothing is hidden.
package plain

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Text keeps tabs and line ends, and spells out other control characters and
// bytes that are not UTF-8.
func Text(s string) string {
	return escape(s, func(r rune, rest string) bool {
		return unicode.IsControl(r) && r != '\n' && r != '\t' && !strings.HasPrefix(rest, "\r\n")
	})
}

// Line also spells out tabs and line ends, and the invisible characters that
// can make a line read as something else.
func Line(s string) string {
	return escape(s, func(r rune, _ string) bool {
		return unicode.IsControl(r) || unicode.In(r, unicode.Cf, unicode.Zl, unicode.Zp)
	})
}

// Clip is Line for at most n characters of s, with each run of space as one.
func Clip(s string, n int) string {
	s = Line(strings.Join(strings.Fields(s), " "))
	if utf8.RuneCountInString(s) <= n {
		return s
	}
	return fmt.Sprintf("%.*s…", max(n-1, 0), s)
}

func escape(s string, unsafe func(r rune, rest string) bool) string {
	var b strings.Builder
	b.Grow(len(s))
	for s != "" {
		r, size := utf8.DecodeRuneInString(s)
		if r == utf8.RuneError && size == 1 || unsafe(r, s) {
			quoted := strconv.QuoteToASCII(s[:size])
			b.WriteString(quoted[1 : len(quoted)-1])
		} else {
			b.WriteString(s[:size])
		}
		s = s[size:]
	}
	return b.String()
}

// A Stream is [Text] for text that comes in pieces, which may end inside a
// character or a line end. The zero Stream is ready.
type Stream struct{ held string }

// Next returns as much of the text so far as can be printed.
func (s *Stream) Next(piece string) string {
	text := s.held + piece
	cut := len(strings.TrimSuffix(text, "\r"))
	for i := max(len(text)-utf8.UTFMax+1, 0); i < cut; i++ {
		if !utf8.FullRuneInString(text[i:]) {
			cut = i
		}
	}
	s.held = text[cut:]
	return Text(text[:cut])
}

// End returns the rest, and readies the stream for another text.
func (s *Stream) End() string {
	rest := s.held
	s.held = ""
	return Text(rest)
}

// JSON encodes a value, indented and with a final line end. It escapes the
// control characters that JSON would allow as they are.
func JSON(v any) ([]byte, error) {
	var encoded bytes.Buffer
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	if err := encoder.Encode(v); err != nil {
		return nil, err
	}
	out := make([]byte, 0, encoded.Len())
	for _, r := range encoded.String() {
		if r != '\n' && unicode.IsControl(r) {
			out = fmt.Appendf(out, `\u%04x`, r)
		} else {
			out = utf8.AppendRune(out, r)
		}
	}
	return out, nil
}
