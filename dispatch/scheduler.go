package dispatch

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/internal/baton"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
)

const (
	defaultLimit = 8

	// maxUnreported bounds the progress that piles up behind a slow Report.
	maxUnreported = 1024
)

// A Report takes what has happened since the last one, in order: calls that are
// about to start, their progress, and their results. A call whose
// signal.ToolStarted is among them runs once Report returns, unless it is
// refused. So a host that persists the signals first never runs a tool unrecorded.
//
// Reports never overlap. One may call the scheduler, but must not keep the slice.
type Report func(signals []signal.Signal) (refused []snapshot.Ticket)

// A Scheduler runs a bounded number of calls at once. It starts them in request
// order and reports them in completion order. An exclusive tool runs alone. It
// is safe for concurrent use, and has no goroutine while no call runs.
type Scheduler struct {
	runner Runner
	limit  int
	report func(*baton.Baton, []signal.Signal) []snapshot.Ticket

	mu        sync.Mutex
	queue     []*job
	slots     []*job // the calls that count against the limit
	starting  []*job // those whose start is in signals
	signals   []signal.Signal
	reporting bool
	reported  sync.Cond
}

// A partner is a Runner that shares its goroutines with the scheduler, as the
// driver's does. It is given run in place of [Scheduler.Run], and returns what
// takes the place of a [Report]. With each goes the goroutine, if that is about
// to be free.
type partner interface {
	Join(run func(context.Context, *baton.Baton, []effect.Effect) bool) (report func(*baton.Baton, []signal.Signal) []snapshot.Ticket)
}

// A job is one call, from when it is queued until its tool returns.
type job struct {
	call      effect.Effect // an effect.RunTool, which is large
	ticket    snapshot.Ticket
	exclusive bool

	scheduler *Scheduler
	ctx       context.Context
	cancel    context.CancelFunc // nil while queued
	awaited   *baton.Baton       // whose goroutine waits for the report of its start, to run it
	settled   bool
}

// NewScheduler returns a scheduler that runs up to limit calls at once, or 8 if
// limit is not positive.
func NewScheduler(runner Runner, limit int, report Report) *Scheduler {
	if limit <= 0 {
		limit = defaultLimit
	}
	s := &Scheduler{runner: runner, limit: limit}
	s.reported.L = &s.mu
	if p, ok := runner.(partner); ok && report == nil {
		s.report = p.Join(s.run)
	} else {
		s.report = func(_ *baton.Baton, signals []signal.Signal) []snapshot.Ticket { return report(signals) }
	}
	return s
}

// Run queues calls and does not wait for them. Ending ctx cancels them all. It
// reports whether any call took a slot, in which case a report is sure to have
// been made or to follow.
func (s *Scheduler) Run(ctx context.Context, calls ...effect.RunTool) (started bool) {
	effects := make([]effect.Effect, len(calls))
	for i := range calls {
		effects[i] = calls[i]
	}
	return s.run(ctx, nil, effects)
}

func (s *Scheduler) run(ctx context.Context, b *baton.Baton, calls []effect.Effect) (started bool) {
	jobs := make([]job, len(calls))
	s.mu.Lock()
	s.queue = slices.Grow(s.queue, len(calls))
	for i := range calls {
		call, _ := calls[i].(effect.RunTool)
		jobs[i] = job{call: calls[i], ticket: call.Ticket, exclusive: call.Tool.Exclusive, scheduler: s, ctx: ctx}
		s.queue = append(s.queue, &jobs[i])
	}
	if s.reporting {
		b = nil // the report may be what called Run, and so cannot be waited for
	}
	return s.proceedAndUnlock(b)
}

// Cancel cancels calls, and returns at once. A queued one never starts and is
// not reported. A running one gives up its slot, unless it is exclusive, and is
// reported only if it still returns something other than its context's error.
func (s *Scheduler) Cancel(tickets ...snapshot.Ticket) {
	s.cancel(func(j *job) bool { return slices.Contains(tickets, j.ticket) })
}

// CancelAll is [Scheduler.Cancel] for every call so far.
func (s *Scheduler) CancelAll() { s.cancel(func(*job) bool { return true }) }

func (s *Scheduler) cancel(match func(*job) bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.queue = slices.DeleteFunc(s.queue, match)
	s.slots = slices.DeleteFunc(s.slots, func(j *job) bool {
		if !match(j) {
			return false
		}
		j.cancel()
		return !j.exclusive
	})
	if s.fill() {
		go s.flush() // the caller may hold a lock that Report needs
	}
}

// fill gives free slots to the calls at the head of the queue, and reports
// whether there were any.
func (s *Scheduler) fill() (started bool) {
	for len(s.queue) > 0 && len(s.slots) < s.limit {
		j := s.queue[0]
		if len(s.slots) > 0 && (j.exclusive || s.slots[0].exclusive) {
			break
		}
		s.queue[0], s.queue = nil, s.queue[1:]
		if j.ctx.Err() != nil {
			continue
		}
		j.ctx, j.cancel = context.WithCancel(j.ctx)
		s.slots, s.starting = append(s.slots, j), append(s.starting, j)
		s.signals = append(s.signals, signal.ToolStarted{At: now(), Ticket: j.ticket})
		started = true
	}
	return started
}

// vacate frees a call's slot.
func (s *Scheduler) vacate(j *job) {
	s.slots = slices.DeleteFunc(s.slots, func(other *job) bool { return other == j })
}

// proceedAndUnlock fills the free slots and reports whether there were any. If
// b is free, it is given the first of those calls.
func (s *Scheduler) proceedAndUnlock(b *baton.Baton) (started bool) {
	first := len(s.starting)
	if started = s.fill(); started && b.Free() {
		j := s.starting[first]
		for j.awaited = b; j.awaited != nil; {
			if s.reporting {
				s.reported.Wait()
			} else {
				s.reportOnce(nil)
			}
		}
	}
	s.flushAndUnlock(b)
	return started
}

func (s *Scheduler) flush() {
	s.mu.Lock()
	s.flushAndUnlock(nil)
}

// flushAndUnlock reports what is pending, unless another goroutine is doing so.
func (s *Scheduler) flushAndUnlock(b *baton.Baton) {
	for !s.reporting && len(s.signals) > 0 {
		if b == nil || b.Free() {
			s.reportOnce(b)
			continue
		}
		// This goroutine has work now, which must not wait for further reports.
		if !slices.ContainsFunc(s.starting, func(j *job) bool { return j.awaited != nil }) {
			go s.flush()
		}
		break
	}
	s.mu.Unlock()
}

// reportOnce makes one report, and starts its calls. Whatever happens meanwhile
// makes up the next, which keeps the order and lets a host commit many signals
// at once.
func (s *Scheduler) reportOnce(b *baton.Baton) {
	signals, starting := slices.Clip(s.signals), len(s.starting)
	s.reporting = true
	s.mu.Unlock()
	refused := s.report(b, signals)
	s.mu.Lock()
	s.reporting = false
	for _, j := range s.starting[:starting] {
		waiter := j.awaited
		if j.awaited = nil; slices.Contains(refused, j.ticket) || j.ctx.Err() != nil {
			j.cancel()
			s.vacate(j)
			s.fill()
		} else {
			waiter.Pass(j)
		}
	}
	s.signals, s.starting = slices.Delete(s.signals, 0, len(signals)), slices.Delete(s.starting, 0, starting)
	s.reported.Broadcast()
}

func now() snapshot.Time { return snapshot.TimeOf(time.Now()) }
