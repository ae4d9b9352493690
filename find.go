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

// A SessionQuery chooses the sessions that meet all the conditions that are set. The
// zero SessionQuery chooses them all, in order of id.
type SessionQuery struct {
	// Principal chooses the sessions that have had an input from this principal.
	Principal string

	// Agent chooses the sessions whose current or latest run is this agent's.
	Agent string

	// Phase chooses the sessions whose current or latest run is in this phase.
	Phase snapshot.Phase

	// Prefix chooses the sessions whose id starts with it.
	Prefix string

	// Newest puts the most recently created session first.
	Newest bool

	// After continues a list from a [SessionInfo.Cursor]. That must come from a query with
	// the same order.
	After string
}

// SessionInfo describes a session that [Agent.FindSessions] found.
type SessionInfo struct {
	Overview

	// Principal began the session, by being the first principal to send it an input.
	Principal string

	// TotalUsage is what all the session's runs have spent; see [Session.Usage].
	TotalUsage snapshot.Usage

	// Pending holds the calls that a person can decide now.
	Pending []snapshot.Call

	// Status is empty if the session has no run under way, waiting or scheduled, and no
	// detached call.
	Status SessionStatus

	// Reason explains [StatusStranded] and [StatusUnreadable].
	Reason string

	// Cursor continues the list after this session; see [SessionQuery.After]. If the list
	// is in order of id, it is the session's id.
	Cursor string
}

// SessionStatus says what a session with unfinished work is doing or waiting for.
type SessionStatus string

// The statuses.
const (
	// StatusRunning means that a live process owns the session.
	StatusRunning SessionStatus = "running"

	// StatusQueued means that the session is due, and waits its turn for an owner.
	StatusQueued SessionStatus = "queued"

	// StatusScheduled means that the session waits for a time, or until then for a
	// completion.
	StatusScheduled SessionStatus = "scheduled"

	// StatusHeld means that the session waits for a person.
	StatusHeld SessionStatus = "held"

	// StatusStranded means that nobody owns the session, and that this agent's Serve would
	// pass it by.
	StatusStranded SessionStatus = "stranded"

	// StatusUnknown means that the session is running or queued, but the store cannot tell
	// which.
	StatusUnknown SessionStatus = "unknown"

	// StatusUnreadable marks a session that is damaged, or was written by a newer
	// release, and so may or may not meet the query. Only its ID is known.
	StatusUnreadable SessionStatus = "unreadable"
)

// FindSessions iterates over the namespace's sessions that a query chooses, including
// those of sub-agents. Its cost grows only with the sessions that it yields, and it
// reads no turns. A session that cannot be read does not end the list: it has
// [StatusUnreadable], and its error comes last.
func (a *Agent) FindSessions(ctx context.Context, q SessionQuery) iter.Seq2[SessionInfo, error] {
	query := journal.Query{
		Namespace: a.namespace, Principal: q.Principal, Agent: q.Agent, Phase: q.Phase, Prefix: q.Prefix, Newest: q.Newest, After: q.After,
	}
	return func(yield func(SessionInfo, error) bool) {
		var unreadable journal.Skipped
		named := map[store.Ref]bool{}
		for row, err := range journal.Find(ctx, a.backend(), query) {
			f := SessionInfo{Overview: Overview{row.Session, row.Run}, Principal: row.Principal, TotalUsage: row.Total, Cursor: row.Cursor}
			if err == nil && (f.Run.Phase.Active() || f.Session.WakeAt != 0 || row.Detached) {
				err = a.explain(ctx, row.Journal, &f)
			}
			if ref := row.Journal.Ref; journal.Unreadable(err) {
				if named[ref] {
					continue
				}
				named[ref] = unreadable.Add(err)
				f = SessionInfo{Overview: Overview{Session: snapshot.Session{ID: ref.Name}}, Status: StatusUnreadable, Reason: err.Error(), Cursor: row.Cursor}
				err = nil
			}
			if !yield(f, err) || err != nil {
				return
			}
		}
		if err := unreadable.Err(); err != nil {
			yield(SessionInfo{}, err)
		}
	}
}

// explain sets the status of an unfinished session, and its pending calls.
func (a *Agent) explain(ctx context.Context, j journal.Journal, f *SessionInfo) error {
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
