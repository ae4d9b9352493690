// Package pawl runs LLM agents. Stop a run anywhere, even with kill -9, and it
// resumes, repeats no side effect unasked, and replays exactly.
//
//	agent := pawl.New(anthropic.New("claude-sonnet-5-5"), pawl.Tools(weather))
//	for text, err := range agent.StreamText(ctx, "Weather in Oslo?") {
//		if err != nil {
//			return err
//		}
//		fmt.Print(text)
//	}
//
// An [Agent] is a model, its tools and its policies. A [Session] is one
// conversation with it, and a [Run] is all that the agent does for one [Input].
// The [Store] option makes sessions durable.
//
// A command that does not apply returns an [effect.Reject], which matches its
// code in [errors.Is], as in errors.Is(err, effect.Busy). A run that faults
// gives a [snapshot.Error], which matches its kind, as in
// errors.Is(err, snapshot.Aborted).
package pawl

import (
	"context"
	"errors"

	"github.com/pawl/pawl/driver"
	"github.com/pawl/pawl/internal/agent"
	"github.com/pawl/pawl/store"
)

// Errors that are not rejections or faults.
var (
	// ErrHeld says that a run waits for a person. See [Session.Decide].
	ErrHeld = errors.New("the run is waiting for a person")

	// ErrIncomplete says that a one-call convenience has no whole answer: a
	// limit, a content filter or the provider stopped the run short.
	ErrIncomplete = errors.New("the run stopped before the model had finished")

	// ErrWithdrawn says that an input was withdrawn before it became a run.
	ErrWithdrawn = errors.New("the input was withdrawn")

	// ErrStranded says that this process cannot be the agent of a run, and why. The
	// run is left as it is, for a process that can.
	ErrStranded = driver.ErrStranded

	// ErrNoAgent is what a [Resolve] function returns, or wraps, if it has no agent for an
	// identity. An input that asked for the name is refused as effect.Invalid. For any other
	// input the function is asked again with no name, before that one is refused too.
	ErrNoAgent = agent.ErrNoAgent

	// ErrNotFound says that there is no such session, run or turn.
	ErrNotFound = errors.New("not found")
)

// An Agent is a model with tools and policies, and the sessions that it has in
// one namespace. It is safe for concurrent use.
type Agent struct {
	host      *agent.Host
	namespace string
}

// New returns an agent. Without a [Store] its sessions last as long as the
// process. With a nil model, and no [NamedAgent] or [Resolve], it can read sessions
// and record decisions, and leaves the work to an agent that has one, but for a tool
// of its own that a session invokes.
func New(model driver.Model, opts ...Option) *Agent {
	host := agent.NewHost(agent.NewSpec(model, agent.Options(opts)))
	host.WarnOfUnknownNames()
	return &Agent{host, host.Namespace()}
}

// In returns the same agent in another namespace. Namespaces cannot see one
// another's sessions, which makes them fit for tenants. The default is "".
//
// A namespace does not choose the agent: [Agent.Serve] drives the runs of every
// namespace with the same model, key and tools. If tenants differ in those, use
// [Resolve], or give each tenant's agent a [Name] of its own.
func (a *Agent) In(namespace string) *Agent { return &Agent{a.host, namespace} }

// Options returns one option that stands for the agent's model, namespace and options.
// Give it first, to make a variant of the agent or to test it as it is built:
//
//	pawl.New(nil, agent.Options(), pawl.Store(scratch))
//	pawltest.Rerun(ctx, path, agent.Options())
func (a *Agent) Options() Option { return Option(a.host.Options(a.namespace)) }

func (a *Agent) backend() store.Backend { return a.host.Backend }

// Serve picks up, in every namespace, the runs that a crash or a shutdown left,
// unread mail, and timers that are due, such as an approval's expiry, a step's sleep
// or an input's start time. A service
// with a durable store calls it once, in a goroutine. It returns when ctx ends
// or the agent is closed.
//
// It takes only the runs of its own agents, and leaves the others untouched; see
// [Agent.Stranded]. But an agent without a [Name] knows its runs only by their model
// and the tools that they wait for. Two unnamed agents on one store can therefore
// take each other's runs, each with its own key and tools.
func (a *Agent) Serve(ctx context.Context) error { return a.host.Loop.Serve(ctx) }

// Close stops the agent, in every namespace. It waits for the work under way
// until ctx ends, and returns ctx's error if it had to cut any short. With a
// durable store it starts no more tools and leaves every run resumable. It does
// not close a store that it was given.
func (a *Agent) Close(ctx context.Context) error { return a.host.Loop.Close(ctx) }
