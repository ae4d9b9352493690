// Package dispatch runs tool calls: a [Runner] performs one, and a [Scheduler]
// decides when.
//
//	s := dispatch.NewScheduler(runner, 0, func(signals []signal.Signal) []snapshot.Ticket {
//		// Step and persist the signals here.
//		return nil
//	})
//	s.Run(ctx, calls...)
package dispatch

import (
	"context"

	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
)

// A Runner runs tool calls. It must be safe for concurrent use.
type Runner interface {
	// Run performs one call and should stop soon after ctx ends. An error
	// becomes an error result that the model reads.
	Run(ctx context.Context, req Request) (Response, error)
}

// A Request is one call to run.
type Request struct {
	Namespace string // of the session; empty unless it is run by a driver.Loop

	Caller snapshot.Caller
	Tool   snapshot.Tool // as the run's config describes it
	Call   snapshot.Call // its Input is valid JSON

	// ResultBytes is how much of the result the model reads. If WholeBytes is set, that
	// much is kept for the model to page through, so a tool need not shorten its output to
	// less.
	ResultBytes, WholeBytes int

	// Progress tells subscribers how the call is going. It may be called from
	// any goroutine until Run returns.
	Progress func(text string)

	// Record steps a signal.BeginStep or a signal.EndStep, and returns the step's record
	// once that is durable. It is set for a tool that has steps, if its host can record
	// them.
	Record func(ctx context.Context, sig signal.Signal) (snapshot.CallStep, error)
}

// Key returns an idempotency key: the same each time that this call is run,
// and different for every other call.
func (r Request) Key() string {
	run := r.Caller.Run
	if r.Caller.Root != "" {
		run = r.Caller.Root + "/" + run
	}
	return r.Caller.Session + "/" + run + "/" + r.Call.ID
}

// A Response is what came of a call.
type Response struct {
	// Result is what the model reads. The outcome unknown says that the tool
	// cannot tell whether it did its work, which makes the call indeterminate.
	Result snapshot.Result

	// Question, if set, holds the call; a person's answer becomes its result.
	Question string

	// Resume, if set with Question, is for a tool that needs the answer itself.
	// When the wait ends, the call is run again with Resume and the answer in
	// the request's Call.Hold. It is stored, so keep it small and free of keys.
	Resume string

	// Waiting says that the tool can go no further until one of its steps has ended.
	// The call is then run again.
	Waiting bool

	// Child describes the session that the call ran as a sub-agent. If it has
	// held calls, this call is suspended, and run again once one is decided.
	Child snapshot.Child

	// Load holds the tools that a search found. It is ignored unless the tool is the search
	// tool of a [snapshot.Deferred].
	Load snapshot.List[snapshot.Tool]
}
