package driver

import (
	"context"
	"errors"
	"fmt"

	"github.com/pawl/pawl/driver/internal/fair"
	"github.com/pawl/pawl/internal/journal"
	"github.com/pawl/pawl/internal/owner"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store"
)

// This file is a session's side of places.go.

// reserve waits until one more lease may be held without a place, so that a burst
// of commands cannot use up the open files. It refuses an input that the queue has
// no room for. Unless it fails, the caller must see that [Session.unreserve] is called.
func (s *Session) reserve(ctx context.Context, cmd *command) (err error) {
	p := &s.loop.places
	if cmd.cleanup {
		return nil // whoever sends it may hold a reservation, and waits for it
	}
	select {
	case p.recording <- struct{}{}:
		s.reserved.Store(true)
	case <-ctx.Done():
		return ctx.Err()
	case <-s.loop.ctx.Done():
		return ErrClosed
	}
	submit, ok := owner.SubmitOf(cmd.Signal)
	if !ok || !p.refuses(s.journal.Ref, submit.Principal) {
		return nil
	}
	// A sub-agent needs no place, and neither does an input that was accepted before.
	head, err := s.journal.Head(ctx)
	if err == nil && submit.Key != "" {
		submit.Prior, err = s.journal.Prior(ctx, submit.Key)
	}
	if err == nil && head.Session.Parent.Session == "" && submit.Prior.Run == "" {
		err = ErrOverloaded
	}
	if err != nil {
		s.unreserve()
	}
	return err
}

func (s *Session) unreserve() {
	if s.reserved.Swap(false) {
		<-s.loop.places.recording
	}
}

// findPlace reports whether the run of a Resolve or Place job may be driven now. A sub-agent
// uses its parent's place.
func (s *Session) findPlace(j job) (placed bool, err error) {
	l, ref := s.loop, s.journal.Ref
	if j.snap.Session().Parent.Session != "" || !l.drives() {
		s.unreserve()
		return true, nil
	}
	input := owner.InputOf(j.snap, j.call())
	party := fair.Party{Namespace: ref.Namespace, Principal: input.Principal}
	if limits := l.opts.RunQuota; limits != nil {
		if party.NamespacePlaces, party.PrincipalPlaces, err = limits(j.ctx, party.Namespace, party.Principal); err != nil {
			return false, fmt.Errorf("%w: %w", ErrStranded, err)
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.machine.Awaits(j.task) {
		return false, nil
	}
	keeps := j.lease.placed == j.task.ID || j.lease.placed != "" && (j.call() != "" || s.machine.RunsDetached())
	if placed = keeps || l.places.take(ref, j.lease, j.task.ID, party, s.lenders > 0); placed {
		s.unreserve()
	}
	return placed, nil
}

// takeTurn takes over a session that has been given a place. Somebody may be waiting
// for a run that was asked for by name, so that one outlasts an outage of the store.
func (s *Session) takeTurn(ctx context.Context, named bool) {
	l := s.loop
	cmd := command{swept: !named, cleanup: !l.durable}
	_, err := s.takeOverWith(ctx, cmd)
	for named && errors.Is(err, store.ErrUnavailable) && journal.Pause(ctx, sweepInterval) == nil {
		_, err = s.takeOverWith(ctx, cmd)
	}
	if err == nil {
		return
	}
	defer s.deliverLater()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.lease != nil {
		return // its end sees to the place
	}
	if l.places.leave(s.journal.Ref); errors.Is(err, store.ErrLeased) {
		s.missedTurn = true
		return
	}
	if !errors.Is(err, ErrClosed) && ctx.Err() == nil {
		l.log.Warn("pawl: cannot resume a session", "session", s.journal.Ref.Name, "error", err)
	}
	if named && s.stopped == nil {
		_ = s.announceStop(err)
	}
}

// inRun marks the context of the work of a loop's run. A run of another loop that is
// given the context keeps the mark.
type inRun struct{ loop *Loop }

// lend lets the session use the place of a run that waits for it, if ctx is such a
// run's. Otherwise runs whose tools wait for other runs could hold every place for
// ever. It reports whether it did, and the caller then calls [Session.endLoan].
func (s *Session) lend(ctx context.Context) bool {
	if ctx.Value(inRun{s.loop}) == nil {
		return false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lenders++
	s.loop.places.hurry(s.journal.Ref)
	return true
}

func (s *Session) endLoan() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lenders--
}

// stopWaiting takes a session out of the queue, and leaves its run resumable.
func (s *Session) stopWaiting(why error) {
	defer s.deliverLater()
	s.mu.Lock()
	defer s.mu.Unlock()
	if p := &s.loop.places; s.lease == nil && p.waits(s.journal.Ref) {
		p.leave(s.journal.Ref)
		_ = s.announceStop(why)
	}
}

// dismiss ends the wait of a session whose loop has closed. Without a durable store
// its run cannot be resumed, so it faults.
func (s *Session) dismiss(ctx context.Context) {
	if !s.loop.durable {
		snap, _ := s.Snapshot(ctx) // without one there is nothing to abort
		if next, unfinished := owner.NextInput(snap); unfinished {
			_ = s.send(ctx, signal.Abort{At: now(), Run: next.Run, Kind: snapshot.Shutdown, Withdraw: true}, true)
			_, _ = s.Wait(ctx, next.Run) // until its handlers have been told
		}
	}
	s.stopWaiting(ErrClosed)
}
