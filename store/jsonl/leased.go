package jsonl

import (
	"context"

	"github.com/pawl/pawl/store"
	"github.com/pawl/pawl/store/internal/filelock"
)

// Leased implements [store.LeaseReader].
func (b *backend) Leased(_ context.Context, refs []store.Ref) (leased []bool, err error) {
	if b.closed.Load() {
		return nil, store.ErrClosed
	}
	leased = make([]bool, len(refs))
	for i, ref := range refs {
		if leased[i], err = filelock.Held(b.lockPath(ref, "lease")); err != nil {
			return nil, describe("read", b.dir, err)
		}
	}
	return leased, nil
}
