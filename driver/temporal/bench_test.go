//go:build unix

package temporal_test

import (
	"strconv"
	"testing"
	"time"
)

// BenchmarkTakeover times from SIGKILL of a worker in mid-tool until the tool is
// running again on another.
func BenchmarkTakeover(b *testing.B) {
	for _, heartbeat := range []time.Duration{brisk, 10 * time.Second} {
		b.Run("heartbeat="+heartbeat.String(), func(b *testing.B) {
			f := newFleet(b, heartbeat)
			f.ctx = b.Context()
			f.hire(1)
			agent := f.server()
			for b.Loop() {
				b.StopTimer()
				f.hire(1)
				run := f.submit(agent.NewSession(), "use lookup")
				victim := f.expect("lookup").worker
				b.StartTimer()
				victim.kill()
				again := f.expect("lookup")
				b.StopTimer()
				again.answer <- "found"
				f.finish(run, "found done")
				b.StartTimer()
			}
		})
	}
}

// BenchmarkHandoff times a whole run of one instant reply, from a server's
// submit until that server sees it settle.
func BenchmarkHandoff(b *testing.B) {
	f := newFleet(b, steady)
	f.ctx = b.Context()
	f.hire(2)
	agent := f.server()
	for b.Loop() {
		f.finish(f.submit(agent.NewSession(), "use"), "done")
	}
}

// BenchmarkDeltas times one delta in each of many sessions, from the test's
// answer to their models on one worker until a server has heard them all.
func BenchmarkDeltas(b *testing.B) {
	for _, n := range []int{1, 200} {
		b.Run("sessions="+strconv.Itoa(n), func(b *testing.B) {
			f := newFleet(b, steady)
			f.ctx = b.Context()
			f.hire(1)
			agent := f.server()
			watchers, visits := make([]watcher, n), make([]*visit, n)
			for i := range n {
				s := agent.NewSession()
				watchers[i] = f.watch(s)
				f.submit(s, "talk")
				visits[i] = f.expect("talk")
			}
			for b.Loop() {
				for _, v := range visits {
					v.answer <- "word "
				}
				for i, w := range watchers {
					w.hear("word ")
					visits[i] = f.expect("talk")
				}
			}
		})
	}
}
