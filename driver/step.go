package driver

import (
	"slices"
	"time"

	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/fsm"
	"github.com/pawl/pawl/internal/baton"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
)

// saveInterval is how much of a partial reply a crash can lose.
const saveInterval = time.Second

// step steps a signal that nobody waits to hear the rejection of.
func (s *Session) step(t *tenure, sig signal.Signal) { _ = s.stepCommand(t, sig) }

// stepCommand steps a signal and puts its effects behind the barrier, if there is one.
// The caller holds mu.
func (s *Session) stepCommand(t *tenure, sig signal.Signal) (reject effect.Reject) {
	next, effects := fsm.Step(s.latest, sig)
	s.writer.Record(s.latest, sig, next, effects)
	if s.latest.Reply().Offset() > 0 {
		t.streamed = s.latest
	}
	s.latest = next
	for i, e := range effects {
		switch v := e.(type) {
		case effect.Reject:
			return v
		case effect.Persist:
			if v.Facts.Inputs.Len() > 0 {
				t.remember(v.Facts.Inputs)
			}
		case effect.RunTool:
			// It is the start that waits for the commit, so that both share one.
			t.calls = append(slices.Grow(t.calls, len(effects)-i), e)
		default:
			s.enact(t, e)
		}
	}
	return reject
}

func (t *tenure) remember(inputs snapshot.List[snapshot.Input]) {
	for input := range inputs.All() {
		if input.Key != "" {
			if t.priors == nil {
				t.priors = map[string]signal.Prior{}
			}
			t.priors[input.Key] = signal.Prior{Run: input.Run, Digest: input.Digest}
		}
	}
}

// behindBarrier reports whether the owner has steps that are not yet durable.
func (s *Session) behindBarrier() bool { return s.tenure.appending || s.writer.Pending() }

func (s *Session) enact(t *tenure, e effect.Effect) {
	if s.behindBarrier() {
		t.effects = append(t.effects, e)
	} else {
		s.perform(t, e)
	}
}

// answer steps what came of the tenure's work, and carries on from there.
func (s *Session) answer(t *tenure, sig signal.Signal, b *baton.Baton) {
	s.mu.Lock()
	if s.tenure == t {
		s.step(t, sig)
	}
	s.advanceAndUnlock(b)
}

// emit steps one delta and publishes it, without waiting for the disk.
func (s *Session) emit(t *tenure, sig *signal.Emission) {
	s.mu.Lock()
	if s.tenure != t {
		s.mu.Unlock()
		return
	}
	next, effects := fsm.Step(s.latest, sig)
	s.latest = next
	for _, e := range effects {
		if _, ok := e.(effect.Changed); ok {
			s.enact(t, e) // a snapshot must not show what is not yet durable
		} else if event, ok := e.(effect.Event); ok {
			s.outbox.events = append(s.outbox.events, event)
		}
	}
	if s.loop.durable {
		if t.save == nil {
			t.save = time.AfterFunc(saveInterval, func() { s.saveReply(t) })
		}
		s.loop.relay.touch(s)
	}
	s.deliverAndUnlock()
}

func (s *Session) saveReply(t *tenure) {
	s.mu.Lock()
	t.save = nil
	if s.tenure == t && !t.appending {
		s.append(t)
	}
	s.mu.Unlock()
	s.advance()
}

// advance does all that the steps so far call for: it schedules, commits,
// performs, gives up the lease if nothing is left, and publishes.
func (s *Session) advance() {
	s.mu.Lock()
	s.advanceAndUnlock(nil)
}

// advanceAndUnlock is advance, which may leave a tool for b to run.
func (s *Session) advanceAndUnlock(b *baton.Baton) {
	for t := s.tenure; t != nil; t = s.tenure {
		if calls := t.calls; len(calls) > 0 && !t.passive {
			t.calls = nil
			ctx, tools := s.runContext(t), s.toolHost()
			s.mu.Unlock()
			if tools.run(ctx, b, calls) {
				return // the report of the start takes it from here
			}
			s.mu.Lock()
			continue
		}
		if s.commit(t) != nil || s.tenure != t || !s.resting(t) {
			break
		}
		s.mu.Unlock()
		done := s.release(t)
		s.mu.Lock()
		if done {
			break
		}
	}
	s.deliverAndUnlock()
}

// commit returns once every step so far is durable. Steps that come during one
// append share the next. The caller holds mu, which commit gives up for a while.
func (s *Session) commit(t *tenure) error {
	if s.tenure != t {
		return t.err
	}
	want := s.seq
	if t.appending {
		want++
	}
	if s.writer.Pending() {
		want++
	}
	for t.durable < want {
		switch {
		case t.appending:
			s.appended.Wait()
		case s.tenure != t:
			return t.err
		default:
			s.append(t)
		}
	}
	return nil
}

// append makes one commit, and then performs the effects that waited for it.
func (s *Session) append(t *tenure) {
	snap := s.latest
	c := s.writer.Take(snap)
	if c == nil {
		return
	}
	effects := t.effects
	t.effects, t.spare, t.appending = t.spare, nil, true
	s.mu.Unlock()
	err := c.Append(s.loop.ctx, s.journal.Backend, t.lease)
	s.mu.Lock()
	t.appending = false
	s.appended.Broadcast()
	if err != nil {
		s.stop(t, err)
		return
	}
	if t.durable = c.Seq; s.tenure != t {
		// The commit stands, and no later owner will see its calls end.
		for _, e := range effects {
			if finished, ok := e.(effect.ToolFinished); ok {
				s.orphan(&finished.Call)
			}
		}
		return
	}
	s.committed, s.seq = snap, c.Seq
	s.loop.relay.touch(s)
	if !s.writer.Pending() {
		effects, t.effects = append(effects, t.effects...), slices.Delete(t.effects, 0, len(t.effects))
	}
	for _, e := range effects {
		s.perform(t, e)
	}
	t.spare = slices.Delete(effects, 0, len(effects))
}
