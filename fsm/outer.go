package fsm

import (
	"slices"
	"strings"

	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/snapshot"
)

// Detached calls and steps are calls outside the round. They are held, decided, run and
// recovered by the same rules as those in it. This file finds their records in a draft,
// and says whose config governs each.

// A record of a detached call is some 2 kB, and a function that copies one has that on its
// stack whether or not there is any. So the functions that every step runs leave it to others.

// hasOuter reports whether there is any call outside the round.
func (d *draft) hasOuter() bool {
	for range d.s.Detached() {
		return true
	}
	for range d.s.Steps() {
		return true
	}
	return len(d.detached)+len(d.steps) > 0
}

// outer is the Index of a call that is outside the round.
const outer = -1

func stepID(call, name string) string { return call + ":" + name }

// callOfStep returns the id of the call that a step is in, and false for any other id.
func callOfStep(id string) (string, bool) {
	call, _, ok := strings.Cut(id, ":")
	return call, ok
}

func isStep(call *snapshot.Call) bool { return call.Index == outer && strings.Contains(call.ID, ":") }

// allDetached returns the detached calls as they stand in the draft.
func (d *draft) allDetached() []snapshot.Detached {
	all := slices.Collect(d.s.Detached())
	for i := range d.detached {
		all = replace(all, &d.detached[i], detachedID)
	}
	return all
}

// detachedOf returns the detached call that has an id, or a step with that id.
func (d *draft) detachedOf(id string) (snapshot.Detached, bool) {
	id, _ = callOfStep(id)
	if i := slices.IndexFunc(d.detached, func(x snapshot.Detached) bool { return x.Call.ID == id }); i >= 0 {
		return d.detached[i], true
	}
	return d.s.DetachedCall(id)
}

func (d *draft) putDetached(x *snapshot.Detached) { d.detached = replace(d.detached, x, detachedID) }

// changeDetached changes the record of a detached call, or of the one that a step is in.
func (d *draft) changeDetached(id string, change func(*snapshot.Detached)) {
	if x, ok := d.detachedOf(id); ok {
		change(&x)
		d.putDetached(&x)
	}
}

// step returns a step as it stands in the draft.
func (d *draft) step(id string) (snapshot.CallStep, bool) {
	if i := slices.IndexFunc(d.steps, func(s snapshot.CallStep) bool { return s.Call.ID == id }); i >= 0 {
		return d.steps[i], true
	}
	return d.s.Step(id)
}

// openSteps returns the steps of a call that have no result yet.
func (d *draft) openSteps(call *snapshot.Call) (open []snapshot.CallStep) {
	for step := range d.s.Steps() {
		if in, _ := callOfStep(step.Call.ID); in == call.ID && step.Call.Stage != snapshot.StageDone {
			if step, _ = d.step(step.Call.ID); step.Call.Stage != snapshot.StageDone {
				open = append(open, step)
			}
		}
	}
	return open
}

func (d *draft) putStep(step *snapshot.CallStep) {
	d.steps = replace(d.steps, step, func(s snapshot.CallStep) string { return s.Call.ID })
}

func detachedID(x snapshot.Detached) string { return x.Call.ID }

// replace puts a record in the place of the one with its id, or else last.
func replace[T any](records []T, record *T, id func(T) string) []T {
	for i := range records {
		if id(records[i]) == id(*record) {
			records[i] = *record
			return records
		}
	}
	return append(records, *record)
}

// putOuter is putCall for a call outside the round.
func (d *draft) putOuter(call *snapshot.Call) {
	if step, ok := d.step(call.ID); ok {
		step.Call = *call
		d.putStep(&step)
	} else if x, ok := d.detachedOf(call.ID); ok {
		x.Call = *call
		d.putDetached(&x)
	}
}

// find returns the step, the detached call or else the call of the round that has an id.
func (d *draft) find(id string) (snapshot.Call, bool) {
	if _, ok := callOfStep(id); ok {
		step, ok := d.step(id)
		return step.Call, ok
	}
	if x, ok := d.detachedOf(id); ok && x.Call.ID == id {
		return x.Call, true
	}
	calls := d.round()
	if i := slices.IndexFunc(calls, func(c snapshot.Call) bool { return c.ID == id && !c.Detached }); i >= 0 {
		return calls[i], true
	}
	return snapshot.Call{}, false
}

// origin returns the input whose config and caller govern a call.
func (d *draft) origin(call *snapshot.Call) *snapshot.Input {
	if !call.Detached {
		return &d.input
	}
	return d.detachedOrigin(call)
}

//go:noinline
func (d *draft) detachedOrigin(call *snapshot.Call) *snapshot.Input {
	x, _ := d.detachedOf(call.ID)
	return new(x.Origin)
}

// toolOf returns the tool of a call, as the model was shown it.
func (d *draft) toolOf(call *snapshot.Call) snapshot.Tool {
	if !call.Detached {
		tool, _ := d.tool(call.Name)
		return tool
	}
	return d.detachedTool(call)
}

func (d *draft) detachedTool(call *snapshot.Call) snapshot.Tool {
	x, _ := d.detachedOf(call.ID)
	for tool := range x.Origin.Config.Tools.All() {
		if tool.Name == call.Name {
			return tool
		}
	}
	if x.Tool.Name != call.Name {
		return snapshot.Tool{}
	}
	return x.Tool
}

// callerOf returns on whose behalf a call runs. A mode that an approval loosened ends
// with its run, so it does not reach a detached call.
func (d *draft) callerOf(call *snapshot.Call) snapshot.Caller {
	caller := d.caller()
	if call.Detached {
		origin := d.origin(call)
		caller.Run, caller.Principal, caller.Attributes = call.Run, origin.Principal, origin.Attributes
		caller.Mode, caller.Root = d.baseModeOf(&origin.Config), origin.Root
	}
	return caller
}

// noteProgress starts afresh the count of recoveries of a call's run, or of a detached call.
func (d *draft) noteProgress(call *snapshot.Call) {
	if !call.Detached && d.run.Work.Recoveries > 0 {
		d.runChanged, d.run.Work.Recoveries = true, 0
	} else if d.hasOuter() {
		d.noteDetachedProgress(call)
	}
}

func (d *draft) noteDetachedProgress(call *snapshot.Call) {
	if x, ok := d.detachedOf(call.ID); ok && x.Recoveries > 0 {
		x.Recoveries = 0
		d.putDetached(&x)
	}
}

// publishOuter tells subscribers of the calls outside the round that the draft has changed.
func (d *draft) publishOuter() {
	for i := range d.steps {
		d.do(effect.CallChanged{Call: d.steps[i].Call})
	}
	for i := range d.detached {
		call := &d.detached[i].Call
		if was, ok := d.s.DetachedCall(call.ID); !ok || was.Call.Stage != call.Stage {
			d.do(effect.CallChanged{Call: *call})
		}
	}
}
