package agent

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/pawl/pawl/dispatch"
	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/fsm"
	"github.com/pawl/pawl/internal/schema"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store"
)

// vetEdit checks the arguments that an approver gives a pending call, and shows them to the
// hooks of its agent, which is the last of the agents. The decision gets them as they are left.
//
// A host that lacks the tool goes by the schema on record. The hooks then see the call
// when it is about to run.
func (h *Host) vetEdit(ctx context.Context, agents []*Definition, ref store.Ref, call snapshot.Call, sig *signal.Decide) error {
	if sig.Input == "" {
		return nil
	}
	// The call is in the session of the last sub-agent on the way to it.
	j, ids := h.journal(ref), strings.Split(call.ID, ".")
	for _, id := range ids[:len(ids)-1] {
		above, _, err := j.Call(ctx, id)
		if err != nil {
			return err
		}
		j.Ref.Name = above.Child.Session
	}
	state, err := j.Open(ctx)
	if err != nil {
		return err
	}
	req, d := editRequest(ref, state.Snapshot, call, sig.Input), agents[len(agents)-1]
	if len(agents) < len(ids) || d.tools[call.Name] == nil {
		shape, err := schema.Parse(cmp.Or(req.Tool.Schema, "{}"))
		if err == nil {
			err = shape.Validate(req.Call.Input)
		}
		if err != nil {
			return unfitEdit(sig.Call, err)
		}
		return nil
	}
	if err = d.JudgeEdit(ctx, ref, state.Snapshot, call, sig); err == nil {
		req.Call.Input = sig.Input
		h.judged.put(keyOf(j.Ref, &req.Call), d.id)
	}
	return err
}

// JudgeEdit is the part of vetEdit for an agent that has the tool. The snapshot is that
// of the session which made the call.
func (d *Definition) JudgeEdit(ctx context.Context, ref store.Ref, s snapshot.Snapshot, call snapshot.Call, sig *signal.Decide) error {
	switch v := d.judge(ctx, editRequest(ref, s, call, sig.Input), true); v.Action {
	case "", signal.ActionHold:
		sig.Input = strings.TrimSpace(cmp.Or(v.Input, sig.Input))
		return nil
	case signal.ActionFail:
		return unfitEdit(sig.Call, v.Reason)
	default:
		return effect.Reject{Code: effect.Forbidden, Message: strings.TrimSpace("a hook denies call " + sig.Call + " with these arguments. " + v.Reason)}
	}
}

// editRequest returns a pending call with other arguments, as the session that made it knows it.
func editRequest(ref store.Ref, s snapshot.Snapshot, call snapshot.Call, input string) dispatch.Request {
	req := dispatch.Request{Namespace: ref.Namespace, Caller: fsm.Caller(s), Tool: *toolOf(fsm.Tools(s), call.Name), Call: call, Progress: func(string) {}}
	if dot := strings.LastIndex(call.ID, "."); dot >= 0 {
		req.Call.ID, req.Call.Run, req.Call.Detached = call.ID[dot+1:], req.Caller.Run, false
	} else if x, detached := s.DetachedCall(call.ID); detached {
		req.Tool, req.Caller.Run, req.Caller.Principal, req.Caller.Attributes = x.Tool, call.Run, x.Origin.Principal, x.Origin.Attributes
	}
	req.Call.Proposed, req.Call.Input = call.Input, strings.TrimSpace(input)
	return req
}

func unfitEdit(call string, why any) error {
	return effect.Reject{Code: effect.Invalid, Message: fmt.Sprintf("the arguments do not fit call %s: %v", call, why)}
}
