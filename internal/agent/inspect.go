package agent

import (
	"cmp"
	"maps"
	"slices"

	"github.com/pawl/pawl/snapshot"
)

// Inspect returns a host with the agents of another's [Host.Options], to ask what they
// are. It has none of that host's sessions. The caller closes its Loop.
func Inspect(options Option) *Host {
	spec := NewSpec(nil, []Option{options})
	spec.Store, spec.Handoff, spec.Observer = nil, nil, nil
	return NewHost(spec)
}

// LoosestMode returns the loosest mode that a user may give a session of an agent. A
// session's mode has no author, and overrides that of every agent which the session
// reaches. So it may be no looser than the mode of any that limits who may decide.
func (h *Host) LoosestMode(d *Definition) snapshot.Mode {
	if h.spec.Resolver != nil && d.MayTransfer() {
		return cmp.Or(d.Config.Approval.Mode, snapshot.ModeManual) // its targets are not known yet
	}
	loosest, agents := snapshot.ModeAuto, []*Definition{d}
	if d.MayTransfer() {
		agents = append(agents, h.members...)
	}
	for i := 0; i < len(agents); i++ {
		a := agents[i]
		if a.MayDecide != nil || a.hostMayDecide != nil || a.Config.Approval.FixedMode {
			switch a.Config.Approval.Mode {
			case snapshot.ModeAuto:
			case snapshot.ModeAcceptEdits:
				loosest = snapshot.ModeAcceptEdits
			default:
				return snapshot.ModeManual
			}
		}
		agents = slices.AppendSeq(agents, maps.Values(a.Children))
	}
	return loosest
}
