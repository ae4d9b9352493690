package pawl

import (
	"cmp"
	"context"
	"fmt"

	"github.com/pawl/pawl/dispatch"
	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store"
)

// check answers what Step asks of the host's code.
func (c *core) check(ctx context.Context, ref store.Ref, e effect.Check) (answer signal.Checked) {
	switch e.Subject {
	case snapshot.CheckCalls:
		var verdicts []signal.Verdict
		for call := range e.Snapshot.Calls() {
			if call.Stage != snapshot.StageQueued {
				continue
			}
			v := c.judge(ctx, dispatch.Request{Namespace: ref.Namespace, Caller: e.Caller, Call: call, Progress: func(string) {}})
			if v != (signal.Verdict{}) {
				v.Call = call.ID
				verdicts = append(verdicts, v)
			}
		}
		answer.Verdicts = snapshot.ListOf(verdicts...)
	case snapshot.CheckStop:
		for _, stop := range c.stops {
			if stop.holds(e.Snapshot) {
				return signal.Checked{Stop: cmp.Or(stop.name, "host")}
			}
		}
	case snapshot.CheckOutput:
		answer.Problem = outputProblem(e.Snapshot)
	}
	return answer
}

// judge validates a call, and again after each hook that rewrites it. A denial
// is final; a hold stands unless a later hook denies.
func (c *core) judge(ctx context.Context, req dispatch.Request) (verdict signal.Verdict) {
	fail := func(reason any) signal.Verdict {
		return signal.Verdict{Action: signal.ActionFail, Reason: fmt.Sprint(reason)}
	}
	defer func() {
		if v := recover(); v != nil {
			verdict = fail(fmt.Sprint("The check of this call panicked: ", v))
		}
	}()
	t, ok := c.toolbox.tools[req.Call.Name]
	if !ok {
		return fail("The tool is no longer available.")
	}
	req.Tool = t.Describe()
	if err := t.Validate(req.Call.Input); err != nil {
		return fail(err)
	}
	for _, hook := range c.beforeTool {
		v, err := hook(ctx, req)
		switch {
		case err != nil:
			return fail(err)
		case v.Action == signal.ActionHold:
			verdict.Action, verdict.Reason = v.Action, cmp.Or(verdict.Reason, v.Reason)
		case v.Action != "" && v.Action != signal.ActionAllow:
			return v
		}
		if v.Input != "" {
			if err := t.Validate(v.Input); err != nil {
				return fail("A hook rewrote the call, and made it invalid: " + err.Error())
			}
			req.Call.Input, verdict.Input = v.Input, v.Input
		}
	}
	return verdict
}

func (s stop) holds(snap snapshot.Snapshot) (holds bool) {
	defer func() { holds = recover() != nil || holds }()
	return s.when(snap)
}
