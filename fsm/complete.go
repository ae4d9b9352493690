package fsm

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
)

func (d *draft) complete(sig signal.Complete) {
	step, _ := d.step(sig.Step)
	sig.At = cmp.Or(sig.At, d.session.Now)
	if d.rejection = ValidateCompletion(step, sig); d.rejection.Code != "" {
		return
	}
	d.accept(sig.At)
	h := &step.Call.Hold
	if h.State != snapshot.HoldPending { // it has come before its wait began
		*h = snapshot.Hold{AskedAt: step.Call.Started}
	}
	h.Kind, h.State, h.DecidedAt = snapshot.HoldOutside, snapshot.HoldAnswered, max(sig.At, h.AskedAt)
	d.finishCall(&step.Call, resultOf(sig))
}

func resultOf(sig signal.Complete) snapshot.Result {
	if sig.Failed {
		return result(snapshot.OutcomeError, sig.Text)
	}
	return result(snapshot.OutcomeSuccess, sig.Text)
}

// ValidateCompletion returns the reason why a completion does not apply to a step, or
// the zero Reject if it does apply. A repeat of the same completion is a duplicate.
//
// A snapshot has no steps of calls that have ended, so a host with a store calls this
// with the stored record of such a step.
func ValidateCompletion(step snapshot.CallStep, sig signal.Complete) effect.Reject {
	call, h, r := &step.Call, &step.Call.Hold, resultOf(sig)
	refuse := func(code effect.Code, format string, args ...any) effect.Reject {
		return effect.Reject{Code: code, Message: fmt.Sprintf(format, args...)}
	}
	switch answered := h.Kind == snapshot.HoldOutside && h.State == snapshot.HoldAnswered; {
	case !slices.Contains(step.Tokens.Slice(), sig.Token):
		return refuse(effect.Unknown, "no call has this token")
	case answered && call.Result.Outcome == r.Outcome && call.Result.Text == r.Text:
		return refuse(effect.Duplicate, "step %s was already completed with this result", call.ID)
	case answered:
		return refuse(effect.Decided, "step %s was already completed with another result", call.ID)
	case h.State == snapshot.HoldExpired || h.State == snapshot.HoldPending && Expired(*h, sig.At):
		return refuse(effect.Expired, "the wait for step %s has expired", call.ID)
	case call.Stage == snapshot.StageDone:
		return refuse(effect.Decided, "step %s has ended, and waits no more", call.ID)
	case len(sig.Text) > maxStepBytes:
		return refuse(effect.Invalid, "the result has %d bytes; the limit is %d", len(sig.Text), maxStepBytes)
	case !sig.Failed && needsJSON(step) && !json.Valid([]byte(sig.Text)):
		return refuse(effect.Invalid, "step %s needs a result that is JSON", call.ID)
	default:
		return effect.Reject{}
	}
}
