package driver

import (
	"context"
	"errors"
	"time"

	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/fsm"
	"github.com/pawl/pawl/internal/owner"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store"
)

// releaseTimeout bounds the goodbye to a store that may be failing.
const releaseTimeout = 5 * time.Second

// A lease is what the shell keeps for one of the machine's tenures. Its fields
// are guarded by the session's mu.
type lease struct {
	store.Lease
	swept  bool
	placed string // the run that has a place

	agent       *Agent // of the run
	origins     []origin
	run         activeRun
	alarm, save *time.Timer
	stopResolve context.CancelFunc // of the last search for a resumed run's agent

	done chan struct{} // closed once it is given up, and then the rest is set
	err  error         // why the session was left unfinished
	wake snapshot.Time
	turn <-chan struct{} // if the run found no place, closed when it waits no more
}

// acquire takes the lease, brings the session up to date, and steps a command. It
// does nothing if another goroutine has taken the lease first.
func (s *Session) acquire(ctx context.Context, cmd *command) (next job, err error) {
	if err := s.enter(ctx); err != nil {
		return next, err
	}
	defer s.leave()
	if s.owned() {
		return next, nil
	}
	if err := s.reserve(ctx, cmd); err != nil {
		return next, err
	}
	l := s.loop
	l.track(func() { l.owned[s] = true })
	defer func() {
		if err != nil {
			s.unreserve()
			l.track(func() { delete(l.owned, s) })
		}
	}()
	granted, err := s.journal.Backend.Acquire(ctx, store.AcquireRequest{Ref: s.journal.Ref, Steal: cmd.steal})
	if err != nil {
		return next, err
	}
	var mail []owner.Letter
	if err = s.load(ctx, granted); err == nil {
		mail, err = s.inbox(ctx)
	}
	if err == nil {
		cmd.Signal, err = s.withPrior(ctx, cmd.Signal)
	}
	if err == nil {
		next = s.input(func(m *owner.Machine) {
			if err = s.refusal(ctx, cmd); err != nil {
				return
			}
			s.lease, s.stopped = &lease{Lease: granted, swept: cmd.swept, done: make(chan struct{})}, nil
			if l.closing.Load() {
				m.Close()
			}
			m.Unbegun, s.missedTurn = l.places.unbegun(s.journal.Ref), false
			m.Acquire(mail)
			cmd.acquired = true
			s.step(ctx, cmd)
		})
	}
	if err != nil {
		_ = s.release(granted, true) // or else it lapses
		return next, err
	}
	l.mail.start()
	l.relay.listen()
	return next, nil
}

func (s *Session) release(granted store.Lease, force bool) error {
	ctx := context.Background()
	if s.loop.durable {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, releaseTimeout)
		defer cancel()
	}
	err := s.journal.Backend.Release(ctx, store.ReleaseRequest{Lease: granted, Force: force})
	if err != nil && force {
		s.loop.log.Warn("pawl: a lease is left to lapse", "session", s.journal.Ref.Name, "error", err)
	}
	return err
}

// endLease cleans up after a tenure, and says so if its run is left unfinished.
// The caller holds mu.
func (s *Session) endLease(end *owner.Ending) {
	l, held, snap := s.loop, s.lease, s.machine.Committed
	unfinished := owner.HasNext(snap)
	session, working := snap.Session(), len(fsm.DetachedWork(snap)) > 0
	working = working || unfinished && !snap.Held()
	switch {
	case end.Stopped != nil:
		if !errors.Is(end.Stopped, ErrClosed) && !errors.Is(end.Stopped, context.Canceled) {
			l.log.Warn("pawl: stopped driving a session", "session", s.journal.Ref.Name, "error", end.Stopped)
		}
		held.err = s.announceStop(end.Stopped)
	case end.Queued:
		if run := &held.run; run.id != "" {
			held.origins = append(held.origins, origin{run.id, run.origin})
		}
		held.turn = l.places.park(s.journal.Ref, held, s.machine.Unbegun)
	case l.opts.Handoff != nil:
		// A sub-agent's session is driven by its parent's call.
		if held.wake = session.WakeAt; (unfinished || working || held.wake != 0) && session.Parent.Nesting == 0 {
			l.background(func(ctx context.Context) { l.handOff(ctx, s.journal.Ref) })
		}
	case end.Stranded != nil:
		// A loop with no agent leaves all work to others, and its callers wait for them.
		if held.err = owner.StoppedBy(end.Stranded); working && l.drives() && !errors.Is(end.Stranded, owner.ErrRecordsOnly) {
			_ = s.announceStop(end.Stranded)
		}
	case working:
		held.err = s.announceStop(ErrClosed)
	default:
		held.wake = session.WakeAt
	}

	if s.unreserve(); !end.Queued {
		l.places.leave(s.journal.Ref)
	}
	held.run.end(snap.Run())
	held.cancelResolve()
	stopTimer(held.alarm)
	stopTimer(held.save)
	s.lease = nil
	close(held.done)
	l.track(func() { delete(l.owned, s) })
}

// announceStop tells subscribers and waiters that this process will not finish the
// run, and returns the error that says why. The caller holds mu.
func (s *Session) announceStop(why error) error {
	s.stopped = owner.StoppedBy(why)
	s.outbox.add(effect.Stopped{Message: s.stopped.Error()})
	return s.stopped
}

func (l *lease) cancelResolve() {
	if l.stopResolve != nil {
		l.stopResolve()
	}
}

func stopTimer(timer *time.Timer) {
	if timer != nil {
		timer.Stop()
	}
}
