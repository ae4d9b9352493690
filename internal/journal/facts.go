package journal

import (
	"iter"

	"github.com/pawl/pawl/effect"
)

// Facts gathers the records that a [Writer] makes of the facts of some steps,
// so that a stored commit can be held against them. The zero Facts is empty.
type Facts struct{ entries entries }

// Add takes in the effects of one more step.
func (f *Facts) Add(effects []effect.Effect) {
	if f.entries.at == nil {
		f.entries.at = map[string]int{}
	}
	for _, e := range effects {
		if persist, ok := e.(effect.Persist); ok {
			f.entries.facts(&persist.Facts)
		}
	}
}

// Value returns the last value of a record, or nil if no step wrote it.
func (f *Facts) Value(key string) any {
	if i, ok := f.entries.at[key]; ok {
		return f.entries.list[i].value
	}
	return nil
}

// All iterates over the key and last value of each record.
func (f *Facts) All() iter.Seq2[string, any] {
	return func(yield func(string, any) bool) {
		for _, e := range f.entries.list {
			if !yield(e.key, e.value) {
				return
			}
		}
	}
}

// Reset empties f and keeps its memory.
func (f *Facts) Reset() {
	clear(f.entries.at)
	clear(f.entries.list)
	f.entries.list = f.entries.list[:0]
}
