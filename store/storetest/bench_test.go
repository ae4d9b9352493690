package storetest_test

import (
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/pawl/pawl/internal/teststore"
	"github.com/pawl/pawl/store"
)

func eachKind(b *testing.B, run func(*testing.B, teststore.Store)) {
	for _, kind := range teststore.Kinds {
		b.Run(kind, func(b *testing.B) { run(b, teststore.New(b, kind)) })
	}
}

// A sized is a store with one journal of some length.
type sized struct {
	teststore.Store
	backend store.Backend
	lease   store.Lease
	seq     int64
}

func grown(b *testing.B, s teststore.Store, length int64) *sized {
	j := &sized{Store: s, backend: s.Open(b)}
	j.lease = must(j.backend.Acquire(b.Context(), store.AcquireRequest{Ref: chat}))
	for j.seq < length {
		j.append(b)
	}
	return j
}

func (j *sized) append(b *testing.B) {
	j.seq++
	check(appendTurn(b.Context(), j.backend, j.lease, j.seq))
}

func (j *sized) open(b *testing.B) {
	cold := must(teststore.Connect(b.Context(), j.Location))
	keys := []string{"head", turnKey(1), turnKey(j.seq / 2), turnKey(j.seq)}
	if must(cold.Get(b.Context(), store.GetRequest{Ref: chat, Keys: keys}))[3].Seq != j.seq {
		b.Fatal("the last turn was not found")
	}
	check(cold.Close())
}

// BenchmarkGrowth takes turns between journals of 10,000 and 100,000 commits, so
// that both meet the same machine. Give it a fixed count, such as -benchtime
// 1000x, so that measuring adds little to their lengths.
func BenchmarkGrowth(b *testing.B) {
	eachKind(b, func(b *testing.B, s teststore.Store) {
		short, long := grown(b, s, 10_000), grown(b, teststore.New(b, s.Kind), 100_000)
		compare := func(b *testing.B, do func(*sized, *testing.B)) {
			var first, second time.Duration
			for b.Loop() {
				start := time.Now()
				do(short, b)
				middle := time.Now()
				do(long, b)
				first, second = first+middle.Sub(start), second+time.Since(middle)
			}
			b.ReportMetric(float64(first)/float64(b.N), "ns/op")
			b.ReportMetric(float64(second)/float64(first), "x-at-100k")
		}
		b.Run("append", func(b *testing.B) { compare(b, (*sized).append) })
		if s.Kind == "inmem" {
			return
		}
		for _, j := range []*sized{short, long} {
			check(j.backend.Release(b.Context(), store.ReleaseRequest{Lease: j.lease}))
			check(j.backend.Close())
		}
		b.Run("open", func(b *testing.B) {
			compare(b, (*sized).open)
			b.ReportMetric(float64(diskUse(b, short.Store))/float64(short.seq), "B/commit")
			b.ReportMetric(float64(diskUse(b, long.Store))/float64(long.seq), "B/commit-at-100k")
		})
	})
}

// BenchmarkLease is what a run costs besides its appends.
func BenchmarkLease(b *testing.B) {
	eachKind(b, func(b *testing.B, s teststore.Store) {
		backend, ctx := s.Open(b), b.Context()
		lease := must(backend.Acquire(ctx, store.AcquireRequest{Ref: chat}))
		for seq := range int64(1000) {
			check(appendTurn(ctx, backend, lease, seq+1))
		}
		for b.Loop() {
			check(backend.Release(ctx, store.ReleaseRequest{Lease: lease}))
			lease = must(backend.Acquire(ctx, store.AcquireRequest{Ref: chat}))
		}
	})
}

// BenchmarkCrowd is the time an append when 2,000 sessions write at once.
func BenchmarkCrowd(b *testing.B) {
	eachKind(b, func(b *testing.B, s teststore.Store) {
		backend, ctx := s.Open(b), b.Context()
		leases := make([]store.Lease, 2000)
		for i := range leases {
			leases[i] = must(backend.Acquire(ctx, store.AcquireRequest{Ref: store.Ref{Name: fmt.Sprint(i)}}))
		}
		var group sync.WaitGroup
		var done atomic.Int64
		b.ResetTimer()
		for _, lease := range leases {
			group.Go(func() {
				for seq := int64(1); done.Add(1) <= int64(b.N); seq++ {
					check(appendTurn(ctx, backend, lease, seq))
				}
			})
		}
		group.Wait()
	})
}
