package fsm

import (
	"cmp"
	"encoding/json"
	"strings"

	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/internal/clip"
	"github.com/pawl/pawl/internal/jsonvalue"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
)

func (d *draft) hold(call *snapshot.Call, h snapshot.Hold) {
	h.State, h.Prompt = snapshot.HoldPending, clip.Middle(h.Prompt, maxNoteBytes)
	origin := d.origin(call)
	h.AskedBy, h.AskedAt = origin.Principal, d.session.Now
	h.ExpiresAt = cmp.Or(h.ExpiresAt, h.AskedAt.Add(or(origin.Config.Approval.Expiry, defaultExpiry)))
	call.Stage, call.Ticket, call.Hold = snapshot.StageHeld, 0, h
	if id, ok := callOfStep(call.ID); ok && h.Kind.ForPerson() && call.Input == "" {
		in, _ := d.find(id)
		call.Input = in.Input // for the person to decide by
	}
	d.putCall(call)
	if h.Kind.ForPerson() {
		d.do(effect.Held{Call: *call})
	}
}

func (d *draft) decide(sig signal.Decide) {
	id, _, nested := strings.Cut(sig.Call, ".")
	call, ok := d.find(id)
	switch {
	case !ok:
		d.reject(effect.Unknown, "no call %q is waiting for a decision", sig.Call)
		return
	case call.Detached && sig.Mode != "":
		d.reject(effect.Invalid, "call %s is detached, so its approval cannot set the mode of a run", sig.Call)
	case nested:
		d.decideNested(&call, sig)
	case d.record(&call, &call, sig):
		d.resolve(&call)
	}
	if d.rejection.Code == "" {
		d.loosen(sig)
	}
	d.endRoundIfDone()
}

// record writes a decision on a held call, or rejects it. Own is that call, or the one
// whose sub-agent has it.
func (d *draft) record(own, held *snapshot.Call, sig signal.Decide) bool {
	h := &held.Hold
	state := snapshot.HoldDenied
	switch {
	case sig.Choice == signal.Approve && h.Kind == snapshot.HoldApproval, sig.Choice == signal.Rerun && h.Kind == snapshot.HoldIndeterminate:
		state = snapshot.HoldApproved
	case sig.Choice == signal.Answer && h.Kind != snapshot.HoldApproval:
		state = snapshot.HoldAnswered
	case sig.Choice == signal.Expire && d.session.Inherited.PassesExpiry && h.State == snapshot.HoldPending && Expired(*h, sig.At):
		d.accept(sig.At)
		h.State, h.DecidedAt = snapshot.HoldExpired, d.session.Now
		return true
	case sig.Choice != signal.Deny:
		state = ""
	}
	switch step, _ := d.step(held.ID); {
	case !h.Kind.ForPerson():
		d.reject(effect.Unknown, "no call %q is waiting for a decision", sig.Call)
	case h.State == snapshot.HoldExpired || h.State == snapshot.HoldPending && Expired(*h, cmp.Or(sig.At, d.session.Now)):
		d.reject(effect.Expired, "the wait for a decision on call %s has expired", sig.Call)
	case h.State != snapshot.HoldPending:
		d.reject(effect.Decided, "call %s was already %s", sig.Call, h.State)
	case state == "" && h.Kind == snapshot.HoldQuestion:
		d.reject(effect.Invalid, "call %s asks a question: answer or deny it", sig.Call)
	case state == "" && h.Kind == snapshot.HoldClient:
		d.reject(effect.Invalid, "call %s is the client's to run: answer with its result, or deny it if it failed", sig.Call)
	case state == "" && h.Kind == snapshot.HoldIndeterminate:
		d.reject(effect.Invalid, "call %s may already have done its work: answer with its result, deny it if it failed, or rerun it", sig.Call)
	case state == "":
		d.reject(effect.Invalid, "call %s needs approval: approve or deny it", sig.Call)
	case state == snapshot.HoldAnswered && needsJSON(step) && !json.Valid([]byte(sig.Text)):
		d.reject(effect.Invalid, "step %s needs a result that is JSON", sig.Call)
	case !validMode(sig.Mode):
		d.reject(effect.Invalid, "unknown mode %q; use manual, accept-edits or auto", sig.Mode)
	case d.edit(own, held, sig):
		d.accept(sig.At)
		h.State, h.DecidedBy, h.DecidedAt = state, sig.By, max(cmp.Or(sig.At, d.session.Now), h.AskedAt)
		h.Text, h.Trace = clip.Middle(sig.Text, d.resultBytes(own)), keptTrace(sig.Trace)
		if d.run.Work.Trace != h.Trace && !own.Detached {
			d.runChanged, d.run.Work.Trace = true, h.Trace
		}
	}
	return d.rejection.Code == ""
}

