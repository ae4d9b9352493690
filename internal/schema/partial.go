package schema

import (
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"
)

// Closed makes JSON of the beginning of an object, by closing what is open. It keeps
// a string as far as it has come. It drops a name that has no value yet, and a number
// or a word that may go on. It returns "" if the text does not begin an object.
func Closed(text string) string {
	if text = strings.TrimLeft(text, " \t\r\n"); !strings.HasPrefix(text, "{") {
		return ""
	}
	var closers []byte
	kept, isName := 0, false // text[:kept] needs only the closers
	closing := func(head string) string {
		slices.Reverse(closers)
		return head + string(closers)
	}
	for i := 0; i < len(text) && (i == 0 || len(closers) > 0); i++ {
		switch text[i] {
		case '{':
			closers, kept, isName = append(closers, '}'), i+1, true
		case '[':
			closers, kept, isName = append(closers, ']'), i+1, false
		case '}', ']':
			closers, kept = closers[:len(closers)-1], i+1
		case ',':
			kept, isName = i, closers[len(closers)-1] == '}'
		case ':':
			isName = false
		case '"':
			end, whole := stringEnd(text, i+1)
			if i = end; isName {
				continue
			}
			if !whole {
				return closing(text[:end] + `"`)
			}
			kept = end + 1
		}
	}
	return closing(text[:kept])
}

var highSurrogate = regexp.MustCompile(`^\\u[dD][89abAB]`)

// stringEnd returns the place of a string's closing quote. If it has none yet, that
// is the place after its last whole character.
func stringEnd(text string, i int) (end int, whole bool) {
	for i < len(text) && text[i] != '"' {
		rest := text[i:]
		_, size := utf8.DecodeRuneInString(rest)
		switch {
		case rest[0] == '\\' && highSurrogate.MatchString(rest):
			if size = 12; len(rest) > 6 && rest[6] != '\\' { // a surrogate pair, or half of one
				size = 6
			}
		case strings.HasPrefix(rest, `\u`):
			size = 6
		case rest[0] == '\\':
			size = 2
		}
		if size > len(rest) || !utf8.FullRuneInString(rest) {
			return i, false
		}
		i += size
	}
	return i, i < len(text)
}

// DecodePartial is [Schema.Decode] for what [Closed] returns, which fits no schema yet.
func DecodePartial(text string, into any) error { return store(text, into) }
