package fsm

import (
	"fmt"
	"slices"

	"github.com/pawl/pawl/internal/clip"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
)

// A run that invokes a tool has the turns that a model's call would leave, so the call
// meets the same checks and holds, and a model can go on with the session later.

// checkInvoke returns what is wrong with a submit that invokes a tool, if anything.
func checkInvoke(sig *signal.Submit) string {
	input, valid := arguments(snapshot.Turn{Blocks: sig.Blocks}.Text())
	limit := or(sig.Config.Limits.ArgumentBytes, defaultArgumentBytes)
	switch {
	case indexOfTool(sig.Config.Tools.Slice(), sig.Invoke) < 0:
		return fmt.Sprintf("there is no tool named %.140q", sig.Invoke)
	case slices.ContainsFunc(sig.Config.Transfers.Slice(), func(t snapshot.Transfer) bool { return t.Tool == sig.Invoke }):
		return "a transfer cannot be invoked; name the agent in an input instead"
	case sig.Blocks.Len() != 1 || sig.Blocks.At(0).Type != snapshot.BlockText || sig.Turns.Len() > 0 || !valid:
		return "an invoked tool takes one text, which is a JSON object"
	case len(input) > limit:
		return fmt.Sprintf("the arguments have %d bytes; the limit is %d", len(input), limit)
	case sig.Follow:
		return "an invoked tool is its own agent's, and follows no transfer"
	default:
		return ""
	}
}

// startInvoked makes the one call of a run that invokes a tool.
func (d *draft) startInvoked(input *snapshot.Input) {
	text, _ := arguments(snapshot.Turn{Blocks: input.Blocks}.Text())
	input.Blocks, input.Runtime = snapshot.ListOf(snapshot.Text("[The host invokes the tool "+input.Invoke+".]")), true
	d.take(input)
	d.input = *input
	blocks, calls := d.mintCalls([]snapshot.Block{{Type: snapshot.BlockToolCall, Name: input.Invoke, Text: text}}, snapshot.FinishToolCalls)
	d.run.Reply = d.addTurn(snapshot.Turn{Role: snapshot.RoleAssistant, Blocks: own(blocks)})
	d.beginRound(calls, snapshot.FinishToolCalls)
}

// endInvoked ends such a run. The tool's result is its reply.
func (d *draft) endInvoked(call *snapshot.Call) {
	r := &call.Result
	if r.Outcome != snapshot.OutcomeSuccess {
		d.fail(snapshot.Error{Kind: snapshot.ToolFailed, Message: clip.Middle(call.Name+": "+string(r.Outcome)+": "+r.Text, maxNoteBytes)})
		return
	}
	if !blank(r.Text) {
		d.run.Reply = d.addTurn(snapshot.Turn{Role: snapshot.RoleAssistant, Blocks: snapshot.ListOf(snapshot.Text(r.Text))})
	}
	d.settle(snapshot.ReasonStop, "")
}
