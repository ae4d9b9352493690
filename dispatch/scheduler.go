package dispatch

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/internal/calls"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
)

// maxUnreported bounds the progress that piles up behind a slow Report.
const maxUnreported = 1024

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
	report Report

	mu        sync.Mutex
	queue     calls.Queue[*job]
	signals   []signal.Signal // for the next report
	starting  []*job          // the calls whose start is among those signals
	reporting bool
}

// A job is one call, from when it is queued until its tool returns.
type job struct {
	scheduler *Scheduler
	call      effect.RunTool
	ctx       context.Context
	cancel    context.CancelFunc // set once it has a slot
	settled   bool
}

// NewScheduler returns a scheduler that runs up to limit calls at once, or 8 if
// limit is not positive.
func NewScheduler(runner Runner, limit int, report Report) *Scheduler {
	return &Scheduler{runner: runner, limit: limit, report: report}
}

// Run queues calls and does not wait for them. Ending ctx cancels them all. It
// reports whether any call took a slot, in which case a report is sure to have
// been made or to follow.
func (s *Scheduler) Run(ctx context.Context, calls ...effect.RunTool) (started bool) {
	s.mu.Lock()
	for _, call := range calls {
		s.queue.Add(&job{scheduler: s, call: call, ctx: ctx}, call.Tool.Exclusive)
	}
	started = s.fill()
	s.mu.Unlock()
	s.flush()
	return started
}

// Cancel cancels calls, and returns at once. A queued one never starts and is
// not reported. A running one gives up its slot, unless it is exclusive, and is
// reported only if it still returns something other than its context's error.
func (s *Scheduler) Cancel(tickets ...snapshot.Ticket) {
	s.cancel(func(j *job) bool { return slices.Contains(tickets, j.call.Ticket) })
}

// CancelAll is [Scheduler.Cancel] for every call so far.
func (s *Scheduler) CancelAll() { s.cancel(func(*job) bool { return true }) }

func (s *Scheduler) cancel(match func(*job) bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, j := range s.queue.Cancel(match) {
		j.cancel()
	}
	if s.fill() {
		go s.flush() // the caller may hold a lock that Report needs
	}
}

// fill gives the free slots to waiting calls, and reports whether it gave any.
// The caller holds mu.
func (s *Scheduler) fill() (started bool) {
	for j, ok := s.queue.Next(s.limit); ok; j, ok = s.queue.Next(s.limit) {
		if j.ctx.Err() != nil {
			s.queue.Free(j)
			continue
		}
		j.ctx, j.cancel = context.WithCancel(j.ctx)
		s.signals = append(s.signals, signal.ToolStarted{At: snapshot.TimeOf(time.Now()), Ticket: j.call.Ticket})
		s.starting, started = append(s.starting, j), true
	}
	return started
}

// flush reports what is pending and starts its calls, unless another goroutine is
// doing so. Whatever happens during one report makes up the next, which keeps the
// order and lets a host commit many signals at once.
func (s *Scheduler) flush() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for !s.reporting && len(s.signals) > 0 {
		signals, starting := s.signals, s.starting
		s.signals, s.starting, s.reporting = nil, nil, true
		s.mu.Unlock()
		refused := s.report(signals)
		s.mu.Lock()
		s.reporting = false
		for _, j := range starting {
			if slices.Contains(refused, j.call.Ticket) || j.ctx.Err() != nil {
				j.cancel()
				s.queue.Free(j)
			} else {
				go func() { j.settle(calls.Run(j.ctx, j.call, j), true) }()
			}
		}
		s.fill()
	}
}

// Tool implements calls.Job.
func (j *job) Tool(ctx context.Context) (signal.ToolSettled, error) {
	res, err := j.scheduler.runner.Run(ctx, Request{
		Caller: j.call.Caller, Tool: j.call.Tool, Call: j.call.Call, ResultBytes: j.call.ResultBytes, WholeBytes: j.call.WholeBytes, Progress: j.progress,
	})
	return signal.ToolSettled{Result: res.Result, Question: res.Question, Resume: res.Resume, Child: res.Child, Load: res.Load, Waiting: res.Waiting}, err
}

// Cut implements calls.Job.
func (j *job) Cut(answer signal.Signal, exited bool) { j.settle(answer, exited) }

// settle reports a call's first answer, if it has one, together with the start
// of the call that takes its slot.
func (j *job) settle(answer signal.Signal, returned bool) {
	s := j.scheduler
	s.mu.Lock()
	if answer != nil && !j.settled {
		s.signals = append(s.signals, answer)
	}
	j.settled = true
	if s.queue.Abandon(j); returned {
		j.cancel()
		s.queue.Free(j)
	}
	s.fill()
	s.mu.Unlock()
	s.flush()
}

func (j *job) progress(text string) {
	s := j.scheduler
	s.mu.Lock()
	if !j.settled && len(s.signals) < maxUnreported {
		s.signals = append(s.signals, signal.ToolProgress{Ticket: j.call.Ticket, Text: text})
	}
	s.mu.Unlock()
	s.flush()
}
