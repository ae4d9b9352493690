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
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/pawl/pawl/driver"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store"
	"github.com/pawl/pawl/store/inmem"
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

	// ErrNotFound says that there is no such session, run or turn.
	ErrNotFound = errors.New("not found")
)

// An Agent is a model with tools and policies, and the sessions that it has in
// one namespace. It is safe for concurrent use.
type Agent struct {
	core      *core
	namespace string
}

// core is what an agent's namespaces share.
type core struct {
	settings
	loop      *driver.Loop
	toolbox   *toolbox
	children  map[string]*subAgent
	ephemeral bool // nobody else can reach the store
	holds     bool // some call may need approval, so the mode matters
}

// New returns an agent. Without a [Store] its sessions last as long as the
// process. With a nil model it can read sessions and record decisions, and
// leaves the work to an agent that has one.
func New(model driver.Model, opts ...Option) *Agent {
	return &Agent{core: newCore(model, defaults(), opts)}
}

func newCore(model driver.Model, s settings, opts []Option) *core {
	for _, opt := range opts {
		if opt.apply != nil {
			opt.apply(&s)
		}
	}
	c := &core{settings: s, children: map[string]*subAgent{}}
	if c.ephemeral = c.driver.Store == nil; c.ephemeral {
		c.driver.Store = inmem.New()
	}
	for _, spec := range c.subAgents {
		child := newSubAgent(c, spec)
		c.children[spec.name], c.tools = child, append(c.tools, child)
	}
	c.describe(model)
	c.toolbox = newToolbox(c.tools, c.afterTool)
	c.driver.Tools, c.driver.Check, c.driver.Orphaned = c.toolbox, c.check, c.abortChild
	c.loop = driver.New(c.driver)
	return c
}

// describe completes the config that each run is pinned to.
func (c *core) describe(model driver.Model) {
	config := &c.config
	use := func(model driver.Model) snapshot.Model {
		if model == nil {
			return snapshot.Model{}
		}
		c.driver.Models = append(c.driver.Models, model)
		return model.Describe()
	}
	// Of two models with one name the later is used, so the main one goes last.
	config.Compaction.Model = use(c.summariser)
	for _, fallback := range c.fallbacks {
		config.Fallbacks = config.Fallbacks.Append(use(fallback))
	}
	config.Model = use(model)

	specs := make([]snapshot.Tool, len(c.tools))
	for i, t := range c.tools {
		specs[i] = t.Describe()
	}
	config.Tools = snapshot.ListOf(specs...)
	c.holds = len(c.children) > 0 || slices.ContainsFunc(specs, func(t snapshot.Tool) bool {
		return t.Class == snapshot.ClassEdit || t.Class == snapshot.ClassAct
	})
	config.Checks = snapshot.Checks{Held: true, Calls: len(c.beforeTool) > 0, Stop: len(c.stops) > 0}
}

// In returns the same agent in another namespace. Namespaces cannot see one
// another's sessions, which makes them fit for tenants. The default is "".
func (a *Agent) In(namespace string) *Agent { return &Agent{a.core, namespace} }

func (a *Agent) backend() store.Backend { return a.core.driver.Store }

// Serve picks up, in every namespace, the runs that a crash or a shutdown left,
// unread mail, and timers that are due, such as an approval's expiry. A service
// with a durable store calls it once, in a goroutine. It returns when ctx ends
// or the agent is closed.
//
// It takes on any session whose model the agent has, so agents with different
// tools need stores of their own.
func (a *Agent) Serve(ctx context.Context) error { return a.core.loop.Serve(ctx) }

// Close stops the agent, in every namespace. It waits for the work under way
// until ctx ends, and returns ctx's error if it had to cut any short. With a
// durable store it starts no more tools and leaves every run resumable. It does
// not close a store that it was given.
func (a *Agent) Close(ctx context.Context) error { return a.core.close(ctx) }

func (c *core) close(ctx context.Context) error {
	errs := make(chan error, 1+len(c.children))
	if c.driver.Store.Info().Durable {
		go func() { errs <- c.loop.Close(ctx) }() // sub-agents too must start no more tools
	} else {
		errs <- c.loop.Close(ctx) // its runs need their sub-agents to the end
	}
	for _, child := range c.children {
		go func() { errs <- child.core.close(ctx) }()
	}
	var err error
	for range cap(errs) {
		err = cmp.Or(<-errs, err)
	}
	return err
}
