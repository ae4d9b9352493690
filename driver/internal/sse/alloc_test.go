//go:build !race

package sse

import (
	"strings"
	"testing"
)

// The race detector has pools drop what they are given, so this does not run under it.
func TestAFastStreamReusesTheBuffersOfTheLast(t *testing.T) {
	stream := strings.Repeat("data: word\n\n", 20_000)
	read := func() {
		events := NewReader(strings.NewReader(stream), 1<<20)
		defer events.Close()
		for _, err := events.Next(); err == nil; {
			_, err = events.Next()
		}
	}
	if result := testing.Benchmark(func(b *testing.B) {
		for range b.N {
			read()
		}
	}); result.AllocedBytesPerOp() > 16<<10 {
		t.Errorf("a stream allocates %d bytes", result.AllocedBytesPerOp())
	}
}
