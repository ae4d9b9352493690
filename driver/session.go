package driver

import (
	"context"
	"slices"
	"sync"

	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/internal/journal"
	"github.com/pawl/pawl/ledger"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store"
)

// A Session is a handle on one session of a [Loop]. It is safe for concurrent use.
type Session struct {
	loop    *Loop
	journal journal.Journal
	ledger  ledger.Ledger

	// gate lets one goroutine at a time take or give up the lease, catch up
	// with the store, or prepare a command. It is taken before mu.
	gate chan struct{}

	// mu is never held across a call to the store, a model, a tool or a handler.
	mu       sync.Mutex
	appended sync.Cond

	latest    snapshot.Snapshot // after the last step or delta
	committed snapshot.Snapshot // as of commit seq
	seq       int64
	loaded    bool

	writer  *journal.Writer // continues from seq, if not nil
	tenure  *tenure         // while this process has the lease
	tools   *toolHost       // outlasts a tenure, as a cancelled tool can
	stopped error           // why the last tenure ended early

	outbox outbox
}

func newSession(l *Loop, ref store.Ref) *Session {
	s := &Session{loop: l, journal: journal.Journal{Backend: l.opts.Store, Ref: ref}, gate: make(chan struct{}, 1)}
	s.ledger.Logger, s.appended.L = l.log, &s.mu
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
	if s.tenure == nil || !s.behindBarrier() {
		return s.latest, nil
	}
	// Deltas are published at once, so a snapshot must not be behind them.
	for _, streamed := range [...]snapshot.Snapshot{s.latest, s.tenure.streamed} {
		if receiving(streamed) == receiving(s.committed) {
			return folded(s.committed, streamed.Reply().Since(s.committed.Reply().Offset())), nil
		}
	}
	return s.committed, nil
}

// Wait waits until a run is neither under way nor waiting to start, or the
// session can only wait for a person, and handlers have been told so. It
// returns the snapshot that shows it. If the run was left unfinished in this
// process, the error wraps [ErrStopped].
func (s *Session) Wait(ctx context.Context, run string) (snapshot.Snapshot, error) {
	wake := make(chan struct{}, 1)
	s.loop.watch(s, 1)
	defer s.loop.watch(s, -1)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.outbox.waiters = append(s.outbox.waiters, wake)
	defer func() {
		s.outbox.waiters = slices.DeleteFunc(s.outbox.waiters, func(c chan struct{}) bool { return c == wake })
	}()
	await := func() error {
		s.mu.Unlock()
		defer s.mu.Lock()
		select {
		case <-wake:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		case <-s.loop.ctx.Done():
			return stoppedBy(ErrClosed)
		}
	}

	// An ending is final, so it needs no look at the store.
	if s.tenure == nil && (s.committed.Session().Run != run || s.committed.Phase().Active()) {
		s.mu.Unlock()
		err := s.catchUp(ctx)
		s.mu.Lock()
		if err != nil && s.stopped == nil {
			return snapshot.Snapshot{}, err
		}
	}
	for unfinished(s.committed, run) && s.stopped == nil {
		if err := await(); err != nil && (ctx.Err() != nil || unfinished(s.committed, run)) {
			return s.committed, err
		}
	}
	snap, stopped := s.committed, s.stopped
	for told := s.outbox.notable; s.outbox.told < told && await() == nil; {
		continue
	}
	if unfinished(snap, run) {
		return snap, stopped
	}
	return snap, nil
}

// unfinished reports whether a run can still get anywhere without a person.
func unfinished(s snapshot.Snapshot, run string) bool {
	if s.Held() {
		return false
	}
	for input := range s.Waiting() {
		if input.Run == run {
			return true
		}
	}
	return s.Phase().Active() && s.Session().Run == run
}
