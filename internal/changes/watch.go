package changes

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/pawl/pawl/internal/journal"
	"github.com/pawl/pawl/store"
)

const (
	// A store that tracks changes is asked soon after a pass that read something,
	// since a run's commits come close together, and then less and less often.
	firstPause   = 5 * time.Millisecond
	longestPause = 200 * time.Millisecond

	passInterval  = time.Second      // with any other store, and after a passing failure
	retryInterval = 10 * time.Second // for the sessions that could not be read
)

// Watch makes a pass whenever there may be something to read. In between it holds
// no lease and writes nothing.
func (r Reader) Watch(ctx context.Context, log *slog.Logger) error {
	var logged string // a failure that lasts is logged once
	for {
		p := pass{Reader: r}
		err := p.run(ctx)
		if ctx.Err() != nil && !p.refused {
			return ctx.Err()
		}
		if passing := errors.Is(err, store.ErrUnavailable) || errors.Is(err, store.ErrFenced); p.refused || err != nil && !passing {
			return err
		}
		if failure := errors.Join(append(p.skipped, err)...); failure == nil {
			logged = ""
		} else if failure.Error() != logged {
			logged = failure.Error()
			log.Warn("pawl: a consumer cannot read everything", "consumer", r.Name, "error", failure)
		}
		if err != nil || p.progress.Position == "" {
			_ = journal.Pause(ctx, passInterval) // the next pass finds that ctx has ended
		} else {
			r.wait(ctx, p.progress, p.advanced)
		}
	}
}

// wait returns when a pass has something to read, or a failure to report.
func (r Reader) wait(ctx context.Context, last progress, advanced bool) {
	start, pause := time.Now(), longestPause
	if advanced {
		pause = firstPause
	}
	for ; journal.Pause(ctx, pause) == nil; pause = min(2*pause, longestPause) {
		changed, err := r.changed(ctx, last.Position)
		if err != nil || len(changed.Names) > 0 || len(last.Unread) > 0 && time.Since(start) >= retryInterval {
			return
		}
		last.Position = changed.Position
	}
}
