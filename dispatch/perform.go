package dispatch

import (
	"context"
	"errors"
	"fmt"

	"github.com/pawl/pawl/internal/baton"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
)

var errTimeout = errors.New("the tool's time is up")

// Do runs the call, however it ends.
func (j *job) Do(b *baton.Baton) {
	s, ctx := j.scheduler, j.ctx
	if j.Tool.Timeout > 0 {
		timed, cancel := context.WithTimeoutCause(ctx, j.Tool.Timeout, errTimeout)
		defer cancel()
		// The run goes on even if the tool ignores its context.
		defer context.AfterFunc(timed, func() {
			if errors.Is(context.Cause(timed), errTimeout) {
				s.settle(j, j.timedOut(), !j.Tool.Exclusive, nil)
			}
		})()
		ctx = timed
	}

	var answer *signal.ToolSettled
	returned := false
	defer func() {
		if v := recover(); !returned {
			answer, b = cut(fmt.Sprintf("The tool panicked: %v", v)), nil // or it has ended the goroutine
		}
		j.cancel()
		s.settle(j, answer, true, b)
	}()
	res, err := s.runner.Run(ctx, Request{Caller: j.Caller, Tool: j.Tool, Call: j.Call, Progress: func(text string) { s.progress(j, text) }})
	switch {
	case err == nil:
		answer = &signal.ToolSettled{Result: res.Result, Question: res.Question, Child: res.Child}
	case errors.Is(context.Cause(ctx), errTimeout):
		answer = j.timedOut()
	case ctx.Err() == nil || !errors.Is(err, ctx.Err()):
		answer = &signal.ToolSettled{Result: snapshot.Result{Outcome: snapshot.OutcomeError, Text: err.Error()}}
	}
	returned = true
}

func (j *job) timedOut() *signal.ToolSettled {
	return cut(fmt.Sprintf("The tool timed out after %s.", j.Tool.Timeout))
}

func cut(text string) *signal.ToolSettled {
	return &signal.ToolSettled{Cut: true, Result: snapshot.Result{Outcome: snapshot.OutcomeError, Text: text}}
}

// settle reports a call's first answer, if it has one, together with the start
// of the call that takes its slot.
func (s *Scheduler) settle(j *job, answer *signal.ToolSettled, vacate bool, b *baton.Baton) {
	var settled signal.Signal
	if answer != nil {
		if answer.At, answer.Ticket = now(), j.Ticket; j.ResultBytes > 0 {
			answer.Result = answer.Result.Cap(j.ResultBytes)
		}
		settled = *answer
	}
	s.mu.Lock()
	if settled != nil && !j.settled {
		s.signals = append(s.signals, settled)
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
		s.signals = append(s.signals, signal.ToolProgress{Ticket: j.Ticket, Text: text})
	}
	s.flushAndUnlock(nil)
}
