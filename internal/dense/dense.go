// Package dense weighs the characters that cost a model more than their bytes
// suggest, such as Chinese and emoji.
package dense

import "unicode/utf8"

// extra is indexed by a character's width in UTF-8. At four bytes a token, a
// character of two bytes then costs one token, one of three costs one and a
// half, and one of four costs three. An invalid byte costs one.
//
// The weight depends on the width alone, because that is what redaction keeps.
var extra = [...]int{1: 3, 2: 2, 3: 3, 4: 8}

// Extra returns how many bytes to add to the length of text, so that four bytes
// a token is a safe estimate. It is zero for ASCII.
func Extra(text string) (n int) {
	for text = skipASCII(text); text != ""; text = skipASCII(text) {
		for text != "" && text[0] >= utf8.RuneSelf {
			_, width := utf8.DecodeRuneInString(text)
			n, text = n+extra[width], text[width:]
		}
	}
	return n
}

func skipASCII(s string) string {
	const highBits = 0x8080808080808080
	for len(s) >= 32 && (word(s)|word(s[8:])|word(s[16:])|word(s[24:]))&highBits == 0 {
		s = s[32:]
	}
	for s != "" && s[0] < utf8.RuneSelf {
		s = s[1:]
	}
	return s
}

// word returns the first eight bytes of s, which the compiler loads at once.
func word(s string) uint64 {
	_ = s[7]
	return uint64(s[0]) | uint64(s[1])<<8 | uint64(s[2])<<16 | uint64(s[3])<<24 |
		uint64(s[4])<<32 | uint64(s[5])<<40 | uint64(s[6])<<48 | uint64(s[7])<<56
}
