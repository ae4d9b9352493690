package pawl

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/fsm"
	"github.com/pawl/pawl/internal/journal"
	"github.com/pawl/pawl/internal/owner"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store"
)

// An Erasure says whom [Agent.ErasePrincipal] erases.
type Erasure struct {
	Principal string

	// Shared also erases the sessions that another principal began and this one joined.
	Shared bool
}

// Erased names the sessions that [Agent.ErasePrincipal] found.
type Erased struct {
	// Sessions names the sessions that were removed, each with its sub-agents' sessions.
	Sessions []string

	// Shared names the sessions that were left, and still hold the principal's name and
	// inputs.
	Shared []string
}

// ErasePrincipal removes from the namespace the sessions that a principal began, their
// memory (of memory.PerPrincipal) and their default mode. Runs that are not over are
// aborted. Their detached calls and scheduled inputs end, also in the shared sessions that
// are left. What they spent stays in [Agent.Usage], under no principal and no session.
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
			if err := a.session(row.Session.ID).cancelAllOf(ctx, e.Principal); err != nil {
				errs = append(errs, fmt.Errorf("cancelling in session %q: %w", row.Session.ID, err))
			}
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
	if !row.Run.Phase.Active() && !row.Detached {
		return false
	}
	leased, _, _ := journal.Leased(ctx, row.Journal.Backend, []store.Ref{row.Journal.Ref}) // erasing it meets a failure again
	return leased[0]
}

// abortAndErase erases the session, once any live owner has let go of it.
func (s *Session) abortAndErase(ctx context.Context, row journal.Row) error {
	if row.Run.Phase.Active() || row.Detached {
		if err := s.abortAll(ctx); unlessDamaged(err) != nil {
			return err
		}
	}
	return s.remove(ctx, true, func(family []journal.Journal) error { return s.keepUsage(ctx, family) })
}

// abortAll leaves an owner nothing to do. It need not wait for the run to end, since
// nothing runs once the erasure has the leases.
func (s *Session) abortAll(ctx context.Context) error {
	snap, err := s.journal.Glance(ctx)
	if err != nil {
		return err
	}
	if hasLater(snap, "") {
		// With no owner to stop, the first of two commands would only set the rest going.
		leased, known, err := journal.Leased(ctx, s.journal.Backend, []store.Ref{s.journal.Ref})
		if err != nil || known && !leased[0] {
			return err
		}
		if err = s.send(ctx, signal.Cancel{At: now(), All: true}); err == nil {
			snap, err = s.journal.Glance(ctx)
		}
		if err != nil {
			return err
		}
	}
	if next, ok := owner.NextInput(snap); ok {
		err := s.send(ctx, signal.Abort{At: now(), Run: next.Run, Withdraw: true})
		if _, over := errors.AsType[effect.Reject](err); !over {
			return err
		}
	}
	return nil
}

// cancelAllOf ends a principal's detached calls and scheduled inputs.
func (s *Session) cancelAllOf(ctx context.Context, principal string) error {
	snap, err := s.journal.Glance(ctx)
	if err != nil || !hasLater(snap, principal) {
		return err
	}
	return s.send(ctx, signal.Cancel{At: now(), All: true, Principal: principal})
}

// hasLater reports whether a principal, or with none anybody, has a detached call or a
// scheduled input in a session.
func hasLater(snap snapshot.Snapshot, principal string) bool {
	_, effects := fsm.Step(snap, signal.Cancel{All: true, Principal: principal})
	return journal.Persists(effects)
}
