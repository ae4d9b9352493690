package driver

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/internal/follow"
	"github.com/pawl/pawl/internal/journal"
	"github.com/pawl/pawl/internal/owner"
	"github.com/pawl/pawl/ledger"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store"
)

// A Session is a handle on one session of a [Loop]. It is safe for concurrent use.
type Session struct {
	loop    *Loop
	journal journal.Journal
	ledger  ledger.Ledger

	// gate lets one goroutine at a time take the lease, or catch up with the store
	// while there is none. It is taken before mu.
	gate chan struct{}

	asking   atomic.Bool // the loop is finding out whether the run is stranded
	waking   atomic.Bool // see serveTimer
	reserved atomic.Bool // see reserve

	// mu guards the rest. It is never held across a call to the store, a model, a
	// tool or a handler.
	mu       sync.Mutex
	machine  owner.Machine
	loaded   bool          // the machine's view has been read from the store
	lease    *lease        // unless the machine is free
	released chan struct{} // if set, closed when the machine is no longer releasing
	stopped  error         // why this process has stopped driving the run
	lenders  int           // see lend

	// missedTurn says that the lease was another's when the run's turn came. That
	// may have been only to read or prune the session, so a waiter tries again.
	missedTurn bool

	outbox outbox
	quiet  quiet

	sent     follow.Sent           // by the relay
	progress []effect.ToolProgress // for the relay to send
}

func newSession(l *Loop, ref store.Ref) *Session {
	s := &Session{loop: l, journal: journal.Journal{Backend: l.opts.Store, Ref: ref}, gate: make(chan struct{}, 1)}
	s.ledger.Logger, s.machine.Durable, s.machine.Passive = l.log, l.durable, l.opts.Handoff != nil
	return s
}

func (s *Session) enter(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	select {
	case s.gate <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (s *Session) leave() { <-s.gate }

// owned reports whether this process has the session's lease.
func (s *Session) owned() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.lease != nil
}

// currentLease returns this process's lease, or nil. It waits while a lease is being
// given up, since the store may have granted the next one already.
func (s *Session) currentLease(ctx context.Context) (*lease, error) {
	for {
		s.mu.Lock()
		if s.released == nil && s.machine.State() == owner.Releasing {
			s.released = make(chan struct{})
		}
		held, released := s.lease, s.released
		s.mu.Unlock()
		if released == nil {
			return held, nil
		}
		select {
		case <-released:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func now() snapshot.Time { return snapshot.TimeOf(time.Now()) }

// Subscribe adds a handler for the session's events; see [ledger.Ledger]. Events
// come one at a time and in order, and a slow handler slows the run. A handler
// may send commands, but must not wait for a run.
//
// What another process does to the session is published too, a little later.
// To see all of that from a known state on, subscribe and then call Snapshot.
func (s *Session) Subscribe(handle func(effect.Event)) (unsubscribe func()) {
	remove := s.ledger.Subscribe(handle)
	s.loop.watch(s, 1)
	var once sync.Once
	return func() {
		once.Do(func() {
			remove()
			s.loop.watch(s, -1)
		})
	}
}

// Snapshot returns the session as of its last commit, with what has been
// streamed since. It takes no lease. A session that does not exist has the
// zero snapshot.
func (s *Session) Snapshot(ctx context.Context) (snapshot.Snapshot, error) {
	if err := s.catchUp(ctx); err != nil {
		return snapshot.Snapshot{}, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.machine.Visible(), nil
}
