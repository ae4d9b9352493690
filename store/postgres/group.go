package postgres

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/pawl/pawl/store"
)

// Commits never wait for company. One is sent at once unless maxSending statements are
// under way, and all that have come by the time that one of those ends share the next.
const (
	maxSending    = 2
	maxGroupBytes = 512 << 10 // a larger commit goes alone, and holds up no other
)

// groups are the commits that wait for a statement.
type groups struct {
	mu      sync.Mutex
	sending int
	waiting []*entry
}

// appendInGroup reports whether a group stored the commit. Its error is one that
// trying the commit alone would only repeat.
func (b *backend) appendInGroup(ctx context.Context, e *entry) (stored bool, err error) {
	g := &b.groups
	if g.join(e) {
		err = b.write(ctx, []*entry{e}, false)
		if next := g.next(); next != nil {
			go b.sendGroups(next)
		}
		return e.stored, err
	}
	select {
	case <-e.sent:
		return e.stored, e.err
	case <-ctx.Done():
		g.leave(e)
		return false, ctx.Err()
	}
}

// sendGroups sends a group, and then others for as long as commits are waiting.
func (b *backend) sendGroups(group []*entry) {
	for ; group != nil; group = b.groups.next() {
		err := b.write(b.db.life, group, false)
		if errors.Is(err, store.ErrUnavailable) && !gaveWay(err) || errors.Is(err, store.ErrClosed) {
			group = append(group, b.groups.all()...) // or each group would wait out its own deadline in turn
		} else {
			err = nil // it may be the fault of one commit
		}
		for _, e := range group {
			e.err = err
			close(e.sent)
		}
	}
}

// join reports whether a commit can be sent at once. Otherwise it now waits.
func (g *groups) join(e *entry) (now bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.sending < maxSending {
		g.sending++
		return true
	}
	e.sent, g.waiting = make(chan struct{}), append(g.waiting, e)
	return false
}

func (g *groups) leave(e *entry) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.waiting = slices.DeleteFunc(g.waiting, func(other *entry) bool { return other == e })
}

// next returns what to send in place of a statement that has ended, or nil.
func (g *groups) next() []*entry {
	g.mu.Lock()
	defer g.mu.Unlock()
	n := 0
	for size := 0; n < len(g.waiting) && size < maxGroupBytes; n++ {
		size += len(g.waiting[n].line)
	}
	if n == 0 {
		g.sending--
		return nil
	}
	group := slices.Clone(g.waiting[:n])
	g.waiting = slices.Delete(g.waiting, 0, n)
	return group
}

// all takes every commit that waits.
func (g *groups) all() (waiting []*entry) {
	g.mu.Lock()
	defer g.mu.Unlock()
	waiting, g.waiting = g.waiting, nil
	return waiting
}
