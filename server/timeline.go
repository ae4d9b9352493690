package server

import (
	"errors"
	"net/http"

	"github.com/pawl/pawl/internal/journal"
	"github.com/pawl/pawl/internal/timeline"
	"github.com/pawl/pawl/replay"
)

func (x *exchange) timeline() error {
	if err := x.need(Inspect, x.session.ID()); err != nil {
		return err
	}
	// Damage and newer rules are for the replay to find and report.
	if _, err := x.session.Snapshot(x.ctx); err != nil && !journal.Unreadable(err) {
		return err
	}
	recording := replay.Stored(x.session.Store())
	start, _ := recording.Until(x.ctx, 1)
	b := timeline.New()
	var failure error
	for step, err := range recording.Steps(x.ctx) {
		if _, diverged := errors.AsType[*replay.DivergenceError](err); err != nil && !diverged && !journal.Unreadable(err) {
			return err
		} else if failure = err; err == nil {
			b.Add(step.Commit, step.Signal, step.Snapshot, step.Effects)
		}
	}
	return x.respond(http.StatusOK, b.Data(x.session.ID(), start.Floor, failure))
}
