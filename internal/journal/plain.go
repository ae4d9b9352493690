package journal

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/pawl/pawl/internal/codec"
	"github.com/pawl/pawl/store"
)

// Plain returns a journal that holds records but no session, such as a
// principal's settings. Its name begins with "@", as no session's does.
func Plain(backend store.Backend, namespace, kind, id string) Journal {
	return Journal{backend, store.Ref{Namespace: namespace, Name: "@" + kind + "." + codec.Hash("name", id)[:32]}}
}

// TryLock takes the journal's lease for upkeep, or fails with [store.ErrLeased].
// It refuses a session that newer rules have written.
func (j Journal) TryLock(ctx context.Context) (store.Lease, error) { return j.tryLock(ctx, false) }

func (j Journal) tryLock(ctx context.Context, toDelete bool) (store.Lease, error) {
	lease, err := j.Backend.Acquire(ctx, store.AcquireRequest{Ref: j.Ref, ToDelete: toDelete})
	if err != nil || strings.HasPrefix(j.Ref.Name, "@") {
		return lease, err
	}
	if err := j.checkRules(ctx); err != nil && (!toDelete || !Damaged(err)) {
		j.Release(ctx, lease)
		return store.Lease{}, err
	}
	return lease, nil
}

// Lock is [Journal.TryLock], but waits if another writer has the lease.
func (j Journal) Lock(ctx context.Context) (store.Lease, error) { return j.lock(ctx, false) }

// LockToDelete is [Journal.Lock] for a journal that will be deleted, and may be damaged.
func (j Journal) LockToDelete(ctx context.Context) (store.Lease, error) { return j.lock(ctx, true) }

func (j Journal) lock(ctx context.Context, toDelete bool) (store.Lease, error) {
	for pause := time.Millisecond; ; pause = min(2*pause, 100*time.Millisecond) {
		lease, err := j.tryLock(ctx, toDelete)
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
	defer j.Release(ctx, lease)
	records, err := change(lease)
	if err != nil || len(records) == 0 {
		return err
	}
	return j.Append(ctx, &lease, records...)
}

// Delete removes a [Plain] journal, once no other writer has it.
func (j Journal) Delete(ctx context.Context) error {
	lease, err := j.LockToDelete(ctx)
	if err != nil {
		return err
	}
	if err = j.Backend.Delete(ctx, lease); err != nil {
		j.Release(ctx, lease)
	}
	return err
}
