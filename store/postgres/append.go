package postgres

import (
	"context"
	"slices"

	"github.com/pawl/pawl/store"
	"github.com/pawl/pawl/store/internal/contract"
	"github.com/pawl/pawl/store/internal/tables"
)

// An entry is a commit on its way into the tables.
type entry struct {
	lease    store.Lease
	commit   store.Commit
	line     []byte
	consumes []string

	// These are set before sent is closed.
	stored bool
	err    error
	sent   chan struct{}
}

// Append first tries a commit in a group. If that does not store it, the commit is
// tried alone, so that whatever is wrong with it, or with another, is its own affair.
func (b *backend) Append(ctx context.Context, req store.AppendRequest) error {
	if err := b.check(req.Lease); err != nil {
		return err
	}
	commit, text, err := tables.EncodeCommit(req)
	if err != nil {
		return err
	}
	consumes := slices.DeleteFunc(slices.Clone(req.Consumes), func(id string) bool { return !contract.ValidMailID(id) })
	e := &entry{lease: req.Lease, commit: commit, line: text, consumes: consumes}
	if len(e.line) <= maxGroupBytes {
		if stored, err := b.appendInGroup(ctx, e); stored || err != nil {
			return err
		}
	}
	if err := b.write(ctx, []*entry{e}, true); e.stored || err != nil {
		return err
	}
	seq, id, err := b.head(ctx, req.Lease)
	if err != nil {
		return err
	}
	if fresh, err := contract.Follows(req, seq, id); !fresh {
		return err
	}
	return store.ErrSequence // the commit before it came just too late
}
