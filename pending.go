package pawl

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"slices"
	"time"

	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/fsm"
	"github.com/pawl/pawl/internal/journal"
	"github.com/pawl/pawl/snapshot"
)

// A Pending is a call that waits for a person, or one in a list of other calls.
type Pending struct {
	Namespace string
	Session   string
	Call      snapshot.Call
	Cursor    string // to go on after this one, in the list that it came from

	// Agent is the name of the run's agent. [MayDecide] gets the name that it has today.
	Agent string

	// Blocked says why this agent would not run the call if it were approved, as when its
	// tool has changed since. It is set only in a list, and is empty if the call would run.
	Blocked string
}

// Pending iterates over the namespace's calls that wait for a person, oldest
// first, from the start or after a cursor. It reads no turns.
func (a *Agent) Pending(ctx context.Context, after string) iter.Seq2[Pending, error] {
	calls := journal.Calls(ctx, a.backend(), journal.CallQuery{Namespace: a.namespace, After: after})
	return a.listCalls(ctx, calls, func(call *snapshot.Call) bool { return !fsm.Expired(call.Hold, now()) })
}

// Detached iterates over the namespace's detached calls that have not ended, session by
// session, from the start or after a cursor. It reads no turns.
func (a *Agent) Detached(ctx context.Context, after string) iter.Seq2[Pending, error] {
	return a.listCalls(ctx, journal.Background(ctx, a.backend(), a.namespace, after), func(*snapshot.Call) bool { return true })
}

// An ApprovalQuery chooses the approvals that meet all the conditions that are set. The
// zero ApprovalQuery chooses all that are pending.
type ApprovalQuery struct {
	// State is pending by default. It may also be approved, denied, expired, cancelled or
	// superseded.
	State snapshot.HoldState

	// Requester is the principal whose run asked for the approval.
	Requester string

	Session string
	Run     string

	// Since chooses the approvals that were asked for at that time or later.
	Since time.Time

	// After continues a list from a [Pending.Cursor] of the same query.
	After string
}

var approvalStates = []snapshot.HoldState{
	snapshot.HoldPending, snapshot.HoldApproved, snapshot.HoldDenied, snapshot.HoldExpired, snapshot.HoldCancelled, snapshot.HoldSuperseded,
}

// Approvals iterates over the namespace's calls whose approval a query chooses. They
// come oldest first, or session by session if the query has a Requester. Each call has
// that approval as its Hold. A sub-agent's approval is listed with its parent while it
// is pending, and then in its own session.
func (a *Agent) Approvals(ctx context.Context, q ApprovalQuery) iter.Seq2[Pending, error] {
	query := journal.CallQuery{Namespace: a.namespace, State: q.State, After: q.After, Session: q.Session, Principal: q.Requester}
	if q.Since.Unix() > 0 {
		query.From = snapshot.TimeOf(q.Since)
	}
	var err error
	if !slices.Contains(approvalStates, cmp.Or(q.State, snapshot.HoldPending)) {
		err = reject(effect.Invalid, "the state must be pending, approved, denied, expired, cancelled or superseded")
	} else if q.Session != "" {
		err = a.Session(q.Session).invalid
	}
	if err != nil {
		return func(yield func(Pending, error) bool) { yield(Pending{}, err) }
	}
	return a.listCalls(ctx, journal.Calls(ctx, a.backend(), query), func(call *snapshot.Call) bool {
		h := &call.Hold
		return h.Kind == snapshot.HoldApproval && (h.State != snapshot.HoldPending || !fsm.Expired(*h, now())) &&
			h.AskedAt >= query.From && cmp.Or(q.Requester, h.AskedBy) == h.AskedBy && cmp.Or(q.Run, call.Run) == call.Run
	})
}

// CancelApprovals cancels every call that waits for an approval which the requester's
// runs have asked for, and returns how many it cancelled. Leave the cancellation's Call
// empty. If the approval is for a step or for a sub-agent's call, the whole call that
// it is part of ends.
func (a *Agent) CancelApprovals(ctx context.Context, requester string, c Cancellation) (cancelled int, _ error) {
	if requester == "" || c.Call != "" {
		return 0, reject(effect.Invalid, "name a requester, and no call")
	}
	var errs []error
	for p, err := range a.Approvals(ctx, ApprovalQuery{Requester: requester}) {
		if c.Call = p.Call.RootID(); err == nil {
			err = a.session(p.Session).Cancel(ctx, c)
		}
		if err == nil {
			cancelled++
		} else if !errors.Is(err, effect.Decided) { // it has ended meanwhile
			errs = append(errs, err)
		}
	}
	return cancelled, errors.Join(errs...)
}

// listCalls yields the chosen ones of some calls. One session that cannot be read hides no
// other: its error comes last.
func (a *Agent) listCalls(ctx context.Context, calls iter.Seq2[journal.ListedCall, error], chosen func(*snapshot.Call) bool) iter.Seq2[Pending, error] {
	return func(yield func(Pending, error) bool) {
		var unreadable journal.Skipped
		for listed, err := range calls {
			if err == nil && !chosen(&listed.Call) {
				continue
			}
			p := Pending{Namespace: a.namespace, Session: listed.Journal.Ref.Name, Call: listed.Call, Cursor: listed.Cursor}
			if err == nil {
				err = a.describe(ctx, listed.Journal, &p)
			}
			if !unreadable.Add(err) && (!yield(p, err) || err != nil) {
				return
			}
		}
		if err := unreadable.Err(); err != nil {
			yield(Pending{}, err)
		}
	}
}

// describe fills in what a list's own record of a call leaves out.
func (a *Agent) describe(ctx context.Context, j journal.Journal, p *Pending) error {
	if p.Call.Name == "" {
		call, _, err := j.Call(ctx, p.Call.ID)
		if err != nil {
			return err
		}
		call.ID, call.Run, call.Hold = p.Call.ID, p.Call.Run, p.Call.Hold
		p.Call = call
	}
	origin, err := j.Origin(ctx, &p.Call)
	if p.Agent = origin.Config.Agent; err == nil && p.Call.Hold.State == snapshot.HoldPending {
		p.Blocked, err = a.host.Blocked(ctx, j, p.Call)
	}
	return err
}
