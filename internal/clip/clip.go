// Package clip shortens text that is too long to keep.
package clip

import (
	"strconv"
	"unicode/utf8"
)

// Middle returns text if it is at most limit bytes long. Otherwise it returns
// at most limit bytes: the head and the tail, cut on character boundaries,
// around a marker that says how much is missing.
func Middle(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	room := limit - len(marker(len(text)))
	if room < 0 {
		return string([]byte(Head(text, limit))) // a copy, which lets go of text
	}
	head := Head(text, room-room/2)
	from := len(text) - room/2
	for n := 0; n < utf8.UTFMax-1 && from < len(text) && !utf8.RuneStart(text[from]); n++ {
		from++
	}
	return head + marker(from-len(head)) + text[from:]
}

// Head returns at most the first limit bytes, cut on a character boundary.
func Head(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	end := max(limit, 0)
	for n := 0; n < utf8.UTFMax-1 && end > 0 && !utf8.RuneStart(text[end]); n++ {
		end--
	}
	return text[:end]
}

func marker(omitted int) string { return "\n[... " + strconv.Itoa(omitted) + " bytes omitted ...]\n" }
