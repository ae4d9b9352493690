package schema

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// maxDepth bounds each walk over a value. What lies deeper is left to the library.
const maxDepth = 64

// accepts reports whether text is certainly JSON that fits the shape. False
// means only that the library must decide. If members is not nil, it receives
// the text of each property of the outermost object, by its index in names.
func (sh *shape) accepts(text string, members []string) bool {
	s := scanner{rest: text}
	s.space()
	return s.value(sh, members, 0) && s.rest == ""
}

// A scanner consumes JSON. Each method also consumes the space that follows.
type scanner struct{ rest string }

func (s *scanner) space() {
	for s.rest != "" && (s.rest[0] == ' ' || s.rest[0] == '\n' || s.rest[0] == '\t' || s.rest[0] == '\r') {
		s.rest = s.rest[1:]
	}
}

func (s *scanner) take(token string) (found bool) {
	if s.rest, found = strings.CutPrefix(s.rest, token); found {
		s.space()
	}
	return found
}

func (s *scanner) value(sh *shape, members []string, depth int) bool {
	if s.rest == "" || depth > maxDepth {
		return false
	}
	switch s.rest[0] {
	case '{':
		return sh.kinds&kindObject != 0 && s.object(sh, members, depth)
	case '[':
		return sh.kinds&kindArray != 0 && s.array(sh, depth)
	case '"':
		_, ok := s.quoted()
		return ok && sh.kinds&kindString != 0
	case 't', 'f':
		return sh.kinds&kindBool != 0 && (s.take("true") || s.take("false"))
	case 'n':
		return sh.kinds&kindNull != 0 && s.take("null")
	}
	return s.number(sh)
}

func (s *scanner) object(sh *shape, members []string, depth int) bool {
	s.take("{")
	var seen uint64
	for n := 0; !s.take("}"); n++ {
		if n > 0 && !s.take(",") {
			return false
		}
		name, ok := s.quoted()
		if !ok || !s.take(":") || !isLiteral(name) {
			return false
		}
		i, property, from := slices.Index(sh.names, name), cmp.Or(sh.others, anything), s.rest
		if i >= 0 {
			property = sh.properties[i]
			seen |= 1 << i
		}
		if !s.value(property, nil, depth+1) {
			return false
		}
		if i >= 0 && members != nil {
			if members[i] != "" {
				return false // encoding/json has its own rules for a repeated key
			}
			members[i] = from[:len(from)-len(s.rest)]
		}
	}
	return seen&sh.required == sh.required
}

func (s *scanner) array(sh *shape, depth int) bool {
	s.take("[")
	n := 0
	for ; !s.take("]"); n++ {
		if n > 0 && !s.take(",") || !s.value(cmp.Or(sh.items, anything), nil, depth+1) {
			return false
		}
	}
	return sh.minItems <= n && n <= sh.maxItems
}

// quoted consumes a string and returns what is between its quotes.
func (s *scanner) quoted() (string, bool) {
	text := s.rest
	if text == "" || text[0] != '"' {
		return "", false
	}
	for i := 1; i < len(text) && text[i] >= ' '; i++ {
		switch text[i] {
		case '"':
			s.rest = text[i+1:]
			s.space()
			return text[1:i], true
		case '\\':
			if i++; !startsEscape(text[i:]) {
				return "", false
			}
		}
	}
	return "", false
}

func startsEscape(text string) bool {
	if len(text) > 4 && text[0] == 'u' {
		_, err := strconv.ParseUint(text[1:5], 16, 16)
		return err == nil
	}
	return text != "" && strings.IndexByte(`"\/bfnrt`, text[0]) >= 0
}

// isLiteral reports whether the inside of a JSON string decodes to itself.
func isLiteral(text string) bool {
	return strings.IndexByte(text, '\\') < 0 && utf8.ValidString(text)
}

func (s *scanner) number(sh *shape) bool {
	text, kind := s.rest, kindInteger
	s.skip("-")
	if !s.skip("0") && !s.digits() {
		return false
	}
	if s.skip(".") {
		if kind = kindNumber; !s.digits() {
			return false
		}
	}
	if s.skip("eE") {
		s.skip("+-")
		if kind = kindNumber; !s.digits() {
			return false
		}
	}
	f, err := strconv.ParseFloat(text[:len(text)-len(s.rest)], 64)
	s.space()
	if math.Abs(f) >= 1<<53 && (f == sh.low || f == sh.high) {
		return false // rounding may have brought it within bounds
	}
	return err == nil && sh.kinds&kind != 0 && sh.low <= f && f <= sh.high
}

// skip consumes one of the given bytes, and no space.
func (s *scanner) skip(set string) bool {
	found := s.rest != "" && strings.IndexByte(set, s.rest[0]) >= 0
	if found {
		s.rest = s.rest[1:]
	}
	return found
}

// digits consumes one or more digits, and no space.
func (s *scanner) digits() bool {
	n := 0
	for n < len(s.rest) && '0' <= s.rest[n] && s.rest[n] <= '9' {
		n++
	}
	s.rest = s.rest[n:]
	return n > 0
}
