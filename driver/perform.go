package driver

import (
	"context"
	"log/slog"
	"slices"
	"time"

	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
)

// perform sets an effect going. The caller holds mu, so it never blocks.
func (s *Session) perform(t *tenure, asked effect.Effect) {
	switch e := asked.(type) {
	case effect.Event:
		s.publish(t, e)
	case effect.InvokeModel:
		if ctx := s.workContext(t, e.Ticket); ctx != nil {
			t.free.Pass(&invocation{session: s, tenure: t, ctx: ctx, asked: asked})
		}
	case effect.Compact:
		if ctx := s.workContext(t, e.Ticket); ctx != nil {
			go s.compact(ctx, t, &e)
		}
	case effect.Check:
		if ctx := s.workContext(t, e.Ticket); ctx != nil {
			go s.check(ctx, t, &e)
		}
	case effect.Cancel:
		// Children are reached through Options.Orphaned, which also hears of
		// those that a crash kept from reporting.
		t.stopWork()
		if s.tools != nil {
			s.tools.scheduler.Cancel(e.Tickets.Slice()...)
		}
	case effect.Wake:
		s.setAlarm(t, e.At)
	}
}

func (s *Session) publish(t *tenure, event effect.Event) {
	s.outbox.add(event)
	l, ref := s.loop, s.journal.Ref
	switch e := event.(type) {
	case effect.Settled:
		s.ended(t, &e.Run)
	case effect.Faulted:
		s.ended(t, &e.Run)
	case effect.InputEnded:
		t.takeOrigin(e.Run)
	case effect.ReplyDiscarded:
		l.log.Info("pawl: a model call failed", "session", ref.Name, "run", e.Run, "kind", e.Failure.Kind, "error", e.Failure)
	case effect.ToolProgress:
		l.relay.report(s, t, e)
	case effect.ToolFinished:
		s.orphan(&e.Call)
	}
}

// orphan tells the host of a call if its outcome is unknown.
func (s *Session) orphan(finished *snapshot.Call) {
	if orphaned := s.loop.opts.Orphaned; orphaned != nil && finished.Result.Outcome == snapshot.OutcomeUnknown {
		call := *finished
		s.loop.errand(func(ctx context.Context) { orphaned(ctx, s.journal.Ref, call) })
	}
}

func (s *Session) ended(t *tenure, run *snapshot.Run) {
	if t.run.id == run.ID {
		t.run.end(*run)
	}
	if log := s.loop.log; log.Enabled(context.Background(), slog.LevelInfo) {
		log.Info("pawl: a run ended", "session", s.journal.Ref.Name, "run", run.ID, "phase", run.Phase,
			"reason", string(run.Reason)+string(run.Error.Kind), "steps", run.Steps,
			"input_tokens", run.Usage.Input.String(), "output_tokens", run.Usage.Output.String())
	}
}

// workContext returns the context for the work with a ticket, or nil if it is
// not to be done: a later step of the same commit may have called it off.
func (s *Session) workContext(t *tenure, ticket snapshot.Ticket) (ctx context.Context) {
	if t.passive || s.latest.Run().Work.Ticket != ticket {
		return nil
	}
	t.stopWork()
	ctx, t.cancelWork = context.WithCancel(s.runContext(t))
	return ctx
}

func (t *tenure) stopWork() {
	if t.cancelWork != nil {
		t.cancelWork()
		t.cancelWork = nil
	}
}

func (s *Session) setAlarm(t *tenure, at snapshot.Time) {
	if t.wake != nil {
		t.wake.Stop()
	}
	if t.passive {
		return
	}
	var delay time.Duration
	if at > s.latest.Session().Now {
		delay = time.Until(at.Time())
	}
	// The wall clock may have been set back since, but the wait is over.
	t.wake = time.AfterFunc(delay, func() { s.prompt(t, signal.Tick{At: max(now(), at)}) })
}

func (s *Session) check(ctx context.Context, t *tenure, e *effect.Check) {
	var verdict signal.Checked
	if check := s.loop.opts.Check; check != nil {
		verdict = check(ctx, s.journal.Ref, *e)
	}
	verdict.At, verdict.Ticket = now(), e.Ticket
	s.answer(t, verdict, nil)
}

// An origin is the context that a run was submitted with.
type origin struct {
	run string
	ctx context.Context
}

func (t *tenure) takeOrigin(run string) context.Context {
	i := slices.IndexFunc(t.origins, func(o origin) bool { return o.run == run })
	if i < 0 {
		return context.Background()
	}
	ctx := t.origins[i].ctx
	t.origins = slices.Delete(t.origins, i, i+1)
	return context.WithoutCancel(ctx)
}

// An activeRun is the run whose work a tenure is performing.
type activeRun struct {
	id       string
	ctx      context.Context
	observed func(snapshot.Run)
}

// runContext returns the context that all work of the current run descends from.
func (s *Session) runContext(t *tenure) context.Context {
	if id, _ := s.latest.Receiving(); t.run.id != id || t.run.ctx == nil {
		t.run.end(s.committed.Run())
		t.run = activeRun{id: id, ctx: t.takeOrigin(id)}
		if observer := s.loop.opts.Observer; observer != nil {
			t.run.ctx, t.run.observed = observer.Run(t.run.ctx, s.journal.Ref, s.latest)
		}
	}
	return t.run.ctx
}

func (r *activeRun) end(run snapshot.Run) {
	if r.observed != nil {
		r.observed(run)
	}
	*r = activeRun{}
}
