package server

import (
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/internal/agent"
	"github.com/pawl/pawl/internal/journal"
	"github.com/pawl/pawl/internal/view"
	"github.com/pawl/pawl/snapshot"
)

// This file serves the routes that are about many sessions.

// filters refuses a query that cannot be read whole: to leave a filter out would
// answer for everyone.
func (x *exchange) filters() (url.Values, error) {
	given, err := url.ParseQuery(x.r.URL.RawQuery)
	if err != nil {
		return nil, invalid(`the query cannot be read; write ";" as %%3B and "%%" as %%25`)
	}
	return given, nil
}

func (x *exchange) sessions() error {
	given, err := x.filters()
	if err != nil {
		return err
	}
	q := pawl.SessionQuery{
		Principal: given.Get("principal"), Agent: given.Get("agent"), Phase: snapshot.Phase(given.Get("phase")),
		Prefix: given.Get("prefix"), After: given.Get("after"),
	}
	if !printable(q.After) {
		return invalid("after must be the id of a session, or the last page's next")
	}
	if q.Newest, err = x.newest(); err != nil {
		return err
	}
	return page(x, "sessions", x.agent.FindSessions(x.ctx, q), func(f pawl.SessionInfo) (any, string, error) {
		if f.Status == pawl.StatusUnreadable {
			x.skip(f.Session.ID, errors.New(f.Reason))
			return nil, "", nil
		}
		if !x.may(Read, f.Session.ID) {
			return nil, "", nil
		}
		return struct {
			view.Summary
			Total     snapshot.Usage     `json:"total_usage"`
			Principal string             `json:"principal,omitzero"`
			Status    pawl.SessionStatus `json:"status,omitzero"`
			Stranded  string             `json:"stranded,omitzero"`
		}{view.SummaryOf(f.Session, f.Run), f.TotalUsage, f.Principal, f.Status, withoutResolver(f.Reason)}, f.Cursor, nil
	})
}

// withoutResolver cuts a reason short of a resolver's own text.
func withoutResolver(reason string) string {
	if unresolved := agent.ErrUnresolved.Error(); strings.Contains(reason, unresolved) {
		return unresolved
	}
	return reason
}

func (x *exchange) usage() error {
	given, err := x.filters()
	if err != nil {
		return err
	}
	q := pawl.UsageQuery{
		By: pawl.Grouping(given.Get("by")), Principal: given.Get("principal"),
		Sessions: func(id string) bool { return x.may(Read, id) },
	}
	for name, day := range map[string]*time.Time{"since": &q.Since, "until": &q.Until} {
		if *day, err = time.Parse(time.DateOnly, given.Get(name)); err != nil && given.Get(name) != "" {
			return invalid("%s must be a day, such as 2026-12-01", name)
		}
	}
	totals, err := x.agent.Usage(x.ctx, q)
	if journal.Unreadable(err) {
		x.skipAll(err)
	} else if err != nil {
		return err
	}
	return x.respondList(map[string]any{"usage": totals})
}

// skip notes that a list has gone past a session which cannot be read.
func (x *exchange) skip(session string, err error) {
	if slices.Contains(x.skipped, session) {
		return
	}
	if x.log(err); session != "" {
		x.skipped = append(x.skipped, session)
	}
}

// skipAll is skip for each of the errors that a list has joined.
func (x *exchange) skipAll(err error) {
	for _, err := range journal.Split(err) {
		x.skip(journal.DamagedRef(err).Name, err)
	}
}

// respondList adds to a response the skipped sessions that the caller may know of.
func (x *exchange) respondList(response map[string]any) error {
	if named := slices.DeleteFunc(x.skipped, func(id string) bool { return !x.may(Read, id) }); len(named) > 0 {
		response["unreadable"] = named
	}
	return x.respond(http.StatusOK, response)
}
