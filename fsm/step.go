// Package fsm makes every decision of a run, in one pure function.
//
//	s, effects := fsm.Step(snapshot.Snapshot{}, signal.Submit{Run: "r1", Blocks: prompt})
//
// The host performs the effects, and reports back with more signals. Step has
// no clock, randomness or I/O and calls no code of the host's, so the same
// signals always lead to the same snapshots and effects.
package fsm

import (
	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
)

// Step returns the snapshot that follows s after sig, and what to do about it.
// It never panics and never changes s. A signal that changes nothing returns s.
func Step(s snapshot.Snapshot, sig signal.Signal) (snapshot.Snapshot, []effect.Effect) {
	// Once Step is inlined, a delta's one effect can stay on the caller's stack.
	return step(Rules, s, sig, make([]effect.Effect, 0, 1))
}

func step(r rules, s snapshot.Snapshot, sig signal.Signal, room []effect.Effect) (snapshot.Snapshot, []effect.Effect) {
	switch sig := sig.(type) {
	case signal.Emission:
		return emit(s, &sig, room)
	case *signal.Emission:
		if sig != nil {
			return emit(s, sig, room)
		}
	}
	return decide(r, s, sig)
}

// decide handles every signal but a delta. It is apart from step so that
// deltas do not pay for its stack.
func decide(r rules, s snapshot.Snapshot, sig signal.Signal) (snapshot.Snapshot, []effect.Effect) {
	var d draft
	d.begin(r, s)
	d.takeIn(value(sig))
	if d.rejection.Code != "" {
		return s, []effect.Effect{d.rejection}
	}
	return d.finish()
}

// takeIn handles the signals that a run has many of.
func (d *draft) takeIn(sig signal.Signal) {
	switch sig := sig.(type) {
	case signal.Tick:
		d.tick(sig)
	case signal.Recover:
		d.recover(sig)
	case signal.StreamEnd:
		d.streamEnd(&sig)
	case signal.Fault:
		d.fault(&sig)
	case signal.ToolStarted:
		d.toolStarted(sig)
	case signal.ToolProgress:
		d.toolProgress(sig)
	case signal.ToolSettled:
		d.toolSettled(&sig)
	case signal.Compacted:
		d.compacted(&sig)
	case signal.ChildProgress:
		d.childProgress(&sig)
	case signal.ChildEnded:
		d.childEnded(sig)
	case signal.EndStep:
		d.endStep(&sig)
	default:
		d.takeInLarge(sig)
	}
}

// takeInLarge handles the rest, some of which hold a config. It is apart so that the
// others do not pay for its stack.
func (d *draft) takeInLarge(sig signal.Signal) {
	switch sig := sig.(type) {
	case signal.Submit:
		d.submit(&sig)
	case signal.Abort:
		d.abort(sig)
	case signal.Withdraw:
		d.withdrawOne(sig.At, sig.Run)
	case signal.Decide:
		d.decide(sig)
	case signal.Configure:
		d.configure(sig)
	case signal.Rebase:
		d.rebase(&sig)
	case signal.Checked:
		d.checked(&sig)
	case signal.AddChecks:
		d.addChecks(sig)
	case signal.Cancel:
		d.cancel(sig)
	case signal.BeginStep:
		d.beginStep(&sig)
	case signal.Complete:
		d.complete(sig)
	default:
		d.reject(effect.Invalid, "not a signal")
	}
}

// value returns what a pointer signal points to, and any other as it is. With
// reflection it would be shorter, but every signal would have to be on the heap.
func value(sig signal.Signal) signal.Signal {
	switch p := sig.(type) {
	case *signal.Submit:
		return deref(p)
	case *signal.Abort:
		return deref(p)
	case *signal.Withdraw:
		return deref(p)
	case *signal.Decide:
		return deref(p)
	case *signal.Configure:
		return deref(p)
	case *signal.Rebase:
		return deref(p)
	case *signal.Tick:
		return deref(p)
	case *signal.Recover:
		return deref(p)
	case *signal.StreamEnd:
		return deref(p)
	case *signal.Fault:
		return deref(p)
	case *signal.ToolStarted:
		return deref(p)
	case *signal.ToolProgress:
		return deref(p)
	case *signal.ToolSettled:
		return deref(p)
	case *signal.Compacted:
		return deref(p)
	case *signal.Checked:
		return deref(p)
	case *signal.AddChecks:
		return deref(p)
	case *signal.ChildProgress:
		return deref(p)
	case *signal.ChildEnded:
		return deref(p)
	case *signal.Cancel:
		return deref(p)
	case *signal.BeginStep:
		return deref(p)
	case *signal.EndStep:
		return deref(p)
	case *signal.Complete:
		return deref(p)
	default:
		return sig
	}
}

//go:noinline
func deref[T signal.Signal](p *T) signal.Signal {
	if p == nil {
		return nil
	}
	return *p
}
