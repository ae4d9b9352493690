package pawl

import (
	"context"
	"encoding/base64"
	"iter"
	"strings"

	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/internal/journal"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store"
)

// An Overview is a session and its current or latest run.
type Overview struct {
	Session snapshot.Session
	Run     snapshot.Run
}

// Sessions iterates over the namespace's sessions whose id is greater than
// after, in order of id. A sub-agent's has a Parent. It reads no turns.
func (a *Agent) Sessions(ctx context.Context, after string) iter.Seq2[Overview, error] {
	return a.overviews(ctx, journal.KeySession, after)
}

// Active is [Agent.Sessions] for those with a run under way.
func (a *Agent) Active(ctx context.Context, after string) iter.Seq2[Overview, error] {
	return a.overviews(ctx, journal.KeyActive, after)
}

func (a *Agent) overviews(ctx context.Context, key, after string) iter.Seq2[Overview, error] {
	return func(yield func(Overview, error) bool) {
		req := store.ListRequest{Namespace: a.namespace, Prefix: key}
		if after != "" {
			req.AfterKey, req.AfterRef = key, store.Ref{Namespace: a.namespace, Name: after}
		}
		var damage error // comes last, so that it hides no other session
		for listing, err := range journal.List(ctx, a.backend(), req) {
			var o Overview
			if err == nil {
				o, err = overview(ctx, journal.Journal{Backend: a.backend(), Ref: listing.Ref})
			}
			switch {
			case journal.Unreadable(err):
				damage = err
			case err != nil:
				yield(Overview{}, err)
				return
			case o.Session.Version != 0 && !yield(o, nil): // zero if it was deleted meanwhile
				return
			}
		}
		if damage != nil {
			yield(Overview{}, damage)
		}
	}
}

func overview(ctx context.Context, j journal.Journal) (Overview, error) {
	head, err := j.Head(ctx)
	o := Overview{Session: head.Session, Run: snapshot.Run{Phase: snapshot.Idle}}
	if err == nil && o.Session.Run != "" {
		_, err = j.Read(ctx, journal.Key(journal.KeyRun, o.Session.Run), &o.Run)
	}
	if head.Parts > 0 && o.Run.Phase == snapshot.Invoking {
		o.Run.Phase = snapshot.Streaming
	}
	return o, err
}

// A Pending is a call that waits for a person.
type Pending struct {
	Namespace string
	Session   string
	Call      snapshot.Call
	Cursor    string // for [Agent.Pending], to go on after this one
}

// Pending iterates over the namespace's calls that wait for a person, oldest
// first, from the start or after a cursor. It reads no turns.
func (a *Agent) Pending(ctx context.Context, after string) iter.Seq2[Pending, error] {
	return func(yield func(Pending, error) bool) {
		position, err := base64.RawURLEncoding.DecodeString(after)
		key, session, ok := strings.Cut(string(position), " ")
		if after != "" && (err != nil || !ok || !strings.HasPrefix(key, journal.KeyHeld)) {
			yield(Pending{}, reject(effect.Invalid, "that is not the cursor of a pending call"))
			return
		}
		req := store.ListRequest{Namespace: a.namespace, Prefix: journal.KeyHeld, AfterKey: key, AfterRef: store.Ref{Namespace: a.namespace, Name: session}}
		var unreadable error // comes last, so that it hides no other call
		for listing, err := range journal.List(ctx, a.backend(), req) {
			p := Pending{
				Namespace: a.namespace, Session: listing.Ref.Name,
				Cursor: base64.RawURLEncoding.EncodeToString([]byte(listing.Record.Key + " " + listing.Ref.Name)),
			}
			if err == nil {
				err = journal.Journal{Backend: a.backend(), Ref: listing.Ref}.Decoder().Record(ctx, listing.Record, &p.Call)
			}
			if journal.Unreadable(err) {
				unreadable = err
			} else if expired := err == nil && p.Call.Hold.ExpiresAt <= now(); !expired && !yield(p, err) || err != nil {
				return
			}
		}
		if unreadable != nil {
			yield(Pending{}, unreadable)
		}
	}
}
