package agent

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"sync"

	"github.com/pawl/pawl/driver"
	"github.com/pawl/pawl/internal/journal"
	"github.com/pawl/pawl/internal/owner"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store"
	"github.com/pawl/pawl/store/inmem"
)

// A Host is all the agents that one call of pawl.New describes, and the one loop
// that drives their sessions and those of their sub-agents.
type Host struct {
	Loop      *driver.Loop
	Backend   store.Backend
	Ephemeral bool // nobody else can reach the store

	spec    Spec
	own     *Definition   // the agent that the spec itself describes
	members []*Definition // the named agents, and the host's own first if it can drive

	resolved cache[identityKey, resolution]
	sums     cache[spender, keptSum]
	judged   cache[callKey, int64] // by which definition's hooks each recent call was seen
	children sync.Map              // of store.Ref to *binding: the sub-agents whose calls are running
}

// judgedCalls bounds how many calls the host remembers having shown to hooks.
const judgedCalls = 16 << 10

// NewHost returns the host of a spec's agents.
func NewHost(spec Spec) *Host {
	h := &Host{Backend: spec.Store, Ephemeral: spec.Store == nil, spec: spec}
	h.own = h.define(spec)
	h.resolved.size, h.judged.size = spec.CacheSize, judgedCalls
	if h.Ephemeral {
		h.Backend = inmem.New()
	}
	// Without a main model, the others are only there for the named agents to share.
	if spec.Resolver == nil && (spec.Model != nil || len(h.own.models) > 0 && len(spec.Members) == 0) {
		h.members = append(h.members, h.own)
	}
	for _, member := range spec.Members {
		named := spec
		named.Config.Agent, named.Config.FormerNames = member.Name, snapshot.List[string]{}
		h.members = append(h.members, h.define(named.hosted(member.Model, member.Options)))
	}
	opts := driver.Options{Store: h.Backend, Handoff: spec.Handoff, Logger: spec.Logger, Observer: spec.Observer, Orphaned: h.abortUnreported}
	opts.MaxRuns, opts.MaxQueued = spec.MaxRuns, spec.MaxQueued
	if h.HasQuotas() {
		opts.RunQuota, h.sums.size = h.runQuota, keptSums
	}
	if h.drives() || len(h.own.tools) > 0 { // a tool can be invoked with no model
		opts.Resolve = h.claim
	}
	h.Loop = driver.New(opts)
	return h
}

// Options returns the option that makes a spec the host's, in a namespace.
func (h *Host) Options(namespace string) Option {
	return NewOption(func(s *Spec) {
		*s = h.spec.with(nil, nil)
		s.Namespace = namespace
	})
}

// Namespace returns the namespace that the host's options name.
func (h *Host) Namespace() string { return h.spec.Namespace }

// Names returns the names of the agents that the host declares. A resolver's are not known.
func (h *Host) Names() (names []string) {
	for _, d := range h.members {
		names = append(names, d.Config.Agent)
	}
	return names
}

// drives reports whether the host has any agent, or only reads and records.
func (h *Host) drives() bool { return len(h.members) > 0 || h.spec.Resolver != nil }

// Logger returns where the host's warnings go.
func (h *Host) Logger() *slog.Logger { return cmp.Or(h.spec.Logger, slog.Default()) }

// MayHaveChildren reports whether any of the host's agents could have a sub-agent.
func (h *Host) MayHaveChildren() bool {
	return len(h.own.Children) > 0 || len(h.spec.Members) > 0 || h.spec.Resolver != nil
}

func (h *Host) journal(ref store.Ref) journal.Journal {
	return journal.Journal{Backend: h.Backend, Ref: ref}
}

// A binding is an agent at work in a host.
type binding struct {
	*Definition
	host   *Host
	parent *parentCall  // if it is a sub-agent
	agent  driver.Agent // itself, as the loop sees it
}

func (h *Host) bind(d *Definition, parent *parentCall) *binding {
	b := &binding{Definition: d, host: h, parent: parent}
	b.agent = driver.Agent{
		Models: d.models, Tools: b, Concurrency: d.Concurrency, Checks: d.Config.Checks, Check: b.check,
		Notes: d.Notes, Summarise: d.Summarise, Observer: d.Observer, Logger: d.Logger,
	}
	if len(d.AfterModel) > 0 || d.Withhold {
		b.agent.Review, b.agent.Withhold = d.Review, d.Withhold
	}
	b.agent.Checks.Stop = d.Config.Checks.Stop || parent != nil && parent.limited
	return b
}

// define returns one of the host's agents.
func (h *Host) define(spec Spec) *Definition {
	if spec.Adjust != nil {
		spec = spec.with(nil, []Option{NewOption(spec.Adjust)})
	}
	d := Define(spec)
	d.bound = h.bind(d, nil)
	return d
}

// claim is the loop's resolver.
func (h *Host) claim(ctx context.Context, c driver.Claim) (*driver.Agent, error) {
	var b *binding
	if parent := c.Snapshot.Session().Parent.Session; parent != "" {
		running, _ := h.children.Load(c.Ref)
		if b, _ = running.(*binding); b == nil {
			return nil, fmt.Errorf("it is a sub-agent's; resume session %s instead", parent)
		}
	} else if !h.drives() {
		if b = h.own.bound; c.Input.Invoke == "" || !b.goesBy(c.Input.Config.Agent) || !b.HasTool(c.Input.Invoke) {
			return nil, fmt.Errorf("%w: %w", b.missingModel(c.Input.Config.Model.Name), owner.ErrRecordsOnly)
		}
	} else {
		d, err := h.forRun(ctx, c.Ref.Namespace, &c.Input, c.Resumed)
		if err != nil {
			return nil, err
		}
		b = d.bound
	}
	if err := h.fit(ctx, b.Definition, c.Ref.Namespace, c.Snapshot, &c.Input, c.Call, c.ByServe); err != nil {
		return nil, err
	}
	return &b.agent, nil
}
