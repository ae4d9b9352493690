package redact

import (
	"fmt"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// quoted returns the stand-in for the inside of a JSON string. Step compares arguments by
// value, so a character has the same stand-in whether or not it is written as \uXXXX.
func (r *Redactor) quoted(s string) string {
	var plain strings.Builder
	var escaped []int // where plain has a character that s escapes
	for len(s) > 0 {
		c, size := needlessEscape(s)
		switch {
		case size > 0:
			escaped = append(escaped, plain.Len())
			plain.WriteRune(c)
		case strings.HasPrefix(s, `\\`):
			size, _ = plain.WriteString(s[:2])
		default:
			size, _ = plain.WriteString(s[:1])
		}
		s = s[size:]
	}

	hidden, done := r.standIn(plain.String(), stylePlain), 0
	var out []byte
	for _, at := range escaped {
		c, size := utf8.DecodeRuneInString(hidden[at:])
		out, done = append(out, hidden[done:at]...), at+size
		for _, unit := range utf16.AppendRune(nil, c) {
			out = fmt.Appendf(out, `\u%04x`, unit)
		}
	}
	return string(out) + hidden[done:]
}

// needlessEscape reads the \uXXXX, or the pair of them, with which s begins, if its
// character could stand in a string as it is. Otherwise the size is zero.
func needlessEscape(s string) (c rune, size int) {
	c, size = codeUnit(s), 6
	if utf16.IsSurrogate(c) {
		c, size = utf16.DecodeRune(c, codeUnit(s[6:])), 12
	}
	if c < ' ' || c == '"' || c == '\\' || c == utf8.RuneError {
		return 0, 0
	}
	return c, size
}

// codeUnit reads the \uXXXX with which s begins, or returns zero.
func codeUnit(s string) rune {
	if len(s) < 6 || !strings.HasPrefix(s, `\u`) {
		return 0
	}
	unit, _ := strconv.ParseUint(s[2:6], 16, 16) // zero if it is no number
	return rune(unit)
}
