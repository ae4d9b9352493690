package pawl

import (
	"context"
	"iter"

	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/internal/changes"
	"github.com/pawl/pawl/internal/journal"
	"github.com/pawl/pawl/snapshot"
)

// A Change is what one commit did to a session. It is derived from the stored
// facts, so it is the same in any process and after any crash.
type Change struct {
	Session snapshot.Session // as the commit left it
	Turns   []snapshot.Turn  // that it put on the live branch

	// Events are the durable ones: effect.ToolStarted, ToolFinished, CallChanged,
	// Held, Compacted, InputEnded, Settled and Faulted. One can come again when its
	// record is written again: a revision repeats the ending of each run that it
	// replaces, with Invalidated set, and the delivery of an outcome repeats the
	// ending of its call.
	Events []effect.Event

	Cursor string // for [Session.Changes], to go on after this one
}

func changeOf(j journal.Journal, c changes.Change) Change {
	return Change{Session: c.Session, Turns: c.Turns, Events: c.Events, Cursor: changes.Cursor(j, c)}
}

// Changes iterates over the session's changes so far, from the floor or after a
// cursor. A cursor from another store or session fails as effect.Invalid, and
// one that [Agent.Prune] has passed as effect.Expired. So does one whose commit
// is gone because the session was restored from an older copy and went on.
func (s *Session) Changes(ctx context.Context, after string) iter.Seq2[Change, error] {
	return list(ctx, s, func(head journal.Head) iter.Seq2[Change, error] {
		return func(yield func(Change, error) bool) {
			seq, err := changes.Seq(ctx, s.journal, head, after)
			if err != nil {
				yield(Change{}, err)
				return
			}
			for c, err := range changes.Changes(ctx, s.journal, seq, head.Seq) {
				if err != nil {
					yield(Change{}, err)
				} else if !c.Empty() && !yield(changeOf(s.journal, c), nil) {
					return
				}
			}
		}
	})
}

// Consume hands to handle each change in the namespace that the named consumer
// has not had, at least once and in order within a session, and returns when it
// has caught up. To wait for more, use [Agent.Watch].
//
// The first call makes the consumer. Its cursors are in the store, and
// [Agent.Prune] drops nothing that it has not read. An error from handle ends
// the call, and that change comes again in the next. Calls with one name take
// turns, also across processes.
func (a *Agent) Consume(ctx context.Context, consumer string, handle func(context.Context, Change) error) error {
	if consumer == "" {
		return errUnnamedConsumer
	}
	return a.reader(ctx, consumer, handle).Consume(ctx)
}

// Watch is like [Agent.Consume], but then waits for changes from any process and hands
// those over too. It returns when ctx ends, handle fails or the store is closed, and
// its error says which. If a session cannot be read or the store is unavailable, Watch
// logs that and tries again.
func (a *Agent) Watch(ctx context.Context, consumer string, handle func(context.Context, Change) error) error {
	if consumer == "" {
		return errUnnamedConsumer
	}
	return a.reader(ctx, consumer, handle).Watch(ctx, a.host.Logger())
}

var errUnnamedConsumer = reject(effect.Invalid, "a consumer needs a name")

func (a *Agent) reader(ctx context.Context, consumer string, handle func(context.Context, Change) error) changes.Reader {
	return changes.Reader{
		Backend: a.backend(), Namespace: a.namespace, Name: consumer,
		Handle: func(j journal.Journal, c changes.Change) error { return handle(ctx, changeOf(j, c)) },
	}
}

// DeleteConsumer removes a consumer and its cursors, if there is one, so that
// [Agent.Prune] no longer waits for it.
func (a *Agent) DeleteConsumer(ctx context.Context, consumer string) error {
	return changes.Consumer(a.backend(), a.namespace, consumer).Delete(ctx)
}
