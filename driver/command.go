package driver

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"time"

	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/fsm"
	"github.com/pawl/pawl/internal/journal"
	"github.com/pawl/pawl/internal/owner"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store"
)

// leaseWait is how long Resume and Drive wait for a lease that may be held only
// to record a command.
const leaseWait = 500 * time.Millisecond

// Send steps a command, and returns once what came of it is durable. One that
// does not apply returns an [effect.Reject]. If another process has the
// session, the command goes to it by mail. If none has, this one takes it over,
// and resumes whatever was left unfinished.
//
// Ending ctx stops the wait, after which the command may still take effect. A
// submit's run sees ctx's values, but not its end.
func (s *Session) Send(ctx context.Context, sig signal.Signal) error {
	if v := reflect.ValueOf(sig); v.Kind() == reflect.Pointer && !v.IsNil() {
		sig, _ = reflect.TypeAssert[signal.Signal](v.Elem())
	} else if sig == nil || v.Kind() == reflect.Pointer {
		return effect.Reject{Code: effect.Invalid, Message: "not a signal"}
	}
	if s.loop.opts.Notes != nil && submits(sig) {
		snap, err := s.Snapshot(ctx)
		if err == nil {
			sig, err = owner.WithNotes(sig, snap, func(principal string) (string, error) { return s.loop.opts.Notes(ctx, s.journal.Ref, principal) })
		}
		if err != nil {
			return err
		}
	}
	if observer, ok := s.loop.opts.Observer.(TraceObserver); ok {
		sig = traced(ctx, observer, sig)
	}
	return s.send(ctx, sig, false)
}

