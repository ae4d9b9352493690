package pawl

import (
	"context"
	"fmt"

	"github.com/pawl/pawl/internal/agent"
	"github.com/pawl/pawl/internal/schema"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
)

const outputRepairs = 2

// Object runs an input whose final reply must be a T, and returns that. The
// schema is inferred as for a tool's arguments, and goes to the provider's own
// support for structured output. A reply that does not match it is sent back to
// be corrected, twice at most.
//
// Its errors are those of [Run.Wait], and [ErrIncomplete]. If ctx ends, it aborts
// the run. For a run that should outlive its caller, use [SubmitObject].
func Object[T any](ctx context.Context, s *Session, input Input) (value T, err error) {
	out, err := outputOf[T]()
	if err != nil {
		return value, err
	}
	return out.read(s.complete(ctx, input, out.ask))
}

// SubmitObject is [Session.Submit] for an input whose final reply must be a T, as
// in [Object]. The run goes on if ctx ends, and is resumed after a shutdown. With
// an [Input.Key], a caller that comes back gets the same run again.
func SubmitObject[T any](ctx context.Context, s *Session, input Input) (*Run, error) {
	out, err := outputOf[T]()
	if err != nil {
		return nil, err
	}
	return s.submit(ctx, input, out.ask)
}

// WaitObject waits for a run of [SubmitObject], in any process, and returns its T.
// Its errors are those of [Object], but ending ctx ends only the wait.
func WaitObject[T any](ctx context.Context, run *Run) (value T, err error) {
	out, err := outputOf[T]()
	if err != nil {
		return value, err
	}
	return out.read(run.Wait(ctx))
}

// An output is the shape of a reply that holds a T.
type output[T any] struct {
	shape   *schema.Schema
	wrapped bool // providers want an object at the top, and a T is none
}

type wrapper[T any] struct {
	Value T `json:"value"`
}

func outputOf[T any]() (out output[T], err error) {
	if out.shape, err = schema.For[T](); err != nil {
		return out, fmt.Errorf("%T has no JSON Schema: %w", *new(T), err)
	}
	if out.wrapped = !out.shape.IsObject(); out.wrapped {
		out.shape, err = schema.For[wrapper[T]]()
	}
	return out, err
}

func (o output[T]) ask(sig *signal.Submit) {
	sig.Config.Output = snapshot.Output{Name: "output", Schema: o.shape.String(), Repairs: outputRepairs}
}

// read returns the T in the result of a wait.
func (o output[T]) read(result Result, err error) (T, error) {
	var w wrapper[T]
	if err == nil {
		err = result.incomplete()
	}
	switch {
	case err != nil:
	case o.wrapped:
		err = o.shape.Decode(agent.Unfenced(result.Text()), &w)
	default:
		err = o.shape.Decode(agent.Unfenced(result.Text()), &w.Value)
	}
	return w.Value, err
}
