package storetest_test

import (
	"fmt"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/pawl/pawl/internal/teststore"
	"github.com/pawl/pawl/store"
)

func eachKind(b *testing.B, run func(*testing.B, teststore.Store)) {
	for _, kind := range teststore.Kinds {
		b.Run(kind, func(b *testing.B) { run(b, teststore.New(b, kind)) })
	}
}

// BenchmarkGrowth measures one journal at two lengths. Give it a fixed count,
// such as -benchtime 1000x, so that measuring adds little to the length.
func BenchmarkGrowth(b *testing.B) {
	eachKind(b, func(b *testing.B, s teststore.Store) {
		backend, ctx, seq := s.Open(b), b.Context(), int64(0)
		grow := func(more func() bool) {
			lease := must(backend.Acquire(ctx, store.AcquireRequest{Ref: chat}))
			for more() {
				seq++
				check(appendTurn(ctx, backend, lease, seq))
			}
			check(backend.Release(ctx, store.ReleaseRequest{Lease: lease}))
		}
		for _, length := range []int64{10_000, 100_000} {
			grow(func() bool { return seq < length })
			b.Run(fmt.Sprint("append/", length), func(b *testing.B) { grow(b.Loop) })
			if s.Kind == "inmem" {
				continue
			}
			b.Run(fmt.Sprint("open/", length), func(b *testing.B) {
				keys := []string{"head", turnKey(1), turnKey(seq / 2), turnKey(seq)}
				for b.Loop() {
					cold := must(teststore.Connect(ctx, s.Location))
					if must(cold.Get(ctx, store.GetRequest{Ref: chat, Keys: keys}))[3].Seq != seq {
						b.Fatal("the last turn was not found")
					}
					check(cold.Close())
				}
				b.ReportMetric(float64(diskUse(b, s))/float64(seq), "disk-B/commit")
			})
		}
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
