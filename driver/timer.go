package driver

import (
	"errors"

	"github.com/pawl/pawl/internal/owner"
	"github.com/pawl/pawl/snapshot"
)

// serveTimer takes over a session whose timer is due, if a caller waits for it and nothing
// else would move it. So a wait goes on through a sleep without [Loop.Serve].
func (s *Session) serveTimer() {
	s.mu.Lock()
	defer s.mu.Unlock()
	l, snap, seq := s.loop, s.machine.Committed, s.machine.Seq
	if !s.leftToWaiters() {
		return
	}
	unfinished := owner.HasNext(snap)
	wake := snap.Session().WakeAt
	if wake == 0 || wake > now() || unfinished && !snap.Held() || !s.waking.CompareAndSwap(false, true) {
		return
	}
	go func() {
		defer s.waking.Store(false)
		cmd, err := s.takeOver(l.ctx)
		if err != nil || cmd.Stranded == nil || errors.Is(cmd.Stranded, owner.ErrRecordsOnly) {
			return // after an error it is tried again, since the timer is still due
		}
		if <-cmd.lease.done; wake.Add(strandedAfter) <= now() {
			s.announceIfStill(seq, cmd.Stranded)
		}
	}()
}

// serveCompletion does the same for a call that a completion has woken, since the process
// that stored that may be unable to run it.
func (s *Session) serveCompletion() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.leftToWaiters() {
		return
	}
	l, claim := s.loop, Claim{Ref: s.journal.Ref, Snapshot: s.machine.Committed}
	call, found := completedCall(claim.Snapshot)
	if !found || !s.waking.CompareAndSwap(false, true) {
		return
	}
	if call.Detached {
		claim.Call = call.ID
	}
	go func() {
		defer s.waking.Store(false)
		if _, err := l.resolve(l.ctx, &claim); err == nil {
			_, _ = s.takeOver(l.ctx) // it is tried again while the call is queued
		}
	}()
}

// leftToWaiters reports whether a caller waits for the session, and nothing in this process drives it.
func (s *Session) leftToWaiters() bool {
	l := s.loop
	return len(s.outbox.waiters) > 0 && s.lease == nil && s.stopped == nil && l.drives() && l.opts.Handoff == nil && !l.places.waits(s.journal.Ref)
}

// completedCall returns a call that is queued, and has a step that the outside has completed.
func completedCall(s snapshot.Snapshot) (snapshot.Call, bool) {
	for step := range s.Steps() {
		if h := &step.Call.Hold; h.Kind != snapshot.HoldOutside || h.State != snapshot.HoldAnswered {
			continue
		}
		for call := range s.UnfinishedCalls() {
			if call.ID == step.Call.RootID() && call.Stage == snapshot.StageQueued {
				return call, true
			}
		}
	}
	return snapshot.Call{}, false
}
