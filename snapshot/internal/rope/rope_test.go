package rope

import (
	"strconv"
	"strings"
	"sync"
	"testing"

	"pgregory.net/rapid"
)

func TestRopesAreIndependentStrings(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		ropes, texts := []Rope[int]{New(7, "")}, []string{""}
		for n := range rapid.IntRange(1, 60).Draw(t, "appends") {
			i := len(ropes) - 1 - rapid.IntRange(0, len(ropes)-1).Draw(t, "back")
			piece := strings.Repeat(string(rune('A'+n)), rapid.SampledFrom([]int{1, 0, 7, 110, chunkBytes - 1, chunkBytes, chunkBytes + 1, 900}).Draw(t, "size"))
			ropes, texts = append(ropes, ropes[i].Append(piece)), append(texts, texts[i]+piece)
		}
		for i, r := range ropes {
			offset := rapid.IntRange(0, len(texts[i])).Draw(t, "offset")
			if *r.Label() != 7 || r.Len() != len(texts[i]) || r.From(0) != texts[i] || r.From(offset) != texts[i][offset:] {
				t.Fatalf("rope %d is %q, want %q", i, r.From(0), texts[i])
			}
		}
	})
}

func TestOneRopeGrowsInManyGoroutines(t *testing.T) {
	for range 100 {
		base := New(0, "a").Append("b")
		var wg sync.WaitGroup
		for i := range 8 {
			wg.Go(func() {
				digit := strconv.Itoa(i)
				if got := base.Append(digit).Append(digit).From(0); got != "ab"+digit+digit || base.From(0) != "ab" {
					t.Errorf("goroutine %d got %q", i, got)
				}
			})
		}
		wg.Wait()
	}
}
