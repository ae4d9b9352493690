package wire

import (
	"container/list"
	"sync"

	"github.com/pawl/pawl/snapshot"
)

// maxCacheBytes bounds what one model remembers of all its sessions.
const maxCacheBytes = 64 << 20

// A cache holds the transcripts of recent requests, and drops the oldest first.
type cache struct {
	mu      sync.Mutex
	entries map[cacheKey]*list.Element
	order   list.List // of cacheEntry, newest first
	size    int
}

// A cacheKey is all that the encoding of a history depends on.
type cacheKey struct {
	session, model, checkpoint, turn string
	rebound, length                  int
	tokens                           int64
}

type cacheEntry struct {
	key        cacheKey
	transcript *transcript
	size       int
}

func keyOf(req *Request, turns snapshot.History) cacheKey {
	return cacheKey{req.Session, req.Model.Name, req.Checkpoint, turns.Last().ID, req.Rebound, turns.Len(), turns.Tokens()}
}

// take removes and returns the transcript of the longest known prefix of the
// request's turns, and that prefix's length.
func (c *cache) take(req *Request) (*transcript, int) {
	// A session's next request is a few turns longer than its last.
	const reach = 64
	if req.Turns.Last().ID == "" {
		return &transcript{}, 0 // it could not be put back
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for turns := req.Turns; turns.Len() > max(req.Turns.Len()-reach, 0); turns = turns.Prefix(turns.Len() - 1) {
		if e := c.entries[keyOf(req, turns)]; e != nil {
			return c.remove(e), turns.Len()
		}
	}
	return &transcript{}, 0
}

// put stores the transcript of all the request's turns, whose open messages
// take up about the given number of bytes.
func (c *cache) put(req *Request, tr *transcript, open int) {
	const perEntry, perID = 2048, 64
	entry := cacheEntry{keyOf(req, req.Turns), tr, perEntry + cap(tr.encoded) + 2*open + perID*len(tr.ids)}
	if entry.key.turn == "" || entry.size > maxCacheBytes {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if e := c.entries[entry.key]; e != nil {
		c.remove(e)
	}
	if c.entries == nil {
		c.entries = map[cacheKey]*list.Element{}
	}
	c.entries[entry.key] = c.order.PushFront(entry)
	for c.size += entry.size; c.size > maxCacheBytes; {
		c.remove(c.order.Back())
	}
}

func (c *cache) remove(e *list.Element) *transcript {
	entry, _ := c.order.Remove(e).(cacheEntry)
	delete(c.entries, entry.key)
	c.size -= entry.size
	return entry.transcript
}
