package fsm

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/internal/clip"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
)

// A tool with steps is run from the top each time, and finds on record how far it has
// come. When it can only wait, it says so and its call is parked: held, with no hold of
// its own. The end of one of its steps has it run again.

var validStepName = regexp.MustCompile(`^[A-Za-z0-9_-]{1,64}$`)

func isParked(call *snapshot.Call) bool {
	return call.Stage == snapshot.StageHeld && call.Hold.State != snapshot.HoldPending
}

// runsCode reports whether the tool itself does the work of a kind of step.
func runsCode(kind snapshot.StepKind) bool {
	return kind == snapshot.StepWork || kind == snapshot.StepOutside
}

func (d *draft) beginStep(sig *signal.BeginStep) {
	call, ok := d.s.Call(sig.Ticket)
	if !ok || isStep(&call) || call.Stage != snapshot.StageRunning {
		d.reject(effect.Unknown, "the call is not running")
		return
	}
	step, known := d.step(stepID(call.ID, sig.Name))
	switch {
	case !d.toolOf(&call).Steps:
		d.reject(effect.Invalid, "the tool %s has not declared that it has steps", call.Name)
	case known && (step.Kind != sig.Kind || step.Position != sig.Position || sig.Kind == snapshot.StepAgent && step.Call.Name != sig.Agent):
		d.reject(effect.Conflict, "the step %q is not where or what it was when the call began", sig.Name)
	case known && runsCode(step.Kind) && step.Call.Stage == snapshot.StageRunning:
		d.reject(effect.Duplicate, "the step %q is already running", sig.Name)
	case known && (!runsCode(step.Kind) || step.Call.Stage != snapshot.StageQueued):
		// Its record says how it stands.
	case known:
		d.startStep(&step, sig)
	default:
		if step, ok = d.newStep(&call, sig); ok {
			d.startStep(&step, sig)
		}
	}
}

// within reports whether a position is another, or a part of it.
func within(position, other string) bool {
	rest, ok := strings.CutPrefix(position, other)
	return ok && (rest == "" || rest[0] == '.')
}

// needsJSON reports whether a result that is given for a step has to be JSON.
func needsJSON(step snapshot.CallStep) bool { return runsCode(step.Kind) && step.Output.Schema != "" }

// newStep returns the record of a step that has none yet, or rejects it.
func (d *draft) newStep(call *snapshot.Call, sig *signal.BeginStep) (snapshot.CallStep, bool) {
	step := snapshot.CallStep{
		Call: snapshot.Call{ID: stepID(call.ID, sig.Name), Run: call.Run, Turn: call.Turn, Index: outer, Detached: call.Detached, Name: call.Name},
		Kind: sig.Kind, Position: sig.Position, Wait: sig.Wait, Output: sig.Output,
	}
	size := 0
	for other := range d.s.Steps() {
		if in, _ := callOfStep(other.Call.ID); in == call.ID {
			if within(other.Position, sig.Position) || within(sig.Position, other.Position) {
				d.reject(effect.Conflict, "the step %q is where %q was when the call began", sig.Name, other.Call.ID[len(in)+1:])
				return step, false
			}
			step.Number, size = step.Number+1, size+len(other.Call.Result.Text)
		}
	}
	if sig.Kind == snapshot.StepAgent {
		task, _ := json.Marshal(map[string]string{"task": sig.Text}) // text always encodes
		step.Call.Name, step.Call.Input = sig.Agent, string(task)
	}
	switch agent := d.toolOf(&step.Call); {
	case !validStepName.MatchString(sig.Name):
		d.reject(effect.Invalid, `%.80q cannot name a step; use 1 to 64 letters, digits, "_" and "-"`, sig.Name)
	case sig.Kind == "" || !oneOf(sig.Kind, snapshot.StepWork, snapshot.StepSleep, snapshot.StepApproval, snapshot.StepOutside, snapshot.StepAgent):
		d.reject(effect.Invalid, "the step %q has the unknown kind %.40q", sig.Name, sig.Kind)
	case len(sig.Position) > maxIDBytes || len(sig.Text)+len(sig.Output.Schema) > maxStepBytes:
		d.reject(effect.Invalid, "the step %q has more than %d bytes, or is nested too deep", sig.Name, maxStepBytes)
	case step.Number >= maxSteps || size >= maxStepsBytes:
		d.reject(effect.Invalid, "a call may have %d steps, whose results have %d bytes in all", maxSteps, maxStepsBytes)
	case sig.Kind == snapshot.StepOutside && d.session.Parent.Session != "":
		d.reject(effect.Invalid, "the step %q cannot wait for the outside in a sub-agent", sig.Name)
	case sig.Kind == snapshot.StepAgent && (agent.Name == "" || agent.Steps || agent.Client || !oneOf(agent.Class, snapshot.ClassFree)):
		d.reject(effect.Invalid, "the step %q asks %.140q, which is not one of the agent's sub-agents", sig.Name, sig.Agent)
	}
	return step, d.rejection.Code == ""
}

