package durabilitytest

import (
	"context"
	"errors"
	"runtime"
	"strconv"
	"sync"
	"testing"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/driver/script"
	"github.com/pawl/pawl/internal/teststore"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/tool"
)

func liveHeap() int64 {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

// BenchmarkHeldSessions measures what 100,000 sessions cost their process while
// they wait for approval.
func BenchmarkHeldSessions(b *testing.B) {
	const sessions, users = 100_000, 100
	model := &script.Model{Answer: func(context.Context, snapshot.Request) (script.Reply, error) { return script.Use("pay", "{}"), nil }}
	pay := tool.New("pay", "", func(context.Context, struct{}) (string, error) { return "paid", nil }, tool.Class(snapshot.ClassAct))
	for _, kind := range []string{"inmem", "sqlite"} {
		b.Run(kind, func(b *testing.B) {
			for b.Loop() {
				ctx, agent := b.Context(), newAgent(b, teststore.New(b, kind).Open(b), model, pawl.Tools(pay))
				heap, goroutines := liveHeap(), runtime.NumGoroutine()
				var all sync.WaitGroup
				for first := range users {
					all.Go(func() {
						for i := first; i < sessions; i += users {
							run := must(agent.Session(strconv.Itoa(i)).Submit(ctx, pawl.Input{Text: "use pay"}))
							if _, err := run.Wait(ctx); !errors.Is(err, pawl.ErrHeld) {
								b.Errorf("the run is not held: %v", err)
								return
							}
						}
					})
				}
				all.Wait()
				liveHeap() // lets go of the handles
				b.ReportMetric(float64(liveHeap()-heap)/sessions, "B/session")
				b.ReportMetric(float64(runtime.NumGoroutine()-goroutines), "goroutines")
				equal(b, "held calls", len(must(collect(agent.Pending(ctx, "")))), sessions)
			}
		})
	}
}
