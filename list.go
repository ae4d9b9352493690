package pawl

import (
	"context"
	"iter"

	"github.com/pawl/pawl/internal/journal"
	"github.com/pawl/pawl/snapshot"
)

// An Overview is a session and its current or latest run.
type Overview struct {
	Session snapshot.Session
	Run     snapshot.Run
}

// Sessions iterates over the namespace's sessions whose id is greater than
// after, in order of id. A sub-agent's has a Parent. It reads no turns.
// [Agent.FindSessions] can filter them, and tells more of each.
func (a *Agent) Sessions(ctx context.Context, after string) iter.Seq2[Overview, error] {
	return a.overviews(ctx, journal.Filter{Namespace: a.namespace, After: after})
}

// Active is [Agent.Sessions] for those with a run under way.
func (a *Agent) Active(ctx context.Context, after string) iter.Seq2[Overview, error] {
	return a.overviews(ctx, journal.Filter{Namespace: a.namespace, Active: true, After: after})
}

func (a *Agent) overviews(ctx context.Context, filter journal.Filter) iter.Seq2[Overview, error] {
	return func(yield func(Overview, error) bool) {
		var unreadable journal.Skipped // comes last, so that it hides no other session
		for j, err := range journal.Sessions(ctx, a.backend(), filter) {
			var o Overview
			if err == nil {
				o, err = overview(ctx, j)
			}
			switch {
			case unreadable.Add(err):
			case err != nil:
				yield(Overview{}, err)
				return
			case o.Session.Version != 0 && !yield(o, nil): // zero if it was deleted meanwhile
				return
			}
		}
		if err := unreadable.Err(); err != nil {
			yield(Overview{}, err)
		}
	}
}

func overview(ctx context.Context, j journal.Journal) (o Overview, err error) {
	head, err := j.Head(ctx)
	if o.Session = head.Session; err == nil {
		o.Run, err = j.Latest(ctx, head)
	}
	return o, err
}
