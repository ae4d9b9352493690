package process

import (
	"fmt"
	"strings"
	"sync"
	"unicode/utf8"
)

// An Output keeps the head and the tail of what is written to it, in bounded
// memory. It is safe for concurrent use.
type Output struct {
	limit       int
	streamLimit int
	stream      func(string)

	mu       sync.Mutex
	kept     []byte // the head, then the latest bytes
	total    int64
	streamed int // how much of kept has gone to stream
}

// NewOutput returns an Output that keeps limit bytes. If stream is not nil, it
// receives the first limit bytes as they come, in whole characters, and then
// one note that there is more.
func NewOutput(limit int, stream func(text string)) *Output {
	return &Output{limit: limit, streamLimit: limit, stream: stream}
}

// Keep raises how many bytes are kept, and streams no more than before. Call it
// before the first write.
func (o *Output) Keep(limit int) { o.limit = max(o.limit, limit) }

// Write never fails.
func (o *Output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	wasFull := o.total > int64(o.streamLimit)
	o.kept = append(o.kept, p...)
	o.total += int64(len(p))
	if o.stream != nil && !wasFull {
		o.flush()
	}
	if len(o.kept) > 2*o.limit {
		o.trim()
	}
	return len(p), nil
}

func (o *Output) flush() {
	if fresh := wholeCharacters(o.kept[o.streamed:min(len(o.kept), o.streamLimit)]); len(fresh) > 0 {
		o.streamed += len(fresh)
		o.stream(valid(fresh))
	}
	if len(o.kept) > o.streamLimit {
		o.stream("\n[more output follows]\n")
	}
}

func (o *Output) trim() {
	head := o.limit / 2
	o.kept = append(o.kept[:head], o.kept[len(o.kept)-(o.limit-head):]...)
}

// String returns what is kept as valid UTF-8, with a marker for what is not.
func (o *Output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.total <= int64(o.limit) {
		return valid(o.kept)
	}
	o.trim()
	head, tail := wholeCharacters(o.kept[:o.limit/2]), o.kept[o.limit/2:]
	for n := 1; n < utf8.UTFMax && len(tail) > 0 && !utf8.RuneStart(tail[0]); n++ {
		tail = tail[1:]
	}
	return fmt.Sprintf("%s\n[... %d bytes omitted ...]\n%s", valid(head), o.total-int64(len(head)+len(tail)), valid(tail))
}

// wholeCharacters returns text without a last character that is cut short.
func wholeCharacters(text []byte) []byte {
	for i := len(text) - 1; i >= 0 && i > len(text)-utf8.UTFMax; i-- {
		if !utf8.FullRune(text[i:]) {
			return text[:i]
		}
	}
	return text
}

func valid(text []byte) string { return strings.ToValidUTF8(string(text), "\uFFFD") }
