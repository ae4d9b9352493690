package jsonl

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/pawl/pawl/store"
)

// BenchmarkRound takes turns between two appends and two bare writes with their
// syncs, so that both meet the same disk.
func BenchmarkRound(b *testing.B) {
	dir := b.TempDir()
	backend, bare := open(b, dir), must(os.Create(filepath.Join(dir, "bare")))
	defer bare.Close()
	lease := must(backend.Acquire(b.Context(), store.AcquireRequest{Ref: chat}))
	text := make([]byte, 550)
	var ours, floor time.Duration
	for seq := int64(1); b.Loop(); seq += 2 {
		first, second := sample(seq, 400), sample(seq+1, 400)
		start := time.Now()
		check(appendTo(b, backend, lease, first))
		check(appendTo(b, backend, lease, second))
		middle := time.Now()
		for range 2 {
			must(bare.Write(text))
			check(syncData(bare))
		}
		ours, floor = ours+middle.Sub(start), floor+time.Since(middle)
	}
	b.ReportMetric(float64(ours)/float64(b.N), "ns/op")
	b.ReportMetric(float64(ours)/float64(floor), "x-bare")
}
