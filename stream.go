package pawl

import (
	"context"
	"errors"
	"iter"
	"time"

	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/internal/journal"
	"github.com/pawl/pawl/ledger"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
)

const (
	abortTimeout = 5 * time.Second
	retryPause   = 10 * time.Millisecond
)

// Text runs a prompt in a session of its own, and returns the final reply. Its
// errors are those of [Run.Wait], and [ErrIncomplete], with the text so far. If
// ctx ends, it aborts the run.
func (a *Agent) Text(ctx context.Context, prompt string) (string, error) {
	s := a.NewSession()
	result, err := s.complete(ctx, Input{Text: prompt}, nil)
	if s.discard(ctx, err); err == nil {
		err = result.incomplete()
	}
	return result.Text(), err
}

// StreamText is [Agent.Text] that yields the text as it comes. A blank line
// parts one reply from the next, whether that follows a tool or a retry. An
// error is the last thing yielded. Leaving the loop early aborts the run.
func (a *Agent) StreamText(ctx context.Context, prompt string) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		s := a.NewSession()
		var end error
		defer func() { s.discard(ctx, end) }()
		var ticket snapshot.Ticket
		submit := func() (*Run, error) { return s.submitOrAbort(ctx, Input{Text: prompt}, nil) }
		for event, err := range s.stream(ctx, submit, isTextOrSettled) {
			switch e := event.(type) {
			case effect.Lagged:
				err = errors.New("the text was read too slowly, and some was dropped")
			case effect.Settled:
				if err = (Result{Run: e.Run}).incomplete(); err == nil {
					continue
				}
			}
			if end = err; err != nil {
				yield("", err)
				return
			}
			delta, _ := event.(effect.TextDelta)
			if ticket != 0 && ticket != delta.Ticket {
				delta.Text = "\n\n" + delta.Text
			}
			if ticket = delta.Ticket; !yield(delta.Text, nil) {
				return
			}
		}
	}
}

func isTextOrSettled(event effect.Event) bool {
	switch event.(type) {
	case effect.TextDelta, effect.Settled:
		return true
	default:
		return false
	}
}

// Stream submits an input and yields its run's events, until the run is over or
// can only wait for a person. It then yields the error of [Run.Wait], if there
// is one. The run never waits for the reader; see [Session.Events]. If ctx ends
// or the loop is left early, it aborts the run.
func (s *Session) Stream(ctx context.Context, input Input) iter.Seq2[effect.Event, error] {
	submit := func() (*Run, error) { return s.submitOrAbort(ctx, input, nil) }
	return s.stream(ctx, submit, func(effect.Event) bool { return true })
}

func (s *Session) stream(ctx context.Context, submit func() (*Run, error), wanted func(effect.Event) bool) iter.Seq2[effect.Event, error] {
	return func(yield func(effect.Event, error) bool) {
		var buffer ledger.Buffer
		defer s.Subscribe(func(event effect.Event) {
			if wanted(event) {
				buffer.Add(event)
			}
		})()
		run, err := submit()
		if err != nil {
			yield(nil, err)
			return
		}

		reading, stopReading := context.WithCancel(ctx)
		defer stopReading()
		waiting, stopWaiting := context.WithCancel(context.WithoutCancel(ctx))
		go func() {
			defer stopWaiting()
			_, err = run.waitOrAbort(reading)
		}()
		defer func() {
			stopReading()
			<-waiting.Done()
		}()

		id := run.id
		for event := range buffer.All(waiting) {
			if of := runOf(event); of != id && of != "" {
				continue
			}
			if ended, ok := event.(effect.InputEnded); ok && ended.Into != "" {
				id = ended.Into
			}
			if !yield(event, nil) {
				return
			}
		}
		if err != nil {
			yield(nil, err)
		}
	}
}

