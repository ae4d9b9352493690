package pawl

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/internal/journal"
	"github.com/pawl/pawl/store"
)

// lockTimeout is how long to wait for a lease that is about to be given up.
const lockTimeout = 2 * time.Second

// Delete removes the session and those of its sub-agents, and leaves nothing
// behind. The caller names every run that it expects to lose, as [Session.Runs]
// lists them; if there are others it fails as effect.Stale. It fails as
// effect.Busy if a run is under way or waiting. Either way it touches nothing.
func (s *Session) Delete(ctx context.Context, runs []string) error {
	if _, err := s.head(ctx); err != nil {
		return err
	}
	return s.erase(ctx, true, func() error {
		state, err := s.journal.Open(ctx)
		switch snap := state.Snapshot; {
		case err != nil:
			return err
		case snap.Session().Parent.Session != "":
			return reject(effect.Invalid, "session %q is a sub-agent's; delete session %q instead", s.ID(), snap.Session().Parent.Session)
		case snap.Phase().Active() || snap.Session().WakeAt != 0:
			return reject(effect.Busy, "session %q has a run that is not over; abort it first", s.ID())
		}
		var stored []string
		for run, err := range s.journal.Runs(ctx, 0) {
			if err != nil {
				return err
			}
			stored = append(stored, run.ID)
		}
		if slices.Sort(stored); !slices.Equal(stored, slices.Compact(slices.Sorted(slices.Values(runs)))) {
			return reject(effect.Stale, "session %q has %d runs, which are not the ones named; list them again", s.ID(), len(stored))
		}
		return nil
	})
}

// erase leases the session and its descendants, checks, and only then deletes.
// Children go first, so that a crash leaves none without a parent.
func (s *Session) erase(ctx context.Context, children bool, check func() error) error {
	backend := s.journal.Backend
	refs := []store.Ref{s.journal.Ref}
	var leases []store.Lease
	defer func() {
		for _, lease := range leases {
			_ = backend.Release(context.WithoutCancel(ctx), store.ReleaseRequest{Lease: lease, Force: true}) // or else it lapses
		}
	}()
	for i := 0; i < len(refs); i++ {
		j := journal.Journal{Backend: backend, Ref: refs[i]}
		lease, err := lock(ctx, j)
		if err != nil {
			return err
		}
		if leases = append(leases, lease); !children {
			break
		}
		for child, err := range j.Children(ctx) {
			if err != nil {
				return err
			}
			refs = append(refs, child.Ref)
		}
	}
	if check != nil {
		if err := check(); err != nil {
			return err
		}
	}
	for len(leases) > 0 {
		if err := backend.Delete(ctx, leases[len(leases)-1]); err != nil {
			return err
		}
		leases = leases[:len(leases)-1]
	}
	return nil
}

// lock leases a session for upkeep, or fails as effect.Busy if it is being driven.
func lock(ctx context.Context, j journal.Journal) (store.Lease, error) {
	waiting, cancel := context.WithTimeout(ctx, lockTimeout)
	defer cancel()
	lease, err := j.Lock(waiting)
	if errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil {
		err = reject(effect.Busy, "session %q is in use; wait for its run to end, or abort it", j.Ref.Name)
	}
	return lease, err
}
