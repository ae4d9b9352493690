package fsmtest

import (
	"reflect"
	"testing"

	"pgregory.net/rapid"

	"github.com/pawl/pawl/fsm"
	"github.com/pawl/pawl/pawltest"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
)

func TestAPointerToASignalIsThatSignal(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var s snapshot.Snapshot
		for _, sig := range pawltest.Signals().Draw(t, "signals") {
			pointer := reflect.New(reflect.TypeOf(sig))
			pointer.Elem().Set(reflect.ValueOf(sig))
			got, gotEffects := fsm.Step(s, pointer.Interface().(signal.Signal))
			want, wantEffects := fsm.Step(s, sig)
			if s = want; !got.Equal(want) || len(gotEffects) != len(wantEffects) {
				t.Fatalf("a pointer to %s leads to %v, not %v", signal.Name(sig), got, want)
			}
		}
	})
}
