package driver

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/internal/baton"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store"
)

// releaseTimeout bounds the goodbye to a store that may be failing.
const releaseTimeout = 5 * time.Second

// A tenure is one spell of owning a session: from taking its lease until there
// is nothing to do but wait. Its fields are guarded by the session's mu.
type tenure struct {
	lease store.Lease
	done  chan struct{} // closed once the lease is given up
	err   error         // why it ended early

	recalled error // why it was to stop, if that came while it was giving up the lease

	// A passive tenure records commands and performs nothing, either because
	// the loop hands work off or for the reason in unable.
	passive bool
	unable  error

	durable   int64 // the last commit
	appending bool
	left      int               // running calls that have stopped resumably, while the loop drains
	streamed  snapshot.Snapshot // the last with a reply, before the step that ended it
	effects   []effect.Effect   // that wait for the next commit
	spare     []effect.Effect   // empty, to take its place
	calls     []effect.Effect   // each a RunTool that the scheduler has not been given

	priors map[string]signal.Prior // idempotency keys accepted in this tenure
	read   map[string]bool         // and the mail stepped in it

	origins    []origin
	run        activeRun
	cancelWork context.CancelFunc // of the model call, compaction or check
	free       *baton.Baton       // of a goroutine that is waiting for a commit, and could make the next model call
	wake, save *time.Timer

	told struct { // how far the relay has passed the reply on
		seq    int64
		offset int
	}
	untold []effect.ToolProgress
}

// acquire takes the lease and brings the session up to date. The caller holds
// the gate, and must install or surrender the tenure.
func (s *Session) acquire(ctx context.Context, steal bool) (*tenure, error) {
	l := s.loop
	lease, err := s.journal.Backend.Acquire(ctx, store.AcquireRequest{Ref: s.journal.Ref, Steal: steal})
	if err != nil {
		return nil, err
	}
	t := &tenure{lease: lease, durable: lease.Seq, done: make(chan struct{})}
	l.track(func() { l.owned[t] = s })
	if err = s.load(ctx, lease); err == nil && l.closing.Load() {
		err = ErrClosed
	}
	if err != nil {
		s.surrender(t)
		return nil, err
	}
	l.mail.start()
	l.relay.listen()
	return t, nil
}

// resume picks up where the last owner left off. It had the inherited tickets.
func (s *Session) resume(t *tenure, inherited []snapshot.Ticket) {
	if t.passive = s.loop.opts.Handoff != nil; t.passive {
		return
	}
	if t.unable = s.loop.unable(s.latest); t.unable != nil {
		t.passive = true
		return
	}
	if len(inherited) > 0 && slices.ContainsFunc(s.latest.Tickets(), func(k snapshot.Ticket) bool { return slices.Contains(inherited, k) }) {
		s.loop.log.Info("pawl: recovering a run", "session", s.journal.Ref.Name, "run", s.latest.Session().Run)
		s.step(t, signal.Recover{At: now()})
	}
	if s.latest.Session().WakeAt > 0 && s.latest.Phase().Active() {
		s.step(t, signal.Tick{At: now()})
	}
	if at := s.latest.Session().WakeAt; at > 0 {
		s.enact(t, effect.Wake{At: at})
	}
}

// unable says why the loop cannot drive a session's run, or the one that is next.
func (l *Loop) unable(s snapshot.Snapshot) error {
	name := ""
	switch {
	case s.Phase().Active():
		name = s.Model().Name
	case s.Session().WakeAt == 0:
		return nil
	default:
		for input := range s.Waiting() {
			name = input.Config.Model.Name
			break
		}
	}
	if parent := s.Session().Parent; parent.Nesting != l.opts.Nesting {
		return fmt.Errorf("it is a sub-agent's; resume session %s instead", parent.Session)
	}
	_, err := l.model(name)
	return err
}

func (l *Loop) model(name string) (Model, error) {
	if model, ok := l.models[name]; ok {
		return model, nil
	}
	return nil, fmt.Errorf("it needs the model %q, which this agent does not have", name)
}

// resting reports whether the tenure has nothing left to do.
func (s *Session) resting(t *tenure) bool {
	switch snap := s.latest; {
	case s.behindBarrier():
		return false
	case t.passive:
		return true
	case s.draining():
		return snap.Run().Work.Ticket == 0 && snap.Count(snapshot.StageRunning) <= t.left
	case snap.Phase().Active():
		return snap.Held()
	default:
		return snap.Session().WakeAt == 0
	}
}

// draining reports whether the loop is closing and can leave work for later.
func (s *Session) draining() bool { return s.loop.durable && s.loop.closing.Load() }

