package replay_test

import (
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/pawl/pawl/internal/journal"
	"github.com/pawl/pawl/replay"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store"
	"github.com/pawl/pawl/store/inmem"
	"github.com/pawl/pawl/store/jsonl"
)

// decode reads a journal and decodes its signals, and its facts if asked to.
func decode(b *testing.B, backend store.Backend, facts bool) {
	j := journal.Journal{Backend: backend, Ref: ref}
	d := j.Decoder()
	for c, err := range j.Commits(ctx, 0) {
		check(b, err)
		_, err = d.Body(ctx, c)
		check(b, err)
		for _, r := range c.Records {
			if facts {
				if v := factOf(r.Key); v != nil {
					check(b, d.Record(ctx, r, v))
				}
			}
		}
	}
}

func factOf(key string) any {
	switch key[:strings.IndexByte(key, '/')+1] {
	case journal.KeyTurn:
		return new(snapshot.Turn)
	case journal.KeyRun:
		return new(snapshot.Run)
	case journal.KeyInput:
		return new(snapshot.Input)
	case journal.KeyCall:
		return new(snapshot.Call)
	case journal.KeyCheckpoint:
		return new(snapshot.Checkpoint)
	}
	if key == journal.KeyHead {
		return new(journal.Head)
	}
	return nil
}

// BenchmarkReplay replays about 3,500 steps, in turns with merely decoding the
// journal and with decoding only its signals.
func BenchmarkReplay(b *testing.B) {
	files, err := jsonl.Open(b.TempDir())
	check(b, err)
	defer files.Close()
	for i, backend := range []store.Backend{inmem.New(), files} {
		recording := long(b, backend, 500, 8000).recording()
		report, err := recording.Verify(ctx) // the in-memory store encodes on the first read
		check(b, err)
		b.Run([...]string{"inmem", "jsonl"}[i], func(b *testing.B) {
			var signals, decoding, replaying float64
			timed := func(work func()) float64 {
				start := time.Now()
				work()
				return float64(time.Since(start))
			}
			for b.Loop() {
				signals += timed(func() { decode(b, backend, false) })
				decoding += timed(func() { decode(b, backend, true) })
				replaying += timed(func() { _, err = recording.Verify(ctx) })
				check(b, err)
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(replaying/float64(b.N*report.Last.Number), "ns/step")
			b.ReportMetric(replaying/decoding, "x-decode")
			b.ReportMetric(replaying/signals, "x-signals")
		})
	}
}

// peakHeap returns the most that a replay of an export keeps alive.
func peakHeap(t testing.TB, runs int) uint64 {
	recording := replay.File(saved(t, exported(t, long(t, inmem.New(), runs, 8000))))
	live := func() uint64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.GC() // empties the pools
		runtime.ReadMemStats(&stats)
		return stats.HeapAlloc
	}
	before := live()
	peak := before
	for step, err := range recording.Steps(ctx) {
		if check(t, err); step.Number%runs == 0 {
			peak = max(peak, live())
		}
	}
	return peak - before
}

func BenchmarkReplayMemory(b *testing.B) {
	for _, runs := range []int{1000, 10000} {
		b.Run(fmt.Sprint(runs*7, "steps"), func(b *testing.B) {
			for b.Loop() {
				b.ReportMetric(float64(peakHeap(b, runs)), "live-B")
			}
			b.ReportMetric(0, "ns/op")
		})
	}
}

func TestMemoryDoesNotGrowWithTheJournal(t *testing.T) {
	// One reading is off if what an earlier test left behind is freed during it.
	median := func(runs int) uint64 {
		readings := []uint64{peakHeap(t, runs), peakHeap(t, runs), peakHeap(t, runs)}
		slices.Sort(readings)
		return readings[1]
	}
	if small, large := median(60), median(600); large > 2*small {
		t.Errorf("a replay keeps %d bytes, and %d at ten times the length", small, large)
	}
}
