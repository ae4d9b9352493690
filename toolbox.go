package pawl

import (
	"context"
	"errors"

	"github.com/pawl/pawl/dispatch"
	"github.com/pawl/pawl/driver"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/tool"
)

// A toolbox runs an agent's tools by name.
type toolbox struct {
	tools map[string]tool.Tool
	after []func(context.Context, dispatch.Request, snapshot.Result) snapshot.Result
}

func newToolbox(tools []tool.Tool, after []func(context.Context, dispatch.Request, snapshot.Result) snapshot.Result) *toolbox {
	b := &toolbox{tools: make(map[string]tool.Tool, len(tools)), after: after}
	for _, t := range tools {
		b.tools[t.Describe().Name] = t
	}
	return b
}

// Run runs a call, unless its tool is no longer the one that the run, and
// whoever approved the call, were shown.
func (b *toolbox) Run(ctx context.Context, req dispatch.Request) (dispatch.Response, error) {
	t, ok := b.tools[req.Tool.Name]
	if !ok {
		return notRun("the tool is no longer available."), nil
	}
	if now := t.Describe(); now.Schema != req.Tool.Schema || now.Class != req.Tool.Class || req.Tool.Idempotent && !now.Idempotent {
		return notRun("the tool has changed since the call was made."), nil
	}
	res, err := t.Run(ctx, req)
	if len(b.after) == 0 || res.Question != "" || res.Child.Held.Len() > 0 || err != nil && unanswered(ctx, req, err) {
		return res, err
	}
	if err != nil {
		res.Result = snapshot.Result{Outcome: snapshot.OutcomeError, Text: err.Error()}
	}
	for _, hook := range b.after {
		res.Result = hook(ctx, req, res.Result)
	}
	return res, nil
}

// unanswered reports whether a tool's error will not become its result: the call
// timed out, was cancelled, or is left to be resumed.
func unanswered(ctx context.Context, req dispatch.Request, err error) bool {
	if ended := ctx.Err(); ended != nil {
		return errors.Is(ended, context.DeadlineExceeded) || errors.Is(err, ended)
	}
	return req.Tool.Idempotent && errors.Is(err, driver.ErrStopped)
}

func notRun(why string) dispatch.Response {
	return dispatch.Response{Result: snapshot.Result{Outcome: snapshot.OutcomeNotRun, Text: "Not run: " + why}}
}
