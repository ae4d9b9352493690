package tool

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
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

	mu     sync.Mutex // also guards its branches
	failed error      // why no branch can take more steps
}

// A branch is a part of an execution whose steps come one after another: the function
// itself, or one that it gave to Parallel.
type branch struct {
	*execution
	prefix string // of the positions of its steps

	next    int
	busy    bool  // with a step, or with Parallel
	waiting error // ErrWaiting, once a step has to wait
}

type branchKey struct{}

// branchOf returns the branch of a context. One that came from another agent's call is not ours.
func branchOf(ctx context.Context) (*branch, error) {
	if b, _ := ctx.Value(branchKey{}).(*branch); b != nil && strings.HasPrefix(Request(ctx).Key()+":", b.req.Key()+":") {
		return b, nil
	}
	return nil, errors.New("steps belong in the function of a tool that has the option tool.Steps and is run by an agent")
}

// begin returns the position of the branch's next step, or why it can take none. A step
// that begins during another would not have the same position the next time.
func (b *branch) begin(what string) (string, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.busy && b.failed == nil {
		b.failed = effect.Reject{Code: effect.Invalid, Message: what + " began during another step; steps do not nest, and in Parallel each function must use the context that it is given"}
	}
	if err := cmp.Or(b.failed, b.waiting); err != nil {
		return "", err
	}
	b.next, b.busy = b.next+1, true
	return b.prefix + strconv.Itoa(b.next), nil
}

// end ends what begin began. After ErrWaiting the branch takes no more steps, and after any
// other error no branch does, so a function that overlooks one cannot get past an approval.
// It returns the error that holds, if there is one.
func (b *branch) end(why error) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.busy = false; errors.Is(why, ErrWaiting) {
		b.waiting = why
	} else {
		b.failed = cmp.Or(b.failed, why)
	}
	return cmp.Or(b.failed, b.waiting)
}

// take takes a step, and runs its code if it has any and that is due. The error is nil only
// if the step has succeeded.
func take(ctx context.Context, sig signal.BeginStep, code func(context.Context) (string, error)) (step snapshot.CallStep, err error) {
	b, err := branchOf(ctx)
	if err != nil {
		return step, err
	}
	if sig.Position, err = b.begin(fmt.Sprintf("the step %.80q", sig.Name)); err != nil {
		return step, err
	}
	if _, used := b.names.LoadOrStore(sig.Name, true); used {
		return step, b.end(effect.Reject{Code: effect.Duplicate, Message: fmt.Sprintf("two steps of the call are named %.80q", sig.Name)})
	}
	sig.At, sig.Ticket = snapshot.TimeOf(time.Now()), b.req.Call.Ticket
	if step, err = b.req.Record(ctx, sig); err == nil && code != nil && step.Call.Stage == snapshot.StageRunning {
		step, err = b.run(ctx, &sig, step.Call.ID, code)
	}
	if err == nil && step.Call.Stage != snapshot.StageDone {
		err = ErrWaiting
	}
	if err = b.end(err); err != nil {
		return step, err
	}
	return step, errorOf(sig.Name, &step.Call)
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
	outside := ctx.Value(callKey{}) == nil
	if outside {
		parent, err = &branch{execution: new(execution)}, nil // as for Step
	}
	if err != nil {
		return err
	}
	position, err := parent.begin("Parallel")
	if err != nil {
		return err
	}
	branches, errs, panics := make([]branch, len(fns)), make([]error, len(fns)), make([]any, len(fns))
	var all sync.WaitGroup
	for i, fn := range fns {
		branches[i].execution, branches[i].prefix = parent.execution, position+"."+strconv.Itoa(i+1)+"."
		all.Go(func() {
			defer func() { panics[i] = recover() }()
			if outside {
				errs[i] = fn(ctx)
			} else {
				errs[i] = fn(context.WithValue(ctx, branchKey{}, &branches[i]))
			}
		})
	}
	all.Wait()

	for i := range branches {
		if panics[i] != nil {
			panic(panics[i]) // on the call's own goroutine, where it fails the call and not the process
		}
		err = cmp.Or(err, branches[i].end(nil))
	}
	return cmp.Or(parent.end(err), errors.Join(errs...))
}
