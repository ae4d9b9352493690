package dispatch

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/internal/baton"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
)

var errTimeout = errors.New("the tool's time is up")

// Do runs the call, however it ends.
func (j *job) Do(b *baton.Baton) {
	var answer signal.Signal
	exited := true
	defer func() {
		if exited {
			b = nil // the tool has ended the goroutine
		}
		j.cancel()
		j.scheduler.settle(j, answer, true, b)
	}()
	j.perform(&answer)
	exited = false
}

// perform runs the tool. It leaves answer nil if the call was cancelled.
func (j *job) perform(answer *signal.Signal) {
	call, _ := j.call.(effect.RunTool)
	s, ctx, timeout, limit := j.scheduler, j.ctx, call.Tool.Timeout, call.ResultBytes
	if timeout > 0 {
		timed, cancel := context.WithTimeoutCause(ctx, timeout, errTimeout)
		defer cancel()
		// The run goes on even if the tool ignores its context.
		defer context.AfterFunc(timed, func() {
			if errors.Is(context.Cause(timed), errTimeout) {
				s.settle(j, j.answer(timedOut(timeout), limit), !j.exclusive, nil)
			}
		})()
		ctx = timed
	}

	returned := false
	defer func() {
		if v := recover(); !returned {
			*answer = j.answer(cut(fmt.Sprintf("The tool panicked: %v", v)), limit)
		}
	}()
	res, err := s.runner.Run(ctx, Request{Caller: call.Caller, Tool: call.Tool, Call: call.Call, Progress: func(text string) { s.progress(j, text) }})
	switch {
	case err == nil:
		*answer = j.answer(&signal.ToolSettled{Result: res.Result, Question: res.Question, Resume: res.Resume, Child: res.Child}, limit)
	case errors.Is(context.Cause(ctx), errTimeout):
		*answer = j.answer(timedOut(timeout), limit)
	case ctx.Err() == nil || !errors.Is(err, ctx.Err()):
		*answer = j.answer(&signal.ToolSettled{Result: snapshot.Result{Outcome: snapshot.OutcomeError, Text: err.Error()}}, limit)
	}
	returned = true
}

// answer completes a signal, and caps its result if there is a limit.
func (j *job) answer(settled *signal.ToolSettled, limit int) signal.Signal {
	if settled.At, settled.Ticket = now(), j.ticket; limit > 0 {
		settled.Result = settled.Result.Cap(limit)
	}
	return *settled
}

func timedOut(after time.Duration) *signal.ToolSettled {
	return cut(fmt.Sprintf("The tool timed out after %s.", after))
}

func cut(text string) *signal.ToolSettled {
	return &signal.ToolSettled{Cut: true, Result: snapshot.Result{Outcome: snapshot.OutcomeError, Text: text}}
}

// settle reports a call's first answer, if it has one, together with the start
// of the call that takes its slot.
func (s *Scheduler) settle(j *job, answer signal.Signal, vacate bool, b *baton.Baton) {
	s.mu.Lock()
	if answer != nil && !j.settled {
		s.signals = append(s.signals, answer)
	}
	j.settled = true
	if vacate {
		s.vacate(j)
	}
	s.proceedAndUnlock(b)
}

func (s *Scheduler) progress(j *job, text string) {
	s.mu.Lock()
	if !j.settled && len(s.signals) < maxUnreported {
		s.signals = append(s.signals, signal.ToolProgress{Ticket: j.ticket, Text: text})
	}
	s.flushAndUnlock(nil)
}
