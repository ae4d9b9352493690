package driver

import (
	"context"
	"errors"
	"time"

	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/fsm"
	"github.com/pawl/pawl/internal/follow"
	"github.com/pawl/pawl/internal/journal"
	"github.com/pawl/pawl/internal/owner"
	"github.com/pawl/pawl/store"
)

// This file reads the store for a session whose machine is free. Package follow
// says what to make of it.

// catchUp brings a session up to date with the store, unless this process owns it.
func (s *Session) catchUp(ctx context.Context) error {
	return s.whileFree(ctx, func() error { return s.refresh(ctx) })
}

// whileFree calls do with the gate held, unless this process owns the session.
func (s *Session) whileFree(ctx context.Context, do func() error) error {
	if held, err := s.currentLease(ctx); held != nil || err != nil {
		return err
	}
	if err := s.enter(ctx); err != nil {
		return err
	}
	defer s.leave()
	if s.owned() {
		return nil
	}
	return do()
}

// known returns the session's view, and its writer if it has one. Neither changes
// while the caller holds the gate and the machine is free.
func (s *Session) known() (follow.View, *journal.Writer) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.machine.View, s.machine.Writer
}

// load readies a session for writing under a new lease. The caller holds the gate.
func (s *Session) load(ctx context.Context, granted store.Lease) error {
	view, writer := s.known()
	if writer != nil && writer.Follows(granted) {
		return nil
	}
	if granted.Seq == 0 {
		deleted := view.Seq > 0
		s.adopt(journal.State{}, deleted && s.loop.watching(s))
		return nil
	}
	if err := s.refresh(ctx); err != nil {
		return err
	}
	if view, writer = s.known(); view.Seq == 0 {
		if err := s.journal.CheckImport(ctx); err != nil {
			return err
		}
	}
	if writer == nil {
		if err := s.open(ctx, false); err != nil {
			return err
		}
		_, writer = s.known()
	}
	if err := writer.Index(ctx, s.journal); !journal.Damaged(err) { // a damaged past need not stop the run
		return err
	}
	return nil
}

// refresh reads what other owners have committed. The caller holds the gate.
func (s *Session) refresh(ctx context.Context) error {
	view, writer := s.known()
	if tip, known := s.journal.Tip(); known && writer != nil && writer.Follows(tip) {
		return nil
	}
	if !s.loaded {
		return s.open(ctx, false)
	}
	head, err := s.journal.Head(ctx)
	if err != nil {
		return err
	}
	// It is another session if it was deleted, and made again or imported.
	same := view.Seq == 0 || head.Session.Created == view.Committed.Session().Created
	watched := s.loop.watching(s)
	if same && head.Seq > view.Seq && watched {
		if view, err = s.follow(ctx, view); err != nil {
			return err
		}
		same = view.Seq >= head.Seq
	} else {
		same = same && view.Seq == head.Seq
	}
	if same && view.Agrees(head) {
		return nil
	}
	return s.open(ctx, watched)
}

// follow steps the commits after a view as far as it can, and publishes their events.
func (s *Session) follow(ctx context.Context, view follow.View) (follow.View, error) {
	decoder := s.journal.Decoder()
	for commit, err := range s.journal.Commits(ctx, view.Seq) {
		if err != nil {
			return view, err
		}
		// The signals of newer rules may not decode. Opening the session says so.
		body, err := decoder.Body(ctx, commit)
		if err != nil && body.Rules <= fsm.Rules {
			return view, err
		}
		events, ok := view.Commit(commit.Seq, body)
		if !ok {
			break
		}
		s.mu.Lock()
		s.machine.View, s.machine.Writer, s.stopped = view, nil, nil
		s.outbox.add(events...)
		s.mu.Unlock()
		s.deliverLater()
	}
	return view, nil
}

func (s *Session) open(ctx context.Context, missed bool) error {
	state, err := s.journal.Open(ctx)
	if err == nil {
		s.adopt(state, missed)
	}
	return err
}

