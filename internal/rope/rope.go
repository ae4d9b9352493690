// Package rope is an immutable string that grows in constant time.
package rope

import (
	"strings"
	"sync/atomic"
)

// A Rope is an immutable string. The zero Rope is empty.
//
// Ropes that grow from one another share chunks. Each sees only the bytes up
// to its own length, and a byte is written once, by the rope that claims it
// first. So a rope can be extended twice, from any goroutines.
type Rope struct {
	head   string // the first piece, kept as given
	last   *chunk
	length int
}

type chunk struct {
	before  *chunk
	start   int    // length of the rope before this chunk
	long    string // a piece too long for buf
	claimed atomic.Int32
	buf     [220]byte // fills a 256-byte allocation
}

// Len returns the length in bytes.
func (r Rope) Len() int { return r.length }

// Append returns r followed by s.
func (r Rope) Append(s string) Rope {
	if r.length == 0 {
		return Rope{head: s, length: len(s)}
	}
	if !r.last.claim(r.length, s) {
		c := &chunk{before: r.last, start: r.length}
		if !c.claim(r.length, s) {
			c.long = s
		}
		r.last = c
	}
	r.length += len(s)
	return r
}

// claim writes s at position at of the rope, if it fits and is free.
func (c *chunk) claim(at int, s string) bool {
	if c == nil || c.long != "" {
		return false
	}
	from := at - c.start
	to := from + len(s)
	if to > len(c.buf) || !c.claimed.CompareAndSwap(int32(from), int32(to)) { //nolint:gosec // at most len(buf)
		return false
	}
	copy(c.buf[from:], s)
	return true
}

// From returns the bytes from offset on. It costs as much as it returns.
func (r Rope) From(offset int) string {
	if r.last == nil {
		return r.head[offset:]
	}
	var text strings.Builder
	text.Grow(r.length - offset)
	chunks := make([]*chunk, 0, 8)
	for c, end := r.last, r.length; c != nil && end > offset; c, end = c.before, c.start {
		chunks = append(chunks, c)
	}
	if offset < len(r.head) {
		text.WriteString(r.head[offset:])
	}
	for i := len(chunks) - 1; i >= 0; i-- {
		c, end := chunks[i], r.length
		if i > 0 {
			end = chunks[i-1].start
		}
		if from := max(offset-c.start, 0); c.long != "" {
			text.WriteString(c.long[from:])
		} else {
			text.Write(c.buf[from : end-c.start])
		}
	}
	return text.String()
}
