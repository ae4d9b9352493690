package driver

import (
	"context"
	"time"

	"github.com/pawl/pawl/internal/journal"
	"github.com/pawl/pawl/snapshot"
)

// A Census counts the runs that are under way, without those of sub-agents.
type Census struct {
	Phases map[snapshot.Phase]int // of the runs that this process is driving

	// Held is how many runs have a call that waits for a person, in the whole store.
	// Only the oldest 10,000 such calls are looked at.
	Held       int
	OldestHold time.Duration
}

const maxCensusCalls = 10_000

// Census counts runs. Sessions with no run under way add nothing to its cost. If
// the store fails, it still gives the phases.
func (l *Loop) Census(ctx context.Context) (Census, error) {
	census := Census{Phases: map[snapshot.Phase]int{}}
	for _, s := range l.owners() {
		s.mu.Lock()
		snap, driven := s.machine.Visible(), s.lease != nil && s.lease.agent != nil
		s.mu.Unlock()
		if driven && snap.Phase().Active() && snap.Session().Parent.Session == "" {
			census.Phases[snap.Phase()]++
		}
	}
	held, oldest, err := journal.CountHeld(ctx, l.opts.Store, maxCensusCalls)
	if census.Held = held; held > 0 {
		census.OldestHold = max(time.Since(oldest.Time()), 0)
	}
	return census, err
}
