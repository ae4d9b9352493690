package agent

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/pawl/pawl/driver"
	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/internal/journal"
	"github.com/pawl/pawl/internal/owner"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store"
)

// Prepare gives a submit the config of its agent, and returns that agent. If the
// submit replaces an original input, it gets the config of that one while its agent
// can still run it.
func (h *Host) Prepare(ctx context.Context, s *driver.Session, namespace, name string, sig *signal.Submit, original *snapshot.Input) (*Definition, error) {
	id := Identity{Namespace: namespace, Agent: name, Principal: sig.Principal, Attributes: sig.Attributes}
	givenUp := false // the latest run ended while it waited for its next agent
	switch {
	case name != "":
	case original != nil && original.From.Len() > 0:
		id.Agent = original.From.At(0) // it starts again before its transfers
	case original != nil:
		id.Agent = original.Config.Agent
	case len(h.members) > 1 || h.spec.Resolver != nil || len(h.members) == 1 && h.members[0].MayTransfer():
		snap, err := s.Snapshot(ctx)
		if err != nil {
			return nil, err
		}
		latest := snap.Input().Config
		id.Agent, givenUp = latest.Agent, snap.Phase() == snapshot.Faulted && latest.Model.Name == ""
	}
	d, err := h.forInput(ctx, id, name != "")
	if err != nil {
		return nil, err
	}

	// If the host lacks the session's agent, another process may have it.
	reachable := id.Agent == "" || d.goesBy(id.Agent) || h.spec.Resolver == nil && !givenUp
	sig.Config, sig.Follow = d.Config, name == "" && original == nil && d.MayTransfer() && reachable && sig.Invoke == ""
	repeats := original != nil && h.canRepeat(d, original, sig)
	if repeats && original.Principal == sig.Principal {
		sig.Config = original.Config
		return d, nil
	}
	if err := h.setMode(ctx, d, namespace, sig.Principal, &sig.Config); err != nil {
		return nil, err
	}
	if original != nil {
		if mode := sig.Config.Approval.Mode; repeats {
			sig.Config = original.Config
			sig.Config.Approval.Mode = mode // the original's may be that principal's own
		}
		sig.Config.Output = original.Config.Output
	}
	if sig.Invoke != "" {
		return d, d.PrepareInvoke(sig)
	}
	if sig.Config.Model.Name == "" {
		return nil, effect.Reject{Code: effect.Invalid, Message: "the agent has no model, so it cannot take input"}
	}
	return d, nil
}

// PrepareInvoke refuses arguments that do not fit the tool that a submit invokes, so that
// nothing is stored. It lists that tool in the config, if it is deferred.
func (d *Definition) PrepareInvoke(sig *signal.Submit) error {
	t := d.tools[sig.Invoke]
	if t == nil {
		return effect.Reject{Code: effect.Invalid, Message: fmt.Sprintf("the agent has no tool named %.140q", sig.Invoke)}
	}
	described := t.Describe()
	if _, err := fitted(t, snapshot.Turn{Blocks: sig.Blocks}.Text()); err != nil {
		return effect.Reject{Code: effect.Invalid, Message: "cannot invoke " + described.Name + ": " + err.Error()}
	}
	if sig.Invoke = described.Name; !slices.Contains(sig.Config.Tools.Slice(), described) {
		sig.Config.Tools = sig.Config.Tools.Append(described)
	}
	return nil
}

// setMode gives an agent's config the default mode of a principal, if that has one.
func (h *Host) setMode(ctx context.Context, d *Definition, namespace, principal string, config *snapshot.Config) error {
	if !d.holds {
		return nil
	}
	mode, err := journal.DefaultMode(ctx, h.Backend, namespace, principal)
	config.Approval.Mode = cmp.Or(mode, config.Approval.Mode)
	return err
}

// canRepeat reports whether an input's config can be used again for a submit.
func (h *Host) canRepeat(d *Definition, original *snapshot.Input, sig *signal.Submit) bool {
	config := &original.Config
	switch {
	case original.From.Len() > 0 || config.Model.Name == "":
		return false // a transfer has replaced the config that it began with, or it had no model
	case !h.drives():
		return true // the host leaves the work to another, and so has no reason to doubt it
	case h.spec.Resolver != nil && (original.Principal != sig.Principal || !original.Attributes.Equal(sig.Attributes)):
		return false // the resolver chose it for another caller
	}
	gone := func(m snapshot.Model) bool { return m.Name != "" && !d.hasModel(m.Name) }
	return d.goesBy(config.Agent) && !slices.ContainsFunc(append(config.Fallbacks.Slice(), config.Model, config.Compaction.Model), gone)
}

// WithNotes adds the agent's notes to a submit or a revision, if the session wants them.
func (d *Definition) WithNotes(ctx context.Context, s *driver.Session, ref store.Ref, sig signal.Signal) (signal.Signal, error) {
	if d.Notes == nil {
		return sig, nil
	}
	snap, err := s.Snapshot(ctx)
	if err != nil {
		return nil, err
	}
	return owner.WithNotes(sig, snap, func(principal string) (string, error) { return d.Notes(ctx, ref, principal) })
}
