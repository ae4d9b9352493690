package redact

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/json"
	"io"
	"math/rand/v2"
	"strings"
	"unicode"
	"unicode/utf8"
)

// A style is a way to make a stand-in.
type style byte

const (
	stylePlain  style = iota // a letter of the same width for each character
	styleName                // the same, but only for letters and digits, so that it quotes to the same length
	styleData                // an ASCII letter for each byte
	styleNumber              // a JSON number of the same shape
	styleHash                // hex digits
)

const (
	shortBytes = 16  // longer stand-ins do not meet by chance
	maxTries   = 512 // at a short one that is not taken
)

// text returns the stand-in for any text. It keeps the white space around it,
// and the structure of JSON. Inside, not even the length of a word shows.
func (r *Redactor) text(s string) string {
	start := len(s) - len(strings.TrimLeftFunc(s, unicode.IsSpace))
	core := strings.TrimSpace(s)
	switch {
	case core == "":
		return s
	case json.Valid([]byte(core)):
		return s[:start] + r.json(core) + s[start+len(core):]
	case core[0] == '{':
		return s[:start] + r.brokenObject(core) + s[start+len(core):]
	default:
		return s[:start] + r.standIn(core, stylePlain) + s[start+len(core):]
	}
}

// json replaces each string, key and number in valid JSON, or in its beginning.
func (r *Redactor) json(s string) string {
	var b strings.Builder
	for i := 0; i < len(s); {
		end := i + 1
		switch c := s[i]; {
		case c == '"':
			for ; end < len(s) && s[end] != '"'; end++ {
				if s[end] == '\\' {
					end++
				}
			}
			closing := s[end:min(end+1, len(s))]
			b.WriteString(`"` + r.quoted(s[i+1:end]) + closing)
			end++
		case c >= '0' && c <= '9':
			end = len(s) - len(strings.TrimLeft(s[i:], "0123456789.eE+-"))
			b.WriteString(r.number(s[i:end]))
		default:
			b.WriteByte(c)
		}
		i = end
	}
	return b.String()
}

// number keeps the zeros that end a fraction, since Step takes 5.0 and 5 to be the same.
func (r *Redactor) number(s string) string {
	value := s
	if strings.Contains(s, ".") && !strings.ContainsAny(s, "eE") {
		value = strings.TrimSuffix(strings.TrimRight(s, "0"), ".")
	}
	return r.standIn(value, styleNumber) + s[len(value):]
}

// standIn returns text of the same length that depends on all of s and on the
// secret. Equal strings get equal stand-ins, and others get different ones.
func (r *Redactor) standIn(s string, st style) string {
	short := len(s) <= shortBytes
	if known, ok := r.short[styled{s, st}]; short && ok {
		return known
	}
	mac := hmac.New(sha256.New, r.secret[:])
	io.WriteString(mac, s)                                    //nolint:errcheck // a hash takes all
	dice := rand.New(rand.NewChaCha8([32]byte(mac.Sum(nil)))) //nolint:gosec // ChaCha8 is a cryptographic generator
	out := draw(dice, s, st, letters)
	if !short {
		return out
	}
	for try := 0; try < maxTries && (r.taken[styled{out, st}] || st == stylePlain && json.Valid([]byte(out))); try++ {
		alphabet := letters
		if try >= maxTries/16 {
			alphabet = manyLetters
		}
		out = draw(dice, s, st, alphabet)
	}
	r.short[styled{s, st}], r.taken[styled{out, st}] = out, true
	return out
}

type styled struct {
	text  string
	style style
}

const (
	letters     = "abcdefghijklmnopqrstuvwxyz"
	manyLetters = letters + "ABCDEFGHIJKLMNOPQRSTUVWXYZ!#$%&()*+/;<=>?@^_|~"
)

func draw(dice *rand.Rand, s string, st style, alphabet string) string {
	if st == styleNumber {
		return drawNumber(dice, s)
	}
	if st == styleHash {
		alphabet = "0123456789abcdef"
	}
	out := make([]byte, 0, len(s))
	for len(out) < len(s) {
		at := len(out)
		c, size := utf8.DecodeRuneInString(s[at:])
		switch {
		case st == styleName && !unicode.IsLetter(c) && !unicode.IsDigit(c):
			out = append(out, s[at:at+size]...)
		case c < utf8.RuneSelf || st == styleData || st == styleHash:
			out = append(out, alphabet[dice.IntN(len(alphabet))])
		case size > 1:
			// Text is cut between characters, so these keep their widths.
			first := [...]rune{2: 'А', 3: '一', 4: '𠀀'}[size]
			out = utf8.AppendRune(out, first+dice.Int32N(64))
		case utf8.RuneStart(s[at]):
			out = append(out, 0xf8+byte(dice.IntN(8)))
		default:
			out = append(out, 0x80+byte(dice.IntN(64)))
		}
	}
	return string(out)
}

// drawNumber keeps the exponent, so that the number stays in range.
func drawNumber(dice *rand.Rand, s string) string {
	out := []byte(s)
	digit := func(i int) bool { return i < len(s) && s[i] >= '0' && s[i] <= '9' }
	for i := 0; i < len(s) && s[i] != 'e' && s[i] != 'E'; i++ {
		if i == 0 && digit(1) || digit(i) && i == len(s)-1 && strings.Contains(s, ".") { // a zero there would not count
			out[i] = '1' + byte(dice.IntN(9))
		} else if digit(i) {
			out[i] = '0' + byte(dice.IntN(10))
		}
	}
	return string(out)
}
