package pawl

import (
	"context"
	"iter"
	"slices"

	"github.com/pawl/pawl/fsm"
	"github.com/pawl/pawl/internal/journal"
	"github.com/pawl/pawl/internal/owner"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store"
)

// A Query chooses sessions: those that meet all the conditions that are set. The zero
// Query chooses them all, in order of id.
type Query struct {
	Principal string         // it has had an input from this principal
	Agent     string         // its current or latest run is this agent's
	Phase     snapshot.Phase // that run is in this phase
	Prefix    string         // its id starts with this

	Newest bool   // the latest to be created comes first
	After  string // a [Found.Cursor] from a query with the same order, to go on from there
}

// Found is a session that a [Query] chose.
type Found struct {
	Overview

	Principal string          // who began it: the first principal to send an input
	Total     snapshot.Usage  // of all its runs; see [Session.Usage]
	Pending   []snapshot.Call // that a person can decide now
	Status    Status          // empty if it has no run under way, waiting or scheduled, and no detached call
	Reason    string          // for StatusStranded and StatusUnreadable
	Cursor    string          // in order of id, that id
}

// Status says what a session that is not at rest is waiting for.
type Status string

// The statuses.
const (
	StatusRunning   Status = "running"   // a live process owns it
	StatusQueued    Status = "queued"    // it is due, and waits its turn for an owner
	StatusScheduled Status = "scheduled" // it waits for a time, or until then for a completion
	StatusHeld      Status = "held"      // it waits for a person
	StatusStranded  Status = "stranded"  // nobody owns it, and this agent's Serve would pass it by
	StatusUnknown   Status = "unknown"   // it is running or queued, but the store cannot tell which

	// StatusUnreadable marks a session that is damaged, or was written by a newer
	// release, and so may or may not meet the query. Only its ID is known.
	StatusUnreadable Status = "unreadable"
)

// Find iterates over the namespace's sessions that a query chooses, those of sub-agents
// included. It costs what it yields, and reads no turns. A session that cannot be read
// hides no other: it has StatusUnreadable, and its error comes last.
func (a *Agent) Find(ctx context.Context, q Query) iter.Seq2[Found, error] {
	query := journal.Query{
		Namespace: a.namespace, Principal: q.Principal, Agent: q.Agent, Phase: q.Phase, Prefix: q.Prefix, Newest: q.Newest, After: q.After,
	}
	return func(yield func(Found, error) bool) {
		var unreadable journal.Skipped
		named := map[store.Ref]bool{}
		for row, err := range journal.Find(ctx, a.backend(), query) {
			f := Found{Overview: Overview{row.Session, row.Run}, Principal: row.Principal, Total: row.Total, Cursor: row.Cursor}
			if err == nil && (f.Run.Phase.Active() || f.Session.WakeAt != 0 || row.Detached) {
				err = a.explain(ctx, row.Journal, &f)
			}
			if ref := row.Journal.Ref; journal.Unreadable(err) {
				if named[ref] {
					continue
				}
				named[ref] = unreadable.Add(err)
				f = Found{Overview: Overview{Session: snapshot.Session{ID: ref.Name}}, Status: StatusUnreadable, Reason: err.Error(), Cursor: row.Cursor}
				err = nil
			}
			if !yield(f, err) || err != nil {
				return
			}
		}
		if err := unreadable.Err(); err != nil {
			yield(Found{}, err)
		}
	}
}

// explain sets the status of an unfinished session, and its pending calls.
func (a *Agent) explain(ctx context.Context, j journal.Journal, f *Found) error {
	s, err := j.Glance(ctx)
	if err != nil {
		return err
	}
	session, child := s.Session(), s.Session().Parent.Session != ""
	hasRun := owner.HasNext(s)
	works := hasRun && !s.Held() || len(fsm.DetachedWork(s)) > 0
	if !hasRun && !works && session.WakeAt == 0 { // it has ended since its row was read
		return nil
	}
	pending := slices.Collect(s.Pending())
	if !child { // a sub-agent's are decided on its parent, which keeps their time too
		pending = slices.DeleteFunc(pending, func(call snapshot.Call) bool { return fsm.Expired(call.Hold, now()) })
		f.Pending = append(f.Pending, pending...)
	}
	leased, known, err := journal.Leased(ctx, j.Backend, []store.Ref{j.Ref})
	if err != nil {
		return err
	}
	if leased[0] && works {
		f.Status = StatusRunning
		return nil
	}
	if why := a.host.Strands(ctx, j, s); why != nil {
		f.Status, f.Reason = StatusStranded, why.Error()
		return ctx.Err()
	}
	due := len(s.Tickets()) > 0 || session.WakeAt != 0 && session.WakeAt <= now()
	if !works && len(pending) > 0 && (s.Held() || !due) {
		f.Status = StatusHeld
		return nil
	}
	dormant, err := j.Dormant(ctx)
	switch {
	case dormant && !child && !leased[0]:
		f.Status, f.Reason = StatusStranded, "it was imported, and does nothing until it is resumed by name"
	case !due:
		f.Status = StatusScheduled
	case known:
		f.Status = StatusQueued
	default:
		f.Status = StatusUnknown
	}
	return err
}
