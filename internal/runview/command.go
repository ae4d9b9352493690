package runview

import (
	"context"
	"errors"
	"slices"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
)

// A Response is a client's answer to an [Ask].
type Response struct {
	Kind   snapshot.HoldKind // if set, it answers no other kind of hold
	Prompt string            // likewise

	ID       string // of the Ask's Pending
	Approved bool   // for a question or a client's tool: Text is the answer, and not why there is none
	Text     string
	Input    string // with an approval, the arguments to run instead

	Mode    snapshot.Mode // with an approval, the looser mode for the rest of the run
	Settles signal.Choice // Answer or Rerun, for a call whose outcome nobody knows; Approved is not set
}

func (r *Response) answers(call *snapshot.Call) bool {
	return r.ID == call.ID && (r.Kind == "" || r.Kind == call.Hold.Kind) &&
		(r.Prompt == "" || r.Prompt == string([]rune(call.Hold.Prompt))) // JSON has replaced any byte that is not UTF-8
}

// Respond decides the pending calls that have a response. One to a call that is no longer
// pending is a repeat, or too late, and the view says what became of that call.
func Respond(ctx context.Context, session *pawl.Session, by string, responses ...Response) error {
	snap, err := session.Snapshot(ctx)
	if err != nil {
		return err
	}
	for call := range snap.Pending() {
		i := slices.IndexFunc(responses, func(r Response) bool { return r.answers(&call) })
		// An old approval must not settle a call that has run since.
		if i < 0 || responses[i].Approved && call.Hold.Kind == snapshot.HoldIndeterminate {
			continue
		}
		if responses[i].Settles != "" && call.Hold.Kind != snapshot.HoldIndeterminate { // it has run again since
			continue
		}
		decision := pawl.Decision{Call: call.ID, Choice: pawl.Deny, Text: responses[i].Text, By: by}
		switch {
		case responses[i].Approved && call.Hold.Kind == snapshot.HoldApproval:
			decision.Choice, decision.Input, decision.Mode = pawl.Approve, responses[i].Input, responses[i].Mode
		case responses[i].Settles != "":
			decision.Choice = responses[i].Settles
		case responses[i].Approved:
			decision.Choice = pawl.Answer
		}
		if _, err := session.Decide(ctx, decision); err != nil && !tooLate(ctx, session, &call, err) {
			return err
		}
	}
	return nil
}

// tooLate reports whether a decision failed because its hold had ended. The call may be
// in another hold by now, which the decision does not fit.
func tooLate(ctx context.Context, session *pawl.Session, held *snapshot.Call, err error) bool {
	if !errors.Is(err, effect.Invalid) {
		return errors.Is(err, effect.Decided) || errors.Is(err, effect.Expired)
	}
	snap, err := session.Snapshot(ctx)
	return err == nil && !slices.ContainsFunc(slices.Collect(snap.Pending()), func(call snapshot.Call) bool {
		return call.ID == held.ID && call.Hold.Kind == held.Hold.Kind
	})
}

// Stop aborts the run under way, or the next that waits for its turn, and withdraws the inputs
// behind it. It returns that run's id, or "" if there was none.
func Stop(ctx context.Context, session *pawl.Session, reason string) (string, error) {
	snap, err := session.Snapshot(ctx)
	id := toStop(snap)
	if err != nil || id == "" {
		return "", err
	}
	run := session.Run(id)
	if err := run.AbortWith(ctx, pawl.AbortOptions{Reason: reason, All: true}); errors.Is(err, effect.Unknown) {
		return "", nil // it has ended meanwhile
	} else if err != nil {
		return "", err
	}
	return run.ID(), nil
}

func toStop(snap snapshot.Snapshot) string {
	if snap.Phase().Active() {
		return snap.Session().Run
	}
	for input := range snap.Waiting() {
		if input.Call == "" { // an outcome has to be told
			return input.Run
		}
	}
	return ""
}
