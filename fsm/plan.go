package fsm

import (
	"fmt"
	"hash/fnv"

	"github.com/pawl/pawl/internal/clip"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
)

// A host that checks model calls is asked before every try at one. Its answer may
// narrow the tools or pick a model with another window, so the need for compaction
// is judged after it. The host is then asked again, since the context has changed.

func (d *draft) askBeforeModel() {
	d.run.Work.RetryAt = 0
	d.check(snapshot.Invoking, snapshot.CheckModel)
}

// planned follows the host's answer to a check before a model call.
func (d *draft) planned(sig *signal.Checked) {
	work := &d.run.Work
	switch {
	case sig.Problem != "":
		d.refuse(sig.Problem)
	case sig.Stop != "":
		d.settle(snapshot.ReasonPolicy, clip.Head(sig.Stop, maxIDBytes))
	case sig.Until != 0:
		work.RetryAt = max(sig.Until, d.session.Now)
	case d.absorb():
		d.advance() // the host has not seen this input
	case len(sig.Context) > maxInputBytes:
		d.refuse(fmt.Sprintf("the added context has %d bytes; the limit is %d", len(sig.Context), maxInputBytes))
	default:
		added, compacted := d.takePlan(sig), work.Trigger != ""
		switch {
		case !compacted && d.needsRoom():
			d.compact(snapshot.TriggerThreshold)
		case compacted && d.tooLong():
			d.overflowed(d.tooLongMessage())
		default:
			d.invoke(added)
		}
	}
}

// refuse faults the run on the host's word. No other model is tried.
func (d *draft) refuse(why string) {
	d.fail(snapshot.Error{Kind: snapshot.Refused, Message: clip.Middle(why, maxNoteBytes)})
}

// takePlan puts an answer's plan in force, and returns the context to add.
func (d *draft) takePlan(sig *signal.Checked) (added string) {
	work, plan := &d.run.Work, sig.Plan
	if work.Model > 0 && plan.Model.Name != d.configuredModel().Name {
		plan.Model = snapshot.Model{} // or a hook that picks a failing model would keep the fallback from its turn
	}
	// A paused reply has to go back with nothing after it.
	if plan.Added = 0; !blank(sig.Context) && d.s.Context().Last().Role != snapshot.RoleAssistant {
		added, plan.Added = sig.Context, d.gauge().block(snapshot.Text(sig.Context))
	}
	if work.Plan = (snapshot.List[snapshot.Plan]{}); plan.Model.Name != "" || plan.Narrow || added != "" {
		work.Plan = snapshot.ListOf(plan)
	}
	return added
}

func (d *draft) addedTokens() int64 {
	for plan := range d.run.Work.Plan.All() {
		return plan.Added
	}
	return 0
}

// notePlan marks the turns so far as written under another prefix, if this request
// has another model or other tools than the last, or either has added context.
func (d *draft) notePlan(added string) {
	var planned int64
	if plan := d.run.Work.Plan; plan.Len() > 0 && (added != "" || plan.At(0).Narrow || d.model().Name != d.configuredModel().Name) {
		h := fnv.New32a()
		_, _ = fmt.Fprintln(h, d.model().Name)
		for tool := range d.offered().All() {
			_, _ = fmt.Fprintln(h, tool.Name)
		}
		if added != "" {
			_, _ = fmt.Fprintln(h, d.run.Work.Ticket) // no later request has the same
		}
		planned = 1 + int64(h.Sum32())
	}
	if counters := &d.session.Counters; planned != counters.Planned {
		counters.Planned, counters.Rebound = planned, d.session.Depth
	}
}
