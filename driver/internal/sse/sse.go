// Package sse reads server-sent events.
//
//	events := sse.NewReader(body, 1<<20)
//	for {
//		event, err := events.Next()
//		...
//	}
//
// It costs time linear in its input however that is cut into reads, and memory
// in proportion to the largest event.
package sse

import (
	"bytes"
	"errors"
	"io"
	"sync"
)

// ErrTooLong reports an event, a line or stray text beyond the reader's limit.
var ErrTooLong = errors.New("event too long")

const (
	firstBuffer = 2 << 10  // all that a slow stream needs
	busyBuffer  = 64 << 10 // what a stream grows to while its reads fill the buffer
)

// An Event is valid until the next call of Next.
type Event struct {
	Name []byte // empty if there was no "event:" line
	Data []byte

	// Unterminated says that the input ended before the event's blank line, so
	// Data may have been cut short.
	Unterminated bool
}

// A Reader splits its input into events.
type Reader struct {
	source io.Reader
	limit  int
	err    error

	buf        []byte
	start, end int  // of the unread bytes
	lf, cr     int  // neither byte occurs between start and its mark
	afterCR    bool // so a line feed that comes next ends no line
	begun      bool

	name, data, stray []byte
}

// NewReader returns a reader of events of up to limit bytes.
func NewReader(source io.Reader, limit int) *Reader {
	return &Reader{source: source, limit: limit, buf: newBuffer(firstBuffer)}
}

// Close lets another reader have this one's buffer. It leaves the source open.
func (r *Reader) Close() {
	freeBuffer(r.buf)
	r.buf, r.start, r.end, r.lf, r.cr, r.err = nil, 0, 0, 0, 0, io.ErrClosedPipe
}

// spare has a pool for each size of buffer, since a fast stream would otherwise
// allocate twice as much as it reads.
var spare = map[int]*sync.Pool{firstBuffer: {}, 8 << 10: {}, 32 << 10: {}, busyBuffer: {}}

func newBuffer(size int) []byte {
	if pool := spare[size]; pool != nil {
		if buf, ok := pool.Get().(*[]byte); ok {
			return *buf
		}
	}
	return make([]byte, size)
}

func freeBuffer(buf []byte) {
	if pool := spare[len(buf)]; pool != nil {
		pool.Put(&buf)
	}
}

// Next returns the next event that has data, or io.EOF after the last.
func (r *Reader) Next() (Event, error) {
	r.name, r.data = r.name[:0], r.data[:0]
	for {
		line, err := r.line()
		switch {
		case err != nil && (len(r.data) == 0 || !errors.Is(err, io.EOF)):
			return Event{}, err
		case len(line) > 0:
			if r.field(line); len(r.data) > r.limit || len(r.stray) > r.limit {
				return Event{}, ErrTooLong
			}
		case len(r.data) > 0:
			return Event{Name: r.name, Data: r.data, Unterminated: err != nil}, nil
		default:
			r.name = r.name[:0]
		}
	}
}

// Stray returns the lines that were not part of the format, joined. That is all
// of the input if a server answered with plain JSON or a web page.
func (r *Reader) Stray() []byte { return r.stray }

func (r *Reader) field(line []byte) {
	if !r.begun {
		r.begun, line = true, bytes.TrimPrefix(line, []byte("\uFEFF"))
	}
	name, value, _ := bytes.Cut(line, []byte(":"))
	value = bytes.TrimPrefix(value, []byte(" "))
	switch string(name) {
	case "error": // how older llama.cpp servers send one
		r.name = append(r.name[:0], name...)
		fallthrough
	case "data":
		if len(r.data) > 0 {
			r.data = append(r.data, '\n')
		}
		r.data = append(r.data, value...)
	case "event":
		r.name = append(r.name[:0], value...)
	case "", "id", "retry":
	default:
		r.stray = append(r.stray, line...)
	}
}

// line returns the next line, which may end in LF, CR, both or the end of the input.
func (r *Reader) line() ([]byte, error) {
	for {
		if r.afterCR && r.start < r.end {
			if r.afterCR = false; r.buf[r.start] == '\n' {
				r.start++
			}
		}
		r.lf, r.cr = r.seek(r.lf, '\n'), r.seek(r.cr, '\r')
		at := min(r.lf, r.cr)
		line := r.buf[r.start:at]
		switch {
		case len(line) > r.limit:
			return nil, ErrTooLong
		case at < r.end:
			r.start, r.afterCR = at+1, at == r.cr
			return line, nil
		case r.err == nil:
			r.fill()
		case len(line) > 0 && errors.Is(r.err, io.EOF):
			r.start = at
			return line, nil
		default:
			return nil, r.err
		}
	}
}

// seek moves a mark on to the next c, or to the end of the bytes read.
func (r *Reader) seek(mark int, c byte) int {
	mark = max(mark, r.start)
	if mark == r.end || r.buf[mark] == c {
		return mark
	}
	if i := bytes.IndexByte(r.buf[mark:r.end], c); i >= 0 {
		return mark + i
	}
	return r.end
}

func (r *Reader) fill() {
	unread := r.buf[r.start:r.end]
	grow := r.end == len(r.buf) && (r.start == 0 || len(r.buf) < busyBuffer)
	if grow {
		defer freeBuffer(r.buf)
		size := max(2*len(r.buf), min(4*len(r.buf), busyBuffer)) // small buffers grow faster, as each costs a read
		r.buf = newBuffer(min(size, max(r.limit+1, busyBuffer)))
	}
	if grow || r.start > 0 {
		r.start, r.end = 0, copy(r.buf, unread)
		r.lf, r.cr = r.end, r.end
	}
	var n int
	n, r.err = r.source.Read(r.buf[r.end:])
	r.end += n
}
