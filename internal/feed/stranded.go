package feed

import (
	"context"
	"errors"
	"time"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/internal/owner"
	"github.com/pawl/pawl/snapshot"
)

// Stranded says that nobody is driving a run, and that this process cannot. It
// gives no reason, because that may be a resolver's error.
type Stranded struct {
	Run     string `json:"run"`
	Message string `json:"message"`
}

// probeTime bounds a wait that only asks why a run has stopped. If it has, the
// answer comes at once.
const probeTime = 2 * time.Second

// checkStranding tells the reader of a stranded run, once for each version of the
// session. Only a wait says why a run has stopped, so it starts one in the background
// whenever the process announces a stop, and for one that came before the feed opened.
func (f *Feed) checkStranding(ctx context.Context, snap snapshot.Snapshot, n *news) {
	input, unfinished := owner.NextInput(snap)
	switch version := snap.Session().Version; {
	case !unfinished || f.told == version:
	case n.stranded == version:
		f.told = version
		f.emit("stranded", Stranded{input.Run, "this server cannot drive the run, and no other is driving it"})
	case n.stopped:
		go func() {
			ctx, cancel := context.WithTimeout(ctx, probeTime)
			defer cancel()
			if _, err := f.session.Run(input.Run).Wait(ctx); errors.Is(err, pawl.ErrStranded) {
				f.inbox.addStranded(version)
			}
		}()
	}
}
