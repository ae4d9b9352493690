package fsm

import (
	"fmt"
	"slices"

	"github.com/pawl/pawl/internal/jsonvalue"
	"github.com/pawl/pawl/snapshot"
)

// A call is detached once it has passed its checks. Its place in the round gets a
// receipt, and a second record of it goes on by itself.

// detaches reports whether a call is to be detached. The caller of a sub-agent or of an
// invoked tool waits for the result itself, and a transfer ends the round.
func (d *draft) detaches(call *snapshot.Call, asked bool) bool {
	for name := range d.input.Config.Detach.All() {
		asked = asked || name == call.Name
	}
	return asked && d.session.Parent.Session == "" && d.input.Invoke == "" && d.transferBy(call.Name) == ""
}

// detach gives a call its receipt, and holds or queues it outside the round.
func (d *draft) detach(call *snapshot.Call, approval snapshot.Hold) {
	if refusal := d.barDetached(call); refusal != "" {
		d.finishCall(call, result(snapshot.OutcomeNotRun, "Not run: "+refusal))
		return
	}
	// The outcome goes to whichever agent has the session, so that it undoes no transfer.
	config := &d.input.Config
	follows := d.input.Follow || d.input.From.Len() > 0 || config.Transfers.Len() > 0 || config.Then != ""
	origin := snapshot.Input{
		Run: d.run.ID, Config: d.input.Config, Principal: d.input.Principal, Attributes: d.input.Attributes,
		Follow: follows, Chain: d.input.Chain, Root: d.input.Root, Trace: d.input.Trace,
	}
	origin.Config.Output = snapshot.Output{}
	x := snapshot.Detached{Call: *call, Tool: d.toolOf(call), Depth: d.session.Depth, Origin: origin, Outcome: OutcomePrefix + call.ID}
	x.Call.Index, x.Call.Detached, call.Detached = outer, true, true
	d.putDetached(&x)

	stands := "It is running in the background."
	if approval.Kind != "" {
		stands = "It has not run yet: it waits for a person's approval."
	}
	d.finishCall(call, result(snapshot.OutcomeSuccess, fmt.Sprintf(
		"This is only a receipt for the call %s. %s A later message will tell you its outcome, so do not make it again.", call.ID, stands)))
	d.holdOrQueue(&x.Call, approval)
}

// barDetached says why a call must not be detached, or returns "" if it may.
func (d *draft) barDetached(call *snapshot.Call) string {
	open, limits := 0, &d.input.Config.Limits
	for _, x := range d.allDetached() {
		first := &x.Call
		if x.Delivery == "" {
			open++
		}
		switch {
		case !sameTool(&d.input.Config, first.Name, call.Name) && !sameTool(&x.Origin.Config, first.Name, call.Name):
		case x.Origin.Principal != d.input.Principal:
		case !jsonvalue.Equal(first.Input, call.Input) && !jsonvalue.Equal(first.Proposed, call.Input):
		case x.Remembered:
			return fmt.Sprintf("a person has denied the same call, %s. Make it again only if the user asks.", first.ID)
		case x.Delivery != "":
		case first.Hold.State == snapshot.HoldPending && first.Hold.Kind == snapshot.HoldApproval:
			return fmt.Sprintf("the same call, %s, still waits for a person's approval. You will be told its outcome.", first.ID)
		default:
			return fmt.Sprintf("the same call, %s, is already under way. You will be told its outcome.", first.ID)
		}
	}
	switch {
	case open >= or(limits.Detached, defaultDetached):
		return fmt.Sprintf("%d calls are still under way in the background, which is the limit.", open)
	case d.input.Chain >= or(limits.Chain, defaultChain):
		return "too many calls in the background have each led to the next. Tell the user how things stand."
	default:
		return ""
	}
}

// sameTool reports whether a config knows two names to be those of one tool.
func sameTool(config *snapshot.Config, a, b string) bool {
	for former := range config.FormerTools.All() {
		if a == former.Name {
			a = former.Today
		}
		if b == former.Name {
			b = former.Today
		}
	}
	return a == b
}

// remember keeps a denied call, and forgets the oldest if as many are kept as may wait.
func (d *draft) remember(x *snapshot.Detached) {
	kept := slices.DeleteFunc(d.allDetached(), func(other snapshot.Detached) bool { return !other.Remembered })
	if x.Remembered = true; len(kept) >= or(x.Origin.Config.Limits.Detached, defaultDetached) {
		kept[0].Remembered = false
		d.putDetached(&kept[0])
	}
}

// forgetDenials lets the model ask again for what was denied.
func (d *draft) forgetDenials() {
	for _, x := range d.allDetached() {
		if x.Remembered {
			x.Remembered = false
			d.putDetached(&x)
		}
	}
}
