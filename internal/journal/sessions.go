package journal

import (
	"cmp"
	"context"
	"encoding/base64"
	"iter"
	"strings"

	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/snapshot"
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

// A HeldCall is a call that waits for a person.
type HeldCall struct {
	Journal Journal
	Call    snapshot.Call
	Cursor  string // for Held, to go on after this one
}

// Held iterates once over a namespace's held calls, oldest first, from the start
// or after a cursor.
func Held(ctx context.Context, backend store.Backend, namespace, after string) iter.Seq2[HeldCall, error] {
	return func(yield func(HeldCall, error) bool) {
		position, err := base64.RawURLEncoding.DecodeString(after)
		key, session, ok := strings.Cut(string(position), " ")
		if after != "" && (err != nil || !ok || !strings.HasPrefix(key, KeyHeld)) {
			yield(HeldCall{}, effect.Reject{Code: effect.Invalid, Message: "that is not the cursor of a pending call"})
			return
		}
		req := store.ListRequest{Namespace: namespace, Prefix: KeyHeld, AfterKey: key, AfterRef: store.Ref{Namespace: namespace, Name: session}}
		for listing, err := range List(ctx, backend, req) {
			held := HeldCall{
				Journal: Journal{backend, listing.Ref},
				Cursor:  base64.RawURLEncoding.EncodeToString([]byte(listing.Record.Key + " " + listing.Ref.Name)),
			}
			if err == nil {
				err = held.Journal.Decoder().Record(ctx, listing.Record, &held.Call)
			}
			if !yield(held, err) {
				return
			}
		}
	}
}
