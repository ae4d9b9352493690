package fsm

import (
	"cmp"
	"slices"
	"strings"

	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/internal/clip"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
)

func (d *draft) hold(call *snapshot.Call, h snapshot.Hold) {
	h.State, h.Prompt = snapshot.HoldPending, clip.Middle(h.Prompt, maxNoteBytes)
	h.AskedBy, h.AskedAt = d.input.Principal, d.session.Now
	h.ExpiresAt = cmp.Or(h.ExpiresAt, h.AskedAt.Add(or(d.input.Config.Approval.Expiry, defaultExpiry)))
	call.Stage, call.Ticket, call.Hold = snapshot.StageHeld, 0, h
	d.putCall(call)
	if h.Kind != snapshot.HoldChild {
		d.do(effect.Held{Call: *call})
	}
}

func (d *draft) decide(sig signal.Decide) {
	id, _, nested := strings.Cut(sig.Call, ".")
	calls := d.round()
	i := slices.IndexFunc(calls, func(c snapshot.Call) bool { return c.ID == id })
	if i < 0 {
		d.reject(effect.Unknown, "no call %q is waiting for a decision", sig.Call)
		return
	}
	if nested {
		d.decideNested(&calls[i], sig)
	} else if call := &calls[i]; d.record(&call.Hold, sig) {
		d.resolve(call)
	}
	if d.rejection.Code == "" {
		d.loosen(sig)
	}
	d.endRoundIfDone()
}

// record writes a decision on a hold, or rejects it.
func (d *draft) record(h *snapshot.Hold, sig signal.Decide) bool {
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
	switch {
	case h.Kind == "" || h.Kind == snapshot.HoldChild:
		d.reject(effect.Unknown, "no call %q is waiting for a decision", sig.Call)
	case h.State == snapshot.HoldExpired || h.State == snapshot.HoldPending && Expired(*h, cmp.Or(sig.At, d.session.Now)):
		d.reject(effect.Expired, "the wait for a decision on call %s has expired", sig.Call)
	case h.State != snapshot.HoldPending:
		d.reject(effect.Decided, "call %s was already %s", sig.Call, h.State)
	case state == "" && h.Kind == snapshot.HoldQuestion:
		d.reject(effect.Invalid, "call %s asks a question: answer or deny it", sig.Call)
	case state == "" && h.Kind == snapshot.HoldIndeterminate:
		d.reject(effect.Invalid, "call %s may already have done its work: answer with its result, deny it if it failed, or rerun it", sig.Call)
	case state == "":
		d.reject(effect.Invalid, "call %s needs approval: approve or deny it", sig.Call)
	case !validMode(sig.Mode):
		d.reject(effect.Invalid, "unknown mode %q; use manual, accept-edits or auto", sig.Mode)
	default:
		d.accept(sig.At)
		h.State, h.DecidedBy, h.DecidedAt = state, sig.By, max(cmp.Or(sig.At, d.session.Now), h.AskedAt)
		h.Text, h.Trace = clip.Middle(sig.Text, d.resultBytes()), keptTrace(sig.Trace)
		if d.run.Work.Trace != h.Trace {
			d.runChanged, d.run.Work.Trace = true, h.Trace
		}
	}
	return d.rejection.Code == ""
}

// resolve acts on a hold that has just left the pending state.
func (d *draft) resolve(call *snapshot.Call) {
	switch h := &call.Hold; {
	case h.State == snapshot.HoldApproved || h.Kind == snapshot.HoldChild:
		d.queue(call)
	case h.Resume != "":
		h.Kind = snapshot.HoldResumed
		d.queue(call)
	case h.State == snapshot.HoldAnswered:
		d.finishCall(call, result(snapshot.OutcomeSuccess, h.Text))
	case h.Kind == snapshot.HoldIndeterminate && h.State == snapshot.HoldExpired:
		d.finishCall(call, unknown("Nobody settled it in time."))
	case h.Kind == snapshot.HoldIndeterminate:
		d.finishCall(call, result(snapshot.OutcomeError, strings.TrimSpace("A person found that the call failed. "+h.Text)))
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

// expire ends the holds that have run out.
func (d *draft) expire() {
	for _, call := range d.round() {
		if call.Stage == snapshot.StageHeld && Expired(call.Hold, d.session.Now) {
			call.Hold.State, call.Hold.DecidedAt = snapshot.HoldExpired, d.session.Now
			d.resolve(&call)
		}
	}
	d.endRoundIfDone()
}