// adopt takes a state from the store. If subscribers have missed the way there, it
// tells them.
func (s *Session) adopt(state journal.State, missed bool) {
	if missed {
		defer s.deliverLater()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	m := &s.machine
	if state.Head.Seq != m.Seq {
		s.stopped = nil
	}
	if state.Snapshot.Session().Created != m.Committed.Session().Created {
		m.Forget()
	}
	m.View, s.loaded = follow.View{Committed: state.Snapshot, Latest: state.Snapshot, Seq: state.Head.Seq}, true
	if s.loop.durable {
		m.Writer = journal.NewWriter(state, fsm.Rules)
	} else {
		m.Writer = journal.NewLeanWriter(state, fsm.Rules, fsm.Step)
	}
	if missed {
		s.outbox.add(effect.Lagged{}, effect.Changed{Snapshot: state.Snapshot})
	}
}

// hear takes in a notice from the session's owner. Whatever fails here is made up
// for by the next poll.
func (s *Session) hear(n follow.Notice) {
	defer s.deliverLater()
	_ = s.whileFree(s.loop.ctx, func() error {
		if view, _ := s.known(); !s.loaded || view.Seq < n.Seq {
			if err := s.refresh(s.loop.ctx); err != nil {
				return err
			}
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		s.outbox.add(s.machine.Hear(n)...)
		return nil
	})
}

// pollStore catches a watched session up. If a newer release has taken it, its
// subscribers and waiters are told that nothing more will come.
func (s *Session) pollStore() {
	err := s.catchUp(s.loop.ctx)
	if _, newer := errors.AsType[*store.FormatError](err); newer {
		view, _ := s.known()
		s.announceIfStill(view.Seq, err)
	} else if err != nil {
		s.loop.log.Debug("pawl: cannot follow a session", "session", s.journal.Ref.Name, "error", err)
	}
}

// announceIfStill announces a stop, once, unless the session has moved past a commit.
func (s *Session) announceIfStill(seq int64, why error) {
	s.mu.Lock()
	if s.lease == nil && s.stopped == nil && s.machine.Seq == seq {
		_ = s.announceStop(why)
	}
	s.mu.Unlock()
	s.deliverLater()
}

// strandedAfter is how long a watched run may stand still before the loop asks
// whether anyone is driving it. It leaves another process's Serve time to begin.
const strandedAfter = 2 * sweepInterval

// quiet is since when a session has been at a commit.
type quiet struct {
	seq   int64
	since time.Time
}

// watchForStranding tells those who wait for a run if this process cannot drive it
// and no other has its lease, so that they do not wait for ever.
func (s *Session) watchForStranding() {
	s.mu.Lock()
	defer s.mu.Unlock()
	snap, seq := s.machine.Committed, s.machine.Seq
	if s.lease != nil || s.quiet.seq != seq {
		s.quiet = quiet{seq, time.Now()}
	}
	if time.Since(s.quiet.since) < strandedAfter || s.stopped != nil || !s.loop.drives() || snap.Held() {
		return
	}
	s.quiet.since = time.Now()
	next, unfinished := owner.NextInput(snap)
	if !unfinished || s.loop.places.waits(s.journal.Ref) {
		return
	}
	// The owner of another agent's run leaves the input behind it to its own agent.
	awaited := (s.missedTurn || next.Config.Agent != "" && !snap.Phase().Active()) && len(s.outbox.waiters) > 0
	if !s.asking.CompareAndSwap(false, true) {
		return
	}
	go func() {
		defer s.asking.Store(false)
		ctx := s.loop.ctx
		if _, why := s.loop.resolve(ctx, &Claim{Ref: s.journal.Ref, Snapshot: snap}); errors.Is(why, owner.ErrRecordsOnly) {
			return
		} else if why != nil {
			granted, err := s.journal.Backend.Acquire(ctx, store.AcquireRequest{Ref: s.journal.Ref})
			if err == nil && s.release(granted, true) == nil {
				s.announceIfStill(granted.Seq, why)
			}
		} else if awaited && s.loop.opts.Handoff == nil {
			_ = s.Resume(ctx) // it is tried again while the session stands still
		}
	}()
}
