package driver

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/internal/baton"
	"github.com/pawl/pawl/internal/journal"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store"
)

// patience is how long Resume and Drive wait for a lease that may be held only
// to record a command.
const patience = 500 * time.Millisecond

// Send steps a command, and returns once what came of it is durable. One that
// does not apply returns an [effect.Reject]. If another process has the
// session, the command goes to it by mail. If none has, this one takes it over,
// and resumes whatever was left unfinished.
//
// Ending ctx stops the wait, after which the command may still take effect. A
// submit's run sees ctx's values, but not its end.
func (s *Session) Send(ctx context.Context, sig signal.Signal) error {
	if sig == nil {
		return effect.Reject{Code: effect.Invalid, Message: "not a signal"}
	}
	for try := 0; ; try++ {
		_, err := s.command(ctx, request{signal: sig})
		switch {
		case errors.Is(err, store.ErrLeased):
			return s.post(ctx, sig)
		case errors.Is(err, store.ErrFenced) && !errors.Is(err, journal.ErrUnsure) && try < 3:
			// Nothing was stored, and the new owner may well take it.
		default:
			return err
		}
	}
}

// Resume takes over a session that nobody is driving, and sets it going: it
// recovers from a crash, reads the mail and serves a timer that is due. It does
// not wait for the run. It fails with [store.ErrLeased] if another process has
// the session, and with [ErrStopped] if this loop lacks the run's model.
func (s *Session) Resume(ctx context.Context) error {
	t, err := s.insist(ctx)
	if err == nil && t.unable != nil {
		return stoppedBy(t.unable)
	}
	return err
}

// Drive resumes a session and drives it until it is idle or waits for a person.
// It returns when the session next needs driving, or zero. If ctx ends first,
// it stops, and leaves the run resumable.
//
// It is for a scheduler that has chosen this process, so it takes the lease even
// from a live owner, who can then commit nothing.
func (s *Session) Drive(ctx context.Context) (wake snapshot.Time, err error) {
	t, err := s.insist(ctx)
	if errors.Is(err, store.ErrLeased) {
		t, err = s.steal(ctx)
	}
	if t == nil { // or else it has begun, even if ctx ended during its first commit
		return 0, err
	}
	select {
	case <-t.done:
	case <-ctx.Done():
		s.mu.Lock()
		s.stop(t, context.Cause(ctx))
		s.deliverAndUnlock()
		<-t.done
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if t.err == nil && t.unable != nil {
		return 0, stoppedBy(t.unable)
	}
	return s.committed.Session().WakeAt, t.err
}

// steal takes a session from its owner, unless this loop could not drive it.
func (s *Session) steal(ctx context.Context) (*tenure, error) {
	snap, err := s.Snapshot(ctx)
	if err != nil {
		return nil, err
	}
	if err := s.loop.unable(snap); err != nil {
		return nil, stoppedBy(err)
	}
	return s.command(ctx, request{steal: true})
}

func (s *Session) insist(ctx context.Context) (*tenure, error) {
	for waited, pause := time.Duration(0), patience/20; ; waited += pause {
		t, err := s.command(ctx, request{})
		if !errors.Is(err, store.ErrLeased) || waited >= patience {
			return t, err
		}
		if err := journal.Pause(ctx, pause); err != nil {
			return nil, err
		}
	}
}

// A request is a reason to step a session from outside. Without a signal it
// only takes the session over, or reads its mail.
type request struct {
	signal signal.Signal
	steal  bool
	during *tenure // if set, the request lapses with this tenure
}

// command steps a request and waits for its commit. The work that follows, and
// the delivery of events, is left to another goroutine.
func (s *Session) command(ctx context.Context, req request) (*tenure, error) {
	if s.loop.closing.Load() {
		return nil, ErrClosed
	}
	if err := s.enter(ctx); err != nil {
		return nil, err
	}
	t, reject, err := s.admit(ctx, req)
	s.leave()
	if err != nil {
		return nil, err
	}

	if s.loop.durable && ctx.Done() != nil {
		done := make(chan error, 1)
		go func() {
			done <- s.sync(t, nil)
			s.advance()
		}()
		select {
		case err = <-done:
		case <-ctx.Done():
			err = fmt.Errorf("%w while the command was being stored; it may still take effect", ctx.Err())
		}
	} else {
		var next baton.Baton
		err = s.sync(t, &next)
		next.Go(s.advance)
	}
	if err == nil && reject.Code != "" {
		return t, reject
	}
	return t, err
}

// sync waits for a commit, and may leave the model call that follows to b.
func (s *Session) sync(t *tenure, b *baton.Baton) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	t.free = b
	defer func() { t.free = nil }()
	return s.commit(t)
}

