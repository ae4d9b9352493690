package pawl

import (
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"strings"

	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/internal/schema"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
)

// Object runs an input whose final reply must be a T, and returns that. The
// schema is inferred as for a tool's arguments, and goes to the provider's own
// support for structured output. A reply that does not match it is sent back to
// be corrected, twice at most.
//
// Its errors are those of [Run.Wait], and [ErrIncomplete]. If ctx ends, it aborts
// the run. For a run that should outlive its caller, use [SubmitObject].
func Object[T any](ctx context.Context, s *Session, input Input) (value T, err error) {
	out, err := schema.OutputOf[T]()
	if err != nil {
		return value, err
	}
	result, err := s.complete(ctx, input, asking(out))
	return objectIn(out, result, err)
}

// StreamObject is like [Object], but yields the T again each time that it has grown.
// Strings come piece by piece and numbers come whole, and a field that has yet to come
// is zero. The T starts afresh with each reply, as after a correction.
//
// Only the last T is checked against the schema. If the run gives none that fits, the
// last thing yielded is an error. Leaving the loop early aborts the run.
func StreamObject[T any](ctx context.Context, s *Session, input Input) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		out, err := schema.OutputOf[T]()
		if err != nil {
			yield(*new(T), err)
			return
		}
		var run *Run
		submit := func() (_ *Run, err error) {
			run, err = s.submitOrAbort(ctx, input, asking(out))
			return run, err
		}
		var reply growingReply
		for event, err := range s.stream(ctx, submit, isTextOrSettled) {
			if err != nil {
				yield(*new(T), err)
				return
			}
			if reply.add(event) {
				if value, err := out.ReadPartial(reply.closed); err == nil && !yield(value, nil) {
					return
				}
			}
		}
		result, err := run.Result(context.WithoutCancel(ctx))
		yield(objectIn(out, result, err))
	}
}

// A growingReply is the JSON of the reply that is being streamed.
type growingReply struct {
	ticket snapshot.Ticket
	text   strings.Builder
	closed string
	broken bool // some of the text was dropped
}

// add takes an event, and reports whether closed has changed.
func (r *growingReply) add(event effect.Event) bool {
	switch e := event.(type) {
	case effect.Lagged:
		r.broken = true
	case effect.TextDelta:
		if e.Ticket != r.ticket {
			r.ticket = e.Ticket
			r.text.Reset()
		}
		r.text.WriteString(e.Text)
		// What looks like the end of a fence may be within a string, so only its start is removed.
		text := strings.TrimPrefix(strings.TrimPrefix(strings.TrimSpace(r.text.String()), "```"), "json")
		if closed := schema.Closed(text); closed != "" && closed != r.closed && !r.broken {
			r.closed = closed
			return true
		}
	}
	return false
}

// SubmitObject is [Session.Submit] for an input whose final reply must be a T, as
// in [Object]. The run goes on if ctx ends, and is resumed after a shutdown. With
// an [Input.Key], a caller that comes back gets the same run again.
func SubmitObject[T any](ctx context.Context, s *Session, input Input) (*Run, error) {
	out, err := schema.OutputOf[T]()
	if err != nil {
		return nil, err
	}
	return s.submit(ctx, input, asking(out))
}

// WaitObject waits for a run of [SubmitObject] or [Session.Invoke], in any process, and
// returns its T. Its errors are those of [Object], but ending ctx ends only the wait.
func WaitObject[T any](ctx context.Context, run *Run) (value T, err error) {
	if input, _, err := run.session.journal.Input(ctx, run.id); err == nil && input.Invoke != "" {
		return invokedResult[T](ctx, run)
	}
	out, err := schema.OutputOf[T]()
	if err != nil {
		return value, err
	}
	result, err := run.Wait(ctx)
	return objectIn(out, result, err)
}

// invokedResult waits for an invoked tool, and reads its result as package tool wrote it.
func invokedResult[T any](ctx context.Context, run *Run) (value T, _ error) {
	result, err := run.Wait(ctx)
	if err != nil {
		return value, err
	}
	if text, ok := any(&value).(*string); ok {
		*text = result.Text()
	} else if err := json.Unmarshal([]byte(result.Text()), &value); err != nil {
		return *new(T), fmt.Errorf("the tool's result is not a %T, or was cut to Limits.ResultBytes: %w", value, err)
	}
	return value, nil
}

// SubmitSchema is [SubmitObject] for a JSON Schema that is known only at run time, and
// [Run.Value] gives the reply. The schema may come from someone who is not trusted: it
// fails as effect.Invalid unless it has "type": "object", at most 64 KiB, and no
// reference that leads outside it or back to itself. An [Input.Key] that was used with
// another schema fails as effect.Conflict.
func (s *Session) SubmitSchema(ctx context.Context, input Input, jsonSchema string) (*Run, error) {
	shape, err := schema.ParseBounded(jsonSchema)
	switch {
	case err != nil:
		return nil, effect.Reject{Code: effect.Invalid, Message: err.Error()}
	case !shape.IsObject():
		return nil, effect.Reject{Code: effect.Invalid, Message: `the schema needs "type": "object", as providers require; make any other value a property`}
	case input.Busy == snapshot.BusyInject:
		return nil, effect.Reject{Code: effect.Invalid, Message: "an input with a schema needs a run of its own, so it cannot be injected"}
	}
	run, err := s.submit(ctx, input, asking(schema.Output[json.RawMessage]{Shape: shape}))
	if err != nil || input.Key == "" {
		return run, err
	}
	// Step knows a repeated input by its content alone.
	first, known, err := s.journal.Input(ctx, run.id)
	if err != nil {
		return nil, err
	}
	if known && first.Config.Output.Schema != shape.String() {
		return nil, effect.Reject{Code: effect.Conflict, Run: run.id, Message: "run " + run.id + " used this idempotency key with another schema; use a new key"}
	}
	return run, nil
}

// Value returns the JSON of the run's final reply, if its input had a schema and the
// model has finished. Otherwise it returns nil. It does not wait.
func (r *Run) Value(ctx context.Context) (json.RawMessage, error) {
	result, err := r.Result(ctx)
	value := json.RawMessage(strings.TrimSpace(schema.Unfenced(result.Text())))
	if err != nil || result.Run.Reason != snapshot.ReasonStop || !json.Valid(value) {
		return nil, err
	}
	input, _, err := r.session.journal.Input(ctx, result.Run.ID)
	if err != nil || input.Config.Output.Schema == "" {
		return nil, err
	}
	return value, nil
}

// asking returns what makes a submit ask for a reply of a shape.
func asking[T any](out schema.Output[T]) func(*signal.Submit) {
	return func(sig *signal.Submit) { sig.Config.Output = out.Asked() }
}

// objectIn returns the T in the result of a wait.
func objectIn[T any](out schema.Output[T], result Result, err error) (T, error) {
	if err == nil {
		err = result.incomplete()
	}
	if err != nil {
		return *new(T), err
	}
	return out.Read(result.Text())
}
