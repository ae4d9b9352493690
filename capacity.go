package pawl

import (
	"context"

	"github.com/pawl/pawl/driver"
	"github.com/pawl/pawl/internal/agent"
)

// ErrOverloaded says that an input was refused, because too many runs wait for their
// turn. Nothing was stored, so it can be sent again later. See [MaxQueued].
var ErrOverloaded = driver.ErrOverloaded

// MaxRuns sets how many runs the agent drives at once, in all namespaces. The others
// are stored and wait for their turn, with no goroutine or open file. Namespaces take
// turns. A sub-agent uses its parent's place, and a run that waits for a person has none.
//
// The default is what the limit on open files can bear: 128 under a limit of 1,024
// with a durable store. A program with several agents should share that between them.
//
// A tool that waits for another run of the same agent lends it its own place, if it
// waits with the context that it was given. With any other it may wait for ever.
func MaxRuns(n int) Option { return option(func(s *agent.Spec) { s.MaxRuns = n }) }

// MaxQueued sets how many runs may wait for their turn before inputs are refused with
// [ErrOverloaded]. The default is 10,000. Past it, a namespace that has less than an
// equal share of the queue is still let in, and so is every input that was accepted
// before a restart.
func MaxQueued(n int) Option { return option(func(s *agent.Spec) { s.MaxQueued = n }) }

// Load says how busy an agent is; see [Agent.Load].
type Load = driver.Load

// Load counts, in every namespace, the runs that this process drives or has queued, and
// those that wait for a person. Only the last count is read from the store. If that
// read fails, Load returns the other counts with the error. Sessions with no run under
// way add nothing to its cost.
func (a *Agent) Load(ctx context.Context) (Load, error) { return a.host.Loop.Load(ctx) }