func (s *Session) send(ctx context.Context, sig signal.Signal, cleanup bool) error {
	for try := 0; ; try++ {
		err := s.command(ctx, &command{Request: owner.Request{Signal: sig}, cleanup: cleanup})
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
// the session, and with [ErrStopped] if this loop cannot be the run's agent.
func (s *Session) Resume(ctx context.Context) error {
	cmd, err := s.takeOver(ctx)
	if err == nil && cmd.Stranded != nil {
		return owner.StoppedBy(cmd.Stranded)
	}
	return err
}

// Drive resumes a session and drives it until it is idle or waits for a person.
// It returns when the session next needs driving, or zero. If ctx ends first,
// it stops, and leaves the run resumable. A run that finds no place waits its turn.
//
// It is for a scheduler that has chosen this process, so it takes the lease even
// from a live owner, who can then commit nothing.
func (s *Session) Drive(ctx context.Context) (wake snapshot.Time, err error) {
	if s.lend(ctx) {
		defer s.endLoan()
	}
	for {
		held, err := s.driveOnce(ctx)
		if held == nil {
			return 0, err
		}
		if held.turn == nil {
			return held.wake, held.err
		}
		select {
		case <-held.turn:
		case <-ctx.Done(): // the next round stops the tenure, if one has just begun
			s.stopWaiting(context.Cause(ctx))
		}
	}
}

// driveOnce takes the session over, and returns that lease once it has ended.
func (s *Session) driveOnce(ctx context.Context) (*lease, error) {
	cmd, err := s.takeOver(ctx)
	if errors.Is(err, store.ErrLeased) {
		cmd, err = s.steal(ctx)
	}
	held := cmd.lease
	if held != nil {
		select {
		case <-held.done:
		case <-ctx.Done():
		}
	}
	if ctx.Err() != nil {
		// If it never joined a tenure, it stops the one that it would have joined.
		s.tell(func(m *owner.Machine) {
			if held == nil || held == s.lease {
				held = s.lease
				m.Stop(context.Cause(ctx))
			}
		})
	}
	if held != nil {
		<-held.done
	}
	return held, err
}

// takeOver takes the session over, or joins its owner if that is this process.
func (s *Session) takeOver(ctx context.Context) (*command, error) {
	return s.takeOverWith(ctx, command{})
}

// takeOverWith is takeOver by a given command. One that was swept does not wait for
// the lease, since the next sweep will find the session again.
func (s *Session) takeOverWith(ctx context.Context, how command) (*command, error) {
	for waited, pause := time.Duration(0), leaseWait/20; ; waited += pause {
		cmd := new(how)
		err := s.command(ctx, cmd)
		if !errors.Is(err, store.ErrLeased) || waited >= leaseWait || how.swept {
			return cmd, err
		}
		if err := journal.Pause(ctx, pause); err != nil {
			return cmd, err
		}
	}
}

// steal takes a session from its owner, unless this loop could not drive it.
func (s *Session) steal(ctx context.Context) (*command, error) {
	cmd := &command{steal: true}
	snap, err := s.Snapshot(ctx)
	if err != nil {
		return cmd, err
	}
	claim := Claim{Ref: s.journal.Ref, Snapshot: snap}
	unfinished := owner.HasNext(snap)
	if working := fsm.DetachedWork(snap); len(working) > 0 && (!unfinished || snap.Held()) {
		claim.Call = working[0]
	}
	if unfinished || claim.Call != "" {
		if _, err := s.loop.resolve(ctx, &claim); err != nil {
			return cmd, owner.StoppedBy(err)
		}
	}
	return cmd, s.command(ctx, cmd)
}

// A command is a request for the machine, and how to get the lease for it.
type command struct {
	owner.Request
	steal   bool // even from a live owner
	swept   bool // see Claim.ByServe
	cleanup bool // it ends what the loop began, so it is taken while the loop closes

	lease    *lease // under which it was stepped
	acquired bool   // it took that lease, and so all older mail was stepped before it
	done     chan struct{}
}

// command has a command stepped, and waits for its acknowledgement.
func (s *Session) command(ctx context.Context, cmd *command) error {
	cmd.done = make(chan struct{})
	cmd.Done = func() { close(cmd.done) }
	next, err := s.admit(ctx, cmd)
	if err != nil {
		return err
	}
	// The caller has nothing to do but wait, so it makes the commit itself, unless
	// that could keep it past the end of its context. The work that follows, and
	// the delivery of events, is left to another goroutine.
	for next.brief() && !acknowledged(cmd) && (ctx.Done() == nil || !s.loop.durable && next.task.Kind == owner.Append) {
		next = s.perform(next)
	}
	go s.work(next)
	if !acknowledged(cmd) {
		select {
		case <-cmd.done:
		case <-ctx.Done():
			return fmt.Errorf("%w while the command was being stored; it may still take effect", ctx.Err())
		}
	}
	return cmd.Err
}

func acknowledged(cmd *command) bool {
	select {
	case <-cmd.done:
		return true
	default:
		return false
	}
}

// admit gives a command to the machine, once that owns the session.
func (s *Session) admit(ctx context.Context, cmd *command) (next job, err error) {
	for cmd.lease == nil && err == nil {
		next, err = s.tryAdmit(ctx, cmd)
	}
	return next, err
}

// tryAdmit leaves the command unstepped if the lease changes hands meanwhile.
func (s *Session) tryAdmit(ctx context.Context, cmd *command) (next job, err error) {
	s.mu.Lock()
	err = s.refusal(ctx, cmd)
	s.mu.Unlock()
	if err != nil {
		return next, err
	}
	held, err := s.currentLease(ctx)
	if err != nil {
		return next, err
	}
	if held == nil {
		return s.acquire(ctx, cmd)
	}
	if cmd.Signal, err = s.withPrior(ctx, cmd.Signal); err != nil {
		return next, err
	}
	next = s.input(func(m *owner.Machine) {
		// Under a later lease, another owner may have accepted the same key since.
		if err = s.refusal(ctx, cmd); err == nil && s.lease == held && m.State() == owner.Owning {
			s.step(ctx, cmd)
		}
	})
	if cmd.lease == nil && next.task != nil {
		go s.work(next)
	}
	return next, err
}

// refusal says why a command cannot be taken now. The caller holds mu.
func (s *Session) refusal(ctx context.Context, cmd *command) error {
	if !s.loop.closing.Load() {
		return ctx.Err()
	}
	// The work under way needs its sub-agents: to hear of them, to abort them, and to
	// run them to the end if it cannot be resumed.
	_, abort := cmd.Signal.(signal.Abort)
	_, report := cmd.Signal.(signal.ChildProgress)
	configure, _ := cmd.Signal.(signal.Configure)
	child := configure.Parent.Session != "" || s.machine.Latest.Session().Parent.Session != ""
	if s.loop.ctx.Err() == nil && (cmd.cleanup || report && s.lease != nil || child && (abort || !s.loop.durable)) {
		return ctx.Err()
	}
	return ErrClosed
}

// step gives a command to a machine that is owning. The caller holds mu.
func (s *Session) step(ctx context.Context, cmd *command) {
	cmd.lease = s.lease
	s.machine.Command(&cmd.Request)
	if submit, ok := owner.SubmitOf(cmd.Signal); ok && cmd.Err == nil {
		s.lease.origins = append(s.lease.origins, origin{submit.Run, ctx})
	}
}

// withPrior tells a submit with a key about the input that first used it, which
// Step cannot look up. The caller has the lease.
func (s *Session) withPrior(ctx context.Context, sig signal.Signal) (_ signal.Signal, err error) {
	submit, ok := owner.SubmitOf(sig)
	if !ok || submit.Key == "" {
		return sig, nil
	}
	submit.Prior, err = s.journal.Prior(ctx, submit.Key)
	return owner.WithSubmit(sig, submit), err
}

func submits(sig signal.Signal) bool {
	_, ok := owner.SubmitOf(sig)
	return ok
}