// runOf returns the run that an event is about, if it is about one.
func runOf(event effect.Event) string {
	switch e := event.(type) {
	case effect.TextDelta:
		return e.Run
	case effect.ReasoningDelta:
		return e.Run
	case effect.ArgumentDelta:
		return e.Run
	case effect.Changed:
		return e.Snapshot.Session().Run
	case effect.ReplyDiscarded:
		return e.Run
	case effect.ToolStarted:
		return e.Call.Run
	case effect.ToolProgress:
		return e.Run
	case effect.ToolFinished:
		return e.Call.Run
	case effect.CallChanged:
		return e.Call.Run
	case effect.Held:
		return e.Call.Run
	case effect.Compacted:
		return e.Checkpoint.Run
	case effect.Settled:
		return e.Run.ID
	case effect.Faulted:
		return e.Run.ID
	case effect.InputEnded:
		return e.Run
	default:
		return ""
	}
}

// complete submits an input and waits for its run, which ends when ctx does.
func (s *Session) complete(ctx context.Context, input Input, adjust func(*signal.Submit)) (Result, error) {
	run, err := s.submitOrAbort(ctx, input, adjust)
	if err != nil {
		return Result{}, err
	}
	return run.waitOrAbort(ctx)
}

// submitOrAbort is submit that leaves no run going if ctx ends while the input
// is being stored.
func (s *Session) submitOrAbort(ctx context.Context, input Input, adjust func(*signal.Submit)) (*Run, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	var id string
	run, err := s.submit(ctx, input, func(sig *signal.Submit) {
		if id = sig.Run; adjust != nil {
			adjust(sig)
		}
	})
	if err != nil && id != "" && ctx.Err() != nil {
		after, cancel := context.WithTimeout(context.WithoutCancel(ctx), abortTimeout)
		defer cancel()
		_ = s.send(after, abortFor(id, ctx.Err())) // it is refused if the input never got there
	}
	return run, err
}

// abortFor returns the abort of a run whose context has ended.
func abortFor(run string, ended error) signal.Abort {
	kind := snapshot.Aborted
	if errors.Is(ended, context.DeadlineExceeded) {
		kind = snapshot.Timeout
	}
	return signal.Abort{At: now(), Run: run, Kind: kind}
}

// waitOrAbort is Wait that aborts the run if ctx ends first. The error then
// matches both ctx's and the run's.
func (r *Run) waitOrAbort(ctx context.Context) (Result, error) {
	result, err := r.Wait(ctx)
	if ctx.Err() == nil || !errors.Is(err, ctx.Err()) {
		return result, err
	}
	after, cancel := context.WithTimeout(context.WithoutCancel(ctx), abortTimeout)
	defer cancel()
	if r.session.send(after, abortFor(r.id, err)) != nil {
		return result, err
	}
	result, fault := r.Wait(after)
	return result, cutShortError{fault, err}
}

// A cutShortError is a run's ending, and the context's that brought it about.
type cutShortError struct{ ending, cause error }

func (e cutShortError) Error() string { return e.cause.Error() }

func (e cutShortError) Unwrap() []error {
	if e.ending == nil {
		return []error{e.cause}
	}
	return []error{e.cause, e.ending}
}

// goesOn reports whether a session has a detached call that has yet to end.
func goesOn(snap snapshot.Snapshot) bool {
	for x := range snap.Detached() {
		if x.Call.Stage != snapshot.StageDone {
			return true
		}
	}
	return false
}

// discard frees a one-call session that nothing can come back to.
func (s *Session) discard(ctx context.Context, end error) {
	if s.agent.host.Ephemeral && !errors.Is(end, ErrHeld) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), abortTimeout)
		defer cancel()
		if snap, err := s.driver.Snapshot(ctx); err == nil && goesOn(snap) {
			return
		}
		var keep func([]journal.Journal) error
		if s.agent.host.HasQuotas() {
			keep = func(family []journal.Journal) error { return s.keepUsage(ctx, family) }
		}
		_ = s.remove(ctx, s.agent.host.MayHaveChildren(), keep) // at worst the memory stays in use
	}
}
