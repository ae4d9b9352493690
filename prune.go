package pawl

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/pawl/pawl/internal/journal"
	"github.com/pawl/pawl/internal/retention"
	"github.com/pawl/pawl/snapshot"
)

const defaultRetention = 7 * 24 * time.Hour

// Retention says what [Agent.Prune] may drop.
type Retention struct {
	Before        time.Time // nothing newer is dropped; the default is 7 days ago
	AllNamespaces bool      // and not only the agent's
}

// Pruned counts what [Agent.Prune] did.
type Pruned struct {
	Sessions             int // that lost anything
	Commits, Runs, Turns int // that were dropped

	Busy   int // sessions left for later because they were in use
	Unread int // and because a consumer is behind
}

// Prune raises the floor of each session: it drops the old signals, and the
// runs that a revision invalidated, with their turns, calls, files and
// sub-agents. Replay then starts at the floor. The live branch, other branches,
// receipts, idempotency keys, a run with a call of unknown outcome or an unfinished
// detached call, scheduled inputs, and all that a consumer has not read stay,
// and so do all totals of usage. What is left of a
// killed import goes. It also indexes the sessions that the first release wrote,
// which makes [Agent.FindSessions] quick.
//
// A session that has had nothing since r.Before is pruned at once. Any other is
// marked, and pruned up to the mark by the first call for which that is old
// enough. So call it regularly, such as daily. It is safe to stop at any point.
// A session that fails holds up no other, and the counts are valid with an error.
func (a *Agent) Prune(ctx context.Context, r Retention) (Pruned, error) {
	if r.Before.IsZero() {
		r.Before = time.Now().Add(-defaultRetention)
	}
	var total Pruned
	var unreadable journal.Skipped
	errs := []error{journal.DiscardImports(ctx, a.backend(), a.namespace, r.AllNamespaces)}
	for j, err := range journal.Sessions(ctx, a.backend(), journal.Filter{Namespace: a.namespace, AllNamespaces: r.AllNamespaces}) {
		if unreadable.Add(err) {
			continue
		}
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return total, errors.Join(append(errs, unreadable.Err(), err)...)
		}
		dropped, err := retention.Prune(ctx, j, snapshot.TimeOf(r.Before))
		if dropped != (retention.Dropped{}) {
			total.Sessions++
		}
		total.Commits, total.Runs, total.Turns = total.Commits+dropped.Commits, total.Runs+dropped.Runs, total.Turns+dropped.Turns
		switch {
		case errors.Is(err, retention.ErrBusy):
			total.Busy++
		case errors.Is(err, retention.ErrUnread):
			total.Unread++
		case err != nil && !unreadable.Add(err):
			errs = append(errs, fmt.Errorf("pruning session %q: %w", j.Ref.Name, err))
		}
	}
	return total, errors.Join(append(errs, unreadable.Err())...)
}