// release gives up the lease if the session is resting. It reports false if
// there was mail, and so there is more to do.
func (s *Session) release(t *tenure) bool {
	s.gate <- struct{}{}
	defer s.leave()
	s.mu.Lock()
	if s.tenure != t || !s.resting(t) {
		s.mu.Unlock()
		return true
	}
	s.tenure = nil // from here on, a late answer has to take the lease again
	s.mu.Unlock()

	l := s.loop
	err := s.journal.Backend.Release(l.ctx, store.ReleaseRequest{Lease: t.lease, Force: l.closing.Load()})
	var mail []letter
	if errors.Is(err, store.ErrMail) {
		if mail, err = s.inbox(l.ctx); err == nil {
			s.mu.Lock()
			defer s.mu.Unlock()
			if s.tenure = t; t.recalled != nil {
				s.stop(t, t.recalled)
				return true
			}
			s.stepMail(t, mail)
			return false
		}
	}

	s.mu.Lock()
	s.halt(t)
	snap := s.latest
	left := len(snap.Tickets()) > 0 || snap.Session().WakeAt != 0
	switch {
	case l.opts.Handoff != nil && left:
		if snap.Session().Parent.Nesting == 0 { // a sub-agent's session is driven by its parent's call
			l.errand(func(ctx context.Context) { l.handOff(ctx, s.journal.Ref) })
		}
	case !left || snap.Held():
	case t.unable == nil:
		s.tools, t.err = nil, s.announceStop(ErrClosed)
	case len(l.models) > 0:
		_ = s.announceStop(t.unable)
	}
	s.mu.Unlock()
	if err != nil {
		l.log.Warn("pawl: cannot release a session", "session", s.journal.Ref.Name, "error", err)
		s.surrender(t)
	} else {
		s.disown(t)
	}
	return true
}

// stop ends a tenure early, and leaves the run as its last commit has it. The
// caller holds mu, which stop gives up for a while.
func (s *Session) stop(t *tenure, why error) {
	if s.tenure != t {
		t.recalled = why
		return
	}
	if s.tools != nil {
		s.tools.scheduler.CancelAll()
	}
	s.tenure, s.writer, s.tools, s.latest = nil, nil, nil, s.committed
	s.halt(t)
	if !errors.Is(why, ErrClosed) && !errors.Is(why, context.Canceled) {
		s.loop.log.Warn("pawl: stopped driving a session", "session", s.journal.Ref.Name, "error", why)
	}
	t.err = stoppedBy(why)
	s.mu.Unlock()
	s.surrender(t)
	s.mu.Lock()
	if s.tenure == nil {
		_ = s.announceStop(why)
	}
}

// shutDown ends a tenure whose grace period is over.
func (s *Session) shutDown(t *tenure) {
	s.mu.Lock()
	if s.tenure == t && !s.loop.durable {
		t.passive = true
		run := s.latest.Session().Run
		if !s.latest.Phase().Active() {
			for input := range s.latest.Waiting() {
				run = input.Run
			}
		}
		s.step(t, signal.Abort{At: now(), Run: run, Kind: snapshot.Shutdown, Withdraw: true})
		_ = s.commit(t) // a failure stops the tenure, as is about to happen anyway
		s.mu.Unlock()
		s.advance()
		return
	}
	s.stop(t, ErrClosed)
	s.deliverAndUnlock()
}

// halt stops the tenure's work and timers.
func (s *Session) halt(t *tenure) {
	t.stopWork()
	t.run.end(s.committed.Run())
	for _, timer := range [...]*time.Timer{t.wake, t.save} {
		if timer != nil {
			timer.Stop()
		}
	}
}

func (s *Session) announceStop(why error) error {
	s.stopped = stoppedBy(why)
	s.outbox.add(effect.Stopped{Message: s.stopped.Error()})
	return s.stopped
}

func stoppedBy(why error) error {
	if errors.Is(why, ErrStopped) {
		return why
	}
	return fmt.Errorf("%w: %w", ErrStopped, why)
}

// surrender gives up the lease, whatever is left undone.
func (s *Session) surrender(t *tenure) {
	ctx, cancel := context.WithTimeout(context.Background(), releaseTimeout)
	defer cancel()
	if err := s.journal.Backend.Release(ctx, store.ReleaseRequest{Lease: t.lease, Force: true}); err != nil {
		s.loop.log.Warn("pawl: a lease is left to lapse", "session", s.journal.Ref.Name, "error", err)
	}
	s.disown(t)
}

func (s *Session) disown(t *tenure) {
	close(t.done)
	s.loop.track(func() { delete(s.loop.owned, t) })
}

func now() snapshot.Time { return snapshot.TimeOf(time.Now()) }
