package jsonl

import (
	"context"
	"errors"
	"os"
	"time"

	"github.com/pawl/pawl/store"
	"github.com/pawl/pawl/store/internal/contract"
	"github.com/pawl/pawl/store/internal/filelock"
)

// This file gives, checks and ends leases.

func (b *backend) Acquire(ctx context.Context, req store.AcquireRequest) (store.Lease, error) {
	if err := contract.CheckRef(req.Ref); err != nil {
		return store.Lease{}, err
	}
	w := &writer{ref: req.Ref, path: b.journalPath(req.Ref)}
	err := b.create(ctx)
	if err == nil {
		w.lock, err = filelock.Try(b.lockPath(w.ref, "lease"))
	}
	if err != nil {
		return store.Lease{}, describe("write to", b.dir, err)
	}
	if w.lock == nil {
		return store.Lease{}, store.ErrLeased
	}
	err = b.read(w.ref, w.resume)
	if _, damaged := errors.AsType[*store.DamageError](err); damaged && req.ToDelete {
		w.seq, w.damage = 1, err // with no commit, ending the lease would remove the file
	} else if err != nil {
		w.lock.Unlock()
		return store.Lease{}, err
	}
	b.sweep(w)
	if w.end-w.indexed >= maxTail {
		b.index(w, maxTail)
	}

	b.mu.Lock()
	defer b.mu.Unlock()
	if b.closed.Load() {
		w.lock.Unlock()
		return store.Lease{}, store.ErrClosed
	}
	// The lock keeps other processes out, so an epoch only has to differ from
	// this back end's others. The clock makes it rise between processes too.
	b.epoch = max(b.epoch+1, time.Now().UnixNano())
	w.epoch, b.writers[w.ref] = b.epoch, w
	return store.Lease{Ref: w.ref, Epoch: w.epoch, Seq: w.seq, CommitID: w.id}, nil
}

func (w *writer) resume(r *reader) error {
	w.seq, w.id, w.end, w.indexed, w.unswept = r.Seq, r.ID, r.End.Offset, r.indexed, r.Consumes
	return nil
}

// held returns the writer of a live lease, locked.
func (b *backend) held(lease store.Lease) (*writer, error) {
	b.mu.Lock()
	w := b.writers[lease.Ref]
	b.mu.Unlock()
	if w != nil && w.epoch == lease.Epoch {
		w.mu.Lock()
		if w.lock != nil {
			return w, nil
		}
		w.mu.Unlock()
	}
	if b.closed.Load() {
		return nil, store.ErrClosed
	}
	return nil, store.ErrFenced
}

// end ends a lease. The caller holds w.mu.
func (b *backend) end(w *writer) {
	if w.lock == nil {
		return
	}
	w.closeFile()
	if w.seq == 0 {
		_ = os.Remove(w.path) // at most a first commit that failed
		w.removeFolder()
	}
	b.mu.Lock()
	delete(b.writers, w.ref)
	b.mu.Unlock()
	w.lock.Unlock()
	w.lock = nil
}

func (b *backend) Release(ctx context.Context, req store.ReleaseRequest) error {
	w, _ := b.held(req.Lease)
	if w == nil {
		return nil
	}
	defer w.mu.Unlock()
	if w.end >= maxTail {
		b.index(w, restingTail)
	}
	if !req.Force {
		guard, err := b.guardInbox(ctx, w.ref)
		if err != nil {
			return describe("release", w.path, err)
		}
		defer guard.Unlock()
		if letters, err := b.waiting(w.ref); err != nil {
			return err
		} else if len(letters) > 0 {
			return store.ErrMail
		}
	}
	b.end(w)
	return nil
}
