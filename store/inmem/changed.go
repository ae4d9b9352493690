package inmem

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/pawl/pawl/store"
	"github.com/pawl/pawl/store/internal/contract"
	"github.com/pawl/pawl/store/internal/ordered"
)

// A change says when a journal's commits were last encoded. Counting then, and
// not when they are appended, keeps appending as cheap as it can be.
type change struct {
	ref    store.Ref
	number int64
}

type changes struct {
	latest ordered.Set[change] // of each journal
	count  int64
}

func newChanges() (c changes) {
	c.latest.Compare = func(a, b change) int {
		return cmp.Or(strings.Compare(a.ref.Namespace, b.ref.Namespace), cmp.Compare(a.number, b.number))
	}
	return c
}

// replace returns a journal's new change, which takes the place of its last.
func (c *changes) replace(last change, ref store.Ref) change {
	c.count++
	next := change{ref, c.count}
	c.latest.Delete(last)
	c.latest.Put(next)
	return next
}

// Changed implements [store.Tracker].
func (b *backend) Changed(_ context.Context, req store.ChangedRequest) (store.Changed, error) {
	b.reading.Lock()
	defer b.reading.Unlock()
	if err := b.encodeAll(); err != nil {
		return store.Changed{}, err
	}
	changed := store.Changed{Position: contract.Position(b.id, b.changes.count)}
	since := contract.Since(req.After, b.id, b.changes.count)
	for c := range b.changes.latest.From(change{store.Ref{Namespace: req.Namespace}, since + 1}) {
		if c.ref.Namespace != req.Namespace {
			break
		}
		changed.Names = append(changed.Names, c.ref.Name)
	}
	slices.Sort(changed.Names)
	return changed, nil
}
