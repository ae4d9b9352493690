package fsm

import (
	"slices"

	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
)

func (d *draft) tick(sig signal.Tick) {
	runAt := d.runWake()
	if at := earliest(runAt, d.laterWake()); at == 0 || at > max(sig.At, d.session.Now) {
		d.remind() // a timer can fire early by the signal's clock
		return
	}
	d.accept(sig.At)
	switch now, deadline := d.session.Now, d.deadline(); {
	case runAt == 0 || runAt > now:
	case !d.run.Phase.Active():
		for input := range d.waiting {
			d.start(new(input))
			break
		}
	case deadline != 0 && deadline <= now:
		d.timeOut()
	case d.run.Phase == snapshot.Dispatching:
		for _, call := range d.round() {
			d.expire(&call)
		}
		d.endRoundIfDone()
	case d.run.Phase == snapshot.Compacting:
		d.runChanged = true
		d.summarise()
	default:
		d.runChanged = true
		d.resume()
	}
	d.tickLater()
}

func (d *draft) timeOut() {
	d.fail(snapshot.Error{Kind: snapshot.Timeout, Message: "the run took longer than " + d.input.Config.Limits.Timeout.String()})
}

// tickLater serves the timers that are not the run's own. An input whose time has come
// joins the queue, and the next tick starts it.
func (d *draft) tickLater() {
	for was := range d.s.UnfinishedCalls() {
		if at := expiryOf(&was); was.Index == outer && at != 0 && at <= d.session.Now && !d.session.Inherited.PassesExpiry {
			call, _ := d.find(was.ID)
			d.expire(&call)
		}
	}
	for input := range d.s.Scheduled() {
		if input.NotBefore <= d.session.Now {
			input.State = snapshot.InputWaiting
			d.inputs = append(d.inputs, input)
		}
	}
}

// remind asks again for the wake that is on record.
func (d *draft) remind() {
	if d.session.WakeAt != 0 {
		d.do(effect.Wake{At: d.session.WakeAt})
	}
}

// nextWake returns when the session next has something to do unprompted.
func (d *draft) nextWake() snapshot.Time { return earliest(d.runWake(), d.laterWake()) }

// runWake returns when the run next has something to do, or the next one is to start.
func (d *draft) runWake() snapshot.Time {
	if !d.run.Phase.Active() {
		if d.anyWaiting() || slices.ContainsFunc(d.inputs, func(in snapshot.Input) bool { return in.State == snapshot.InputWaiting }) {
			return d.session.Now
		}
		return 0
	}
	at := earliest(d.deadline(), d.run.Work.RetryAt)
	touchesHold := slices.ContainsFunc(d.calls, func(c snapshot.Call) bool { return c.Hold.Kind != "" })
	if d.run.Work.Round == "" || d.session.Inherited.PassesExpiry || !touchesHold && d.s.Count(snapshot.StageHeld) == 0 {
		return at
	}
	began := d.s.Run().Work.Round != d.run.Work.Round
	for call := range d.s.Calls() {
		if !began && !slices.ContainsFunc(d.calls, func(c snapshot.Call) bool { return c.Index == call.Index }) {
			at = earliest(at, expiryOf(&call))
		}
	}
	for i := range d.calls {
		at = earliest(at, expiryOf(&d.calls[i]))
	}
	return at
}

// laterWake returns when a detached call, a step or a scheduled input is next due.
func (d *draft) laterWake() (at snapshot.Time) {
	for input := range d.s.Scheduled() {
		if !slices.ContainsFunc(d.inputs, func(in snapshot.Input) bool { return in.Run == input.Run }) {
			at = earliest(at, input.NotBefore)
		}
	}
	for i := range d.inputs {
		if d.inputs[i].State == snapshot.InputScheduled {
			at = earliest(at, d.inputs[i].NotBefore)
		}
	}
	if d.session.Inherited.PassesExpiry || !d.hasOuter() {
		return at
	}
	return earliest(at, d.outerWake())
}

// outerWake returns when the first hold of a call outside the round expires.
func (d *draft) outerWake() (at snapshot.Time) {
	for _, x := range d.allDetached() {
		at = earliest(at, expiryOf(&x.Call))
	}
	for step := range d.s.Steps() {
		if expiryOf(&step.Call) != 0 {
			step, _ = d.step(step.Call.ID)
			at = earliest(at, expiryOf(&step.Call))
		}
	}
	for i := range d.steps {
		at = earliest(at, expiryOf(&d.steps[i].Call))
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
