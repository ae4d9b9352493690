// Package fsm makes every decision of a run, in one pure function.
//
//	s, effects := fsm.Step(snapshot.Snapshot{}, signal.Submit{Run: "r1", Blocks: prompt})
//
// The host performs the effects, and reports back with more signals. Step has
// no clock, randomness or I/O and calls no code of the host's, so the same
// signals always lead to the same snapshots and effects.
package fsm

import (
	"reflect"

	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
)

// Rules is the version of Step's behaviour. A journal replays exactly under
// the rules that wrote it. It rises whenever the same signals would lead to
// other facts or effects.
const Rules = 1

// Step returns the snapshot that follows s after sig, and what to do about it.
// It never panics and never changes s. A signal that changes nothing returns s.
func Step(s snapshot.Snapshot, sig signal.Signal) (snapshot.Snapshot, []effect.Effect) {
	// Once Step is inlined, a delta's one effect can stay on the caller's stack.
	return step(s, sig, make([]effect.Effect, 0, 1))
}

func step(s snapshot.Snapshot, sig signal.Signal, room []effect.Effect) (snapshot.Snapshot, []effect.Effect) {
	switch sig := sig.(type) {
	case signal.Emission:
		return emit(s, &sig, room)
	case *signal.Emission:
		if sig != nil {
			return emit(s, sig, room)
		}
	}
	return decide(s, sig)
}

// decide handles every signal but a delta. It is apart from step so that
// deltas do not pay for its stack.
func decide(s snapshot.Snapshot, sig signal.Signal) (snapshot.Snapshot, []effect.Effect) {
	var d draft
	d.begin(s)
	switch sig := value(sig).(type) {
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
	case signal.Checked:
		d.checked(sig)
	default:
		d.reject(effect.Invalid, "not a signal")
	}
	if d.rejection.Code != "" {
		return s, []effect.Effect{d.rejection}
	}
	return d.finish()
}

// value returns what a pointer signal points to, and any other as it is.
func value(sig signal.Signal) any {
	if v := reflect.ValueOf(sig); v.Kind() == reflect.Pointer && !v.IsNil() {
		return v.Elem().Interface()
	}
	return sig
}
