package inmem_test

import (
	"testing"

	"github.com/pawl/pawl/store"
	"github.com/pawl/pawl/store/inmem"
	"github.com/pawl/pawl/store/storetest"
)

func TestConformance(t *testing.T) {
	storetest.Run(t, func(*testing.T) func() (store.Backend, error) {
		return func() (store.Backend, error) { return inmem.New(), nil }
	})
}

type counted struct{ encodings int }

func (c *counted) Encode() ([]byte, []store.Record) {
	c.encodings++
	return []byte("{}"), nil
}

func TestWritingEncodesNothingAndAllocatesOnlyToGrow(t *testing.T) {
	ctx, b, content, ref := t.Context(), inmem.New(), &counted{}, store.Ref{Name: "a"}
	const runs = 1000
	allocations := testing.AllocsPerRun(runs-1, func() {
		lease, err := b.Acquire(ctx, store.AcquireRequest{Ref: ref})
		if err == nil {
			err = b.Append(ctx, store.AppendRequest{Lease: lease, Seq: lease.Seq + 1, ID: "c", Content: content})
		}
		if err == nil {
			_, err = b.Inboxes(ctx)
		}
		if err == nil {
			err = b.Release(ctx, store.ReleaseRequest{Lease: lease})
		}
		if err != nil {
			t.Fatal(err)
		}
	})
	if allocations != 0 || content.encodings != 0 {
		t.Errorf("%v allocations a run and %d encodings, want none", allocations, content.encodings)
	}
	for range 2 {
		if _, err := b.Get(ctx, store.GetRequest{Ref: ref}); err != nil || content.encodings != runs {
			t.Errorf("after a read: %d encodings, want %d; error %v", content.encodings, runs, err)
		}
	}
}
