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
	var damage Skipped
	return paged(func() ([]store.Listing, error) {
		if done {
			return nil, damage.Err()
		}
		page, err := backend.List(ctx, req)
		if Damaged(err) {
			damage.Add(err)
		} else if err != nil {
			return nil, err
		}
		if len(page) == 0 {
			return nil, damage.Err()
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

// Children iterates once over the sessions that this one has run as sub-agents, the
// damaged ones included. Damage to any other session does not concern it.
func (j Journal) Children(ctx context.Context) iter.Seq2[store.Listing, error] {
	return func(yield func(store.Listing, error) bool) {
		seen, damaged := map[string]bool{"": true}, false
		for listing, err := range List(ctx, j.Backend, store.ListRequest{Namespace: j.Ref.Namespace, Prefix: hashed(KeyChild, j.Ref.Name)}) {
			if damaged = Damaged(err); !damaged && !yield(listing, err) {
				return
			}
			seen[listing.Ref.Name] = true
		}
		if !damaged {
			return
		}
		// The list may have left a child out, but the call that ran it names it too.
		for call, err := range Scan[callStub](ctx, j, KeyCall) {
			child := j.sibling(call.Child.Session)
			if err == nil {
				if seen[child.Ref.Name] {
					continue
				}
				if head, err := child.Head(ctx); err == nil && head.Session.Parent.Session != j.Ref.Name {
					continue
				}
			}
			if !yield(store.Listing{Ref: child.Ref}, err) {
				return
			}
		}
	}
}

// A callStub is as much of a call as says what its sub-agent is.
type callStub struct {
	Run   string         `json:"run"`
	Stage snapshot.Stage `json:"stage"`
	Child snapshot.Child `json:"child"`
}

// Due returns the sessions, in all namespaces, that have work under way or a
// timer that has run out by now.
func Due(ctx context.Context, backend store.Backend, now snapshot.Time) ([]store.Ref, error) {
	var refs []store.Ref
	last := numbered(KeyDue, now)
	// List gives damage at its end, which a timer that is not yet due would keep this from.
	var damage error
	// Mostly none is due, and the earliest timer alone says so.
	for req := (store.ListRequest{AllNamespaces: true, Prefix: KeyDue, Limit: 1}); ; req.Limit = pageSize {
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
