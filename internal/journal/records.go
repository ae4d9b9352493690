package journal

import (
	"context"
	"crypto/rand"
	"iter"

	"github.com/pawl/pawl/store"
)

// Records iterates once over the records with a prefix, in order of key.
func (j Journal) Records(ctx context.Context, prefix string) iter.Seq2[store.Record, error] {
	req, done := store.ScanRequest{Ref: j.Ref, Prefix: prefix, Limit: pageSize}, false
	return paged(func() ([]store.Record, error) {
		if done {
			return nil, nil
		}
		page, err := j.Backend.Scan(ctx, req)
		if done = len(page) < req.Limit; !done {
			req.After = page[len(page)-1].Key
		}
		return page, err
	})
}

// Floor returns the oldest commit. Its Seq is zero if there is none.
func (j Journal) Floor(ctx context.Context) (store.Commit, error) {
	commits, err := j.Backend.Commits(ctx, store.CommitsRequest{Ref: j.Ref, Limit: 1})
	if len(commits) == 0 {
		return store.Commit{}, err
	}
	return commits[0], err
}

// Append adds a commit of records to a [Plain] journal, and moves the lease's
// Seq on to it.
func (j Journal) Append(ctx context.Context, lease *store.Lease, records ...store.Record) error {
	c := Commit{Seq: lease.Seq + 1, ID: rand.Text(), chain: new(chain), encoded: &encoded{[]byte("{}"), records}}
	err := c.Append(ctx, j.Backend, *lease)
	if err == nil {
		lease.Seq, lease.CommitID = c.Seq, c.ID
	}
	return err
}

// Release gives up a lease that was taken for upkeep. What was committed stands
// even if that fails, and the lease then lapses.
func (j Journal) Release(ctx context.Context, lease store.Lease) {
	_ = j.Backend.Release(context.WithoutCancel(ctx), store.ReleaseRequest{Lease: lease, Force: true})
}
