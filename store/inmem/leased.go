package inmem

import (
	"context"

	"github.com/pawl/pawl/store"
)

// Leased implements [store.LeaseReader].
func (b *backend) Leased(_ context.Context, refs []store.Ref) ([]bool, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.journals == nil {
		return nil, store.ErrClosed
	}
	leased := make([]bool, len(refs))
	for i, ref := range refs {
		j := b.journals[ref]
		leased[i] = j != nil && j.epoch != 0
	}
	return leased, nil
}
