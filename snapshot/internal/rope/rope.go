// Package rope is an immutable string that grows in constant time.
package rope

import (
	"strings"
	"sync/atomic"
)

// A Rope is an immutable string with a label. It is two words, so that values
// which hold one can stay in registers. The zero Rope has no label, and cannot
// be used until [New] replaces it.
//
// Ropes that grow from one another share chunks. Each sees only the bytes up
// to its own length, and a byte is written once, by the rope that claims it
// first. So a rope can be extended twice, from any goroutines.
type Rope[L any] struct {
	last   *chunk[L]
	length int
}

const chunkBytes = 200 // with its chunk, it fills a 256-byte allocation

type chunk[L any] struct {
	label   *L
	before  *chunk[L]
	start   int    // length of the rope before this chunk
	whole   string // a piece kept as given, if there is no buf
	buf     *[chunkBytes]byte
	claimed atomic.Int32
}

// New returns a rope that holds s.
func New[L any](label L, s string) Rope[L] {
	first := &struct {
		chunk chunk[L]
		label L
	}{label: label}
	first.chunk.label, first.chunk.whole = &first.label, s
	return Rope[L]{&first.chunk, len(s)}
}

// Label returns the label, which must not be changed, or nil for the zero Rope.
func (r Rope[L]) Label() *L {
	if r.last == nil {
		return nil
	}
	return r.last.label
}

// Len returns the length in bytes.
func (r Rope[L]) Len() int { return r.length }

// Append returns r followed by s.
func (r Rope[L]) Append(s string) Rope[L] {
	if !r.last.claim(r.length, s) {
		r.last = r.last.next(r.length, s)
	}
	r.length += len(s)
	return r
}

// next returns a new chunk that starts with s, at position at of the rope.
func (c *chunk[L]) next(at int, s string) *chunk[L] {
	if len(s) > chunkBytes {
		return &chunk[L]{label: c.label, before: c, start: at, whole: s}
	}
	n := new(struct {
		chunk chunk[L]
		buf   [chunkBytes]byte
	})
	n.chunk.label, n.chunk.before, n.chunk.start, n.chunk.buf = c.label, c, at, &n.buf
	n.chunk.claim(at, s)
	return &n.chunk
}

// claim writes s at position at of the rope, if it fits and is free.
func (c *chunk[L]) claim(at int, s string) bool {
	from := at - c.start
	to := from + len(s)
	if c.buf == nil || to > chunkBytes || !c.claimed.CompareAndSwap(int32(from), int32(to)) {
		return false
	}
	copy(c.buf[from:], s)
	return true
}

// From returns the bytes from offset on. It costs as much as it returns.
func (r Rope[L]) From(offset int) string {
	if c := r.last; c.buf == nil && c.start <= offset {
		return c.whole[offset-c.start:]
	}
	var text strings.Builder
	text.Grow(r.length - offset)
	chunks := make([]*chunk[L], 0, 8)
	for c, end := r.last, r.length; c != nil && end > offset; c, end = c.before, c.start {
		chunks = append(chunks, c)
	}
	for i := len(chunks) - 1; i >= 0; i-- {
		c, end := chunks[i], r.length
		if i > 0 {
			end = chunks[i-1].start
		}
		if from := max(offset-c.start, 0); c.buf == nil {
			text.WriteString(c.whole[from:])
		} else {
			text.Write(c.buf[from : end-c.start])
		}
	}
	return text.String()
}
