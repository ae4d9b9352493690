package agent

import (
	"context"
	"fmt"
	"sync"

	"github.com/pawl/pawl/driver"
	"github.com/pawl/pawl/internal/journal"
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
	judged   cache[callKey, int64] // by which definition's hooks each recent call was seen
	children sync.Map              // of store.Ref to *binding: the sub-agents whose calls are running
}

// judgedCalls bounds how many calls the host remembers having shown to hooks.
const judgedCalls = 16 << 10

// NewHost returns the host of a spec's agents.
func NewHost(spec Spec) *Host {
	h := &Host{Backend: spec.Store, Ephemeral: spec.Store == nil, spec: spec, own: Define(spec)}
	h.resolved.size, h.judged.size = spec.CacheSize, judgedCalls
	if h.Ephemeral {
		h.Backend = inmem.New()
	}
	if len(h.own.models) > 0 && spec.Resolver == nil {
		h.members = append(h.members, h.own)
	}
	for _, member := range spec.Members {
		named := spec
		named.Config.Agent, named.FormerNames = member.Name, nil
		h.members = append(h.members, Define(named.hosted(member.Model, member.Options)))
	}
	opts := driver.Options{Store: h.Backend, Handoff: spec.Handoff, Logger: spec.Logger, Orphaned: h.abortUnreported}
	if h.drives() {
		opts.Resolve = h.claim
	}
	h.Loop = driver.New(opts)
	return h
}

// drives reports whether the host has any agent, or only reads and records.
func (h *Host) drives() bool { return len(h.members) > 0 || h.spec.Resolver != nil }

// MayHaveChildren reports whether any of the host's agents could have a sub-agent.
func (h *Host) MayHaveChildren() bool {
	return len(h.own.Children) > 0 || len(h.spec.Members) > 0 || h.spec.Resolver != nil
}

func (h *Host) journal(ref store.Ref) journal.Journal {
	return journal.Journal{Backend: h.Backend, Ref: ref}
}

// A binding is an agent at work on one session's run.
type binding struct {
	*Definition
	host   *Host
	parent *parentCall // if it is a sub-agent
}

// claim is the loop's resolver.
func (h *Host) claim(ctx context.Context, c driver.Claim) (*driver.Agent, error) {
	var b *binding
	if parent := c.Snapshot.Session().Parent.Session; parent != "" {
		running, _ := h.children.Load(c.Ref)
		if b, _ = running.(*binding); b == nil {
			return nil, fmt.Errorf("it is a sub-agent's; resume session %s instead", parent)
		}
	} else {
		d, err := h.forRun(ctx, c.Ref.Namespace, &c.Input, c.Resumed)
		if err != nil {
			return nil, err
		}
		b = &binding{Definition: d, host: h}
	}
	if err := h.fit(ctx, b.Definition, c.Ref.Namespace, c.Snapshot, c.Swept); err != nil {
		return nil, err
	}
	checks := b.Config.Checks
	checks.Stop = checks.Stop || b.parent != nil && b.parent.limited
	return &driver.Agent{
		Models: b.models, Tools: b, Concurrency: b.Concurrency, Checks: checks, Check: b.check,
		Notes: b.Notes, Observer: b.Observer, Logger: b.Logger,
	}, nil
}