// admit steps a request, after taking the lease if need be. The caller holds
// the gate. On a takeover the mail comes first, as it is older, and the
// recovery last, so that an abort does not first set the run going.
func (s *Session) admit(ctx context.Context, req request) (t *tenure, reject effect.Reject, err error) {
	s.mu.Lock()
	t = s.tenure
	s.mu.Unlock()
	fresh := t == nil
	if req.during != nil && req.during != t {
		return nil, reject, errLapsed
	}
	if fresh {
		if t, err = s.acquire(ctx, req.steal); err != nil {
			return nil, reject, err
		}
	}
	var mail []letter
	if fresh || req.signal == nil || req.during != nil {
		mail, err = s.inbox(ctx)
	}
	sig := req.signal
	if err == nil && sig != nil {
		sig, err = s.prepare(ctx, sig)
	}
	if err != nil {
		if fresh {
			s.surrender(t)
		}
		return nil, reject, err
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	if t.err != nil {
		return nil, reject, t.err
	}
	var inherited []snapshot.Ticket
	if fresh {
		s.latest = s.committed // without the deltas that the last owner never stored
		s.tenure, s.stopped, inherited = t, nil, s.latest.Tickets()
	}
	s.stepMail(t, mail)
	if sig != nil {
		reject = s.stepCommand(t, t.withPrior(sig))
		if submit, ok := submitOf(sig); ok && reject.Code == "" {
			t.origins = append(t.origins, origin{submit.Run, ctx})
		}
	}
	if fresh {
		s.resume(t, inherited)
	}
	return t, reject, nil
}

var errLapsed = errors.New("the tenure is over")

// prepare adds to a submit what Step cannot look up.
func (s *Session) prepare(ctx context.Context, sig signal.Signal) (signal.Signal, error) {
	submit, ok := submitOf(sig)
	notes := s.loop.opts.Notes
	if !ok || submit.Key == "" && notes == nil {
		return sig, nil
	}
	var err error
	if submit.Key != "" {
		submit.Prior, err = s.journal.Prior(ctx, submit.Key)
	}
	s.mu.Lock()
	first := s.latest.Session().Depth == 0
	s.mu.Unlock()
	if err == nil && first && notes != nil {
		submit.Notes, err = notes(ctx, s.journal.Ref, submit.Principal)
	}
	return withSubmit(sig, submit), err
}

// withPrior tells a submit about a key that may not be in the store yet.
func (t *tenure) withPrior(sig signal.Signal) signal.Signal {
	if len(t.priors) == 0 {
		return sig
	}
	submit, ok := submitOf(sig)
	if prior, known := t.priors[submit.Key]; ok && known {
		submit.Prior = prior
		return withSubmit(sig, submit)
	}
	return sig
}

// submitOf returns the submit that a signal is, or holds.
func submitOf(sig signal.Signal) (signal.Submit, bool) {
	switch sig := sig.(type) {
	case signal.Submit:
		return sig, true
	case signal.Rebase:
		return sig.Revision.Replacement, sig.Revision.Turn != ""
	default:
		return signal.Submit{}, false
	}
}

func withSubmit(sig signal.Signal, submit signal.Submit) signal.Signal {
	if rebase, ok := sig.(signal.Rebase); ok {
		rebase.Revision.Replacement = submit
		return rebase
	}
	return submit
}