func (d *draft) startStep(step *snapshot.CallStep, sig *signal.BeginStep) {
	if sig.Kind == snapshot.StepOutside {
		if sig.Token == "" || len(sig.Token) > maxIDBytes {
			d.reject(effect.Invalid, "the step %q needs the hash of a token", sig.Name)
			return
		}
		step.Tokens = step.Tokens.Append(sig.Token) // an earlier one may have got out before a crash
	}
	d.accept(sig.At)
	step.Idempotent = sig.Idempotent
	d.putStep(step)
	switch own := &step.Call; sig.Kind {
	case snapshot.StepAgent:
		d.queue(own)
	case snapshot.StepSleep:
		d.hold(own, snapshot.Hold{Kind: snapshot.HoldSleep, ExpiresAt: d.session.Now.Add(max(sig.Wait, 0))})
	case snapshot.StepApproval:
		d.hold(own, snapshot.Hold{Kind: snapshot.HoldApproval, Prompt: sig.Text, ByHook: true, ExpiresAt: d.waitEnds(step)})
	default:
		own.Stage, own.Started = snapshot.StageRunning, d.session.Now
		d.putCall(own)
	}
}

// waitEnds returns when a step's wait runs out if it begins now, or zero for the default.
func (d *draft) waitEnds(step *snapshot.CallStep) snapshot.Time {
	if step.Wait <= 0 {
		return 0
	}
	return d.session.Now.Add(step.Wait)
}

func (d *draft) endStep(sig *signal.EndStep) {
	call, ok := d.s.Call(sig.Ticket)
	step, known := d.step(stepID(call.ID, sig.Name))
	if !ok || !known || !runsCode(step.Kind) || step.Call.Stage != snapshot.StageRunning {
		return
	}
	d.accept(sig.At)
	d.noteProgress(&call)
	switch r := outcomeOf(result(sig.Result.Outcome, sig.Result.Text)); {
	case r.Outcome == snapshot.OutcomeUnknown:
		d.failCall(&call, d.indeterminate(&step.Call, clip.Middle(r.Text, maxNoteBytes)))
	case r.Outcome == snapshot.OutcomeSuccess && step.Kind == snapshot.StepOutside:
		d.hold(&step.Call, snapshot.Hold{Kind: snapshot.HoldOutside, ExpiresAt: d.waitEnds(&step)})
	case r.Outcome == snapshot.OutcomeSuccess && len(r.Text) > maxStepBytes:
		d.finishCall(&step.Call, result(snapshot.OutcomeError,
			fmt.Sprintf("the step did its work, but its result has %d bytes; the limit is %d", len(r.Text), maxStepBytes)))
	default:
		d.finishCall(&step.Call, r)
	}
}

// resumeStep acts on a step that a person has approved, or that is to be run again.
func (d *draft) resumeStep(own *snapshot.Call) {
	switch step, _ := d.step(own.ID); step.Kind {
	case snapshot.StepAgent:
		d.queue(own)
	case snapshot.StepApproval:
		d.finishCall(own, result(snapshot.OutcomeSuccess, own.Hold.Text))
	default:
		own.Stage = snapshot.StageQueued // until the tool comes to it
		d.putCall(own)
	}
}

// cutSteps deals with the steps whose code was running when a call's tool stopped. It
// reports whether any is now in doubt, and returns an error if the run has to fault.
func (d *draft) cutSteps(call *snapshot.Call, why string) (inDoubt bool, err snapshot.Error) {
	for _, step := range d.openSteps(call) {
		switch {
		case !runsCode(step.Kind) || step.Call.Stage != snapshot.StageRunning:
		case step.Idempotent:
			d.resumeStep(&step.Call)
		default:
			if failed := d.indeterminate(&step.Call, why); !inDoubt {
				inDoubt, err = true, failed
			}
		}
	}
	return inDoubt, err
}

// park has a call wait for its steps. One of them may have ended too late for the tool
// to see, and then the call is run again at once.
func (d *draft) park(call *snapshot.Call) {
	missed := false
	for step := range d.s.Steps() {
		missed = missed || step.During == call.Ticket
	}
	switch waits := slices.ContainsFunc(d.openSteps(call), func(s snapshot.CallStep) bool { return !isReady(&s) }); {
	case missed:
		d.queue(call)
	case waits:
		call.Stage, call.Ticket = snapshot.StageHeld, 0
		d.putCall(call)
	default:
		d.finishCall(call, result(snapshot.OutcomeError, "The tool said that it waits, but none of its steps does."))
	}
}

// isReady reports whether a step has something for its tool to go on with.
func isReady(step *snapshot.CallStep) bool {
	return step.Call.Stage == snapshot.StageDone || step.Call.Stage == snapshot.StageQueued && runsCode(step.Kind)
}

// wakeCalls ends a draft that has changed steps. It has their calls run again if they
// are parked, and notes for the others that they may have missed something.
func (d *draft) wakeCalls() {
	for i := range d.steps {
		id, _ := callOfStep(d.steps[i].Call.ID)
		switch call, ok := d.find(id); {
		case !ok || !isReady(&d.steps[i]):
		case isParked(&call):
			d.queue(&call)
		case call.Stage == snapshot.StageRunning && (d.steps[i].Call.Hold.Kind != "" || d.steps[i].Kind == snapshot.StepAgent):
			d.steps[i].During = call.Ticket
		}
	}
}

// closeSteps ends the steps that a finished call has left open.
func (d *draft) closeSteps(call *snapshot.Call) {
	for _, step := range d.openSteps(call) {
		d.finishCall(&step.Call, d.stop(&step.Call, "Its call ended first."))
	}
}
