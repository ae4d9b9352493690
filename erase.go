package pawl

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/internal/journal"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/store"
)

// An Erasure says whom [Agent.ErasePrincipal] erases.
type Erasure struct {
	Principal string
	Shared    bool // also the sessions that another principal began and this one joined
}

// Erased names the sessions that [Agent.ErasePrincipal] found.
type Erased struct {
	Sessions []string // that were removed, each with its sub-agents'
	Shared   []string // that were left, and still hold the principal's name and inputs
}

// ErasePrincipal removes from the namespace the sessions that a principal began, their
// memory (of memory.PerPrincipal) and their default mode. Runs that are not over are
// aborted. What they spent stays in [Agent.Usage], under no principal and no session.
//
// Stop taking the principal's inputs first. It is safe to stop at any point, and to
// repeat. A session that fails holds up no other, and the result is valid with an error.
func (a *Agent) ErasePrincipal(ctx context.Context, e Erasure) (Erased, error) {
	if e.Principal == "" {
		return Erased{}, reject(effect.Invalid, "name the principal to erase")
	}
	var erased Erased
	var errs []error
	var unreadable journal.Skipped
	var owned []journal.Row
	erase := func(row journal.Row) {
		if err := a.session(row.Session.ID).abortAndErase(ctx, row); err != nil {
			errs = append(errs, fmt.Errorf("erasing session %q: %w", row.Session.ID, err))
		} else {
			erased.Sessions = append(erased.Sessions, row.Session.ID)
		}
	}
	for row, err := range journal.Find(ctx, a.backend(), journal.Query{Namespace: a.namespace, Principal: e.Principal}) {
		switch {
		case unreadable.Add(err):
		case err != nil:
			errs = append(errs, err)
		case row.Session.Parent.Session != "": // it goes with its parent
		case row.Principal != e.Principal && !e.Shared:
			erased.Shared = append(erased.Shared, row.Session.ID)
		case isOwned(ctx, row):
			owned = append(owned, row)
		default:
			erase(row)
		}
	}
	// Ending one of these any sooner would give its place to a queued run of the principal's.
	for _, row := range owned {
		erase(row)
	}
	slices.Sort(erased.Sessions)
	// These come last, since the runs could still write to them.
	errs = append(errs, unreadable.Err(), journal.Forget(ctx, a.backend(), a.namespace, e.Principal))
	if scrubber, ok := a.backend().(store.Scrubber); ok {
		errs = append(errs, scrubber.Scrub(ctx))
	}
	return erased, errors.Join(errs...)
}

// isOwned reports whether a live process is known to be driving the session.
func isOwned(ctx context.Context, row journal.Row) bool {
	if !row.Run.Phase.Active() {
		return false
	}
	leased, _, _ := journal.Leased(ctx, row.Journal.Backend, []store.Ref{row.Journal.Ref}) // erasing it meets a failure again
	return leased[0]
}

// abortAndErase makes a live owner let go of the session. It need not wait for the
// run to end, since nothing runs once it has the leases.
func (s *Session) abortAndErase(ctx context.Context, row journal.Row) error {
	if row.Run.Phase.Active() {
		err := s.send(ctx, signal.Abort{At: now(), Run: row.Run.ID, Withdraw: true})
		if _, over := errors.AsType[effect.Reject](err); !over && unlessDamaged(err) != nil {
			return err
		}
	}
	return s.remove(ctx, true, func(family []journal.Journal) error { return s.keepUsage(ctx, family) })
}
