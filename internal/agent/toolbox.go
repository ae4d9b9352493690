package agent

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/pawl/pawl/dispatch"
	"github.com/pawl/pawl/driver"
	"github.com/pawl/pawl/internal/codec"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store"
)

// A callKey names a call among all that a host sees.
type callKey struct {
	session   store.Ref
	run, call string
	edited    string // a hash of the arguments, if an approver has changed them
}

func keyOf(ref store.Ref, call *snapshot.Call) callKey {
	key := callKey{session: ref, run: call.Run, call: call.ID}
	if call.Proposed != "" {
		key.edited = codec.Hash("arguments", call.Input)
	}
	return key
}

// Run runs a call, unless its tool is no longer the one that the run, and whoever
// approved the call, were shown, or unless today's hooks refuse it.
func (b *binding) Run(ctx context.Context, req dispatch.Request) (res dispatch.Response, err error) {
	if refusal, refused := b.refuses(ctx, &req); refused {
		if req.Call.Started != 0 && req.Call.Child.Reported == 0 {
			b.host.abortChild(ctx, sessionOf(&req), req.Call) // if it has one from before rules 2
		}
		return refusal, ctx.Err()
	}
	if b.StandIn != nil {
		if result, given := b.StandIn(req); given {
			return dispatch.Response{Result: result}, nil
		}
	}
	if len(b.AfterTool) > 0 { // they see the arguments that the tool reads
		req.Call.Input, _ = fitted(b.tools[req.Tool.Name], req.Call.Input) // the tool itself says what does not fit
	}

	if req.Tool.Name == ReaderName {
		ctx = context.WithValue(ctx, journalKey{}, b.host.journal(sessionOf(&req)))
	}
	res, err = b.tools[req.Tool.Name].Run(ctx, req)
	if child := b.Children[req.Tool.Name]; child != nil && err == nil {
		res, err = b.runChild(ctx, child, &req, res.Result.Text)
	}
	if len(b.AfterTool) == 0 || res.Question != "" || res.Waiting || res.Child.Held.Len() > 0 || err != nil && unanswered(ctx, &req, err) {
		return res, err
	}
	if err != nil {
		res.Result = snapshot.Result{Outcome: snapshot.OutcomeError, Text: err.Error()}
	}
	for _, hook := range b.AfterTool {
		res.Result = hook(ctx, req, res.Result)
	}
	return res, nil
}

func sessionOf(req *dispatch.Request) store.Ref {
	return store.Ref{Namespace: req.Namespace, Name: req.Caller.Session}
}

// refuses returns the result of a call that must not run. It gives any other today's name.
func (b *binding) refuses(ctx context.Context, req *dispatch.Request) (refusal dispatch.Response, refused bool) {
	if why := b.toolChange(&req.Tool, &req.Call); why != "" && req.Tool.Steps && req.Call.Started != 0 {
		return respond(snapshot.OutcomeError, "Not finished, but what it had done stays done: "+strings.TrimSuffix(why, ".")+"."), true
	} else if why != "" {
		return respond(snapshot.OutcomeNotRun, "Not run: "+strings.TrimSuffix(why, ".")+"."), true
	}
	delegated := strings.Contains(req.Call.ID, ":")
	if delegated && b.Children[req.Tool.Name] == nil {
		return respond(snapshot.OutcomeNotRun, "Not run: "+req.Tool.Name+" is not a sub-agent."), true
	}
	req.Tool.Name = b.TodaysName(req.Tool.Name)
	if req.Call.Name = req.Tool.Name; len(b.BeforeTool) == 0 {
		return refusal, false
	}
	if delegated {
		return b.judgeTask(ctx, req)
	}
	return b.judgeAgain(ctx, req)
}

// judgeTask shows the hooks the task that a step gives to a sub-agent. The record keeps
// what the tool wrote, so they are asked each time, and may rewrite it.
func (b *binding) judgeTask(ctx context.Context, req *dispatch.Request) (refusal dispatch.Response, refused bool) {
	switch v := b.judge(ctx, *req, true); v.Action {
	case "":
		req.Call.Input = cmp.Or(v.Input, req.Call.Input)
		return refusal, false
	case signal.ActionFail:
		return respond(snapshot.OutcomeError, v.Reason), true
	case signal.ActionHold:
		return respond(snapshot.OutcomeDenied, strings.TrimSpace("Denied: a hook would hold the task, and a step cannot wait for that. "+v.Reason)), true
	default:
		return respond(snapshot.OutcomeDenied, strings.TrimSpace("Denied. "+v.Reason)), true
	}
}

// judgeAgain shows the hooks a call that they have not seen, because it was made
// under another process or build. They can only refuse it: its arguments may have
// been rewritten already, and approved as they are.
func (b *binding) judgeAgain(ctx context.Context, req *dispatch.Request) (refusal dispatch.Response, refused bool) {
	key := keyOf(sessionOf(req), &req.Call)
	if by, _ := b.host.judged.get(key); by == b.id {
		return refusal, false
	}
	edited := req.Call.Proposed != ""
	v := b.judge(ctx, *req, edited)
	switch objects := v.Action != "" && v.Action != signal.ActionHold; {
	case objects && !edited:
		v = b.judgeAsWritten(ctx, *req, v)
	case !objects && edited && v.Input != "" && strings.TrimSpace(v.Input) != req.Call.Input:
		v = signal.Verdict{Action: signal.ActionDeny, Reason: "A hook would rewrite the arguments that the approver gave."}
	}
	if req.Call.Started != 0 {
		v.Reason = strings.TrimSpace(v.Reason + " The call had begun earlier, and may have done some of its work.")
	}
	switch v.Action {
	case "":
	case signal.ActionHold:
		if req.Call.Hold.Kind == "" && req.Call.Started == 0 {
			return respond(snapshot.OutcomeNotRun, "Not run: the call needs a person's approval now. Make it again to ask for that."), true
		}
	case signal.ActionFail:
		return respond(snapshot.OutcomeError, v.Reason), true
	default:
		return respond(snapshot.OutcomeDenied, strings.TrimSpace("Denied. "+v.Reason)), true
	}
	b.host.judged.put(key, b.id)
	return refusal, false
}

// judgeAsWritten is for hooks that object to their own rewrite, such as one that adds
// an argument which the model may not give. If they still turn what the model wrote
// into the call as it is, that verdict counts. Otherwise their objection does.
func (b *binding) judgeAsWritten(ctx context.Context, req dispatch.Request, objection signal.Verdict) signal.Verdict {
	reply, _, _ := b.host.journal(sessionOf(&req)).Turn(ctx, req.Call.Turn) // without it, the objection stands
	for block := range reply.Blocks.All() {
		if rewritten := req.Call.Input; block.ID == req.Call.ID && block.Text != rewritten {
			req.Call.Input = block.Text
			if v := b.judge(ctx, req, true); strings.TrimSpace(v.Input) == rewritten {
				return v
			}
		}
	}
	return objection
}

// unanswered reports whether a tool's error will not become its result: the call
// timed out, was cancelled, or is left to be resumed.
func unanswered(ctx context.Context, req *dispatch.Request, err error) bool {
	if ended := ctx.Err(); ended != nil {
		return errors.Is(ended, context.DeadlineExceeded) || errors.Is(err, ended)
	}
	return req.Tool.Idempotent && errors.Is(err, driver.ErrStopped)
}

func respond(outcome snapshot.Outcome, text string) dispatch.Response {
	return dispatch.Response{Result: snapshot.Result{Outcome: outcome, Text: text}}
}
