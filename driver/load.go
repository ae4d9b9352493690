package driver

import (
	"context"
	"time"

	"github.com/pawl/pawl/internal/journal"
	"github.com/pawl/pawl/snapshot"
)

// Load is how busy a [Loop] is. Sub-agents are not counted as runs.
type Load struct {
	Running    int                    // runs that have a place
	Phases     map[snapshot.Phase]int // of the runs that are being driven
	MaxRuns    int                    // places
	Queued     int                    // runs that wait for a place
	OldestWait time.Duration          // of those that wait

	// Held is how many runs have a call that waits for a person, in the whole store.
	// Only the oldest 10,000 such calls are looked at.
	Held       int
	OldestHold time.Duration
}

const maxCountedHolds = 10_000

// Load returns how busy the loop is now. Only the held runs are read from the store,
// and if that fails it still gives the rest.
func (l *Loop) Load(ctx context.Context) (Load, error) {
	load := l.places.load()
	for _, s := range l.owners() {
		s.mu.Lock()
		snap, driven := s.machine.Visible(), s.lease != nil && s.lease.agent != nil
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
