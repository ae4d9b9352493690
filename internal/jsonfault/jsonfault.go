// Package jsonfault says where and why a text is not a JSON object.
//
// The errors of encoding/json may change with the version of Go. These do not,
// so they can be part of a result that a journal's digest covers.
package jsonfault

import (
	"encoding/json"
	"regexp"
	"strings"
)

// maxDepth is the nesting that encoding/json allows.
const maxDepth = 10000

// Find returns the offset of the first byte that keeps text from being a JSON
// object, and what is wrong there. The problem is empty if there is none.
func Find(text string) (offset int, problem string) {
	s := scanner{text: text}
	if s.next() != '{' {
		return s.at, "an object must begin with {"
	}
	if problem = s.value(1); problem == "" {
		s.next()
	}
	switch {
	case problem == "" && s.at < len(text):
		problem = "more text follows the end of the object"
	case problem != "" && s.at == len(text):
		problem = "the text ends before the object is closed"
	}
	return s.at, problem
}

// A scanner's methods each read one thing. One that returns a problem leaves
// the scanner at the byte that is wrong.
type scanner struct {
	text string
	at   int
}

// next skips white space, and returns the byte after it, or zero at the end.
func (s *scanner) next() byte {
	if s.at = len(s.text) - len(strings.TrimLeft(s.text[s.at:], " \t\r\n")); s.at == len(s.text) {
		return 0
	}
	return s.text[s.at]
}

// take reads the next byte if it is c.
func (s *scanner) take(c byte) bool {
	if s.next() != c {
		return false
	}
	s.at++
	return true
}

func (s *scanner) value(depth int) string {
	switch c := s.next(); {
	case (c == '{' || c == '[') && depth > maxDepth:
		return "the values are nested too deeply"
	case s.take('{'):
		return s.list('}', func() string { return s.member(depth) })
	case s.take('['):
		return s.list(']', func() string { return s.value(depth + 1) })
	case s.take('"'):
		return s.quoted()
	default:
		return s.scalar()
	}
}

// list reads the rest of an object or an array.
func (s *scanner) list(end byte, element func() string) string {
	if s.take(end) {
		return ""
	}
	for {
		if problem := element(); problem != "" || s.take(end) {
			return problem
		}
		if !s.take(',') {
			return "a comma or " + string(rune(end)) + " is missing, or a quote inside a string is not escaped"
		}
	}
}

func (s *scanner) member(depth int) string {
	if !s.take('"') {
		return "a key in double quotes is expected"
	}
	if problem := s.quoted(); problem != "" {
		return problem
	}
	if !s.take(':') {
		return "a colon is expected after the key"
	}
	return s.value(depth + 1)
}

var escape = regexp.MustCompile(`^\\(["\\/bfnrt]|u[0-9a-fA-F]{4})`)

// quoted reads the rest of a string.
func (s *scanner) quoted() string {
	for s.at < len(s.text) {
		switch c := s.text[s.at]; {
		case c == '"':
			s.at++
			return ""
		case c == '\n' || c == '\r':
			return `a line break inside a string must be written as \n`
		case c < ' ':
			return `a tab or other control character inside a string must be escaped, as in \t`
		case c != '\\':
			s.at++
		case escape.MatchString(s.text[s.at:min(s.at+len(`\u0000`), len(s.text))]):
			s.at += 2 // any hex digits read as ordinary characters
		default:
			return `this is not an escape; write a backslash as \\`
		}
	}
	return "the string is not closed"
}

// scalar reads a number, true, false or null.
func (s *scanner) scalar() string {
	rest := s.text[s.at:]
	for _, word := range [...]string{"true", "false", "null"} {
		if strings.HasPrefix(rest, word) {
			s.at += len(word)
			return ""
		}
	}
	number := rest[:len(rest)-len(strings.TrimLeft(rest, "0123456789.eE+-"))]
	if !json.Valid([]byte(number)) {
		return "a value is expected: a string in double quotes, a number, an object, an array, true, false or null"
	}
	s.at += len(number)
	return ""
}
