package pawl

import (
	"context"
	"strings"

	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/fsm"
	"github.com/pawl/pawl/internal/journal"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
)

// The choices of a [Decision].
const (
	Approve = signal.Approve
	Deny    = signal.Deny
	Answer  = signal.Answer
	Rerun   = signal.Rerun
)

// A Decision is a person's word on a held call.
type Decision struct {
	Call   string
	Choice signal.Choice
	Text   string // the answer, or the reason
	By     string // the principal who decides

	// Input, on an approval, holds the JSON arguments to run in place of the call's own.
	// They are validated and shown to the [BeforeTool] hooks, and the model is told of the
	// change.
	Input string

	// Mode, on an approval, loosens the mode for the rest of the run. It lets
	// only those calls run that By may decide; see [MayDecide].
	Mode snapshot.Mode
}

// Decide settles a held call, and returns its run once the decision is durable. For a
// detached call that is the run of its [Session.Outcome].
//
// One that does not apply changes nothing, and fails as effect.Unknown,
// effect.Decided, effect.Expired or effect.Forbidden. An agent with a model cannot
// decide the calls of another agent's run, and fails with [ErrStranded].
func (s *Session) Decide(ctx context.Context, d Decision) (*Run, error) {
	snap, err := s.Snapshot(ctx)
	if err != nil {
		return nil, err
	}
	if parent := snap.Session().Parent; parent.Session != "" {
		d.Call = parent.Call + "." + d.Call
		return s.agent.Session(parent.Session).Decide(ctx, d)
	}

	// A dry run keeps a decision that cannot apply from waking the session.
	sig := signal.Decide{At: now(), Call: d.Call, Choice: d.Choice, Text: d.Text, By: d.By, Input: d.Input, Mode: d.Mode}
	_, effects := fsm.Step(snap, sig)
	for _, e := range effects {
		if r, ok := e.(effect.Reject); ok {
			return nil, s.explain(ctx, d.Call, withStepHint(r, snap, d.Call))
		}
	}
	if err := s.agent.host.Permit(ctx, s.journal.Ref, snap, &sig); err != nil {
		return nil, err
	}
	if err := s.send(ctx, sig); err != nil {
		return nil, s.explain(ctx, d.Call, err)
	}
	if x, detached := snap.DetachedCall(d.Call); detached {
		return s.Run(x.Outcome), nil
	}
	return s.Run(snap.Session().Run), nil
}

// withStepHint names the step to decide, if a decision was refused because it named the step's call.
func withStepHint(r effect.Reject, snap snapshot.Snapshot, id string) effect.Reject {
	for call := range snap.Pending() {
		if r.Code == effect.Unknown && strings.HasPrefix(call.ID, id+":") {
			r.Message += ", but its step " + call.ID + " is"
			break
		}
	}
	return r
}

// explain says what became of a call that the snapshot no longer has.
func (s *Session) explain(ctx context.Context, id string, err error) error {
	if r, ok := err.(effect.Reject); !ok || r.Code != effect.Unknown { //nolint:errorlint // a rejection is never wrapped
		return err
	}
	var call snapshot.Call
	for rest, in := id, s; ; in = s.agent.session(call.Child.Session) {
		var name string
		name, rest, _ = strings.Cut(rest, ".")
		var found bool
		if call, found, _ = in.journal.Call(ctx, name); !found || rest != "" && call.Child.Session == "" {
			return err
		}
		if rest == "" {
			break
		}
	}
	switch hold := call.Hold; {
	case !hold.Kind.ForPerson() || hold.State == snapshot.HoldPending:
		return err
	case hold.State == snapshot.HoldExpired:
		return reject(effect.Expired, "the wait for a decision on call %s has expired", id)
	default:
		return reject(effect.Decided, "call %s was already %s", id, hold.State)
	}
}

// SetMode gives the session a mode of its own, for the calls that are made from
// now on. The empty mode removes it.
func (s *Session) SetMode(ctx context.Context, mode snapshot.Mode) error {
	return s.send(ctx, signal.Configure{At: now(), Session: s.ID(), Mode: mode, ClearMode: mode == ""})
}

// DefaultMode returns a principal's stored mode, or "" if there is none.
func (a *Agent) DefaultMode(ctx context.Context, principal string) (mode snapshot.Mode, err error) {
	return journal.DefaultMode(ctx, a.backend(), a.namespace, principal)
}

// SetDefaultMode stores the mode of a principal's later runs, in sessions that
// have none of their own. The empty mode removes it.
func (a *Agent) SetDefaultMode(ctx context.Context, principal string, mode snapshot.Mode) error {
	_, effects := fsm.Step(snapshot.Snapshot{}, signal.Configure{Mode: mode})
	if r, ok := effects[0].(effect.Reject); ok {
		return r
	}
	return journal.SetDefaultMode(ctx, a.backend(), a.namespace, principal, mode)
}
