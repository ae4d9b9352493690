package driver

import (
	"context"
	"slices"

	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/internal/owner"
	"github.com/pawl/pawl/snapshot"
)

// An outbox holds the events that are ready to be published. Whichever goroutine
// finds nobody publishing does so, which keeps them in order without a goroutine of
// their own. It is guarded by the session's mu.
type outbox struct {
	events, spare []effect.Event
	taken         int // how many events have been taken to be published
	published     int // and how many of those every handler has seen

	waiters []*waiter
	recheck bool // something other than a delta has happened since they were looked at
}

// A waiter is a call of [Session.Wait].
type waiter struct {
	run  string
	done chan struct{}

	// These are set once there is an answer.
	decided bool
	snap    snapshot.Snapshot
	err     error
	events  int // that must have been published first
}

func (o *outbox) add(events ...effect.Event) { o.events, o.recheck = append(o.events, events...), true }

// take returns the events for the caller to publish. There are none while another
// goroutine is publishing, since that one will take them next.
func (o *outbox) take() (events []effect.Event) {
	if o.published == o.taken && len(o.events) > 0 {
		events, o.events, o.spare = o.events, o.spare, nil
		o.taken += len(events)
	}
	return events
}

// deliver publishes the outbox.
func (s *Session) deliver() {
	s.mu.Lock()
	events := s.outbox.take()
	s.mu.Unlock()
	s.publishAll(events)
}

// deliverLater is deliver that does not keep the caller waiting.
func (s *Session) deliverLater() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if events := s.outbox.take(); events != nil {
		go s.publishAll(events)
	}
}

// publishAll publishes events that were taken, and then any that have come since.
func (s *Session) publishAll(events []effect.Event) {
	for o := &s.outbox; events != nil; {
		for _, event := range events {
			s.ledger.Publish(event)
		}
		clear(events)
		s.mu.Lock()
		o.spare, o.published = events[:0], o.taken
		if o.recheck {
			s.wakeWaiters()
		}
		events = o.take()
		s.mu.Unlock()
	}
}

// wakeWaiters ends the waits that have their answer. The caller holds mu.
func (s *Session) wakeWaiters() {
	o, snap := &s.outbox, s.machine.Committed
	o.recheck = false
	o.waiters = slices.DeleteFunc(o.waiters, func(w *waiter) bool {
		if left := owner.Unfinished(snap, w.run); !w.decided && (!left || s.stopped != nil) {
			if w.decided, w.snap, w.events = true, snap, o.taken+len(o.events); left {
				w.err = s.stopped
			}
		}
		if w.decided && w.events <= o.published {
			close(w.done)
			return true
		}
		o.recheck = o.recheck || w.decided
		return false
	})
}

// Wait waits until a run is neither under way nor waiting to start, or the
// session can only wait for a person, and handlers have been told so. It
// returns the snapshot that shows it. It serves the session's timers meanwhile. If the run was left unfinished in this
// process, or nobody is driving it and this loop cannot, the error wraps
// [ErrStopped].
func (s *Session) Wait(ctx context.Context, run string) (snapshot.Snapshot, error) {
	s.loop.watch(s, 1)
	defer s.loop.watch(s, -1)
	if s.lend(ctx) {
		defer s.endLoan()
	}
	s.mu.Lock()
	snap, stopped := s.machine.Committed, s.stopped
	s.mu.Unlock()
	// An ending is final, so it needs no look at the store.
	if id, _ := snap.Receiving(); id != run || snap.Phase().Active() {
		if err := s.catchUp(ctx); err != nil && stopped == nil {
			return snapshot.Snapshot{}, err
		}
	}

	w := &waiter{run: run, done: make(chan struct{})}
	s.mu.Lock()
	s.outbox.waiters = append(s.outbox.waiters, w)
	s.wakeWaiters()
	s.mu.Unlock()
	select {
	case <-w.done:
		return w.snap, w.err
	case <-ctx.Done():
	case <-s.loop.ctx.Done():
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	s.wakeWaiters()
	s.outbox.waiters = slices.DeleteFunc(s.outbox.waiters, func(other *waiter) bool { return other == w })
	switch {
	case w.decided:
		return w.snap, w.err
	case ctx.Err() != nil:
		return s.machine.Committed, ctx.Err()
	default:
		return s.machine.Committed, owner.StoppedBy(ErrClosed)
	}
}
