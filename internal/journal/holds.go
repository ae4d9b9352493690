package journal

import (
	"cmp"
	"context"
	"encoding/base64"
	"iter"
	"slices"
	"strings"

	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store"
)

// This file lists calls across sessions: those that wait for a person, the approvals that
// have ended, and those that are detached.

// A ListedCall is a call in such a list.
type ListedCall struct {
	Journal Journal
	Call    snapshot.Call
	Cursor  string // to go on after this one
}

func cursorOf(key, session string) string {
	return base64.RawURLEncoding.EncodeToString([]byte(key + " " + session))
}

// readCursor returns the key and the session of a cursor, which may be empty.
func readCursor(cursor, prefix string) (key, session string, _ error) {
	position, err := base64.RawURLEncoding.DecodeString(cursor)
	key, session, ok := strings.Cut(string(position), " ")
	if cursor != "" && (err != nil || !ok || !strings.HasPrefix(key, prefix)) {
		return "", "", effect.Reject{Code: effect.Invalid, Message: "that is not a cursor of this list"}
	}
	return key, session, nil
}

// approvalsIn returns the prefix of the keys of the approvals that have ended in a state.
func approvalsIn(state snapshot.HoldState) string { return KeyApproval + string(state) + "/" }

// noteApprovals lists the approvals that a step has ended. A call can be held again, so
// its own record does not keep them.
func noteApprovals(es *entries, before snapshot.Snapshot, f *snapshot.Facts) {
	note := func(call *snapshot.Call) {
		if h := &call.Hold; h.Kind != snapshot.HoldApproval || h.State == snapshot.HoldPending {
			return
		}
		for was := range before.Pending() {
			if was.ID == call.ID {
				key := Key(numbered(approvalsIn(call.Hold.State), call.Hold.AskedAt)+"/", call.ID)
				es.add(entry{key, &snapshot.Call{ID: call.ID, Run: call.Run, Hold: call.Hold}, true})
			}
		}
	}
	for call := range each(f.Calls) {
		note(call)
	}
	for x := range each(f.Detached) {
		note(&x.Call)
	}
	for step := range each(f.Steps) {
		note(&step.Call)
	}
}

// A CallQuery chooses the calls that wait for a person, or the approvals that have ended in a state.
type CallQuery struct {
	Namespace, After string

	State snapshot.HoldState // pending, if it is empty

	Session   string // only in this session
	Principal string // only in the sessions that have had an input from this principal

	From snapshot.Time // a list of all sessions skips the calls that were held earlier
}

// Calls iterates once over the calls that a query chooses, oldest first. With a principal
// they come session by session.
func Calls(ctx context.Context, backend store.Backend, q CallQuery) iter.Seq2[ListedCall, error] {
	return func(yield func(ListedCall, error) bool) {
		prefix := KeyHeld
		if q.State != "" && q.State != snapshot.HoldPending {
			prefix = approvalsIn(q.State)
		}
		key, session, err := readCursor(q.After, prefix)
		if err != nil {
			yield(ListedCall{}, err)
			return
		}
		emit := func(ref store.Ref, record store.Record, err error) bool {
			listed := ListedCall{Journal: Journal{backend, ref}, Cursor: cursorOf(record.Key, ref.Name)}
			if err == nil {
				err = listed.Journal.Decoder().Record(ctx, record, &listed.Call)
			}
			return yield(listed, err)
		}
		if q.Session == "" && q.Principal == "" {
			if key == "" && q.From > 0 {
				key = numbered(prefix, q.From)
			}
			req := store.ListRequest{Namespace: q.Namespace, Prefix: prefix, AfterKey: key, AfterRef: store.Ref{Namespace: q.Namespace, Name: session}}
			for listing, err := range List(ctx, backend, req) {
				if !emit(listing.Ref, listing.Record, err) {
					return
				}
			}
			return
		}
		within := func(j Journal) bool {
			if head, err := j.Head(ctx); err != nil || head.Seq == 0 { // which also hides an unfinished import
				return err == nil || emit(j.Ref, store.Record{}, err)
			}
			for record, err := range j.Records(ctx, prefix) {
				if (err != nil || j.Ref.Name != session || record.Key > key) && !emit(j.Ref, record, err) {
					return false
				}
			}
			return true
		}
		first := Journal{backend, store.Ref{Namespace: q.Namespace, Name: cmp.Or(q.Session, session)}}
		if first.Ref.Name != "" && !within(first) || q.Session != "" {
			return
		}
		for row, err := range Find(ctx, backend, Query{Namespace: q.Namespace, Principal: q.Principal, After: session}) {
			if err != nil && !emit(row.Journal.Ref, store.Record{}, err) || err == nil && !within(row.Journal) {
				return
			}
		}
	}
}

func hasBackground(s snapshot.Snapshot) bool {
	for x := range s.Detached() {
		if x.Call.Stage != snapshot.StageDone {
			return true
		}
	}
	return false
}

// Background iterates once over a namespace's unfinished detached calls, session by session.
func Background(ctx context.Context, backend store.Backend, namespace, after string) iter.Seq2[ListedCall, error] {
	return func(yield func(ListedCall, error) bool) {
		last, session, err := readCursor(after, KeyDetached)
		if err != nil {
			yield(ListedCall{}, err)
			return
		}
		within := func(ref store.Ref, err error) bool {
			j := Journal{backend, ref}
			var s snapshot.Snapshot
			if err == nil {
				s, err = j.Glance(ctx)
			}
			if err != nil {
				return yield(ListedCall{Journal: j}, err)
			}
			for _, x := range slices.Collect(s.Detached()) {
				// A session's call ids are numbered, so the longer of two is the later.
				key := KeyDetached + x.Call.ID
				fresh := ref.Name != session || cmp.Or(cmp.Compare(len(key), len(last)), cmp.Compare(key, last)) > 0
				if fresh && x.Call.Stage != snapshot.StageDone && !yield(ListedCall{j, x.Call, cursorOf(key, ref.Name)}, nil) {
					return false
				}
			}
			return true
		}
		req := store.ListRequest{Namespace: namespace, Prefix: keyBackground}
		if session != "" {
			if req.AfterKey, req.AfterRef = keyBackground, (store.Ref{Namespace: namespace, Name: session}); !within(req.AfterRef, nil) {
				return
			}
		}
		for listing, err := range List(ctx, backend, req) {
			if !within(listing.Ref, err) {
				return
			}
		}
	}
}
