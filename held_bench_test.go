package pawl_test

import (
	"runtime"
	"strconv"
	"sync"
	"testing"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/internal/teststore"
)

// BenchmarkHeldSessions measures what 100,000 sessions cost their process while
// they wait for approval.
func BenchmarkHeldSessions(b *testing.B) {
	const sessions, users = 100_000, 100
	for _, kind := range []string{"inmem", "sqlite"} {
		b.Run(kind, func(b *testing.B) {
			for b.Loop() {
				agent := pawl.New(echo(), pawl.Store(teststore.New(b, kind).Open(b)), pawl.Tools(newPay()))
				heap, goroutines := liveHeap(), runtime.NumGoroutine()
				var all sync.WaitGroup
				for first := range users {
					all.Go(func() {
						for i := first; i < sessions; i += users {
							hold(b, agent.Session(strconv.Itoa(i)), "use pay")
						}
					})
				}
				all.Wait()
				liveHeap() // lets go of the handles
				b.ReportMetric(float64(liveHeap()-heap)/sessions, "B/session")
				b.ReportMetric(float64(runtime.NumGoroutine()-goroutines), "goroutines")
				equal(b, len(collect(b, agent.Pending(b.Context(), ""))), sessions)
			}
		})
	}
}
