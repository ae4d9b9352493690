package calls

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/internal/clip"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
)

// A Job is a call that is being run.
type Job interface {
	// Tool runs the tool. The answer needs no time and no ticket.
	Tool(ctx context.Context) (signal.ToolSettled, error)

	// Cut is given the answer of a call for which [Run] will not return in time:
	// its timeout has passed, or else its tool has ended the goroutine.
	Cut(answer signal.Signal, exited bool)
}

var errTimeout = errors.New("the tool's time is up")

// Run runs the call of an effect.RunTool, and returns its signal.ToolSettled, also
// if the tool fails, panics or times out. It returns nil if the call was cancelled.
// A call can have two answers, one given to the job's Cut and one returned. Only
// the first may be used.
func Run(ctx context.Context, e effect.Effect, job Job) (answer signal.Signal) {
	call, _ := e.(effect.RunTool)
	ticket, limit, timeout := call.Ticket, call.ResultBytes, call.Tool.Timeout
	if timeout > 0 {
		timed, cancel := context.WithTimeoutCause(ctx, timeout, errTimeout)
		defer cancel()
		// The run goes on even if the tool ignores its context.
		defer context.AfterFunc(timed, func() {
			if errors.Is(context.Cause(timed), errTimeout) {
				job.Cut(complete(timedOut(timeout), ticket, limit), false)
			}
		})()
		ctx = timed
	}

	returned := false
	defer func() {
		if v := recover(); !returned {
			if answer = complete(cut(fmt.Sprintf("The tool panicked: %v", v)), ticket, limit); v == nil {
				job.Cut(answer, true)
			}
		}
	}()
	settled, err := job.Tool(ctx)
	returned = true
	switch {
	case err == nil:
	case errors.Is(context.Cause(ctx), errTimeout):
		settled = timedOut(timeout)
	case ctx.Err() != nil && errors.Is(err, ctx.Err()):
		return nil
	default:
		settled = signal.ToolSettled{Result: snapshot.Result{Outcome: snapshot.OutcomeError, Text: err.Error()}}
	}
	if text := settled.Result.Text; call.WholeBytes > 0 && len(text) > limit {
		settled.Whole = clip.Middle(text, max(call.WholeBytes, limit+1))
	}
	return complete(settled, ticket, limit)
}

// complete gives an answer its time and ticket, and caps its result if there is a limit.
func complete(settled signal.ToolSettled, ticket snapshot.Ticket, limit int) signal.Signal {
	settled.At, settled.Ticket = snapshot.TimeOf(time.Now()), ticket
	if limit > 0 {
		settled.Result = settled.Result.Cap(limit)
	}
	return settled
}

func timedOut(after time.Duration) signal.ToolSettled {
	return cut(fmt.Sprintf("The tool timed out after %s.", after))
}

func cut(text string) signal.ToolSettled {
	return signal.ToolSettled{Cut: true, Result: snapshot.Result{Outcome: snapshot.OutcomeError, Text: text}}
}