// edit gives a held call the arguments of its approval, if that has any, or rejects them.
func (d *draft) edit(own, held *snapshot.Call, sig signal.Decide) bool {
	input, valid := arguments(sig.Input)
	switch limit := or(d.origin(own).Config.Limits.ArgumentBytes, defaultArgumentBytes); {
	case sig.Input == "":
	case sig.Choice != signal.Approve || isStep(held):
		d.reject(effect.Invalid, "only the approval of a tool's call can change its arguments")
	case !valid || blank(sig.Input):
		d.reject(effect.Invalid, "the arguments for call %s are not a JSON object", sig.Call)
	case len(input) > limit:
		d.reject(effect.Invalid, "the arguments for call %s have %d bytes; the limit is %d", sig.Call, len(input), limit)
	case !jsonvalue.Equal(input, held.Input):
		held.Proposed, held.Input = held.Input, input
	}
	return d.rejection.Code == ""
}

// resolve acts on a hold that has just left the pending state.
func (d *draft) resolve(call *snapshot.Call) {
	switch h := &call.Hold; {
	case h.State == snapshot.HoldApproved && isStep(call):
		d.resumeStep(call)
	case h.State == snapshot.HoldApproved || h.Kind == snapshot.HoldChild:
		d.queue(call)
	case h.Resume != "":
		h.Kind = snapshot.HoldResumed
		d.queue(call)
	case h.State == snapshot.HoldAnswered || h.Kind == snapshot.HoldSleep:
		d.finishCall(call, result(snapshot.OutcomeSuccess, h.Text))
	case h.Kind == snapshot.HoldClient && h.State == snapshot.HoldDenied:
		d.finishCall(call, result(snapshot.OutcomeError, cmp.Or(h.Text, "The client could not run it.")))
	case h.State == snapshot.HoldExpired && (h.Kind == snapshot.HoldIndeterminate || h.Kind == snapshot.HoldClient):
		d.finishCall(call, unknown("Nobody settled it in time."))
	case h.Kind == snapshot.HoldIndeterminate:
		d.finishCall(call, result(snapshot.OutcomeError, strings.TrimSpace("A person found that the call failed. "+h.Text)))
	case h.Kind == snapshot.HoldOutside:
		d.finishCall(call, result(snapshot.OutcomeError, "Expired: it was not completed in time."))
	case h.State == snapshot.HoldExpired:
		d.finishCall(call, denied("Expired: nobody decided in time.", ""))
	default:
		d.finishCall(call, denied("Denied by a person.", h.Text))
	}
}

func denied(text, reason string) snapshot.Result {
	if reason != "" {
		text += " Reason: " + reason
	}
	return result(snapshot.OutcomeDenied, text)
}

// Expired reports whether a hold has run out by a time. From then on no decision
// applies to it, although it stays pending until the session's next tick.
func Expired(h snapshot.Hold, at snapshot.Time) bool { return at >= h.ExpiresAt }

// expire ends a call's hold if that has run out.
func (d *draft) expire(call *snapshot.Call) {
	if at := expiryOf(call); at != 0 && at <= d.session.Now {
		call.Hold.State, call.Hold.DecidedAt = snapshot.HoldExpired, d.session.Now
		d.resolve(call)
	}
}

// expiryOf returns when a call's hold runs out, or zero if it has none that is pending.
func expiryOf(call *snapshot.Call) snapshot.Time {
	if call.Stage != snapshot.StageHeld || isParked(call) {
		return 0
	}
	return call.Hold.ExpiresAt
}
