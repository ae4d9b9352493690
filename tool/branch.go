package tool

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"time"

	"github.com/pawl/pawl/dispatch"
	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
)

// An execution is one run of a tool's function, from the top.
type execution struct {
	req   dispatch.Request
	names sync.Map // of the steps that it has come to
}

// A branch is a part of an execution whose steps come one after another: the function
// itself, or one that it gave to Parallel.
type branch struct {
	*execution
	prefix string // of the positions of its steps

	mu      sync.Mutex
	next    int
	stopped error // why it can take no more steps
}

type branchKey struct{}

func branchOf(ctx context.Context) (*branch, error) {
	if b, _ := ctx.Value(branchKey{}).(*branch); b != nil && b.req.Key() == Request(ctx).Key() {
		return b, nil
	}
	return nil, errors.New("steps belong in the function of a tool that has the option tool.Steps and is run by an agent, and not within another step")
}

// advance returns the position of the branch's next step, or why it can take none.
func (b *branch) advance() (string, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.next++
	return b.prefix + strconv.Itoa(b.next), b.stopped
}

// stop keeps the branch from taking more steps, unless why is nil, so that a function which
// overlooks an error cannot get past an approval. It returns the first such error.
func (b *branch) stop(why error) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.stopped = cmp.Or(b.stopped, why)
	return b.stopped
}

// take takes a step, and runs its code if it has any and that is due. The error is nil only
// if the step has succeeded.
func take(ctx context.Context, sig signal.BeginStep, code func(context.Context) (string, error)) (step snapshot.CallStep, err error) {
	b, err := branchOf(ctx)
	if err != nil {
		return step, err
	}
	if sig.Position, err = b.advance(); err != nil {
		return step, err
	}
	if _, used := b.names.LoadOrStore(sig.Name, true); used {
		return step, b.stop(effect.Reject{Code: effect.Duplicate, Message: fmt.Sprintf("two steps of the call are named %.80q", sig.Name)})
	}
	sig.At, sig.Ticket = snapshot.TimeOf(time.Now()), b.req.Call.Ticket
	if step, err = b.req.Record(ctx, sig); err == nil && code != nil && step.Call.Stage == snapshot.StageRunning {
		step, err = b.run(ctx, &sig, step.Call.ID, code)
	}
	switch {
	case err != nil:
		return step, b.stop(err)
	case step.Call.Stage != snapshot.StageDone:
		return step, b.stop(ErrWaiting)
	default:
		return step, errorOf(sig.Name, &step.Call)
	}
}

// run runs a step's code and records what came of it. If the call's context ends first,
// nothing is recorded, so the step counts as cut short.
func (b *branch) run(ctx context.Context, sig *signal.BeginStep, id string, code func(context.Context) (string, error)) (snapshot.CallStep, error) {
	own := &callContext{ctx, b.req}
	if own.req.Call.ID = id; sig.Kind == snapshot.StepWork && sig.Wait > 0 {
		var cancel context.CancelFunc
		own.Context, cancel = context.WithTimeout(ctx, sig.Wait)
		defer cancel()
	}
	text, err := code(own)
	switch {
	case err != nil && ctx.Err() != nil:
		return snapshot.CallStep{}, ctx.Err()
	case err != nil && own.Err() != nil && !sig.Idempotent:
		err = stepError{fmt.Sprintf("It timed out after %s.", sig.Wait), ErrOutcomeUnknown}
	}
	end := signal.EndStep{At: snapshot.TimeOf(time.Now()), Ticket: sig.Ticket, Name: sig.Name, Result: resultOfCode(text, err)}
	return b.req.Record(context.WithoutCancel(ctx), end)
}

// A stepError has a text of its own, and matches its cause, if it has one.
type stepError struct {
	text  string
	cause error
}

func (e stepError) Error() string { return e.text }
func (e stepError) Unwrap() error { return e.cause }

// errorOf returns the error of a step that has ended, or nil if it succeeded.
func errorOf(name string, step *snapshot.Call) error {
	err := stepError{text: "step " + name + ": " + step.Result.Text}
	switch outcome := step.Result.Outcome; {
	case outcome == snapshot.OutcomeSuccess:
		return nil
	case outcome == snapshot.OutcomeUnknown:
		err.cause = ErrOutcomeUnknown
	case step.Hold.State == snapshot.HoldExpired && step.Hold.Kind != snapshot.HoldChild:
		err.cause = effect.Expired
	case outcome == snapshot.OutcomeDenied:
		err.cause = ErrDenied
	}
	return err
}

// Parallel calls functions side by side, and returns once each has returned. They may take
// steps, by the context that they are given. It returns [ErrWaiting] while any has to wait,
// and otherwise their errors, joined. Goroutines of the tool's own must take no steps,
// since those would not come in the same order each time.
func Parallel(ctx context.Context, fns ...func(context.Context) error) error {
	parent, err := branchOf(ctx)
	if ctx.Value(callKey{}) == nil {
		parent, err = new(branch), nil // outside a call, as for Step
	}
	if err != nil {
		return err
	}
	position, err := parent.advance()
	if err != nil {
		return err
	}
	branches, errs, panics := make([]branch, len(fns)), make([]error, len(fns)), make([]any, len(fns))
	var all sync.WaitGroup
	for i, fn := range fns {
		branches[i].execution, branches[i].prefix = parent.execution, position+"."+strconv.Itoa(i+1)+"."
		all.Go(func() {
			defer func() { panics[i] = recover() }()
			if parent.execution == nil {
				errs[i] = fn(ctx)
			} else {
				errs[i] = fn(context.WithValue(ctx, branchKey{}, &branches[i]))
			}
		})
	}
	all.Wait()

	var stopped error
	for i := range branches {
		if panics[i] != nil {
			panic(panics[i]) // on the call's own goroutine, where it fails the call and not the process
		}
		if why := branches[i].stop(nil); why != nil && (stopped == nil || errors.Is(stopped, ErrWaiting)) {
			stopped = why
		}
	}
	return cmp.Or(parent.stop(stopped), errors.Join(errs...))
}
