package tool

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"

	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
)

// Steps says that the tool's function does its work in named steps; see [Step]. The
// function is run from the top again after each wait and each crash, so whatever it does
// outside a step must be safe to repeat, and must come out the same each time.
func Steps() Option {
	return Option{func(t *snapshot.Tool) { t.Steps, t.Idempotent = true, true }}
}

// Step runs one named part of a call, and commits its result before it returns. When the
// tool's function comes here again, Step returns that result and does not call fn.
//
// A T is recorded as JSON, and a string as it is, in up to 1 MiB. Of an error only the text
// is, and whether it wraps [ErrOutcomeUnknown]. A step that a crash cut short is run again
// if it is [Idempotent], and otherwise follows the run's [snapshot.Indeterminate] policy. In
// fn, the Key of [Request] is the step's own. [Timeout] limits fn.
//
// A name is up to 64 letters, digits, "_" and "-". Using one twice in a call fails as
// effect.Duplicate. If the call's record has other steps than the code comes to, as after a
// deploy, Step fails as effect.Conflict, and within another step as effect.Invalid. Each
// fails the call, whatever the function returns.
//
// Outside a call, as in a test of the function, Step only calls fn.
func Step[T any](ctx context.Context, name string, fn func(context.Context) (T, error), opts ...Option) (T, error) {
	if ctx.Value(callKey{}) == nil {
		return fn(ctx)
	}
	step, err := take(ctx, describeFor[T](name, snapshot.StepWork, opts), func(ctx context.Context) (string, error) {
		value, err := fn(ctx)
		if err != nil {
			return "", err
		}
		if text, ok := any(value).(string); ok && isText[T]() {
			return text, nil
		}
		data, err := json.Marshal(value)
		if err != nil {
			return "", fmt.Errorf("it did its work, but its result is not JSON: %w", err)
		}
		return string(data), nil
	})
	return valueOf[T](&step, err)
}

// describe returns the signal that begins a step with options.
func describe(name string, kind snapshot.StepKind, opts []Option) signal.BeginStep {
	var settings snapshot.Tool
	for _, opt := range opts {
		opt.apply(&settings)
	}
	return signal.BeginStep{Name: name, Kind: kind, Idempotent: settings.Idempotent, Wait: settings.Timeout}
}

// describeFor is describe for a step whose result is a T, whoever comes to give it.
func describeFor[T any](name string, kind snapshot.StepKind, opts []Option) signal.BeginStep {
	sig := describe(name, kind, opts)
	if !isText[T]() {
		sig.Output.Schema = "{}"
	}
	return sig
}

func isText[T any]() bool { return reflect.TypeFor[T]() == reflect.TypeFor[string]() }

// valueOf decodes the result of a step that has succeeded. The first run reads it from
// the record too, so that it sees just what every later one will.
func valueOf[T any](step *snapshot.CallStep, err error) (value T, _ error) {
	if text, ok := any(&value).(*string); ok && err == nil {
		*text = step.Call.Result.Text
	} else if err == nil {
		if err = json.Unmarshal([]byte(step.Call.Result.Text), &value); err != nil {
			err = fmt.Errorf("the result of step %s is not a %T: %w", step.Call.ID, value, err)
		}
	}
	return value, err
}

// resultOfCode returns what is recorded of a step's code.
func resultOfCode(text string, err error) snapshot.Result {
	switch {
	case errors.Is(err, ErrOutcomeUnknown):
		return snapshot.Result{Outcome: snapshot.OutcomeUnknown, Text: err.Error()}
	case err != nil:
		return snapshot.Result{Outcome: snapshot.OutcomeError, Text: err.Error()}
	default:
		return snapshot.Result{Outcome: snapshot.OutcomeSuccess, Text: text}
	}
}
