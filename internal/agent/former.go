package agent

import (
	"context"
	"maps"
	"slices"

	"github.com/pawl/pawl/snapshot"
)

// This file lets an agent go on with what was recorded under former names.

// goesBy reports whether the runs that record an agent's name are this agent's.
func (d *Definition) goesBy(name string) bool {
	return d.Config.Agent == name || slices.Contains(d.Config.FormerNames.Slice(), name)
}

// adoptFormerTools has the agent's tools answer to their former names, also where its options
// still use those. The config keeps only the renamings that took effect.
func (d *Definition) adoptFormerTools() {
	for _, former := range d.FormerTools {
		if t := d.tools[former.Today]; t != nil && d.tools[former.Name] == nil {
			d.tools[former.Name], former.Today = t, t.Describe().Name
			d.Config.FormerTools = d.Config.FormerTools.Append(former)
			if child := d.Children[former.Today]; child != nil {
				d.Children[former.Name] = child
			}
		}
	}
	for _, names := range [...]*snapshot.List[string]{&d.Config.Detach, &d.Config.Limits.StopOnTools} {
		today := names.Slice()
		for i, name := range today {
			today[i] = d.TodaysName(name)
		}
		*names = snapshot.ListOf(today...)
	}
}

// TodaysName returns the name that a tool has now. Hooks know it by no other.
func (d *Definition) TodaysName(name string) string {
	if t := d.tools[name]; t != nil {
		return t.Describe().Name
	}
	return name
}

// recordedName returns the name that a run's tools have for the one that a hook has named.
func (d *Definition) recordedName(tools snapshot.List[snapshot.Tool], today string) string {
	recorded := today
	for t := range tools.All() {
		if t.Name == today {
			return today
		}
		if d.TodaysName(t.Name) == today {
			recorded = t.Name
		}
	}
	return recorded
}

// WithFormerTransfers returns an agent that also has those transfers of a recorded config
// whose targets have been renamed, if it still transfers to them. The identity is the run's.
func (h *Host) WithFormerTransfers(ctx context.Context, d *Definition, id Identity, recorded *snapshot.Config) (*Definition, error) {
	for was := range recorded.Transfers.All() {
		if d.HasTool(was.Tool) || len(d.Transfers) == 0 {
			continue
		}
		id.Agent = was.Agent
		target, err := h.find(ctx, id, false)
		if err != nil {
			return nil, err
		}
		i := slices.IndexFunc(d.Transfers, func(t Transfer) bool { return target != nil && target.goesBy(was.Agent) && target.goesBy(t.To) })
		if i >= 0 {
			extended := *d
			extended.tools = maps.Clone(d.tools)
			extended.tools[was.Tool] = d.tools[d.Transfers[i].toolName()]
			d, extended.bound = &extended, h.bind(&extended, nil)
		}
	}
	return d, nil
}

// WarnOfUnknownNames logs the names in the options that stand for nothing in the host. They
// are no errors, because an input may bring a tool, and another process may have an agent.
// What a resolver will give is not known, so a host with one warns of nothing.
func (h *Host) WarnOfUnknownNames() {
	if h.spec.Resolver != nil {
		return
	}
	warned := map[string]bool{"": true}
	warn := func(message, name string, has func(*Definition, string) bool) {
		if !warned[name] && !slices.ContainsFunc(h.members, func(d *Definition) bool { return has(d, name) }) {
			warned[name] = true
			h.Logger().Warn(message, "name", name)
		}
	}
	for _, d := range h.members {
		for name := range d.Config.Detach.All() {
			warn("pawl: Detach names a tool that no agent has", name, (*Definition).HasTool)
		}
		for _, former := range d.FormerTools {
			warn("pawl: FormerTool gives a new name that no agent's tool has", former.Today, (*Definition).HasTool)
		}
		for _, t := range append(slices.Clip(d.Transfers), Transfer{To: d.Config.Then}) {
			warn("pawl: a transfer names an agent that this process does not have", t.To, (*Definition).goesBy)
		}
	}
}
