package tool

import (
	"context"
	"errors"
	"strings"

	"github.com/pawl/pawl/dispatch"
	"github.com/pawl/pawl/snapshot"
)

// Request returns the call that a tool's function is serving: who made it,
// its idempotency key, and a way to report progress. Outside a call, as in a
// test of the function, the request is empty. Progress is never nil.
func Request(ctx context.Context) dispatch.Request {
	var req dispatch.Request
	if call, ok := ctx.Value(callKey{}).(*callContext); ok {
		req = call.req
	}
	if req.Progress == nil {
		req.Progress = func(string) {}
	}
	return req
}

type callKey struct{}

// callContext does the job of context.WithValue in one allocation.
type callContext struct {
	context.Context
	req dispatch.Request
}

func (c *callContext) Value(key any) any {
	if key == (callKey{}) {
		return c
	}
	return c.Context.Value(key)
}

// ErrOutcomeUnknown is wrapped in the error of a tool that cannot tell whether
// it did its work, as when a connection drops after a payment was sent. The
// run then follows its [snapshot.Indeterminate] policy instead of letting the
// model try again.
var ErrOutcomeUnknown = errors.New("outcome unknown")

// Ask returns the error by which a tool's function asks the user a question.
// The call is held, and the answer becomes its result: the function is not
// called again.
func Ask(question string) error {
	if strings.TrimSpace(question) == "" {
		return errors.New("the question is empty")
	}
	return questionError(question)
}

type questionError string

func (q questionError) Error() string { return "question for the user: " + string(q) }

// AskUser returns the tool ask_user, by which the model asks the user a question.
func AskUser() Tool {
	type arguments struct {
		Question string `json:"question" jsonschema:"One clear question, with any choices spelled out."`
	}
	return New("ask_user", "Ask the user a question and wait for the answer. Use it when you cannot go on without them.",
		func(_ context.Context, in arguments) (string, error) { return "", Ask(in.Question) }, Idempotent())
}

func respondTo(err error) (dispatch.Response, error) {
	if errors.Is(err, ErrWaiting) {
		return dispatch.Response{Waiting: true}, nil
	}
	if errors.Is(err, ErrOutcomeUnknown) {
		return dispatch.Response{Result: snapshot.Result{Outcome: snapshot.OutcomeUnknown, Text: err.Error()}}, nil
	}
	if question, ok := errors.AsType[questionError](err); ok {
		return dispatch.Response{Question: string(question)}, nil
	}
	return dispatch.Response{}, err
}
