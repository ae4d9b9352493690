package agent

import (
	"container/list"
	"sync"
)

// A cache keeps the values that were used most recently. It is safe for concurrent use.
type cache[K comparable, V any] struct {
	size int

	mu      sync.Mutex
	order   list.List // of keys, the most recent first
	entries map[K]cached[V]
}

type cached[V any] struct {
	value V
	place *list.Element
}

func (c *cache[K, V]) get(key K) (V, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	entry, ok := c.entries[key]
	if ok {
		c.order.MoveToFront(entry.place)
	}
	return entry.value, ok
}

func (c *cache[K, V]) put(key K, value V) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.entries == nil {
		c.entries = map[K]cached[V]{}
	}
	if old, ok := c.entries[key]; ok {
		c.order.Remove(old.place)
	}
	c.entries[key] = cached[V]{value, c.order.PushFront(key)}
	if len(c.entries) > c.size {
		oldest, _ := c.order.Remove(c.order.Back()).(K)
		delete(c.entries, oldest)
	}
}

func (c *cache[K, V]) remove(key K) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if entry, ok := c.entries[key]; ok {
		c.order.Remove(entry.place)
		delete(c.entries, key)
	}
}
