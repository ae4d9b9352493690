package dispatch

import (
	"context"
	"errors"
	"fmt"

	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
)

var errTimeout = errors.New("the tool's time is up")

// perform runs one call, however it ends.
func (s *Scheduler) perform(j *job) {
	ctx := j.ctx
	timedOut := func() *signal.ToolSettled { return cut(fmt.Sprintf("The tool timed out after %s.", j.Tool.Timeout)) }
	if j.Tool.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, j.Tool.Timeout, errTimeout)
		defer cancel()
		// The run goes on even if the tool ignores its context.
		defer context.AfterFunc(ctx, func() {
			if errors.Is(context.Cause(ctx), errTimeout) {
				s.settle(j, timedOut(), !j.Tool.Exclusive)
			}
		})()
	}

	var answer *signal.ToolSettled
	returned := false
	defer func() {
		if v := recover(); !returned {
			answer = cut(fmt.Sprintf("The tool panicked: %v", v))
		}
		j.cancel()
		s.settle(j, answer, true)
	}()
	res, err := s.runner.Run(ctx, Request{Caller: j.Caller, Tool: j.Tool, Call: j.Call, Progress: func(text string) { s.progress(j, text) }})
	switch {
	case err == nil:
		answer = &signal.ToolSettled{Result: res.Result, Question: res.Question, Child: res.Child}
	case errors.Is(context.Cause(ctx), errTimeout):
		answer = timedOut()
	case ctx.Err() == nil || !errors.Is(err, ctx.Err()):
		answer = &signal.ToolSettled{Result: snapshot.Result{Outcome: snapshot.OutcomeError, Text: err.Error()}}
	}
	returned = true
}

func cut(text string) *signal.ToolSettled {
	return &signal.ToolSettled{Cut: true, Result: snapshot.Result{Outcome: snapshot.OutcomeError, Text: text}}
}

// settle reports a call's first answer, if it has one, together with the start
// of the call that takes its slot.
func (s *Scheduler) settle(j *job, answer *signal.ToolSettled, vacate bool) {
	if answer != nil && j.ResultBytes > 0 {
		answer.Result = answer.Result.Cap(j.ResultBytes)
	}
	s.mu.Lock()
	if answer != nil && !j.settled {
		answer.At, answer.Ticket = now(), j.Ticket
		s.signals = append(s.signals, *answer)
	}
	j.settled = true
	if vacate {
		s.vacate(j)
	}
	s.flushAndUnlock()
}

func (s *Scheduler) progress(j *job, text string) {
	s.mu.Lock()
	if !j.settled && len(s.signals) < maxUnreported {
		s.signals = append(s.signals, signal.ToolProgress{Ticket: j.Ticket, Text: text})
	}
	s.flushAndUnlock()
}
