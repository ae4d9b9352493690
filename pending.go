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

	// These are set in a list. Agent is the name of the run's agent. Blocked says why
	// this agent would not run the call if it were approved, as when its tool has
	// changed since, and is otherwise empty.
	Agent   string
	Blocked string
}

// Pending iterates over the namespace's calls that wait for a person, oldest
// first, from the start or after a cursor. It reads no turns.
func (a *Agent) Pending(ctx context.Context, after string) iter.Seq2[Pending, error] {
	calls := journal.Calls(ctx, a.backend(), journal.CallQuery{Namespace: a.namespace, Prefix: journal.KeyHeld, After: after})
	return a.listCalls(ctx, calls, func(call *snapshot.Call) bool { return !fsm.Expired(call.Hold, now()) })
}

// Detached iterates over the namespace's detached calls that have not ended, session by
// session, from the start or after a cursor. It reads no turns.
func (a *Agent) Detached(ctx context.Context, after string) iter.Seq2[Pending, error] {
	return a.listCalls(ctx, journal.Background(ctx, a.backend(), a.namespace, after), func(*snapshot.Call) bool { return true })
}

// An ApprovalQuery chooses approvals. A field that is empty leaves none out, but for State.
type ApprovalQuery struct {
	State     snapshot.HoldState // pending by default; or approved, denied, expired, cancelled or superseded
	Requester string             // the principal whose run asked
	Session   string
	Run       string
	Since     time.Time // it was asked for then or later

	After string // a [Pending.Cursor] from the same query, to go on from there
}

var approvalStates = []snapshot.HoldState{
	snapshot.HoldPending, snapshot.HoldApproved, snapshot.HoldDenied, snapshot.HoldExpired, snapshot.HoldCancelled, snapshot.HoldSuperseded,
}

// Approvals iterates over the namespace's calls whose approval a query chooses, oldest
// first, or with a Requester session by session. Each has that approval as its Hold. A
// sub-agent's is listed with its parent while it is pending, and then in its own session.
func (a *Agent) Approvals(ctx context.Context, q ApprovalQuery) iter.Seq2[Pending, error] {
	query := journal.CallQuery{Namespace: a.namespace, Prefix: journal.KeyHeld, After: q.After, Session: q.Session, Principal: q.Requester}
	if q.Since.Unix() > 0 {
		query.From = snapshot.TimeOf(q.Since)
	}
	if q.State = cmp.Or(q.State, snapshot.HoldPending); q.State != snapshot.HoldPending {
		query.Prefix = journal.ApprovalsIn(q.State)
	}
	var err error
	if !slices.Contains(approvalStates, q.State) {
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

// CancelApprovals cancels every call that waits for an approval which a principal's run has
// asked for, and returns how many that was. The cancellation names no call. For the approval
// of a step or of a sub-agent's call, it is the whole call that ends.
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
