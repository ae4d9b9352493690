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

// A cacheKey finds a history, and holds all else that its encoding depends on.
// It does not prove that the turns are the same, since a model's wrapper may
// change a turn and keep its id.
type cacheKey struct {
	session, model, checkpoint, turn string
	rebound, length                  int
	tokens                           int64
}

type cacheEntry struct {
	key        cacheKey
	turns      snapshot.History
	transcript *transcript
	size       int
}

func keyOf(req *Request, turns snapshot.History) cacheKey {
	return cacheKey{req.Session, req.Model.Name, req.Checkpoint, turns.Last().ID, req.Rebound, turns.Len(), turns.Tokens()}
}

// take removes and returns the transcript of the longest known prefix of the
// request's turns, and that prefix's length.
func (c *cache) take(req *Request) (*transcript, int) {
	if entry, turns := c.find(req); entry.transcript != nil && sameTurns(entry.turns, turns) {
		return entry.transcript, turns.Len()
	}
	return &transcript{}, 0
}

func (c *cache) find(req *Request) (cacheEntry, snapshot.History) {
	// A session's next request is a few turns longer than its last.
	const reach = 64
	if req.Turns.Last().ID == "" {
		return cacheEntry{}, req.Turns // it could not be put back
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for turns := req.Turns; turns.Len() > max(req.Turns.Len()-reach, 0); turns = turns.Prefix(turns.Len() - 1) {
		if e := c.entries[keyOf(req, turns)]; e != nil {
			return c.remove(e), turns
		}
	}
	return cacheEntry{}, req.Turns
}

// sameTurns reports whether two histories of one length have one encoding. It
// stops at the first turn that they share, which is usually the last.
func sameTurns(a, b snapshot.History) bool {
	for ; a != b; a, b = a.Prefix(a.Len()-1), b.Prefix(b.Len()-1) {
		s, t := a.Last(), b.Last()
		if s.Role != t.Role || s.Model != t.Model || s.Depth != t.Depth || s.Status != t.Status || !sameBlocks(s.Blocks, t.Blocks) {
			return false
		}
	}
	return true
}

// sameBlocks is List.Equal without reflection, which would cost more than
// encoding the blocks again.
func sameBlocks(a, b snapshot.List[snapshot.Block]) bool {
	if a.Len() != b.Len() {
		return false
	}
	for i := range a.Len() {
		x, y := a.At(i), b.At(i)
		if x.Type != y.Type || x.Text != y.Text || x.ID != y.ID || x.ProviderID != y.ProviderID || x.Name != y.Name ||
			x.Outcome != y.Outcome || x.MediaType != y.MediaType || x.Data != y.Data || x.URL != y.URL ||
			x.Provider != y.Provider || !sameBlocks(x.Files, y.Files) {
			return false
		}
	}
	return true
}

// put stores the transcript of all the request's turns, whose open messages
// take up about the given number of bytes.
func (c *cache) put(req *Request, tr *transcript, open int) {
	const perEntry, perID, perTurn, perToken = 2048, 64, 384, 4
	turns := perTurn*req.Turns.Len() + perToken*int(req.Turns.Tokens()) // the entry may outlive their session
	entry := cacheEntry{keyOf(req, req.Turns), req.Turns, tr, perEntry + cap(tr.encoded) + 2*open + perID*len(tr.ids) + turns}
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

func (c *cache) remove(e *list.Element) cacheEntry {
	entry, _ := c.order.Remove(e).(cacheEntry)
	delete(c.entries, entry.key)
	c.size -= entry.size
	return entry
}
