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
	unfit := func(why any) error {
		return effect.Reject{Code: effect.Invalid, Message: fmt.Sprintf("the arguments do not fit call %s: %v", sig.Call, why)}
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
	s := state.Snapshot
	req := dispatch.Request{Namespace: ref.Namespace, Caller: fsm.Caller(s), Tool: *toolOf(fsm.Tools(s), call.Name), Call: call, Progress: func(string) {}}
	if req.Call.ID = ids[len(ids)-1]; len(ids) > 1 {
		req.Call.Run, req.Call.Detached = req.Caller.Run, false
	} else if x, detached := s.DetachedCall(call.ID); detached {
		req.Tool, req.Caller.Run, req.Caller.Principal, req.Caller.Attributes = x.Tool, call.Run, x.Origin.Principal, x.Origin.Attributes
	}
	req.Call.Proposed, req.Call.Input = call.Input, strings.TrimSpace(sig.Input)

	d := agents[len(agents)-1]
	if len(agents) < len(ids) || d.tools[call.Name] == nil {
		shape, err := schema.Parse(cmp.Or(req.Tool.Schema, "{}"))
		if err == nil {
			err = shape.Validate(req.Call.Input)
		}
		if err != nil {
			return unfit(err)
		}
		return nil
	}
	switch v := d.judge(ctx, req, true); v.Action {
	case "", signal.ActionHold:
		req.Call.Input = strings.TrimSpace(cmp.Or(v.Input, req.Call.Input))
		sig.Input = req.Call.Input
		h.judged.put(keyOf(j.Ref, &req.Call), d.id)
		return nil
	case signal.ActionFail:
		return unfit(v.Reason)
	default:
		return effect.Reject{Code: effect.Forbidden, Message: strings.TrimSpace("a hook denies call " + sig.Call + " with these arguments. " + v.Reason)}
	}
}
