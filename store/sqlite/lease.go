package sqlite

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"path/filepath"
	"sync"
	"time"

	"github.com/pawl/pawl/store"
	"github.com/pawl/pawl/store/internal/contract"
	"github.com/pawl/pawl/store/internal/filelock"
	"github.com/pawl/pawl/store/internal/tables"
)

// A holder is a live lease. It is not in the database, so taking and ending one
// costs no sync.
type holder struct {
	mu    sync.Mutex
	ref   store.Ref
	epoch int64
	lock  *filelock.Lock // nil once the lease has ended
}

// lockFolder gives the same folder for every path to a file.
func lockFolder(file string) (string, error) {
	file, err := filepath.EvalSymlinks(file)
	return file + "-locks", err
}

func lockName(ref store.Ref) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%d:%s%s", len(ref.Namespace), ref.Namespace, ref.Name))
	return hex.EncodeToString(sum[:16])
}

func (b *backend) Acquire(ctx context.Context, req store.AcquireRequest) (store.Lease, error) {
	if err := contract.CheckRef(req.Ref); err != nil {
		return store.Lease{}, err
	}
	locks, err := b.create(ctx)
	if err != nil {
		return store.Lease{}, err
	}
	lock, err := filelock.Try(filepath.Join(locks, lockName(req.Ref)))
	if err != nil {
		return store.Lease{}, b.db.describe("lock a session in", err)
	} else if lock == nil {
		return store.Lease{}, store.ErrLeased
	}
	var last head
	err = b.db.Query(ctx, selectHead, tables.Args(req.Ref), func(rows tables.Rows) error {
		if !rows.Next() {
			return nil
		}
		return rows.Scan(&last.journal, &last.seq, &last.id)
	})

	b.mu.Lock()
	defer b.mu.Unlock()
	if b.Closed() {
		err = store.ErrClosed
	}
	if err != nil {
		lock.Unlock()
		return store.Lease{}, err
	}
	// The lock keeps other processes out, so an epoch only has to differ from
	// this back end's others. The clock makes it rise between processes too.
	b.epoch = max(b.epoch+1, time.Now().UnixNano())
	b.holders[req.Ref] = &holder{ref: req.Ref, epoch: b.epoch, lock: lock}
	return store.Lease{Ref: req.Ref, Epoch: b.epoch, Seq: last.seq, CommitID: last.id}, nil
}

// Leased implements [store.LeaseReader].
func (b *backend) Leased(ctx context.Context, refs []store.Ref) ([]bool, error) {
	leased := make([]bool, len(refs))
	if exists, err := b.Exists(ctx); !exists {
		return leased, err
	}
	locks, err := lockFolder(b.db.file)
	for i := 0; i < len(refs) && err == nil; i++ {
		leased[i], err = filelock.Held(filepath.Join(locks, lockName(refs[i])))
	}
	return leased, b.db.describe("read the locks of", err)
}

// held returns the holder of a live lease, locked.
func (b *backend) held(lease store.Lease) (*holder, error) {
	b.mu.Lock()
	h := b.holders[lease.Ref]
	b.mu.Unlock()
	if h != nil && h.epoch == lease.Epoch {
		h.mu.Lock()
		if h.lock != nil {
			return h, nil
		}
		h.mu.Unlock()
	}
	if b.Closed() {
		return nil, store.ErrClosed
	}
	return nil, store.ErrFenced
}

// end ends a lease. The caller holds h.mu, or acts for one that does.
func (b *backend) end(h *holder) {
	if h.lock == nil {
		return
	}
	b.mu.Lock()
	delete(b.holders, h.ref)
	b.mu.Unlock()
	h.lock.Unlock()
	h.lock = nil
}

func (b *backend) Release(ctx context.Context, req store.ReleaseRequest) error {
	h, _ := b.held(req.Lease)
	if h == nil {
		return nil
	}
	defer h.mu.Unlock()
	if req.Force {
		b.end(h)
		return nil
	}
	// Nobody can post while the transaction holds the write lock.
	err := b.write(context.WithoutCancel(ctx), func(t *transaction) error {
		var id string
		if t.row(selectMail, tables.Args(h.ref), &id) {
			return store.ErrMail
		}
		if t.err == nil {
			b.end(h)
		}
		return nil
	})
	if h.lock == nil || b.Closed() {
		return nil
	}
	return err
}
