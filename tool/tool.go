// Package tool turns Go functions into tools that a model can call.
//
//	type City struct {
//		Name string `json:"name" jsonschema:"such as Oslo"`
//	}
//
//	weather := tool.New("weather", "Current weather", func(ctx context.Context, c City) (string, error) {
//		return "Sunny in " + c.Name, nil
//	})
//
// A tool is taken to be harmless unless it says otherwise. Give one that
// changes anything a [Class], so that its calls wait for approval.
package tool

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"strings"

	"github.com/pawl/pawl/dispatch"
	"github.com/pawl/pawl/internal/schema"
	"github.com/pawl/pawl/snapshot"
)

// A Tool is something that a model can call. It must be safe for concurrent use.
type Tool interface {
	// Describe returns what the model and the run are told about the tool.
	Describe() snapshot.Tool

	// Validate says what is wrong with a call's JSON arguments, so that nobody
	// is asked to approve a call that cannot run. Run checks them too.
	Validate(input string) error

	dispatch.Runner
}

// validName matches the names that every provider accepts.
var validName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_-]{0,63}$`)

// New returns a tool that decodes its arguments into an In and calls fn.
//
// The schema is inferred from In, which is a struct or a map. A field is
// required unless its json tag has omitempty or omitzero, and its jsonschema
// tag is its description. Numbers that land in an interface are [json.Number].
// A pawl tag states choices, bounds and a default, by JSON Schema's names:
//
//	Unit string `json:"unit" pawl:"enum=celsius|fahrenheit"`
//	Days int    `json:"days" pawl:"minimum=1,maximum=14,default=3"`
//
// Arguments that nearly fit, such as "5" for a number or null for an optional
// field, are run as their one valid reading. Validate refuses them, and the
// tool has a further method by which an agent gets that reading for its hooks
// and approvers. A type that wraps the tool should pass it on:
//
//	Repair(input string) (repaired string, ok bool)
//
// The model reads a string Out as it is, and any other Out as JSON, except
// that a [snapshot.Result] is the result itself, which is how to return images.
// It also reads an error's text; see [Ask] and [ErrOutcomeUnknown] for the two
// errors that mean more.
//
// Like [regexp.MustCompile], New panics on a mistake in the program: a name
// that providers refuse, an In without a schema, an invalid tag or option, or
// a [Schema] that does not fit In.
func New[In, Out any](name, description string, fn func(context.Context, In) (Out, error), opts ...Option) Tool {
	t := &typed[In, Out]{fn: fn, spec: snapshot.Tool{Name: name, Description: description, Class: snapshot.ClassFree}}
	for _, opt := range opts {
		opt.apply(&t.spec)
	}
	if err := t.prepare(); err != nil {
		panic(fmt.Sprintf("tool.New(%q): %v", name, err))
	}
	return t
}

type typed[In, Out any] struct {
	spec   snapshot.Tool
	schema *schema.Schema
	fn     func(context.Context, In) (Out, error)
}

func (t *typed[In, Out]) prepare() (err error) {
	switch class := t.spec.Class; {
	case !validName.MatchString(t.spec.Name):
		return errors.New("a name is 1 to 64 ASCII letters, digits, _ or -, and starts with a letter or _")
	case t.fn == nil:
		return errors.New("the function is nil")
	case class != snapshot.ClassFree && class != snapshot.ClassEdit && class != snapshot.ClassAct:
		return fmt.Errorf("unknown class %q; use free, edit or act", class)
	case t.spec.Timeout < 0:
		return errors.New("the timeout is negative; use zero for none")
	case t.spec.Schema != "":
		t.schema, err = schema.Parse(t.spec.Schema)
	default:
		t.schema, err = schema.For[In]()
	}
	if err != nil {
		return err
	}
	if !t.schema.IsObject() {
		return fmt.Errorf(`arguments must be a JSON object, not %v; use a struct, or a schema with "type": "object"`, t.schema)
	}
	if t.spec.Schema != "" {
		if err := t.schema.Fits(reflect.TypeFor[In]()); err != nil {
			return fmt.Errorf("the schema does not fit the function's argument: %w", err)
		}
	}
	t.spec.Schema = t.schema.String()
	return nil
}

func (t *typed[In, Out]) Describe() snapshot.Tool { return t.spec }

func (t *typed[In, Out]) Validate(input string) error { return t.decode(input, new(In)) }

// Repair returns the one valid reading of arguments that nearly fit. It reports
// false if they are valid as they are, or have no such reading.
func (t *typed[In, Out]) Repair(input string) (repaired string, ok bool) {
	if repaired, ok = t.schema.Repair(input); !ok || t.Validate(repaired) != nil {
		return "", false
	}
	return repaired, true
}

func (t *typed[In, Out]) decode(input string, in *In) error {
	if strings.TrimSpace(input) == "" { // how some models call a tool without arguments
		input = "{}"
	}
	if err := t.schema.Decode(input, in); err != nil {
		return fmt.Errorf("invalid arguments: %w", err)
	}
	return nil
}

func (t *typed[In, Out]) Run(ctx context.Context, req dispatch.Request) (dispatch.Response, error) {
	var in In
	if err := t.decode(req.Call.Input, &in); err != nil {
		repaired, ok := t.Repair(req.Call.Input)
		if !ok {
			return dispatch.Response{}, err
		}
		req.Call.Input = repaired
		return t.Run(ctx, req)
	}
	ctx = &callContext{ctx, req}
	var top *branch
	if req.Record != nil {
		top = &branch{execution: &execution{req: req}}
		ctx = context.WithValue(ctx, branchKey{}, top)
	}
	out, err := t.fn(ctx, in)
	if top != nil {
		err = cmp.Or(top.end(nil), err)
	}
	if err != nil {
		return respondTo(err)
	}
	return dispatch.Response{Result: resultOf(out)}, nil
}

func resultOf[Out any](out Out) snapshot.Result {
	switch out := any(out).(type) {
	case string:
		return snapshot.Result{Outcome: snapshot.OutcomeSuccess, Text: out}
	case snapshot.Result:
		return out
	}
	var text strings.Builder
	enc := json.NewEncoder(&text)
	enc.SetEscapeHTML(false)
	if err := enc.Encode(out); err != nil {
		// The model must not take this for a failure of the work, and repeat it.
		return snapshot.Result{Outcome: snapshot.OutcomeError, Text: "The tool did its work, but its result is not JSON: " + err.Error()}
	}
	return snapshot.Result{Outcome: snapshot.OutcomeSuccess, Text: strings.TrimSuffix(text.String(), "\n")}
}
