package agents

import (
	"testing"

	"github.com/pawl/pawl/bench/internal/trial"
	"github.com/pawl/pawl/dispatch"
	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
)

// allocateCall allocates the values that Pawl's API hands out for one call, and does
// nothing with them. No engine behind that API can cost less.
func allocateCall(values []any, id string) []any {
	call, facts := snapshot.Call{ID: id}, snapshot.Facts{Session: snapshot.Session{ID: id}}
	return append(values,
		new(snapshot.Block), new(call), effect.RunTool{Call: call},
		effect.Persist{Facts: facts}, new(call), effect.ToolStarted{Call: call}, &dispatch.Request{Call: call},
		signal.ToolSettled{Question: id}, effect.Persist{Facts: facts}, new(call), effect.ToolFinished{Call: call}, new(snapshot.Block))
}

// BenchmarkFloor sets those allocations, for the 64 calls of a fan-out, beside all the
// work of the best peer. Each iteration is a sample of both.
func BenchmarkFloor(b *testing.B) {
	var values []any
	floor := trial.Contender{Name: "floor", Sample: func() (trial.Sample, error) {
		return trial.Time(1, 0, func() error {
			values = values[:0]
			for range 64 {
				values = allocateCall(values, b.Name())
			}
			return nil
		})
	}}
	medians, err := trial.Compare(b.N, floor, Fantasy.Timed(Fanout(64)), Pawl.Timed(Fanout(64)))
	if err != nil {
		b.Fatal(err)
	}
	b.ReportMetric(0, "ns/op")
	for i, name := range []string{"floor", "fantasy", "pawl"} {
		b.ReportMetric(medians[i].Value, name+"-ns")
	}
}
