package runview

import (
	"context"
	"time"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/fsm"
	"github.com/pawl/pawl/internal/owner"
	"github.com/pawl/pawl/snapshot"
)

// StandBy does for one session what [pawl.Agent.Serve] does for all, until ctx ends: it
// resumes the work that a dead process or a decision elsewhere has left, and serves timers.
// It reports no error. Its next try may succeed, and a view says if the run is stranded.
func StandBy(ctx context.Context, session *pawl.Session) {
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	for {
		if snap, err := session.Snapshot(ctx); err == nil && hasWork(snap) {
			_, _ = session.Resume(ctx)
		}
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
	}
}

func hasWork(snap snapshot.Snapshot) bool {
	_, unfinished := owner.NextInput(snap)
	wake := snap.Session().WakeAt
	return unfinished && !snap.Held() || len(fsm.DetachedWork(snap)) > 0 || wake != 0 && !wake.Time().After(time.Now())
}
