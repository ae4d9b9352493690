package driver

import (
	"context"
	"log/slog"
	"slices"

	"github.com/pawl/pawl/driver/internal/fair"
	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/snapshot"
)

// An origin is the context that a run was submitted with.
type origin struct {
	run string
	ctx context.Context
}

// takeOrigin returns a context with the values that a run was submitted with, if
// that was under this lease, or else with those of its agent's origin.
func (l *lease) takeOrigin(run string) context.Context {
	i := slices.IndexFunc(l.origins, func(o origin) bool { return o.run == run })
	switch {
	case i >= 0:
		ctx := l.origins[i].ctx
		l.origins = slices.Delete(l.origins, i, i+1)
		return context.WithoutCancel(ctx)
	case l.agent != nil && l.agent.BaseContext != nil:
		return context.WithoutCancel(l.agent.BaseContext)
	default:
		return context.Background()
	}
}

// An activeRun is the run whose work is being performed under a lease.
type activeRun struct {
	id       string
	agent    *Agent
	origin   context.Context
	ctx      context.Context // as the agent's observer made it of origin
	observed func(snapshot.Run)
}

// runContext returns the context that all work of the current run descends from.
// The caller holds mu.
func (s *Session) runContext() context.Context {
	held := s.lease
	id, _ := s.machine.Latest.Receiving()
	origin := held.run.origin
	switch {
	case held.run.id != id:
		origin = s.forWork(held.takeOrigin(id))
		held.run.end(s.machine.Committed.Run())
	case held.run.agent != held.agent && s.machine.Latest.Run().Work.Next == "":
		// A transfer ends a stretch only once the next agent's model is known.
		held.run.end(s.machine.Latest.Run())
	default:
		return held.run.ctx
	}
	held.run = activeRun{id: id, agent: held.agent, origin: origin, ctx: origin}
	if observer := held.agent.Observer; observer != nil {
		held.run.ctx, held.run.observed = observer.Run(origin, s.journal.Ref, s.machine.Latest)
	}
	return held.run.ctx
}

// forWork marks a context as that of the session's work, which has a place and a namespace.
func (s *Session) forWork(ctx context.Context) context.Context {
	return fair.WithNamespace(context.WithValue(ctx, inRun{s.loop}, true), s.journal.Ref.Namespace)
}

// detachedContext returns the context for a job of a detached call, which is in no run.
func (s *Session) detachedContext(j job) context.Context {
	ctx := s.forWork(context.Background())
	e, _ := j.task.Effect.(effect.RunTool)
	if x, found := j.snap.DetachedCall(e.Call.ID); found {
		if observer, ok := j.agent.Observer.(DetachedObserver); ok {
			return observer.Detached(ctx, s.journal.Ref, j.snap, x)
		}
	}
	return ctx
}

// showProgress tells the observer of a stretch about a commit. The caller holds mu.
func (s *Session) showProgress() {
	if run := &s.lease.run; run.observed != nil {
		if observer, ok := run.agent.Observer.(CommitObserver); ok {
			observer.Progress(run.ctx, s.machine.Committed.Run())
		}
	}
}

// endRun tells the observer and the log that a run is over. The caller holds mu.
func (s *Session) endRun(run *snapshot.Run) {
	if s.lease.run.id == run.ID {
		s.lease.run.end(*run)
	}
	if log := s.log(); log.Enabled(context.Background(), slog.LevelInfo) {
		log.Info("pawl: a run ended", "session", s.journal.Ref.Name, "run", run.ID, "phase", run.Phase,
			"reason", string(run.Reason)+string(run.Error.Kind), "steps", run.Steps,
			"input_tokens", run.Usage.Input.String(), "output_tokens", run.Usage.Output.String())
	}
}

func (r *activeRun) end(run snapshot.Run) {
	if r.observed != nil {
		r.observed(run)
	}
	*r = activeRun{}
}
