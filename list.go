package pawl

import (
	"context"
	"iter"

	"github.com/pawl/pawl/fsm"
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
// [Agent.Find] can filter them, and tells more of each.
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

// A Pending is a call that waits for a person.
type Pending struct {
	Namespace string
	Session   string
	Call      snapshot.Call
	Cursor    string // for [Agent.Pending], to go on after this one

	// These are set in a list. Agent is the name of the run's agent. Blocked says why
	// this agent would not run the call if it were approved, as when its tool has
	// changed since, and is otherwise empty.
	Agent   string
	Blocked string
}

// Pending iterates over the namespace's calls that wait for a person, oldest
// first, from the start or after a cursor. It reads no turns.
func (a *Agent) Pending(ctx context.Context, after string) iter.Seq2[Pending, error] {
	return func(yield func(Pending, error) bool) {
		var unreadable journal.Skipped // comes last, so that it hides no other call
		for held, err := range journal.Held(ctx, a.backend(), a.namespace, after) {
			p := Pending{Namespace: a.namespace, Session: held.Journal.Ref.Name, Call: held.Call, Cursor: held.Cursor}
			if err == nil && fsm.Expired(p.Call.Hold, now()) {
				continue
			}
			var run snapshot.Run
			if err == nil {
				run, _, err = held.Journal.Run(ctx, p.Call.Run)
			}
			if p.Agent = run.Agent; err == nil {
				p.Blocked, err = a.host.Blocked(ctx, held.Journal, p.Call)
			}
			if !unreadable.Add(err) && (!yield(p, err) || err != nil) {
				return
			}
		}
		if err := unreadable.Err(); err != nil {
			yield(Pending{}, err)
		}
	}
}
