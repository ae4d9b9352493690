package fsm

import (
	"cmp"
	"slices"

	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/internal/figures"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
)

// A sub-agent's held calls are decided on its parent. The decision is recorded
// on the parent's call, which is then run again to carry it to the child. So a
// crash at any point loses nothing, and no session has to wake another.

// leftToParent rejects a command that a sub-agent's session takes only from the
// call that runs it, and reports whether it did.
func (d *draft) leftToParent() bool {
	parent, id := d.session.Parent.Session, d.session.ID
	if parent == "" || !d.rules.guardsChildren() || !isChildID(id) {
		return false
	}
	d.reject(effect.Invalid, "session %q is a sub-agent's; use session %q instead, or fork this one", id, parent)
	return true
}

func (d *draft) childProgress(sig *signal.ChildProgress) {
	call, ok := d.s.Call(sig.Ticket)
	if !ok || sig.Session == "" {
		return
	}
	usage := snapshot.ListOf(sig.Usage)
	same := call.Child.Session == sig.Session && call.Child.Usage.Equal(usage)
	if same && call.Child.Reported == sig.Ticket {
		return
	}
	if d.accept(sig.At); !same {
		d.noteProgress(&call)
	}
	if d.runChanged = d.runChanged || !call.Detached; call.Child.Reported == 0 {
		call.Child.Usage = snapshot.List[snapshot.Usage]{} // none of it has been counted
	}
	call.Child.Reported = sig.Ticket
	d.noteChild(&call, sig.Session, usage)
	d.putCall(&call)
}

// noteChild records the total of a call's child. If the total is counted as it grows,
// what it has gained is charged.
func (d *draft) noteChild(call *snapshot.Call, session string, total snapshot.List[snapshot.Usage]) {
	child := &call.Child
	child.Session = session
	switch {
	case child.Reported == 0:
		child.Usage = total
	case total.Len() > 0:
		var before snapshot.Usage
		if child.Usage.Len() > 0 {
			before = child.Usage.At(0)
		}
		gain, now := growth(before, sane(total.At(0)))
		if now != before {
			d.chargeChild(call, gain)
		}
		child.Usage = snapshot.ListOf(now)
	}
}

// chargeChild adds a child's usage to that of its call's run, or of a detached call.
func (d *draft) chargeChild(call *snapshot.Call, usage snapshot.Usage) {
	if call.Detached {
		d.changeDetached(call.ID, func(x *snapshot.Detached) { x.Usage = x.Usage.Add(sane(usage)) })
	} else {
		d.charge(usage, snapshot.Prices{})
	}
}

// growth returns what a total has gained since an earlier one, and the total
// itself. No figure falls, so a report that comes out of order does no harm.
func growth(before, reported snapshot.Usage) (gain, now snapshot.Usage) {
	gain, now = reported, reported
	was, gained := figures.Of(&before), figures.Of(&gain)
	for i, f := range figures.Of(&now) {
		if f.Value < was[i].Value {
			*f = *was[i]
		}
		gained[i].Value = f.Value - was[i].Value
	}
	now.Currency = cmp.Or(now.Currency, before.Currency)
	return gain, now
}

// abandonChild has the sub-agent of a finished call aborted.
func (d *draft) abandonChild(call *snapshot.Call) {
	d.addOrphans(snapshot.Call{ID: call.ID, Child: snapshot.Child{Session: call.Child.Session}})
	d.do(effect.Cancel{Children: snapshot.ListOf(call.Child.Session)})
}

func (d *draft) childEnded(sig signal.ChildEnded) {
	orphans := d.session.Counters.Orphans.Slice()
	for i := range orphans {
		if sig.Session != "" && orphans[i].Child.Session == sig.Session {
			d.accept(sig.At)
			orphans[i].Child.Session = ""
		}
	}
	// An orphan that was not running has no late result to wait for either.
	d.session.Counters.Orphans = own(slices.DeleteFunc(orphans, func(c snapshot.Call) bool { return c.Ticket == 0 && c.Child.Session == "" }))
}

// suspend holds a call while its child waits for a person.
func (d *draft) suspend(call *snapshot.Call, held snapshot.List[snapshot.Call]) {
	before, now := call.Child.Held.Slice(), held.Slice()
	hold, undelivered := snapshot.Hold{Kind: snapshot.HoldChild}, false
	for i := range now {
		nested := &now[i]
		nested.ID, nested.Run, nested.Hold.State = call.ID+"."+nested.ID, call.Run, snapshot.HoldPending
		nested.Detached = call.Detached
		at := slices.IndexFunc(before, func(c snapshot.Call) bool {
			return c.ID == nested.ID && c.Hold.Kind == nested.Hold.Kind && c.Hold.AskedAt == nested.Hold.AskedAt
		})
		switch {
		case at < 0 && nested.Hold.Kind != snapshot.HoldSleep:
			d.do(effect.Held{Call: *nested})
		case at >= 0 && before[at].Hold.State != snapshot.HoldPending:
			nested.Hold, undelivered = before[at].Hold, true // decided while the call ran
			if before[at].Proposed != "" {
				nested.Input, nested.Proposed = before[at].Input, before[at].Proposed
			}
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
	if !d.record(call, &held[i], sig) {
		return
	}
	call.Child.Held = snapshot.ListOf(held...)
	if call.Stage != snapshot.StageHeld || call.Hold.Kind != snapshot.HoldChild {
		d.putCall(call)
		return
	}
	d.loosen(sig) // first, so that the child inherits the new mode
	call.Hold.State, call.Hold.DecidedBy, call.Hold.DecidedAt = snapshot.HoldAnswered, sig.By, d.session.Now
	d.queue(call)
}
