// Package pager shows a bounded part of a long text: a page, or the places where
// a pattern matches. Each answer says at which offset to go on.
package pager

import (
	"context"
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/pawl/pawl/internal/clip"
)

const (
	frameBytes   = 128 // of an answer are left for the words around the text
	excerptBytes = 240 // of a line are shown for a match
	leadBytes    = 80  // of those come before the match, if the line is longer

	// A long line is searched in pieces, so that a slow pattern can be cancelled.
	// They overlap, and only a match that is longer than that can be missed.
	pieceBytes   = 32 << 10
	overlapBytes = 1 << 10
)

// Line returns the offset at which a line begins, counting lines from 1.
func Line(text string, number int) (offset int, err error) {
	for n := 1; n < number; n++ {
		next := strings.IndexByte(text[offset:], '\n') + 1
		if offset += next; next == 0 || offset == len(text) {
			return 0, fmt.Errorf("there is no line %d: the last is line %d", number, n)
		}
	}
	return offset, nil
}

// Page returns the text from an offset within it, in about limit bytes. It ends
// with a line, unless that would waste half the page.
func Page(text string, offset, limit int) string {
	offset = characterStart(text, offset)
	page := clip.Head(text[offset:], max(limit-frameBytes, utf8.UTFMax))
	header := fmt.Sprintf("[From line %d, offset %d of %d.]\n", lineAt(text, offset), offset, len(text))
	if offset+len(page) == len(text) {
		return header + page + "\n[That is the end.]"
	}
	if end := strings.LastIndexByte(page, '\n') + 1; end > len(page)/2 {
		page = page[:end]
	}
	return fmt.Sprintf("%s%s\n[Go on with offset %d.]", header, page, offset+len(page))
}

// Search lists the matches from an offset within the text, in about limit bytes.
// As in grep, a match lies within one line.
func Search(ctx context.Context, text string, pattern *regexp.Regexp, offset, limit int) (string, error) {
	var found strings.Builder
	offset = characterStart(text, offset)
	line, counted := 1, 0
	for offset < len(text) {
		if err := ctx.Err(); err != nil {
			return "", err
		}
		at, next := nextMatch(text, pattern, offset)
		if at < 0 {
			offset = next
			continue
		}
		from, to := excerpt(text, at, min(excerptBytes, max(limit-2*frameBytes, 2*utf8.UTFMax)))
		line, counted = line+strings.Count(text[counted:at], "\n"), at
		row := fmt.Sprintf("line %d, offset %d: %s\n", line, from, strings.TrimRight(text[from:to], "\r\n"))
		if found.Len() > 0 && found.Len()+len(row) > limit-frameBytes {
			return fmt.Sprintf("%s[There are more matches. Go on with offset %d.]", &found, offset), nil
		}
		found.WriteString(row)
		offset = to
	}
	if found.Len() == 0 {
		return "[No match.]", nil
	}
	return found.String() + "[There are no more matches.]", nil
}

// nextMatch searches the line, or piece of a line, that begins at an offset. It
// returns where the first match begins, or else -1 and where to look next.
func nextMatch(text string, pattern *regexp.Regexp, offset int) (at, next int) {
	from := offset
	if offset > 0 && text[offset-1] != '\n' {
		from = characterStart(text, offset-1) // so that ^ and \b do not take the offset for a beginning
	}
	piece, _, ended := strings.Cut(clip.Head(text[from:], pieceBytes), "\n")
	if next = from + len(piece) + 1; !ended && next <= len(text) {
		next = characterStart(text, next-overlapBytes)
	}
	for _, match := range pattern.FindAllStringIndex(strings.TrimSuffix(piece, "\r"), 2) {
		if at := from + match[0]; at >= offset && at < next {
			return at, next
		}
	}
	return -1, next
}

// excerpt returns the bounds of the line that has the byte at an offset, with its
// line end, or of size bytes around that byte if the line is longer.
func excerpt(text string, at, size int) (from, to int) {
	around := func(lead int) (from, to int) {
		from = characterStart(text, max(at-lead, 0))
		from += strings.LastIndexByte(text[from:at], '\n') + 1
		to = max(from+len(clip.Head(text[from:], size)), min(at+1, len(text)))
		if end := strings.IndexByte(text[at:to], '\n'); end >= 0 {
			to = at + end + 1
		}
		return from, to
	}
	from, to = around(size)
	if (from == 0 || text[from-1] == '\n') && (to == len(text) || text[to-1] == '\n') {
		return from, to
	}
	return around(size * leadBytes / excerptBytes)
}

func lineAt(text string, offset int) int { return 1 + strings.Count(text[:offset], "\n") }

// characterStart moves an offset back to the start of the character that it is in.
func characterStart(text string, offset int) int {
	for start := offset; start >= 0 && start > offset-utf8.UTFMax && start < len(text); start-- {
		if _, size := utf8.DecodeRuneInString(text[start:]); start+size > offset && utf8.RuneStart(text[start]) {
			return start
		}
	}
	return offset
}
