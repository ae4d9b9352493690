package journal

import (
	"cmp"
	"context"
	"iter"

	"github.com/pawl/pawl/store"
)

// A Filter chooses sessions.
type Filter struct {
	Namespace     string
	AllNamespaces bool
	Active        bool   // only those with a run under way
	After         string // only those of the namespace whose id is greater
}

// Sessions iterates once over sessions. Those of one namespace come in order of id.
// One damaged journal hides no other: its error comes last.
func Sessions(ctx context.Context, backend store.Backend, f Filter) iter.Seq2[Journal, error] {
	req := store.ListRequest{Namespace: f.Namespace, AllNamespaces: f.AllNamespaces, Prefix: KeySession}
	if f.Active {
		req.Prefix = KeyActive
	}
	if f.After != "" {
		req.AfterKey, req.AfterRef = req.Prefix, store.Ref{Namespace: f.Namespace, Name: f.After}
	}
	return func(yield func(Journal, error) bool) {
		if f.Active || f.AllNamespaces {
			for listing, err := range List(ctx, backend, req) {
				if !yield(Journal{backend, listing.Ref}, err) {
					return
				}
			}
			return
		}
		s := search{ctx: ctx, backend: backend, Query: Query{Namespace: f.Namespace, After: f.After}}
		for place := range s.candidates() {
			if !yield(s.journal(place), nil) {
				return
			}
		}
		if err := cmp.Or(s.err, s.unreadable.Err()); err != nil {
			yield(Journal{Backend: backend}, err)
		}
	}
}

// Unfinished iterates once over the sessions, of all namespaces, that have a run
// under way or an input that waits. It may also yield some that have neither.
func Unfinished(ctx context.Context, backend store.Backend) iter.Seq2[Journal, error] {
	return func(yield func(Journal, error) bool) {
		seen := map[store.Ref]bool{}
		for _, prefix := range [...]string{KeyActive, KeyDue} {
			for listing, err := range List(ctx, backend, store.ListRequest{AllNamespaces: true, Prefix: prefix}) {
				if (err != nil || !seen[listing.Ref]) && !yield(Journal{backend, listing.Ref}, err) {
					return
				}
				seen[listing.Ref] = true
			}
		}
	}
}
