package runview

import (
	"context"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/internal/feed"
)

// CatchUp shows a new view all that a session's live branch holds now. It returns the
// cursor from which a feed has the rest.
func (v *View) CatchUp(ctx context.Context, session *pawl.Session) (at feed.Cursor, err error) {
	f := feed.Open(session, at)
	defer f.Close()
	err = f.Next(ctx, func(event feed.Event) {
		at = event.Cursor
		v.Take(event)
	})
	return at, err
}

// AtRest reports whether the session, as the view last saw it, has no run to go on with, or
// one that is [Held]. Its detached calls may be working still.
func (v *View) AtRest() bool {
	return v.latest != nil && (v.latest.Held || !v.latest.Phase.Active() && len(v.latest.Waiting) == 0)
}

// Asks returns the open asks that the run under way waits for, as the view last saw them.
func (v *View) Asks() (asks []Ask) {
	if v.latest == nil {
		return nil
	}
	for _, pending := range v.latest.Pending {
		if c := v.calls[rootOf(pending.ID)]; c != nil && !c.finished && c.asked.ID == pending.ID {
			asks = append(asks, Ask{Call: c.ID, Pending: pending})
		}
	}
	return asks
}
