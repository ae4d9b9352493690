package ordered

import (
	"cmp"
	"maps"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func TestAgainstAMap(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		set, model, number := Set[int]{Compare: cmp.Compare[int]}, map[int]bool{}, rapid.IntRange(0, 3*chunkSize)
		for range 6 {
			from, put := number.Draw(t, "from"), rapid.Bool().Draw(t, "put")
			for n := range number.Draw(t, "count") {
				if put {
					set.Put(from + n)
					model[from+n] = true
				} else {
					set.Delete(from + n)
					delete(model, from+n)
				}
			}
			start := number.Draw(t, "start")
			want := slices.DeleteFunc(slices.Sorted(maps.Keys(model)), func(n int) bool { return n < start })
			if _, found := set.Get(start); found != model[start] || !slices.Equal(slices.Collect(set.From(start)), want) {
				t.Fatalf("the set differs from %d on", start)
			}
		}
	})
}
