package pawltest

import (
	"hash/fnv"
	"slices"
	"strconv"
	"time"

	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
)

// A workflow is one run, from the top, of a made-up tool with steps.
type workflow struct {
	stages  [][]signal.BeginStep      // one after another; the steps of each go side by side
	seen    map[string]snapshot.Stage // how each step stood when the tool last heard of it
	asked   string                    // the step whose record the tool waits to hear of
	refused bool                      // one of its signals was rejected
}

// hashOf returns a number that is the same each time that a call is run.
func hashOf(e *effect.RunTool) uint32 {
	h := fnv.New32a()
	_, _ = h.Write([]byte(e.Caller.Session + e.Call.Run + e.Call.ID))
	return h.Sum32()
}

// newWorkflow makes up the steps of a call, which may ask the given sub-agents.
func newWorkflow(e *effect.RunTool, agents []string) *workflow {
	d := newDice(uint64(hashOf(e)))
	f := &workflow{stages: make([][]signal.BeginStep, 1+d.IntN(3)), seen: map[string]snapshot.Stage{}}
	n := 0
	for i := range f.stages {
		for range pick(d, 1, 1, 2, 3) {
			n++
			step := signal.BeginStep{
				Ticket: e.Ticket, Name: "s" + strconv.Itoa(n), Position: strconv.Itoa(n), Idempotent: d.chance(40), Text: "Do it.",
				Kind: pick(d, snapshot.StepWork, snapshot.StepWork, snapshot.StepSleep, snapshot.StepApproval, snapshot.StepOutside, snapshot.StepAgent),
				Wait: sometimes(d, 60, 100*time.Millisecond, time.Second, time.Hour), Output: sometimes(d, 20, snapshot.Output{Schema: "{}"}),
			}
			switch {
			case step.Kind == snapshot.StepAgent && len(agents) > 0:
				step.Agent = pick(d, agents...)
			case step.Kind == snapshot.StepAgent, step.Kind == snapshot.StepOutside && e.Caller.Nesting > 0:
				step.Kind = snapshot.StepWork
			}
			f.stages[i] = append(f.stages[i], step)
		}
	}
	return f
}

// hear tells the tool how the step that it asked about stands.
func (f *workflow) hear(step *snapshot.CallStep) {
	stage := step.Call.Stage
	if stage == snapshot.StageRunning && step.Kind == snapshot.StepAgent {
		stage = snapshot.StageHeld // which is all the same to the tool
	}
	f.seen[f.asked], f.asked, f.refused = stage, "", f.refused || stage == ""
}

// subAgents returns the tools that the steps of a call may ask.
func (w *world) subAgents(call *snapshot.Call) (names []string) {
	for tool := range originOf(w.s, call).Config.Tools.All() {
		if w.team != nil && w.team.of(w.s, call).Children[tool.Name] != nil || w.varied && tool.Name == "read" {
			names = append(names, tool.Name)
		}
	}
	return names
}

// takeStep returns the next signal of a running tool with steps: a BeginStep, an EndStep
// or its answer. Unless calm is set, things go wrong.
func (w *world) takeStep(j *job, e *effect.RunTool, calm bool) signal.Signal {
	if j.workflow == nil {
		j.workflow = newWorkflow(e, w.subAgents(&e.Call))
	}
	f, answer := j.workflow, signal.ToolSettled{At: w.now, Ticket: e.Ticket, Result: snapshot.Result{Text: w.text()}}
	if f.refused || !calm && w.chance(4) {
		answer.Result.Outcome, answer.Cut = snapshot.OutcomeError, !f.refused && w.chance(70)
		return answer
	}
	for _, stage := range f.stages {
		var open []signal.BeginStep
		for _, sig := range stage {
			// Asking about a step that has begun changes nothing, so few moves are spent on it.
			if step, ok := w.s.Step(e.Call.ID + ":" + sig.Name); ok && f.seen[sig.Name] == "" && step.Call.Stage != snapshot.StageQueued && w.chance(80) {
				f.asked = sig.Name
				f.hear(&step)
			}
			if seen := f.seen[sig.Name]; seen == "" || seen == snapshot.StageRunning {
				open = append(open, sig)
			}
		}
		if len(open) > 0 {
			return w.advance(f, pick(w.dice, open...), calm)
		}
		if answer.Waiting = slices.ContainsFunc(stage, func(sig signal.BeginStep) bool { return f.seen[sig.Name] != snapshot.StageDone }); answer.Waiting {
			break
		}
	}
	return answer
}

// advance begins a step, or ends it if its code is running.
func (w *world) advance(f *workflow, sig signal.BeginStep, calm bool) signal.Signal {
	if f.asked = sig.Name; f.seen[sig.Name] == snapshot.StageRunning {
		end := signal.EndStep{At: w.now, Ticket: sig.Ticket, Name: sig.Name, Result: snapshot.Result{Text: w.text()}}
		if !calm {
			end.Result.Outcome = sometimes(w.dice, 20, snapshot.OutcomeError, snapshot.OutcomeUnknown)
		}
		return end
	}
	if sig.At = w.now; sig.Kind == snapshot.StepOutside {
		sig.Token = strconv.FormatUint(w.Uint64(), 16)
	}
	if !calm && w.chance(3) {
		sig.Position = "1" // a deploy has changed the code
	}
	return sig
}

// complete is what the outside does with a token: mostly right, and at any time.
func (w *world) complete() signal.Signal {
	sig := signal.Complete{At: w.now, Step: "c1:s1", Token: "guessed", Text: pick(w.dice, `{"paid":true}`, `{"paid":true}`, "Paid."), Failed: w.chance(15)}
	if steps := w.handedOut(); len(steps) > 0 {
		step := pick(w.dice, steps...)
		if sig.Step = step.Call.ID; w.chance(90) {
			sig.Token = pick(w.dice, step.Tokens.Slice()...)
		} else {
			sig.Token = pick(w.dice, sig.Token, "", pick(w.dice, steps...).Tokens.At(0))
		}
	}
	return sig
}

// handedOut returns the steps that have handed a token out, finished or not.
func (w *world) handedOut() (steps []snapshot.CallStep) {
	for step := range w.s.Steps() {
		if step.Tokens.Len() > 0 {
			steps = append(steps, step)
		}
	}
	return steps
}

// awaitsOutside reports whether a completion could apply.
func (w *world) awaitsOutside() bool {
	return slices.ContainsFunc(w.handedOut(), func(step snapshot.CallStep) bool { return step.Call.Stage != snapshot.StageDone })
}
