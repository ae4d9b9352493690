package fsm

import (
	"slices"

	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
)

func (d *draft) tick(sig signal.Tick) {
	if at := d.nextWake(); at == 0 || at > max(sig.At, d.session.Now) {
		d.remind() // a timer can fire early by the signal's clock
		return
	}
	d.accept(sig.At)
	switch now, deadline := d.session.Now, d.deadline(); {
	case !d.run.Phase.Active():
		for input := range d.waiting {
			d.start(new(input))
			break
		}
	case deadline != 0 && deadline <= now:
		d.fail(snapshot.Error{Kind: snapshot.Timeout, Message: "the run took longer than " + d.input.Config.Limits.Timeout.String()})
	case d.run.Phase == snapshot.Dispatching:
		d.expire()
	case d.run.Phase == snapshot.Compacting:
		d.runChanged = true
		d.summarise()
	default:
		d.runChanged = true
		d.resume()
	}
}

// remind asks again for the wake that is on record.
func (d *draft) remind() {
	if d.session.WakeAt != 0 {
		d.do(effect.Wake{At: d.session.WakeAt})
	}
}

// nextWake returns when the session next has something to do unprompted.
func (d *draft) nextWake() snapshot.Time {
	if !d.run.Phase.Active() {
		if d.anyWaiting() || slices.ContainsFunc(d.inputs, func(in snapshot.Input) bool { return in.State == snapshot.InputWaiting }) {
			return d.session.Now
		}
		return 0
	}
	at := earliest(d.deadline(), d.run.Work.RetryAt)
	touchesHold := slices.ContainsFunc(d.calls, func(c snapshot.Call) bool { return c.Hold.Kind != "" })
	switch {
	case d.run.Work.Round == "" || d.session.Inherited.PassesExpiry:
		return at
	case !touchesHold && d.s.Count(snapshot.StageHeld) == 0:
		return at
	case !touchesHold && !d.runChanged && len(d.calls) > 0:
		return d.session.WakeAt // a call that was never held has moved on, which changes no timer
	}
	for _, call := range d.round() {
		if call.Stage == snapshot.StageHeld {
			at = earliest(at, call.Hold.ExpiresAt)
		}
	}
	return at
}

// earliest returns the earlier of two times, of which either may be unset.
func earliest(a, b snapshot.Time) snapshot.Time {
	if a == 0 || b != 0 && b < a {
		return b
	}
	return a
}
