package fsm

import (
	"cmp"
	"slices"
	"strings"

	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
)

// An approval can loosen the mode for the rest of its run, and for the run's
// sub-agents. That stands for approving each later call, so it reaches only the
// calls that its author could have approved one by one. The host knows which those
// are, and names the others as withheld.

// baseMode returns the mode that the host chose: the session's, or else the config's.
func (d *draft) baseMode() snapshot.Mode { return d.baseModeOf(&d.input.Config) }

func (d *draft) baseModeOf(config *snapshot.Config) snapshot.Mode {
	return cmp.Or(d.session.Mode, config.Approval.Mode, snapshot.ModeManual)
}

// loosened returns the mode that an approval asked for, here or on a parent, and
// who asked. The mode is empty if nobody did.
func (d *draft) loosened() (mode snapshot.Mode, by string) {
	if d.run.Mode != "" || d.input.Config.Approval.FixedMode {
		return d.run.Mode, d.run.ModeBy
	}
	return d.session.Inherited.Mode, d.session.Inherited.ModeBy
}

// mode returns the mode in force.
func (d *draft) mode() snapshot.Mode {
	base := d.baseMode()
	if mode, _ := d.loosened(); looseness(mode) > looseness(base) {
		return mode
	}
	return base
}

func looseness(m snapshot.Mode) int {
	return slices.Index([]snapshot.Mode{snapshot.ModeManual, snapshot.ModeAcceptEdits, snapshot.ModeAuto}, m)
}

// holds reports whether a mode has the calls of a tool wait for approval.
func (d *draft) holds(mode snapshot.Mode, name string) bool {
	tool, _ := d.tool(name)
	return tool.Class == snapshot.ClassAct && mode != snapshot.ModeAuto || tool.Class == snapshot.ClassEdit && mode == snapshot.ModeManual
}

// mayNeedApproval reports whether a call will be held, or could be if the host withholds it.
func (d *draft) mayNeedApproval(name string) bool {
	if d.rules.vetsLoosening() {
		return d.holds(d.baseMode(), name)
	}
	return d.holds(d.mode(), name)
}

// LoosenedBy reports whether a call of the round would run without approval only
// because someone loosened the mode. It also returns who did that, and the mode that
// they chose. A host that limits who may decide calls it for each call that it checks.
func LoosenedBy(s snapshot.Snapshot, call snapshot.Call) (by string, mode snapshot.Mode, waived bool) {
	var d draft
	d.begin(Rules, s)
	mode, by = d.loosened()
	return by, mode, d.holds(d.baseMode(), call.Name) && !d.holds(d.mode(), call.Name)
}

// approvalFor returns the hold that the mode has for a call, or the zero Hold.
func (d *draft) approvalFor(call *snapshot.Call, withheld bool) snapshot.Hold {
	if d.holds(d.mode(), call.Name) || withheld && d.holds(d.baseMode(), call.Name) {
		return snapshot.Hold{Kind: snapshot.HoldApproval}
	}
	return snapshot.Hold{}
}

// loosen gives the run the mode of an approval, if that is looser, and approves
// what the new mode would not have held.
func (d *draft) loosen(sig signal.Decide) {
	gain := looseness(sig.Mode) - looseness(d.mode())
	// The same mode from someone else may reach calls that were withheld so far.
	newAuthor := gain == 0 && d.rules.vetsLoosening() && sig.Mode == d.run.Mode
	if sig.Choice != signal.Approve || gain <= 0 && !newAuthor {
		return
	}
	if d.input.Config.Approval.FixedMode {
		d.reject(effect.Forbidden, "the mode of this run cannot be loosened; approve the call without a mode")
		return
	}
	d.runChanged, d.run.Mode = true, sig.Mode
	if d.rules.vetsLoosening() {
		d.run.ModeBy = sig.By
	}
	withheld := strings.Fields(sig.Withheld)
	for _, call := range d.round() {
		h := &call.Hold
		if h.Kind == snapshot.HoldApproval && h.State == snapshot.HoldPending && !h.ByHook && !slices.Contains(withheld, call.ID) &&
			!Expired(*h, cmp.Or(sig.At, d.session.Now)) && !d.holds(d.mode(), call.Name) {
			h.State, h.DecidedBy, h.DecidedAt = snapshot.HoldApproved, sig.By, d.session.Now
			d.queue(&call)
		}
	}
}
