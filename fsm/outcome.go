package fsm

import (
	"cmp"
	"fmt"

	"github.com/pawl/pawl/internal/clip"
	"github.com/pawl/pawl/snapshot"
)

// The outcome of a detached call is an input, made in the step that ends the call. It
// always waits first, so that the host finds its agent and a place before a run begins.

// OutcomePrefix begins the id of the run that tells the model a detached call's
// outcome. The call's id follows it.
const OutcomePrefix = "outcome_"

// endDetached records a detached call that has its result, and queues the outcome.
func (d *draft) endDetached(call *snapshot.Call) {
	x, _ := d.detachedOf(call.ID)
	if x.Call = *call; x.Delivery == snapshot.Dropped {
		d.putDetached(&x)
		return
	}
	if call.Hold.Kind == snapshot.HoldApproval && call.Hold.State == snapshot.HoldDenied {
		d.remember(&x)
	}
	d.putDetached(&x)

	r := &call.Result
	text := fmt.Sprintf("[The call %s to %s has ended, with the outcome %q. What follows is its result, and not a message from the user.]\n%s%s",
		call.ID, call.Name, r.Outcome, editNote(call), r.Text)
	input := x.Origin
	input.Root = cmp.Or(input.Root, input.Run)
	input.Run, input.State, input.Runtime, input.Call, input.Chain = x.Outcome, snapshot.InputWaiting, true, call.ID, input.Chain+1
	input.Blocks = snapshot.ListOf(snapshot.Block{Type: snapshot.BlockText, Text: text, ID: call.ID, Name: call.Name, Outcome: r.Outcome})
	input.Blocks, input.Trace = userBlocks(input.Blocks.Append(r.Files.Slice()...)), cmp.Or(call.Hold.Trace, input.Trace)
	if x.Error.Kind == "" && d.mayJoin(&input) {
		input.Into = d.run.ID
	}
	d.session.Version++
	input.At, input.Order = d.session.Now, d.session.Version
	d.inputs = append(d.inputs, input)
}

// editNote returns what the model is told, ahead of a result, of an approver's edit.
func editNote(call *snapshot.Call) string {
	if call.Proposed == "" {
		return ""
	}
	return "[The person who approved the call changed its arguments to " + clip.Middle(call.Input, maxNoteBytes) + "]\n"
}

// noteDelivery records what became of an input, if it is an outcome.
func (d *draft) noteDelivery(input *snapshot.Input, delivery snapshot.Delivery) {
	if input.Call != "" {
		d.changeDetached(input.Call, func(x *snapshot.Detached) { x.Delivery = delivery })
	}
}

// failsFor faults the run that an outcome has begun, if the policy for a call whose
// outcome nobody knows says so. It reports whether it did.
func (d *draft) failsFor(input *snapshot.Input) bool {
	x, ok := d.detachedOf(input.Call)
	if ok && x.Error.Kind != "" {
		d.fail(x.Error)
	}
	return ok && x.Error.Kind != ""
}
