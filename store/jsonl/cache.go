package jsonl

import (
	"sync"

	"github.com/pawl/pawl/store"
)

// Weights are rough sizes in bytes.
const (
	cacheWeight   = 8 << 20
	journalWeight = 400
	entryWeight   = 80
)

// A cache holds something for each journal, up to cacheWeight in all or a single
// item that is heavier. It evicts at random, because a long list visits journals
// in turn, and that would always miss if the least recently used went first.
type cache[T any] struct {
	mu     sync.Mutex
	items  map[store.Ref]weighed[T]
	weight int
}

type weighed[T any] struct {
	value  T
	weight int
}

func (c *cache[T]) get(ref store.Ref) (T, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	item, ok := c.items[ref]
	return item.value, ok
}

func (c *cache[T]) put(ref store.Ref, value T, weight int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.drop(ref)
	weight += journalWeight
	for other := range c.items {
		if c.weight+weight <= cacheWeight {
			break
		}
		c.drop(other)
	}
	if c.items == nil {
		c.items = map[store.Ref]weighed[T]{}
	}
	c.items[ref] = weighed[T]{value, weight}
	c.weight += weight
}

func (c *cache[T]) remove(ref store.Ref) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.drop(ref)
}

func (c *cache[T]) drop(ref store.Ref) {
	c.weight -= c.items[ref].weight
	delete(c.items, ref)
}
