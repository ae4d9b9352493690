package agent

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/pawl/pawl/driver"
	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/fsm"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store"
)

// Permit asks whether a decision may be made on one of a session's pending calls:
// first the run's agent, and then each sub-agent on the way to the call. It adds to
// the decision the held calls that its mode must not approve, and has the agents' hooks
// see what it says.
func (h *Host) Permit(ctx context.Context, ref store.Ref, s snapshot.Snapshot, sig *signal.Decide) error {
	d, input := h.own, s.Input()
	if x, detached := s.DetachedCall(sig.Call); detached {
		input = x.Origin
	}
	if h.drives() {
		// Only the run's own agent knows who may decide.
		var err error
		if d, err = h.forRun(ctx, ref.Namespace, &input, true); err != nil {
			return fmt.Errorf("%w: %w", driver.ErrStranded, err)
		}
	}
	forbidden := func(why any) error {
		return effect.Reject{Code: effect.Forbidden, Message: fmt.Sprintf("%q may not decide call %s: %v", sig.By, sig.Call, why)}
	}
	loosens := sig.Choice == signal.Approve && sig.Mode != "" && sig.Mode != snapshot.ModeManual
	if loosens && d.Config.Approval.FixedMode {
		return forbidden("the agent lets no approval loosen the mode")
	}
	for call := range s.Pending() {
		switch {
		case call.ID == sig.Call:
			agents, err := h.agentsAbove(ctx, d, ref, call.ID)
			if err != nil {
				return err
			}
			if err := h.vetEdit(ctx, agents, ref, call, sig); err != nil {
				return err
			}
			if err = consent(ctx, agents, ref, call, *sig); err == nil && sig.Input != "" {
				// A rule that goes by the call's arguments must allow the new ones too.
				call.Proposed, call.Input = call.Input, sig.Input
				err = consent(ctx, agents, ref, call, *sig)
			}
			if err != nil {
				return forbidden(err)
			}
			caller := fsm.Caller(s)
			caller.Run, caller.Principal, caller.Attributes = call.Run, sig.By, input.Attributes
			kind := KindDecision
			if sig.Choice == signal.Answer && call.Hold.Kind != snapshot.HoldQuestion {
				kind = KindResult
			}
			if sig.Text, err = screenText(ctx, agents, ref.Namespace, caller, kind, sig.Text); err != nil {
				return err
			}
		case loosens && call.Hold.Kind == snapshot.HoldApproval && call.Index >= 0 && !strings.Contains(call.ID, "."):
			other := *sig
			if other.Call = call.ID; consent(ctx, []*Definition{d}, ref, call, other) != nil {
				sig.Withheld = strings.TrimSpace(sig.Withheld + " " + call.ID)
			}
		}
	}
	return nil
}

// agentsAbove returns a run's agent, and each sub-agent on the way to a nested call.
func (h *Host) agentsAbove(ctx context.Context, d *Definition, ref store.Ref, id string) ([]*Definition, error) {
	agents, ids := []*Definition{d}, strings.Split(id, ".")
	for _, id := range ids[:len(ids)-1] {
		call, _, err := h.journal(ref).Call(ctx, id)
		if d = d.Children[call.Name]; err != nil || d == nil {
			return agents, err
		}
		agents, ref.Name = append(agents, d), call.Child.Session
	}
	return agents, nil
}

// consent asks each agent whether a decision may be made. The first is the run's, and the
// last is the call's own.
func consent(ctx context.Context, agents []*Definition, ref store.Ref, call snapshot.Call, decision signal.Decide) (err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("a hook panicked: %v", p)
		}
	}()
	call.Name = agents[len(agents)-1].TodaysName(call.Name)
	for _, d := range agents {
		for _, may := range [...]MayDecide{d.hostMayDecide, d.MayDecide} {
			if may == nil {
				continue
			}
			if err := may(ctx, ref, agents[0].Config.Agent, call, decision); err != nil {
				return err
			}
		}
	}
	return nil
}

// withholds reports whether a call must wait for approval although the mode was
// loosened, because whoever loosened it could not have approved the call. The
// question is put just as it would be if the call were pending.
func (b *binding) withholds(ctx context.Context, ref store.Ref, s snapshot.Snapshot, call snapshot.Call, rewritten string) bool {
	by, mode, waived := fsm.LoosenedBy(s, call)
	if !waived {
		return false
	}
	call.Stage, call.Input = snapshot.StageHeld, cmp.Or(rewritten, call.Input)
	call.Hold = snapshot.Hold{Kind: snapshot.HoldApproval, State: snapshot.HoldPending, AskedBy: s.Input().Principal, AskedAt: s.Session().Now}
	var agents []*Definition
	for ; ; b = b.parent.binding {
		if agents = append([]*Definition{b.Definition}, agents...); b.Config.Approval.FixedMode {
			return true
		}
		if b.parent == nil {
			break
		}
		ref, call.ID, call.Run = b.parent.ref, b.parent.call+"."+call.ID, b.parent.run
	}
	return consent(ctx, agents, ref, call, signal.Decide{Call: call.ID, Choice: signal.Approve, By: by, Mode: mode}) != nil
}
