package pawl

import (
	"context"
	"fmt"
	"strings"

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
// Its errors are those of [Run.Wait], and [ErrIncomplete]. If ctx ends, it aborts the run.
func Object[T any](ctx context.Context, s *Session, input Input) (T, error) {
	var value T
	shape, err := schema.For[T]()
	if err != nil {
		return value, fmt.Errorf("%T has no JSON Schema: %w", value, err)
	}
	if shape.IsObject() {
		err = s.object(ctx, input, shape, &value)
		return value, err
	}

	// Providers want an object at the top.
	type wrapper struct {
		Value T `json:"value"`
	}
	var wrapped wrapper
	if shape, err = schema.For[wrapper](); err == nil {
		err = s.object(ctx, input, shape, &wrapped)
	}
	return wrapped.Value, err
}

func (s *Session) object(ctx context.Context, input Input, shape *schema.Schema, into any) error {
	result, err := s.complete(ctx, input, func(sig *signal.Submit) {
		sig.Config.Output = snapshot.Output{Name: "output", Schema: shape.String(), Repairs: outputRepairs}
	})
	if err != nil {
		return err
	}
	if err := result.incomplete(); err != nil {
		return err
	}
	return shape.Decode(unfenced(result.Text()), into)
}

// outputProblem says what is wrong with the last reply as structured output.
func outputProblem(s snapshot.Snapshot) string {
	last := s.Context().Last()
	if last.Role != snapshot.RoleAssistant {
		return "the reply is empty"
	}
	shape, err := schema.Parse(s.Input().Config.Output.Schema)
	if err == nil {
		err = shape.Validate(unfenced(last.Text()))
	}
	if err != nil {
		return err.Error()
	}
	return ""
}

// unfenced removes the Markdown fence that some models put around JSON.
func unfenced(text string) string {
	text = strings.TrimSpace(text)
	if rest, ok := strings.CutPrefix(text, "```"); ok {
		return strings.TrimSuffix(strings.TrimPrefix(rest, "json"), "```")
	}
	return text
}
