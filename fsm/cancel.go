package fsm

import (
	"slices"
	"strings"

	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/internal/clip"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
)

func (d *draft) cancel(sig signal.Cancel) {
	why := strings.TrimSpace("It was cancelled. " + clip.Middle(sig.Reason, maxNoteBytes))
	if sig.All {
		if d.expected(sig.Expect) {
			d.cancelAll(&sig, why)
		}
		return
	}
	switch call, ok := d.find(sig.Call); {
	case !ok || isStep(&call) || !call.Detached && call.Stage != snapshot.StageHeld:
		d.reject(effect.Unknown, "no call %.140q is detached or held", sig.Call)
	case call.Stage == snapshot.StageDone:
		d.reject(effect.Decided, "call %s has already ended", call.ID)
	case d.leftToParent():
	default:
		if d.accept(sig.At); call.Hold.State == snapshot.HoldPending {
			call.Hold.DecidedBy = sig.By
		}
		d.finishCall(&call, d.stop(&call, why))
		d.endRoundIfDone()
	}
}

func (d *draft) cancelAll(sig *signal.Cancel, why string) {
	for x := range d.s.Detached() {
		if oneOf(sig.Principal, x.Origin.Principal) {
			d.accept(sig.At)
			d.drop(x, why)
		}
	}
	for input := range d.s.Scheduled() {
		if oneOf(sig.Principal, input.Principal) {
			d.accept(sig.At)
			d.withdraw(input)
		}
	}
	if !sig.Copied || d.session.Parent.Session != "" {
		return
	}
	for call := range d.s.Calls() {
		if call.Stage != snapshot.StageDone && d.waitsForNobody(&call) {
			d.accept(sig.At)
			d.finishCall(&call, d.stop(&call, why))
			d.endRoundIfDone()
		}
	}
}

// waitsForNobody reports whether a time or a token could set a call going, with no person's decision.
func (d *draft) waitsForNobody(call *snapshot.Call) bool {
	childSleeps := func(c *snapshot.Call) bool {
		return slices.ContainsFunc(c.Child.Held.Slice(), func(nested snapshot.Call) bool { return nested.Hold.Kind == snapshot.HoldSleep })
	}
	return childSleeps(call) || slices.ContainsFunc(d.openSteps(call), func(s snapshot.CallStep) bool {
		return s.Kind == snapshot.StepSleep || s.Kind == snapshot.StepOutside || childSleeps(&s.Call)
	})
}

// dropLeft drops the detached calls that were made in the turns which a rebase leaves.
func (d *draft) dropLeft(sig *signal.Rebase) {
	for x := range d.s.Detached() {
		if x.Depth > sig.Base && !slices.ContainsFunc(sig.Turns.Slice(), func(t snapshot.Turn) bool { return t.ID == x.Call.Turn }) {
			d.drop(x, "The conversation went on from before the call.")
		}
	}
}

// drop ends a detached call, or withdraws its outcome, and the model hears no more of it.
func (d *draft) drop(x snapshot.Detached, why string) {
	if x.Remembered = false; x.Call.Stage != snapshot.StageDone {
		x.Delivery = snapshot.Dropped
		d.putDetached(&x)
		d.finishCall(&x.Call, d.stop(&x.Call, why))
		return
	}
	d.putDetached(&x)
	for input := range d.s.FindWaiting(x.Outcome, "") {
		if input.Call == x.Call.ID {
			d.withdraw(input)
		}
	}
}

// stop calls off an unfinished call or step, and returns the result that says what is
// known of it.
func (d *draft) stop(call *snapshot.Call, why string) snapshot.Result {
	var cancel effect.Cancel
	orphan := snapshot.Call{ID: call.ID, Child: snapshot.Child{Session: call.Child.Session}}
	if call.Ticket != 0 {
		cancel.Tickets = snapshot.ListOf(call.Ticket)
	}
	if call.Stage == snapshot.StageRunning {
		orphan.Ticket = call.Ticket
	}
	if call.Child.Session != "" {
		cancel.Children = snapshot.ListOf(call.Child.Session)
	}
	if orphan.Ticket != 0 || orphan.Child.Session != "" {
		d.addOrphans(orphan)
	}
	if cancel.Tickets.Len()+cancel.Children.Len() > 0 {
		d.do(cancel)
	}
	if call.Hold.State == snapshot.HoldPending {
		call.Hold.State, call.Hold.DecidedAt = snapshot.HoldCancelled, d.session.Now
	}
	switch {
	case call.Started == 0:
		return result(snapshot.OutcomeNotRun, "Not run. "+why)
	case d.inDoubt(call) || slices.ContainsFunc(d.openSteps(call), func(s snapshot.CallStep) bool { return d.inDoubt(&s.Call) }):
		return unknown(why)
	default:
		return result(snapshot.OutcomeError, "Not finished, but what it had done stays done. "+why)
	}
}

// inDoubt reports whether a call or a step that has started may have done work that is not
// on record. One that is queued again was cut short, unless its steps have only woken it.
func (d *draft) inDoubt(call *snapshot.Call) bool {
	cut := call.Stage == snapshot.StageQueued && call.Started != 0 && (isStep(call) || !d.toolOf(call).Steps)
	return cut || call.Stage == snapshot.StageRunning || call.Child.Session != "" ||
		call.Hold.Kind == snapshot.HoldIndeterminate || call.Hold.Kind == snapshot.HoldClient
}
