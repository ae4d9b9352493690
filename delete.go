package pawl

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/fsm"
	"github.com/pawl/pawl/internal/journal"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store"
)

// lockTimeout is how long to wait for a lease that is about to be given up.
const lockTimeout = 2 * time.Second

// Delete removes the session and those of its sub-agents, and leaves nothing
// behind, so their usage leaves [Agent.Usage] too. The caller names every run that
// it expects to lose, as [Session.Runs] lists them; if there are others it fails as
// effect.Stale. It fails as effect.Busy if a run is under way or waiting. Either
// way it touches nothing. A damaged session is checked as far as it can be read.
//
// Detached calls and scheduled inputs end with the session. A call that is running is
// cancelled first, and stays so if an input comes just then and the deletion is refused.
func (s *Session) Delete(ctx context.Context, runs []string) error {
	named := func() error {
		var stored []string
		for run, err := range s.journal.Runs(ctx, 0) {
			if err != nil {
				return unlessDamaged(err)
			}
			stored = append(stored, run.ID)
		}
		if slices.Sort(stored); !slices.Equal(stored, slices.Compact(slices.Sorted(slices.Values(runs)))) {
			return reject(effect.Stale, "session %q has %d runs, which are not the ones named; list them again", s.ID(), len(stored))
		}
		return nil
	}
	if err := s.stopDetached(ctx, named); err != nil {
		return err
	}
	return s.remove(ctx, true, func([]journal.Journal) error {
		if err := s.deletable(ctx); err != nil {
			return err
		}
		return named()
	})
}

// Erase removes the session as [Session.Delete] does, but needs no list of its runs.
// Unlike Delete, it leaves what the session spent in [Agent.Usage], by principal,
// agent, model and day, and that still counts against limits.
func (s *Session) Erase(ctx context.Context) error {
	if err := s.stopDetached(ctx, func() error { return nil }); err != nil {
		return err
	}
	return s.remove(ctx, true, func(family []journal.Journal) error {
		if err := s.deletable(ctx); err != nil {
			return err
		}
		return s.keepUsage(ctx, family)
	})
}

// stopDetached makes an owner that is running detached calls let go of the session, unless
// the deletion is going to be refused, by its own rules or by check.
func (s *Session) stopDetached(ctx context.Context, check func() error) error {
	if _, err := s.head(ctx); err != nil {
		return unlessDamaged(err)
	}
	for {
		snap, err := s.journal.Glance(ctx)
		if err != nil || len(fsm.DetachedWork(snap)) == 0 {
			return unlessDamaged(err)
		}
		if err := cmp.Or(s.deletable(ctx), check()); err != nil {
			return err
		}
		checked := signal.Expect{Set: true, Version: snap.Session().Version}
		if err := s.send(ctx, signal.Cancel{At: now(), All: true, Expect: checked}); !errors.Is(err, effect.Stale) {
			return unlessDamaged(err)
		}
	}
}

func (s *Session) deletable(ctx context.Context) error {
	switch snap, err := s.journal.Glance(ctx); {
	case err != nil:
		return unlessDamaged(err)
	case snap.Session().Parent.Session != "":
		return reject(effect.Invalid, "session %q is a sub-agent's; delete session %q instead", s.ID(), snap.Session().Parent.Session)
	case snap.Phase().Active() || slices.ContainsFunc(slices.Collect(snap.Waiting()), func(in snapshot.Input) bool { return in.Call == "" }):
		// A run that cannot be opened, or whose mail cannot be read, cannot be aborted either.
		if _, err = s.journal.Open(ctx); err == nil {
			_, err = s.journal.Backend.Inbox(ctx, s.journal.Ref)
		}
		if err != nil {
			return unlessDamaged(err)
		}
		return reject(effect.Busy, "session %q has a run that is not over; abort it first", s.ID())
	default:
		return nil
	}
}

func (s *Session) keepUsage(ctx context.Context, family []journal.Journal) error {
	var charges []journal.Charge
	for _, j := range family {
		own, err := j.Charges(ctx)
		if unlessDamaged(err) != nil {
			return err
		}
		charges = append(charges, own...)
	}
	return journal.Archive(ctx, s.journal.Backend, s.journal.Ref.Namespace, charges)
}

func unlessDamaged(err error) error {
	if journal.Damaged(err) {
		return nil
	}
	return err
}

// remove leases the session and its descendants, and deletes them unless prepare
// fails. Children go first, so that a crash leaves none without a parent.
func (s *Session) remove(ctx context.Context, children bool, prepare func(family []journal.Journal) error) error {
	family := []journal.Journal{s.journal}
	var leases []store.Lease
	defer func() {
		for _, lease := range leases {
			s.journal.Release(ctx, lease)
		}
	}()
	for i := 0; i < len(family); i++ {
		lease, err := lock(ctx, family[i])
		if err != nil {
			return err
		}
		if leases = append(leases, lease); !children {
			break
		}
		for child, err := range family[i].Children(ctx) {
			if err == nil {
				family = append(family, journal.Journal{Backend: s.journal.Backend, Ref: child.Ref})
			} else if !journal.Damaged(err) {
				return err
			}
		}
	}
	if prepare != nil {
		if err := prepare(family); err != nil {
			return err
		}
	}
	for ; len(leases) > 0; leases = leases[:len(leases)-1] {
		if err := s.journal.Backend.Delete(ctx, leases[len(leases)-1]); err != nil {
			return err
		}
	}
	return nil
}

// lock leases a session to delete it, or fails as effect.Busy if it is being driven.
func lock(ctx context.Context, j journal.Journal) (store.Lease, error) {
	waiting, cancel := context.WithTimeout(ctx, lockTimeout)
	defer cancel()
	lease, err := j.LockToDelete(waiting)
	if errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil {
		err = reject(effect.Busy, "session %q is in use; wait for its run to end, or abort it", j.Ref.Name)
	}
	return lease, err
}
