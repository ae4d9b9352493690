package server

import (
	"errors"
	"iter"
	"net/http"
	"slices"
	"time"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/internal/journal"
	"github.com/pawl/pawl/internal/view"
	"github.com/pawl/pawl/snapshot"
)

// This file serves the routes that read, list and cancel calls.

func (x *exchange) call() error {
	record, err := x.session.Call(x.ctx, x.r.PathValue("call"))
	if err != nil {
		return err
	}
	return x.respond(http.StatusOK, view.WithSteps(record.Call, slices.Values(record.Steps)))
}

func (x *exchange) pending() error {
	return x.listCalls("pending", x.agent.Pending(x.ctx, x.r.URL.Query().Get("after")), view.CallOf)
}

func (x *exchange) detached() error {
	return x.listCalls("detached", x.agent.Detached(x.ctx, x.r.URL.Query().Get("after")), view.CallOf)
}

func (x *exchange) approvals() error {
	given, err := x.filters()
	if err != nil {
		return err
	}
	q := pawl.ApprovalQuery{
		State: snapshot.HoldState(given.Get("state")), Requester: given.Get("requester"),
		Session: given.Get("session"), Run: given.Get("run"), After: given.Get("after"),
	}
	if q.Since, err = time.Parse(time.RFC3339, given.Get("since")); err != nil && given.Get("since") != "" {
		return invalid("since must be a time, such as 2026-12-01T09:00:00Z")
	}
	return x.listCalls("approvals", x.agent.Approvals(x.ctx, q), view.ApprovalOf)
}

func (x *exchange) listCalls(key string, calls iter.Seq2[pawl.Pending, error], show func(snapshot.Call) view.Call) error {
	return page(x, key, calls, func(p pawl.Pending) (any, string, error) {
		if !x.may(Read, p.Session) {
			return nil, "", nil
		}
		call := show(p.Call).Listed(p.Call.Hold)
		call.Session, call.Run, call.Agent, call.Blocked = p.Session, p.Call.Run, p.Agent, withoutResolver(p.Blocked)
		if call.DecidedBy != "" && !x.may(Inspect, p.Session) {
			call.DecidedBy = ""
		}
		return call, p.Cursor, nil
	})
}

func (x *exchange) cancel() error {
	if err := x.notFromAForm(); err != nil {
		return err
	}
	var body struct {
		Reason string `json:"reason"`
	}
	if x.r.ContentLength != 0 {
		if err := x.decode(&body, true); err != nil {
			return err
		}
	}
	snap, err := x.decidable()
	if err != nil {
		return err
	}
	id := x.r.PathValue("call")
	run := x.session.Run(snap.Session().Run)
	if _, detached := snap.DetachedCall(id); detached {
		run = x.session.Outcome(id)
	}
	return x.accepted(run, x.session.Cancel(x.ctx, pawl.Cancellation{Call: id, By: x.caller.Principal, Reason: body.Reason}))
}

// cancelApprovals is [pawl.Agent.CancelApprovals] for only the sessions in which the caller
// may cancel.
func (x *exchange) cancelApprovals() error {
	var body struct {
		Requester string `json:"requester"`
		Reason    string `json:"reason"`
	}
	if err := x.decode(&body, true); err != nil {
		return err
	}
	if body.Requester == "" {
		return invalid("name the requester whose approvals to cancel")
	}
	cancelled := 0
	for p, err := range x.agent.Approvals(x.ctx, pawl.ApprovalQuery{Requester: body.Requester}) {
		if err == nil {
			if x.need(Cancel, p.Session) != nil {
				continue
			}
			err = x.agent.Session(p.Session).Cancel(x.ctx, pawl.Cancellation{Call: p.Call.RootID(), By: x.caller.Principal, Reason: body.Reason})
		}
		switch {
		case err == nil:
			cancelled++
		case journal.Unreadable(err):
			x.skipAll(err)
		case !errors.Is(err, effect.Decided) && !errors.Is(err, effect.Unknown): // or it has moved on meanwhile
			return err
		}
	}
	return x.respondList(map[string]any{"cancelled": cancelled})
}
