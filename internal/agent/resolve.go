package agent

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/internal/codec"
	"github.com/pawl/pawl/snapshot"
)

const (
	// defaultName is that of a resolved agent which was given none. Without a name,
	// any unnamed agent on the store could take its runs.
	defaultName = "default"

	resolveTimeout = 30 * time.Second
	maxNameBytes   = 128
)

// ErrUnresolved comes before a resolver's own error, whose text may be secret.
var ErrUnresolved = errors.New("cannot resolve the agent")

// ErrNoAgent is pawl.ErrNoAgent.
var ErrNoAgent = errors.New("there is no such agent")

// An Identity is what an agent is found by.
type Identity struct {
	Namespace, Agent, Principal string
	Attributes                  snapshot.Metadata
}

type identityKey struct{ namespace, agent, principal, attributes string }

type resolution struct {
	definition *Definition
	at         time.Time
}

// forInput returns the agent that takes a new input. If the input did not ask for
// the name itself, and the host has no agent of that name, its first agent does.
func (h *Host) forInput(ctx context.Context, id Identity, asked bool) (*Definition, error) {
	unknown := func() error {
		return effect.Reject{Code: effect.Invalid, Message: fmt.Sprintf("there is no agent named %.140q", id.Agent)}
	}
	if len(id.Agent) > maxNameBytes {
		return nil, unknown()
	}
	d, err := h.find(ctx, id, false)
	switch {
	case err != nil:
		return nil, err
	case asked && (d == nil || !d.goesBy(id.Agent)):
		return nil, unknown()
	case d != nil:
		return d, nil
	case h.spec.Resolver != nil && id.Agent != "":
		id.Agent = ""
		return h.forInput(ctx, id, false)
	case h.spec.Resolver != nil:
		return nil, effect.Reject{Code: effect.Invalid, Message: "there is no agent for this caller"}
	case len(h.members) > 0:
		return h.members[0], nil
	default:
		return h.own, nil
	}
}

// Recorded returns the agent that would take a recorded input today.
func (h *Host) Recorded(ctx context.Context, id Identity) (*Definition, error) {
	return h.forInput(ctx, id, false)
}

// forRun returns the agent that an input was given to, or says why the host cannot
// be that agent. If fresh is set, a resolver is asked even if its answer is cached.
func (h *Host) forRun(ctx context.Context, namespace string, input *snapshot.Input, fresh bool) (*Definition, error) {
	name := input.Config.Agent
	id := Identity{namespace, name, input.Principal, input.Attributes}
	d, err := h.find(ctx, id, fresh)
	switch {
	case err != nil:
		return nil, err
	case d != nil && d.goesBy(name):
		return h.WithFormerTransfers(ctx, d, id, &input.Config)
	case name != "":
		return nil, fmt.Errorf("it belongs to the agent %q, which this process does not have", name)
	case h.drives():
		return nil, errors.New(`it belongs to an unnamed agent; a named agent takes such runs if "" is among its former names`)
	default:
		return h.own, nil
	}
}

// find returns the member that has a name, or once had it, or else what the resolver
// gives. It returns nil if there is neither.
func (h *Host) find(ctx context.Context, id Identity, fresh bool) (*Definition, error) {
	var formerly *Definition
	for _, d := range h.members {
		if d.Config.Agent == id.Agent {
			return d, nil
		}
		if formerly == nil && d.goesBy(id.Agent) {
			formerly = d
		}
	}
	if formerly != nil || h.spec.Resolver == nil {
		return formerly, nil
	}

	// The answer for an input that named no agent also serves the name that it gave.
	key := identityKey{id.Namespace, id.Agent, id.Principal, codec.Hash("attributes", new(id.Attributes))}
	unnamed := key
	unnamed.agent = ""
	for _, k := range [...]identityKey{key, unnamed} {
		r, ok := h.resolved.get(k)
		if !ok || k != key && r.definition.Config.Agent != id.Agent {
			continue
		}
		if !fresh && time.Since(r.at) < h.spec.CacheAge {
			return r.definition, nil
		}
		h.resolved.remove(k) // it no longer stands, even if the resolver fails
	}
	d, err := h.resolve(ctx, id)
	if errors.Is(err, ErrNoAgent) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrUnresolved, err)
	}
	h.resolved.put(key, resolution{d, time.Now()})
	return d, nil
}

func (h *Host) resolve(ctx context.Context, id Identity) (d *Definition, err error) {
	defer func() {
		if v := recover(); v != nil {
			err = fmt.Errorf("the resolver panicked: %v", v)
		}
	}()
	ctx, cancel := context.WithTimeout(ctx, resolveTimeout)
	defer cancel()
	model, opts, err := h.spec.Resolver(ctx, id)
	if err != nil {
		return nil, err
	}
	spec := h.spec.hosted(model, opts)
	if spec.Model == nil {
		return nil, errors.New("the resolver gave no model")
	}
	if len(spec.Members) > len(h.spec.Members) {
		return nil, errors.New("the resolver gave a NamedAgent option; have it answer for that name instead")
	}
	if !spec.Named {
		spec.Config.Agent = defaultName
	}
	return h.define(spec), nil
}
