package driver

import (
	"context"
	"time"

	"github.com/pawl/pawl/internal/journal"
	"github.com/pawl/pawl/snapshot"
)

// Load says how busy a [Loop] is. Sub-agents are not counted as runs.
type Load struct {
	// Running counts the runs that take up one of the MaxRuns places.
	Running int

	// Phases counts the runs that are being driven, by phase.
	Phases map[snapshot.Phase]int

	// MaxRuns is how many runs the loop may drive at once.
	MaxRuns int

	// Queued counts the runs that wait for a place.
	Queued int

	// OldestWait is how long the oldest queued run has waited.
	OldestWait time.Duration

	// Held is how many runs have a call that waits for a person, in the whole store.
	// Only the oldest 10,000 such calls are looked at.
	Held int

	// OldestHold is how long the oldest of those calls has waited.
	OldestHold time.Duration
}

const maxCountedHolds = 10_000

// Load returns how busy the loop is now. Only the held runs are read from the store,
// and if that fails it still gives the rest.
func (l *Loop) Load(ctx context.Context) (Load, error) {
	load := l.places.load()
	for _, s := range l.owners() {
		s.mu.Lock()
		snap, driven := s.machine.Visible(), s.lease != nil && s.lease.agent != nil && s.lease.placed != ""
		s.mu.Unlock()
		if driven && snap.Phase().Active() && snap.Session().Parent.Session == "" {
			if load.Phases == nil {
				load.Phases = map[snapshot.Phase]int{}
			}
			load.Phases[snap.Phase()]++
		}
	}
	held, oldest, err := journal.CountHeld(ctx, l.opts.Store, maxCountedHolds)
	if load.Held = held; held > 0 {
		load.OldestHold = max(time.Since(oldest.Time()), 0)
	}
	return load, err
}
