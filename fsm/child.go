package fsm

import (
	"slices"

	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
)

// A sub-agent's held calls are decided on its parent. The decision is recorded
// on the parent's call, which is then run again to carry it to the child. So a
// crash at any point loses nothing, and no session has to wake another.

// suspend holds a call while its child waits for a person.
func (d *draft) suspend(call *snapshot.Call, held snapshot.List[snapshot.Call]) {
	before, now := call.Child.Held.Slice(), held.Slice()
	hold, undelivered := snapshot.Hold{Kind: snapshot.HoldChild}, false
	for i := range now {
		nested := &now[i]
		nested.ID, nested.Run, nested.Hold.State = call.ID+"."+nested.ID, call.Run, snapshot.HoldPending
		at := slices.IndexFunc(before, func(c snapshot.Call) bool {
			return c.ID == nested.ID && c.Hold.Kind == nested.Hold.Kind && c.Hold.AskedAt == nested.Hold.AskedAt
		})
		switch {
		case at < 0:
			d.do(effect.Held{Call: *nested})
		case before[at].Hold.State != snapshot.HoldPending:
			nested.Hold, undelivered = before[at].Hold, true // decided while the call ran
		}
		hold.ExpiresAt = earliest(hold.ExpiresAt, max(nested.Hold.ExpiresAt, 0))
	}
	call.Child.Held = snapshot.ListOf(now...)
	if undelivered {
		d.queue(call)
		return
	}
	d.hold(call, hold)
}

func (d *draft) decideNested(call *snapshot.Call, sig signal.Decide) {
	held := call.Child.Held.Slice()
	i := slices.IndexFunc(held, func(c snapshot.Call) bool { return c.ID == sig.Call })
	if i < 0 {
		d.reject(effect.Unknown, "no call %q is waiting for a decision", sig.Call)
		return
	}
	if !d.record(&held[i].Hold, sig) {
		return
	}
	call.Child.Held = snapshot.ListOf(held...)
	if call.Stage != snapshot.StageHeld || call.Hold.Kind != snapshot.HoldChild {
		d.putCall(call)
		return
	}
	if sig.Choice == signal.Approve && looseness(sig.Mode) > looseness(d.mode()) {
		d.loosen(sig) // first, so that the child inherits the new mode
	}
	call.Hold.State, call.Hold.DecidedBy, call.Hold.DecidedAt = snapshot.HoldAnswered, sig.By, d.session.Now
	d.queue(call)
}
