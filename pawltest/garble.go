package pawltest

import (
	"math"
	"reflect"

	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
)

var everySignal = []signal.Signal{
	signal.Submit{}, signal.Abort{}, signal.Withdraw{}, signal.Decide{}, signal.Configure{}, signal.Rebase{},
	signal.Tick{}, signal.Recover{}, signal.Emission{}, signal.StreamEnd{}, signal.Fault{}, signal.ToolStarted{},
	signal.ToolProgress{}, signal.ToolSettled{}, signal.Compacted{}, signal.Checked{},
	signal.AddChecks{}, signal.ChildProgress{}, signal.ChildEnded{},
	signal.Cancel{}, signal.BeginStep{}, signal.EndStep{}, signal.Complete{},
}

// meaningful has, by the name of a string type, values that the rules act on.
var meaningful = map[string][]string{
	"BlockType":   {"text", "reasoning", "file", "source", "tool_call", "tool_result", "opaque"},
	"Role":        {"user", "assistant", "tool"},
	"TurnStatus":  {"interrupted", "superseded", "empty", "refused", "summary"},
	"Outcome":     {"success", "error", "denied", "not_run", "unknown"},
	"Finish":      {"stop", "tool_calls", "length", "content_filter", "pause"},
	"FailureKind": {"transient", "overflow", "reasoning", "file", "content"},
	"BusyPolicy":  {"queue", "inject", "interrupt", "supersede", "reject"},
	"Choice":      {"approve", "deny", "answer", "rerun", "expire"},
	"Action":      {"allow", "deny", "hold", "fail"},
	"Mode":        {"manual", "accept-edits", "auto"},
	"HoldKind":    {"approval", "question", "indeterminate", "child", "client", "sleep", "outside"},
	"StepKind":    {"work", "sleep", "approval", "outside", "agent"},
	"Provenance":  {"reported", "computed", "estimated"},
	"Phase":       {"invoking", "settled", "faulted"},
	"string":      {"c1", "c2", "c1.c1", "c1:s1", "s1", "1", "r1", "r2", "outcome_c1", "run", "read", "order", "pay", "{}", "ada", sessionID},
}

// garble returns sig with some fields changed, or any other signal.
func (w *world) garble(sig signal.Signal) signal.Signal {
	percent := 12
	if w.chance(35) {
		sig, percent = pick(w.dice, everySignal...), 60
	}
	pointer := reflect.New(reflect.TypeOf(sig))
	pointer.Elem().Set(reflect.ValueOf(sig))
	w.scramble(pointer.Elem(), percent, 0)
	v := pointer.Elem()
	switch n := w.IntN(100); {
	case n < 2:
		return nil
	case n < 4:
		v = reflect.Zero(pointer.Type())
	case n < 14:
		v = pointer
	}
	sig, _ = v.Interface().(signal.Signal)
	return sig
}

// scramble gives each of the values within v a chance of being replaced.
func (w *world) scramble(v reflect.Value, percent, depth int) {
	switch kind := v.Kind(); {
	case kind == reflect.Struct:
		for i := range v.NumField() {
			w.scramble(v.Field(i), percent, depth)
		}
	case kind == reflect.Slice && depth < 2:
		// The old elements are shared, so they are copied before they change.
		n := v.Len()
		if w.chance(percent) {
			n = w.IntN(4)
		}
		fresh := reflect.MakeSlice(v.Type(), n, n)
		reflect.Copy(fresh, v)
		for i := range n {
			w.scramble(fresh.Index(i), percent, depth+1)
		}
		v.Set(fresh)
	case kind == reflect.Pointer && (!v.IsNil() || w.chance(percent)):
		fresh := reflect.New(v.Type().Elem())
		if !v.IsNil() {
			fresh.Elem().Set(v.Elem())
		}
		w.scramble(fresh.Elem(), percent, depth)
		v.Set(fresh)
	case !w.chance(percent):
	case kind == reflect.Bool:
		v.SetBool(w.chance(50))
	case kind == reflect.String:
		if known := meaningful[v.Type().Name()]; known != nil && w.chance(80) {
			v.SetString(pick(w.dice, known...))
		} else {
			v.SetString(sometimes(w.dice, 50, w.text()))
		}
	case v.Type() == reflect.TypeFor[snapshot.Ticket]():
		v.SetInt(int64(w.s.Session().Counters.Tickets) + 1 - w.Int64N(4))
	case v.Type() == reflect.TypeFor[snapshot.Time]() && w.chance(97):
		v.SetInt(int64(pick(w.dice, 0, -1, 1, w.now)))
	case v.CanInt():
		v.SetInt(pick[int64](w.dice, 0, 0, 1, 2, 3, 100, -1, 1<<52, math.MaxInt64, math.MinInt64))
	}
}
