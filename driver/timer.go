package driver

import (
	"errors"

	"github.com/pawl/pawl/internal/owner"
)

// serveTimer takes over a session whose timer is due, if a caller waits for it and nothing
// else would move it. So a wait goes on through a sleep without [Loop.Serve].
func (s *Session) serveTimer() {
	s.mu.Lock()
	defer s.mu.Unlock()
	l, snap, seq := s.loop, s.machine.Committed, s.machine.Seq
	if len(s.outbox.waiters) == 0 || s.lease != nil || s.stopped != nil || !l.drives() || l.opts.Handoff != nil {
		return
	}
	_, unfinished := owner.NextInput(snap)
	wake := snap.Session().WakeAt
	if wake == 0 || wake > now() || unfinished && !snap.Held() || l.places.waits(s.journal.Ref) || !s.waking.CompareAndSwap(false, true) {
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
