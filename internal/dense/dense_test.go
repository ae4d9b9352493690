package dense_test

import (
	"strings"
	"testing"

	"github.com/pawl/pawl/internal/dense"
)

func TestACharacterWeighsTheSameAnywhere(t *testing.T) {
	for character, want := range map[string]int{"a": 0, "é": 2, "語": 3, "🙂": 8, "\xff": 3} {
		for before := range 70 {
			text := strings.Repeat("x", before) + character + strings.Repeat("x", 70-before) + character
			if got := dense.Extra(text); got != 2*want {
				t.Fatalf("%q: got %d, want %d", text, got, 2*want)
			}
		}
	}
}

func BenchmarkASCII(b *testing.B) {
	text := strings.Repeat("Some words. ", 5000)
	b.SetBytes(int64(len(text)))
	for b.Loop() {
		dense.Extra(text)
	}
}
