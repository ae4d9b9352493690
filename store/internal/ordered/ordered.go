// Package ordered provides a set that can be read in order from any point.
package ordered

import (
	"iter"
	"slices"
	"sort"
)

// chunkSize bounds what an insertion has to move.
const chunkSize = 256

// A Set holds items that differ under Compare, which must be set before use.
// It is a sorted list of short sorted lists: nearly as quick as a B-tree at the
// sizes that fit in memory, and much simpler.
type Set[T any] struct {
	Compare func(a, b T) int
	chunks  [][]T // none is empty
}

// find returns where item is or belongs. There must be a chunk.
func (s *Set[T]) find(item T) (chunk, at int, found bool) {
	chunk = sort.Search(len(s.chunks)-1, func(i int) bool {
		return s.Compare(s.chunks[i+1][0], item) > 0
	})
	at, found = slices.BinarySearchFunc(s.chunks[chunk], item, s.Compare)
	return chunk, at, found
}

// Get returns the item that compares equal to like.
func (s *Set[T]) Get(like T) (item T, found bool) {
	if len(s.chunks) > 0 {
		if chunk, at, found := s.find(like); found {
			return s.chunks[chunk][at], true
		}
	}
	return item, false
}

// Put adds item, in place of one that compares equal.
func (s *Set[T]) Put(item T) {
	if len(s.chunks) == 0 {
		s.chunks = [][]T{{item}}
		return
	}
	chunk, at, found := s.find(item)
	if found {
		s.chunks[chunk][at] = item
		return
	}
	items := slices.Insert(s.chunks[chunk], at, item)
	s.chunks[chunk] = items
	if len(items) >= chunkSize {
		half := len(items) / 2
		s.chunks[chunk] = slices.Clone(items[:half])
		s.chunks = slices.Insert(s.chunks, chunk+1, slices.Clone(items[half:]))
	}
}

// Delete removes the item that compares equal to like, if there is one.
func (s *Set[T]) Delete(like T) {
	if len(s.chunks) == 0 {
		return
	}
	chunk, at, found := s.find(like)
	switch {
	case !found:
	case len(s.chunks[chunk]) == 1:
		s.chunks = slices.Delete(s.chunks, chunk, chunk+1)
	default:
		s.chunks[chunk] = slices.Delete(s.chunks[chunk], at, at+1)
	}
}

// From yields the items that are not less than start, in order. The set must
// not change meanwhile.
func (s *Set[T]) From(start T) iter.Seq[T] {
	return func(yield func(T) bool) {
		if len(s.chunks) == 0 {
			return
		}
		chunk, at, _ := s.find(start)
		for _, items := range s.chunks[chunk:] {
			for _, item := range items[at:] {
				if !yield(item) {
					return
				}
			}
			at = 0
		}
	}
}
