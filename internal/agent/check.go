package agent

import (
	"cmp"
	"context"
	"fmt"

	"github.com/pawl/pawl/dispatch"
	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/internal/schema"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store"
)

// Check answers what Step asks of the agent's hooks and of its output's schema.
func (d *Definition) Check(ctx context.Context, ref store.Ref, e effect.Check) (answer signal.Checked) {
	switch e.Subject {
	case snapshot.CheckCalls:
		var verdicts []signal.Verdict
		for call := range e.Snapshot.Calls() {
			if call.Stage != snapshot.StageQueued {
				continue
			}
			req := dispatch.Request{Namespace: ref.Namespace, Caller: e.Caller, Call: call, Progress: func(string) {}}
			if !d.HasTool(call.Name) {
				req.Tool = *toolOf(e.Snapshot.Input().Config.Tools, call.Name)
			}
			v := d.judge(ctx, req, true)
			if v != (signal.Verdict{}) {
				v.Call = call.ID
				verdicts = append(verdicts, v)
			}
		}
		answer.Verdicts = snapshot.ListOf(verdicts...)
	case snapshot.CheckStop:
		for _, stop := range d.Stops {
			if stop.holds(e.Snapshot) {
				return signal.Checked{Stop: cmp.Or(stop.Name, "host")}
			}
		}
	case snapshot.CheckOutput:
		answer.Problem = outputProblem(e.Snapshot)
	case snapshot.CheckModel:
		return d.plan(ctx, ref, e)
	case snapshot.CheckAgent:
		answer.Config = d.Config
	}
	return answer
}

// check is Check for a live run, where who may decide and the limits of a
// sub-agent's parents count too.
func (b *binding) check(ctx context.Context, ref store.Ref, e effect.Check) signal.Checked {
	answer := b.Check(ctx, ref, e)
	if e.Subject == snapshot.CheckStop && answer.Stop == "" && b.parent != nil {
		answer.Stop = b.parent.spent(ctx, e.Snapshot.Run().Usage)
	}
	if e.Subject == snapshot.CheckAgent {
		// Without the principal's own mode the run keeps the stricter of its agents'.
		_ = b.host.setMode(ctx, b.Definition, ref.Namespace, e.Caller.Principal, &answer.Config)
	}
	if e.Subject != snapshot.CheckCalls {
		return answer
	}
	rewritten := map[string]string{}
	for v := range answer.Verdicts.All() {
		rewritten[v.Call] = v.Input
	}
	for call := range e.Snapshot.Calls() {
		if call.Stage != snapshot.StageQueued {
			continue
		}
		if len(b.BeforeTool) > 0 {
			b.host.judged.put(keyOf(ref, &call), b.id)
		}
		if b.withholds(ctx, ref, e.Snapshot, call, rewritten[call.ID]) {
			answer.Withheld = answer.Withheld.Append(call.ID)
		}
	}
	return answer
}

// A validator is as much of a tool as a check needs.
type validator interface {
	Describe() snapshot.Tool
	Validate(input string) error
}

// A repairer is a tool that can read arguments which nearly fit.
type repairer interface {
	Repair(input string) (repaired string, ok bool)
}

// fitted returns a call's arguments, repaired if they only nearly fit its tool.
func fitted(t validator, input string) (string, error) {
	err := t.Validate(input)
	if r, ok := t.(repairer); ok && err != nil {
		if repaired, ok := r.Repair(input); ok {
			return repaired, nil
		}
	}
	return input, err
}

// judge validates a call, and again after each hook that rewrites it. A denial
// is final; a hold stands unless a later hook denies. Unless the call is rewritable,
// each hook sees it as it is.
func (d *Definition) judge(ctx context.Context, req dispatch.Request, rewritable bool) (verdict signal.Verdict) {
	fail := func(reason any) signal.Verdict {
		return signal.Verdict{Action: signal.ActionFail, Reason: fmt.Sprint(reason)}
	}
	defer func() {
		if v := recover(); v != nil {
			verdict = fail(fmt.Sprint("The check of this call panicked: ", v))
		}
	}()
	var t validator
	switch own, ok := d.tools[req.Call.Name]; {
	case ok:
		t = own
	case req.Tool.Client:
		t = brought{req.Tool}
	default:
		return fail("The tool is no longer available.")
	}
	req.Tool = t.Describe()
	req.Call.Name = req.Tool.Name
	input, err := fitted(t, req.Call.Input)
	if err != nil {
		return fail(err)
	}
	if input != req.Call.Input {
		req.Call.Input, verdict.Input = input, input
	}
	for _, hook := range d.BeforeTool {
		v, err := hook(ctx, req)
		switch verdict.Detach = verdict.Detach || v.Detach; {
		case err != nil:
			return fail(err)
		case v.Action == signal.ActionHold:
			verdict.Action, verdict.Reason = v.Action, cmp.Or(verdict.Reason, v.Reason)
		case v.Action != "" && v.Action != signal.ActionAllow:
			return v
		}
		if v.Input != "" && rewritable {
			if err := t.Validate(v.Input); err != nil {
				return fail("A hook rewrote the call, and made it invalid: " + err.Error())
			}
			req.Call.Input, verdict.Input = v.Input, v.Input
		}
	}
	return verdict
}

func (s Stop) holds(snap snapshot.Snapshot) (holds bool) {
	defer func() { holds = recover() != nil || holds }()
	return s.When(snap)
}

// outputProblem says what is wrong with the last reply as structured output.
func outputProblem(s snapshot.Snapshot) string {
	last := s.Context().Last()
	if last.Role != snapshot.RoleAssistant {
		return "the reply is empty"
	}
	shape, err := schema.Parse(s.Input().Config.Output.Schema)
	if err == nil {
		err = shape.Validate(schema.Unfenced(last.Text()))
	}
	if err != nil {
		return err.Error()
	}
	return ""
}
