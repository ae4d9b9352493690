package codec

import (
	"fmt"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

const maxDepth = 200

// A scanner reads JSON tokens. After an error it is at the end of its data, so
// callers need to check only once.
type scanner struct {
	data  []byte
	at    int
	depth int
	err   error
}

func (s *scanner) stop(err error) {
	if err != nil && s.err == nil {
		s.err, s.at = err, len(s.data)
	}
}

func (s *scanner) fail(want string) {
	s.stop(fmt.Errorf("invalid JSON at byte %d: expected %s", s.at, want))
}

// peek skips white space and returns the next byte, or zero at the end.
func (s *scanner) peek() byte {
	for ; s.at < len(s.data); s.at++ {
		if c := s.data[s.at]; c != ' ' && c != '\n' && c != '\r' && c != '\t' {
			return c
		}
	}
	return 0
}

func (s *scanner) take(c byte) bool {
	if s.peek() != c {
		return false
	}
	s.at++
	return true
}

func (s *scanner) expect(c byte) {
	if !s.take(c) {
		s.fail(strconv.QuoteRune(rune(c)))
	}
}

func (s *scanner) word(w string) bool {
	if s.peek() != w[0] || len(s.data)-s.at < len(w) || string(s.data[s.at:s.at+len(w)]) != w {
		return false
	}
	s.at += len(w)
	return true
}

// open enters an array or object, and reports whether it has an element.
func (s *scanner) open(opener, closer byte) bool {
	if s.expect(opener); s.take(closer) {
		return false
	}
	if s.depth++; s.depth > maxDepth {
		s.fail("less nesting")
	}
	return s.err == nil
}

// next reports whether the array or object has another element.
func (s *scanner) next(closer byte) bool {
	if s.take(',') {
		return true
	}
	s.expect(closer)
	s.depth--
	return false
}

func (s *scanner) key() []byte {
	key := s.text()
	s.expect(':')
	return key
}

func (s *scanner) number() []byte {
	s.peek()
	start := s.at
	for s.at < len(s.data) && strings.IndexByte("0123456789+-.eE", s.data[s.at]) >= 0 {
		s.at++
	}
	if s.at == start {
		s.fail("a value")
	}
	return s.data[start:s.at]
}

// skip passes over a value and returns it.
func (s *scanner) skip() []byte {
	c, start := s.peek(), s.at
	switch {
	case c == '"':
		s.text()
	case c == '[':
		for more := s.open('[', ']'); more; more = s.next(']') {
			s.skip()
		}
	case c == '{':
		for more := s.open('{', '}'); more; more = s.next('}') {
			s.key()
			s.skip()
		}
	case !s.word("true") && !s.word("false") && !s.word("null"):
		s.number()
	}
	return s.data[start:s.at]
}

// text reads a string. The result may share the scanner's data.
func (s *scanner) text() []byte {
	s.expect('"')
	var unescaped []byte
	for start := s.at; s.at < len(s.data); {
		switch s.data[s.at] {
		case '"':
			s.at++
			if unescaped == nil {
				return s.data[start : s.at-1]
			}
			return append(unescaped, s.data[start:s.at-1]...)
		case '\\':
			unescaped = s.escape(append(unescaped, s.data[start:s.at]...))
			start = s.at
		default:
			s.at++
		}
	}
	s.fail("the end of a string")
	return nil
}

func (s *scanner) escape(b []byte) []byte {
	if s.at+1 < len(s.data) {
		if i := strings.IndexByte(`"\/bfnrt`, s.data[s.at+1]); i >= 0 {
			s.at += 2
			return append(b, "\"\\/\b\f\n\r\t"[i])
		}
	}
	r, ok := s.unit()
	if !ok {
		s.fail("an escape")
		return b
	}
	s.at += 6
	if r >= 0xdc80 && r <= 0xdcff {
		return append(b, byte(r&0xff))
	}
	if low, ok := s.unit(); ok && utf16.DecodeRune(r, low) != utf8.RuneError {
		s.at += 6
		r = utf16.DecodeRune(r, low)
	}
	return utf8.AppendRune(b, r)
}

// unit returns the \uXXXX at the scanner's position, if there is one.
func (s *scanner) unit() (rune, bool) {
	if len(s.data)-s.at < 6 || s.data[s.at] != '\\' || s.data[s.at+1] != 'u' {
		return 0, false
	}
	n, err := strconv.ParseUint(string(s.data[s.at+2:s.at+6]), 16, 16)
	return rune(n), err == nil //nolint:gosec // 16 bits
}
