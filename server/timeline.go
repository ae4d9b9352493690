package server

import (
	"errors"
	"net/http"

	"github.com/pawl/pawl/internal/journal"
	"github.com/pawl/pawl/internal/timeline"
	"github.com/pawl/pawl/replay"
)

// timelineShare is the part of MaxBufferBytes at which a timeline is cut off.
// Encoding it takes as much again.
const timelineShare = 4

func (x *exchange) timeline() error {
	if err := x.need(Inspect, x.session.ID()); err != nil {
		return err
	}
	// Damage and newer rules are for the replay to find and report.
	if _, err := x.session.Snapshot(x.ctx); err != nil && !journal.Unreadable(err) {
		return err
	}
	recording := replay.Stored(x.session.Store())
	first, _ := recording.Until(x.ctx, 1) // the loop meets any error again
	b, end := timeline.New(), timeline.End{Floor: first.Floor, Base: first.Last.Snapshot}
	for step, err := range recording.Steps(x.ctx) {
		if doesNotHold(err) {
			end.Err = err
			break
		}
		if errors.Is(err, replay.ErrNotFound) {
			return refuse(http.StatusNotFound, "not_found", "%v", err)
		} else if err != nil {
			return err
		}
		if end.Cut = b.Size() > x.handler.opts.MaxBufferBytes/timelineShare; end.Cut {
			break
		}
		b.Add(timeline.Step(step))
		if err := x.takeBuffer(2*b.Size() - x.buffered); err != nil {
			return err
		}
	}
	return x.respond(http.StatusOK, b.Data(x.session.ID(), end))
}

// doesNotHold reports whether a replay's error is about the journal, and so belongs in the timeline.
func doesNotHold(err error) bool {
	_, diverged := errors.AsType[*replay.DivergenceError](err)
	_, newer := errors.AsType[*replay.RulesError](err)
	return diverged || newer || journal.Unreadable(err)
}
