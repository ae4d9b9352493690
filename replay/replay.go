// Package replay runs a recorded session through [fsm.Step] again. It calls no
// model and no tool, and changes nothing.
//
//	for step, err := range replay.Stored(backend, ref).Steps(ctx) {
//		…
//		fmt.Println(step.Number, signal.Name(step.Signal), step.Snapshot)
//	}
//
// Each commit is checked against what Step makes of its signals, under the rules
// that the commit names. A replay that does not hold ends with one of three
// errors: a [*store.DamageError], a [*DivergenceError] or a [*RulesError].
//
// [Export], [ExportRedacted] and [Import] move sessions as JSON Lines files.
package replay

import (
	"context"
	"errors"
	"fmt"
	"iter"

	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store"
)

// A Recording is a session that can be replayed. Get one from [Stored] or
// [File]. Each method reads it anew, and all are safe for concurrent use.
type Recording struct {
	open func() source
}

// Stored returns the recording of a session in a store. It takes no lease: a
// replay covers the commits that were there when it began.
func Stored(backend store.Backend, ref store.Ref) Recording {
	return Recording{func() source { return newStoreSource(backend, ref) }}
}

// File returns the recording of the session that was exported to a file. To
// replay one of its sub-agents, [Import] the file first.
func File(path string) Recording {
	return Recording{func() source { return newFileSource(path) }}
}

// A Step is one signal and what came of it. Signals that changed nothing are
// not recorded, and adjacent deltas of a reply are merged.
type Step struct {
	Number int   // from 1, counted from the floor
	Commit int64 // the Seq of the commit that holds it

	// CommitID is the ID of the commit that holds the step.
	CommitID string

	// Rules is the number of the rules that the signal was stepped under; see
	// [fsm.StepUnder].
	Rules int

	Signal   signal.Signal
	Snapshot snapshot.Snapshot // after the signal
	Effects  []effect.Effect
}

// A Report says how far a replay came.
type Report struct {
	// Floor is zero if the replay began with the session. Otherwise retention
	// has dropped older signals, and it began with the state in this commit.
	Floor int64

	// Last is the last step that was replayed. Before the first step it has the
	// Number zero, no Signal, and the snapshot that the replay began with.
	Last Step
}

// String sums the report up in one line.
func (r Report) String() string {
	text := fmt.Sprintf("replayed %d steps", r.Last.Number)
	if r.Last.Number == 1 {
		text = "replayed 1 step"
	}
	if r.Floor != 0 {
		text += fmt.Sprintf(" from the floor at commit %d (older signals were dropped)", r.Floor)
	}
	return text + ": " + r.Last.Snapshot.String()
}

// Steps iterates over the steps from the floor. It yields only steps that match
// the record; an error comes last. It holds one page of commits at a time.
func (r Recording) Steps(ctx context.Context) iter.Seq2[Step, error] {
	return func(yield func(Step, error) bool) {
		if _, err := r.walk(ctx, func(step Step) bool { return yield(step, nil) }); err != nil {
			yield(Step{}, err)
		}
	}
}

// Verify replays the whole recording. With an error, the report still says
// which step was the last to hold.
func (r Recording) Verify(ctx context.Context) (Report, error) {
	return r.until(ctx, 0, func(Step) {})
}

// Until is like [Recording.Verify], but stops after step n. If there is no such
// step, the error matches [ErrNotFound].
func (r Recording) Until(ctx context.Context, n int) (Report, error) {
	if n < 1 {
		return Report{}, fmt.Errorf("%w: step %d; steps count from 1", ErrNotFound, n)
	}
	return r.until(ctx, n, func(Step) {})
}

// until gives visit the steps through n, or all of them if n is not positive.
func (r Recording) until(ctx context.Context, n int, visit func(Step)) (Report, error) {
	report, err := r.walk(ctx, func(step Step) bool {
		visit(step)
		return step.Number != n
	})
	if err == nil && report.Last.Number < n {
		err = fmt.Errorf("%w: step %d; the last is step %d", ErrNotFound, n, report.Last.Number)
	}
	return report, err
}

// Request returns the request of a run's nth model call, exactly as its driver
// got it. Calls count from 1. Retries are calls, and summaries are not. If
// there is no such call, the error matches [ErrNotFound].
func (r Recording) Request(ctx context.Context, run string, n int) (snapshot.Request, error) {
	var request snapshot.Request
	calls, begun := 0, false
	report, err := r.walk(ctx, func(step Step) bool {
		if step.Snapshot.Session().Run != run {
			return !begun
		}
		begun = begun || starts(step, run)
		for _, e := range step.Effects {
			if invoke, ok := e.(effect.InvokeModel); ok && begun {
				request, calls = invoke.Request, calls+1
			}
		}
		return calls != n || n < 1
	})
	switch {
	case err != nil:
	case calls == n && n > 0:
		return request, nil
	case begun:
		err = fmt.Errorf("%w: request %d of run %q, which made %d", ErrNotFound, n, run, calls)
	case report.Floor != 0:
		err = fmt.Errorf("%w: no run %q began after the floor at commit %d", ErrNotFound, run, report.Floor)
	default:
		err = fmt.Errorf("%w: run %q", ErrNotFound, run)
	}
	return snapshot.Request{}, err
}

// starts reports whether a step starts a run. A transfer records the input again, with From.
func starts(step Step, run string) bool {
	for _, e := range step.Effects {
		if persist, ok := e.(effect.Persist); ok {
			for input := range persist.Facts.Inputs.All() {
				if input.Run == run && input.State == snapshot.InputStarted && input.From.Len() == 0 {
					return true
				}
			}
		}
	}
	return false
}

// walk gives each step to visit, until that returns false.
func (r Recording) walk(ctx context.Context, visit func(Step) bool) (Report, error) {
	if r.open == nil {
		return Report{}, errors.New("replay: the recording is empty; get one from Stored or File")
	}
	var report Report
	for commit, err := range fold(ctx, r.open()) {
		if commit.floor {
			report = Report{Floor: commit.seq, Last: Step{Commit: commit.seq, Snapshot: commit.after}}
		}
		for _, step := range commit.steps {
			if report.Last = step; !visit(step) {
				return report, nil
			}
		}
		if err != nil {
			return report, err
		}
	}
	return report, nil
}
