package journal

import (
	"context"
	"crypto/rand"
	"errors"
	"time"

	"github.com/pawl/pawl/internal/codec"
	"github.com/pawl/pawl/store"
)

// Plain returns a journal that holds records but no session, such as a
// principal's settings. Its name begins with "@", as no session's does.
func Plain(backend store.Backend, namespace, kind, id string) Journal {
	return Journal{backend, store.Ref{Namespace: namespace, Name: "@" + kind + "." + codec.Hash("name", id)[:32]}}
}

// Lock takes the journal's lease, waiting for it if another writer has it.
func (j Journal) Lock(ctx context.Context) (store.Lease, error) {
	for pause := time.Millisecond; ; pause = min(2*pause, 100*time.Millisecond) {
		lease, err := j.Backend.Acquire(ctx, store.AcquireRequest{Ref: j.Ref})
		if !errors.Is(err, store.ErrLeased) {
			return lease, err
		}
		if err := Pause(ctx, pause); err != nil {
			return store.Lease{}, err
		}
	}
}

// Update appends to a [Plain] journal the records that change returns, if any.
// No other writer comes between what change reads and that commit.
func (j Journal) Update(ctx context.Context, change func(lease store.Lease) ([]store.Record, error)) error {
	lease, err := j.Lock(ctx)
	if err != nil {
		return err
	}
	// What was committed stands even if the release fails: the lease lapses.
	defer j.Backend.Release(context.WithoutCancel(ctx), store.ReleaseRequest{Lease: lease, Force: true}) //nolint:errcheck // see above
	records, err := change(lease)
	if err != nil || len(records) == 0 {
		return err
	}
	return j.Backend.Append(ctx, store.AppendRequest{
		Lease: lease, Seq: lease.Seq + 1, ID: rand.Text(), Content: store.Commit{Body: []byte("{}"), Records: records},
	})
}
