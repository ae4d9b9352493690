package pawl

import (
	"context"
	"fmt"
	"strings"

	"github.com/pawl/pawl/fsm"
	"github.com/pawl/pawl/internal/journal"
	"github.com/pawl/pawl/internal/owner"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
)

// A Run is a handle on all that an agent does for one input.
type Run struct {
	session *Session
	id      string
}

// Run returns a handle on one of the session's runs.
func (s *Session) Run(id string) *Run { return &Run{s, id} }

// ID returns the run's id.
func (r *Run) ID() string { return r.id }

// A Result is a run as far as it has come. For an input that was absorbed, it
// is that of the run which it joined. One that never started is Idle.
type Result struct {
	Run     snapshot.Run
	Reply   snapshot.Turn   // the latest, if there is one
	Pending []snapshot.Call // what a person must decide, if Wait returned ErrHeld
}

// Text returns the text of the reply.
func (r Result) Text() string { return r.Reply.Text() }

// incomplete returns an error if the run settled before the model had finished.
func (r Result) incomplete() error {
	if r.Run.Reason == snapshot.ReasonStop {
		return nil
	}
	return fmt.Errorf("%w: %s", ErrIncomplete, r.reason())
}

// reason says why the run settled, such as "policy max_steps".
func (r Result) reason() string { return strings.TrimSpace(string(r.Run.Reason) + " " + r.Run.Detail) }

// Wait waits until the run is over, or can only wait for a person. The error is
// nil if it settled, a [snapshot.Error] if it faulted, [ErrHeld] or
// [ErrWithdrawn]; the Result is valid with each. It wraps driver.ErrStopped if
// the run was left resumable, as when the store fails, and [ErrStranded] too if
// nobody is driving a run that this agent cannot. Ending ctx ends the wait and not
// the run.
//
// Wait goes on through a step's sleep or its wait for the outside, and until an input's
// start time. It serves those timers itself. By the time that it returns, subscribers have had the run's events.
func (r *Run) Wait(ctx context.Context) (Result, error) {
	s := r.session
	if s.invalid != nil {
		return Result{}, s.invalid
	}
	for id := r.id; ; {
		snap, err := s.driver.Wait(ctx, id)
		if err != nil {
			return Result{}, err
		}
		result, ok := resultIn(snap, id)
		if !ok {
			if result, err = s.Run(id).Result(ctx); err != nil {
				return result, err
			}
		}
		switch phase, pending := result.Run.Phase, owner.Blocking(snap, result.Run.ID); {
		case phase == snapshot.Settled || phase == snapshot.Faulted:
			return result, result.Run.Err()
		case len(pending) > 0 || snap.Held() && snap.Session().Parent.Session != "":
			result.Pending = pending
			return result, fmt.Errorf("%w, in session %s", ErrHeld, s.ID())
		case result.Run.ID == id:
			// The store is ahead of the snapshot, or about to be.
			if err := journal.Pause(ctx, retryPause); err != nil {
				return Result{}, err
			}
		}
		id = result.Run.ID
	}
}

// resultIn returns a run's result if the snapshot has all of it.
func resultIn(snap snapshot.Snapshot, id string) (Result, bool) {
	result := Result{Run: snap.Run()}
	if result.Run.ID != id || result.Run.Reply == "" {
		return result, result.Run.ID == id
	}
	for turn := range snap.Context().Backward() {
		if turn.ID == result.Run.Reply {
			result.Reply = turn
			return result, turn.Depth > snap.Checkpoint().HeadDepth // or it may be a stub
		}
		if turn.Depth <= result.Run.Base {
			break
		}
	}
	return result, false
}

// Result reads the run's record and its latest reply, and no other turn. It
// does not wait, and a run that faulted is no error.
func (r *Run) Result(ctx context.Context) (Result, error) {
	s := r.session
	if s.invalid != nil {
		return Result{}, s.invalid
	}
	run, started, err := s.journal.Run(ctx, r.id)
	result := Result{Run: run}
	if !started {
		result.Run = snapshot.Run{ID: r.id, Phase: snapshot.Idle}
	}
	if err != nil || started && result.Run.Reply == "" {
		return result, err
	}
	if started {
		result.Reply, err = s.turn(ctx, result.Run.Reply)
		return result, err
	}

	input, known, err := s.journal.Input(ctx, r.id)
	switch {
	case err != nil:
		return Result{}, err
	case !known && strings.HasPrefix(r.id, fsm.OutcomePrefix):
		return result, r.awaited(ctx)
	case !known || input.State == snapshot.InputStarted && !r.exists(ctx):
		return Result{}, fmt.Errorf("run %.140q of session %q: %w", r.id, s.ID(), ErrNotFound)
	case input.State == snapshot.InputStarted: // between the two reads
		return r.Result(ctx)
	case input.State == snapshot.InputAbsorbed && input.Into != r.id:
		return s.Run(input.Into).Result(ctx)
	case input.State == snapshot.InputWithdrawn:
		return result, ErrWithdrawn
	default:
		return result, nil
	}
}

// awaited returns nil for the outcome of a detached call that is still to come.
func (r *Run) awaited(ctx context.Context) error {
	switch x, found, err := r.session.journal.Detached(ctx, strings.TrimPrefix(r.id, fsm.OutcomePrefix)); {
	case err == nil && !found:
		return fmt.Errorf("run %.140q of session %q: %w", r.id, r.session.ID(), ErrNotFound)
	case x.Delivery == snapshot.Dropped:
		return ErrWithdrawn
	case x.Delivery == snapshot.Delivered: // between the two reads, or else retention has dropped the run
		if _, known, err := r.session.journal.Input(ctx, r.id); known || err != nil {
			return err
		}
		return fmt.Errorf("run %.140q of session %q: %w", r.id, r.session.ID(), ErrNotFound)
	default:
		return err
	}
}

func (r *Run) exists(ctx context.Context) bool {
	_, ok, _ := r.session.journal.Run(ctx, r.id)
	return ok
}

// Abort ends the run at once, or withdraws it if it has not started. It fails
// as effect.Unknown if the run is already over.
func (r *Run) Abort(ctx context.Context) error { return r.AbortWith(ctx, AbortOptions{}) }

// AbortAll is Abort that also withdraws every input that is waiting.
func (r *Run) AbortAll(ctx context.Context) error {
	return r.AbortWith(ctx, AbortOptions{All: true})
}

// AbortOptions say how [Run.AbortWith] ends a run.
type AbortOptions struct {
	// Reason is added to the message of the run's error. The model does not see it.
	Reason string

	// All also withdraws every input that is waiting, as [Run.AbortAll] does.
	All bool
}

// AbortWith is like [Run.Abort], but can give a reason, and withdraw the waiting inputs
// too.
func (r *Run) AbortWith(ctx context.Context, opts AbortOptions) error {
	return r.session.send(ctx, signal.Abort{At: now(), Run: r.id, Withdraw: opts.All, Reason: opts.Reason})
}

// Withdraw takes the input back. It fails as effect.Unknown if it has started.
func (r *Run) Withdraw(ctx context.Context) error {
	return r.session.send(ctx, signal.Withdraw{At: now(), Run: r.id})
}
