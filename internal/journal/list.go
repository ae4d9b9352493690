package journal

import (
	"cmp"
	"context"
	"errors"
	"iter"

	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store"
)

// List iterates once over listed records, from where req says, page by page.
// One damaged journal hides no other: its error comes last.
func List(ctx context.Context, backend store.Backend, req store.ListRequest) iter.Seq2[store.Listing, error] {
	req.Limit = pageSize
	done := false
	var damage error
	return paged(func() ([]store.Listing, error) {
		if done {
			return nil, damage
		}
		page, err := backend.List(ctx, req)
		if Damaged(err) {
			damage = err
		} else if err != nil {
			return nil, err
		}
		if len(page) == 0 {
			return nil, damage
		}
		last := page[len(page)-1]
		done, req.AfterKey, req.AfterRef = len(page) < req.Limit, last.Record.Key, last.Ref
		return page, nil
	})
}

// Damaged reports whether an error is a [*store.DamageError].
func Damaged(err error) bool {
	_, ok := errors.AsType[*store.DamageError](err)
	return ok
}

// Children iterates once over the sessions that this one has run as sub-agents.
func (j Journal) Children(ctx context.Context) iter.Seq2[store.Listing, error] {
	return List(ctx, j.Backend, store.ListRequest{Namespace: j.Ref.Namespace, Prefix: hashed(KeyChild, j.Ref.Name)})
}

// Due returns the sessions, in all namespaces, that have work under way or a
// timer that has run out by now.
func Due(ctx context.Context, backend store.Backend, now snapshot.Time) ([]store.Ref, error) {
	var refs []store.Ref
	last := numbered(KeyDue, now)
	// List gives damage at its end, which a timer that is not yet due would keep this from.
	var damage error
	for req := (store.ListRequest{AllNamespaces: true, Prefix: KeyDue, Limit: pageSize}); ; {
		page, err := backend.List(ctx, req)
		if err != nil && !Damaged(err) {
			return refs, err
		}
		damage = cmp.Or(damage, err)
		for _, l := range page {
			if l.Record.Key > last {
				return refs, damage
			}
			refs, req.AfterKey, req.AfterRef = append(refs, l.Ref), l.Record.Key, l.Ref
		}
		if len(page) < req.Limit {
			return refs, damage
		}
	}
}
