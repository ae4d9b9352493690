package driver

import (
	"context"

	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/fsm"
	"github.com/pawl/pawl/internal/journal"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store"
)

// A process that does not own a session follows it by stepping the signals in
// its journal. Step is pure, so subscribers get the events that the owner's got.

// catchUp brings a session up to date with the store, unless this process owns it.
func (s *Session) catchUp(ctx context.Context) error {
	if s.owned() {
		return nil
	}
	if err := s.enter(ctx); err != nil {
		return err
	}
	defer s.leave()
	if s.owned() {
		return nil
	}
	return s.refresh(ctx)
}

func (s *Session) owned() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.tenure != nil
}

// load readies a session for writing under a new lease. The caller holds the gate.
func (s *Session) load(ctx context.Context, lease store.Lease) error {
	s.mu.Lock()
	current := s.writer != nil && s.writer.Follows(lease)
	s.mu.Unlock()
	switch {
	case current:
		return nil
	case lease.Seq == 0:
		s.adopt(journal.State{}, false)
		return nil
	}
	if err := s.refresh(ctx); err != nil {
		return err
	}
	s.mu.Lock()
	current = s.writer != nil
	s.mu.Unlock()
	if current {
		return nil
	}
	state, err := s.journal.Open(ctx)
	if err == nil {
		s.adopt(state, false)
	}
	return err
}

// refresh reads what other owners have committed. The caller holds the gate.
func (s *Session) refresh(ctx context.Context) error {
	tip, known := s.journal.Tip()
	s.mu.Lock()
	loaded, seq, created := s.loaded, s.seq, s.committed.Session().Created
	current := known && s.writer != nil && s.writer.Follows(tip)
	s.mu.Unlock()
	if current {
		return nil
	}
	watched := s.loop.watching(s)
	if loaded {
		head, err := s.journal.Head(ctx)
		if err != nil {
			return err
		}
		// It is another session if it was deleted, and made again or imported.
		if same := seq == 0 || head.Session.Created == created; same && head.Seq == seq && s.agrees(head) {
			return nil
		} else if same && head.Seq > seq && watched {
			if followed, err := s.follow(ctx, seq); followed && s.agrees(head) || err != nil {
				return err
			}
		}
	}
	state, err := s.journal.Open(ctx)
	if err == nil {
		s.adopt(state, loaded && watched)
	}
	return err
}

// agrees reports whether the session is past a head, or as that describes it.
func (s *Session) agrees(head journal.Head) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	ours, stored := s.committed.Session(), &head.Session
	return s.seq > head.Seq || ours.Now == stored.Now && ours.Version == stored.Version && ours.Head == stored.Head && ours.Run == stored.Run
}

// adopt takes a state from the store. If subscribers have missed the way
// there, it tells them.
func (s *Session) adopt(state journal.State, missed bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if state.Head.Seq != s.seq {
		s.stopped = nil
	}
	if state.Snapshot.Session().Created != s.committed.Session().Created {
		s.tools = nil // the session was deleted, and its tickets will be given out again
	}
	s.latest, s.committed, s.seq, s.loaded = state.Snapshot, state.Snapshot, state.Head.Seq, true
	if s.loop.durable {
		s.writer = journal.NewWriter(state, fsm.Rules)
	} else {
		s.writer = journal.NewLeanWriter(state, fsm.Rules, fsm.Step)
	}
	if missed {
		s.outbox.add(effect.Lagged{})
		s.outbox.add(effect.Changed{Snapshot: state.Snapshot})
		s.deliverLater()
	}
}

// follow steps the commits after seq. It reports false if it cannot, because
// some are gone or were made under other rules.
func (s *Session) follow(ctx context.Context, seq int64) (bool, error) {
	decoder := s.journal.Decoder()
	for commit, err := range s.journal.Commits(ctx, seq) {
		if err != nil {
			return false, err
		}
		body, err := decoder.Body(ctx, commit)
		if seq++; err != nil || commit.Seq != seq || body.Rules != fsm.Rules {
			return false, err
		}
		s.mu.Lock()
		s.seq, s.writer, s.stopped = seq, nil, nil
		for _, step := range body.Steps {
			s.mirror(step.Signal)
		}
		s.deliverLater()
		s.mu.Unlock()
	}
	return true, nil
}

// mirror steps a signal that the owner has committed. The latest snapshot may
// be ahead of the journal, by deltas that came over the bus.
func (s *Session) mirror(sig signal.Signal) {
	next, effects := fsm.Step(s.committed, sig)
	s.committed = next
	if _, ok := sig.(signal.Emission); ok {
		s.show(next.Reply())
		return
	}
	s.outbox.addEvents(effects)
	if receiving(next) == receiving(s.latest) {
		next = folded(next, s.latest.Reply().Since(next.Reply().Offset()))
	}
	s.latest = next
}

// show publishes the part of a reply that subscribers have not seen.
func (s *Session) show(reply snapshot.Reply) {
	for _, delta := range reply.Since(s.latest.Reply().Offset()) {
		next, effects := fsm.Step(s.latest, signal.Emission{Ticket: receiving(s.latest), Delta: delta})
		s.latest = next
		s.outbox.addEvents(effects)
	}
}

func folded(s snapshot.Snapshot, deltas []snapshot.Delta) snapshot.Snapshot {
	for _, delta := range deltas {
		s = s.Fold(delta)
	}
	return s
}

func receiving(s snapshot.Snapshot) snapshot.Ticket {
	_, ticket := s.Receiving()
	return ticket
}
