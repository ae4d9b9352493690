package pawltest

import (
	"cmp"
	"slices"
	"strings"

	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
)

func isStep(call *snapshot.Call) bool { return strings.Contains(call.ID, ":") }

// isParked reports whether a call waits for its steps.
func isParked(call *snapshot.Call) bool {
	return call.Stage == snapshot.StageHeld && call.Hold.State != snapshot.HoldPending
}

// runsCode reports whether a step is one in which the tool's own code runs.
func runsCode(step *snapshot.CallStep) bool {
	return step.Kind == snapshot.StepWork || step.Kind == snapshot.StepOutside
}

// stepsOf returns the steps that a snapshot has of a call.
func stepsOf(s snapshot.Snapshot, call string) (steps []snapshot.CallStep) {
	for step := range s.Steps() {
		if strings.HasPrefix(step.Call.ID, call+":") {
			steps = append(steps, step)
		}
	}
	return steps
}

// checkSteps checks when a step begins and ends, and that its call goes on afterwards.
func (s *step) checkSteps() {
	for step := range s.facts.Steps.All() {
		was, known := s.before.Step(step.Call.ID)
		s.require(!known || step.Kind == was.Kind && step.Position == was.Position && step.Number == was.Number, "steps", "each keeps its kind and its place")
		s.require(was.Call.Stage != snapshot.StageDone, "steps", "a finished one never changes")
		if !known || runsCode(&step) && step.Call.Stage == snapshot.StageRunning && was.Call.Stage != snapshot.StageRunning {
			s.checkBeginning(&was, &step)
		}
		if runsCode(&step) && step.Call.Stage == snapshot.StageQueued && was.Call.Stage != snapshot.StageQueued {
			decide, _ := s.sig.(signal.Decide)
			s.require(was.Idempotent && was.Call.Stage == snapshot.StageRunning || decide.Call == step.Call.ID && decide.Choice == signal.Rerun,
				"steps", "one that is not idempotent is run again only if a person says so")
		}
	}
	for was := range s.before.Steps() {
		_, kept := s.after.Step(was.Call.ID)
		s.require(kept || was.Call.Stage == snapshot.StageDone || slices.ContainsFunc(s.facts.Steps.Slice(), func(step snapshot.CallStep) bool {
			return step.Call.ID == was.Call.ID && step.Call.Stage == snapshot.StageDone
		}), "steps", "each has ended once its call has")
	}
	for call := range s.after.UnfinishedCalls() {
		s.checkStepsOf(&call)
	}
	if sig, ok := s.sig.(signal.Complete); ok {
		s.checkCompletion(&sig)
	}
}

// checkBeginning checks a step that is new, or whose code is to run again.
func (s *step) checkBeginning(was, step *snapshot.CallStep) {
	sig, _ := s.sig.(signal.BeginStep)
	call, _ := s.before.Call(sig.Ticket)
	s.require(call.Stage == snapshot.StageRunning && step.Call.ID == call.ID+":"+sig.Name && s.toolOf(&call).Steps, "steps", "only a running tool that has declared them begins one")
	s.require(step.Kind == sig.Kind && step.Position == sig.Position && step.Call.Detached == call.Detached, "steps", "each is as its tool describes it")
	if was.Call.ID != "" {
		s.require(was.Call.Stage == snapshot.StageQueued, "steps", "one begins again only once that has been allowed")
		return
	}
	earlier := stepsOf(s.before, call.ID)
	s.require(step.Number == len(earlier) && !slices.ContainsFunc(earlier, func(other snapshot.CallStep) bool { return other.Position == step.Position }),
		"steps", "each has a number and a place of its own")
}

// checkStepsOf checks that an unfinished call and its steps fit together.
func (s *step) checkStepsOf(call *snapshot.Call) {
	steps, waits := stepsOf(s.after, call.ID), false
	s.require(len(steps) >= len(stepsOf(s.before, call.ID)), "steps", "they are kept for as long as their call goes on")
	for i := range steps {
		step := &steps[i]
		waits = waits || step.Call.Hold.State == snapshot.HoldPending || step.Call.Ticket != 0
		s.require(!runsCode(step) || step.Call.Stage != snapshot.StageRunning || call.Stage == snapshot.StageRunning, "steps", "the code of one runs only while its tool does")

		was, _ := s.before.Step(step.Call.ID)
		ready := step.Call.Stage == snapshot.StageDone || step.Call.Stage == snapshot.StageQueued && runsCode(step)
		waited := was.Call.Stage == snapshot.StageHeld || was.Call.Ticket != 0
		if ready && waited {
			s.require(!isParked(call) && (call.Stage != snapshot.StageRunning || step.During == call.Ticket), "steps", "the end of a wait reaches the call")
		}
		ticket, _ := ticketOf(s.sig)
		s.require(!isParked(call) || ticket == 0 || step.During != ticket, "steps", "a call is not parked if a wait ended while it ran")
	}
	s.require(!isParked(call) || waits, "steps", "a parked call has one to wait for")
}

// checkCompletion checks a completion that was accepted.
func (s *step) checkCompletion(sig *signal.Complete) {
	was, _ := s.before.Step(sig.Step)
	s.require(sig.Token != "" && slices.Contains(was.Tokens.Slice(), sig.Token), "completions", "a token opens only its own step")
	s.require(was.Call.Hold.State != snapshot.HoldPending || cmp.Or(sig.At, s.before.Session().Now) < was.Call.Hold.ExpiresAt, "completions", "a late one is refused")
	if s.require(s.facts.Steps.Len() == 1 && s.facts.Steps.At(0).Call.ID == sig.Step, "completions", "one changes no other step"); s.err == nil {
		r := s.facts.Steps.At(0).Call.Result
		s.require(r.Text == sig.Text && (r.Outcome == snapshot.OutcomeSuccess) != sig.Failed, "completions", "one gives the step its result")
	}
}

// needsNoChange reports whether a command is one that succeeds although it changes nothing.
func (s *step) needsNoChange() bool {
	switch sig := s.sig.(type) {
	case signal.BeginStep:
		call, _ := s.before.Call(sig.Ticket)
		step, _ := s.before.Step(call.ID + ":" + sig.Name)
		return step.Kind == sig.Kind && step.Position == sig.Position && step.Call.ID != "" &&
			(!runsCode(&step) || step.Call.Stage == snapshot.StageDone || step.Call.Stage == snapshot.StageHeld)
	case signal.Cancel:
		return sig.All && !s.leavesScheduled() && !slices.ContainsFunc(slices.Collect(s.before.Detached()), func(x snapshot.Detached) bool { return s.drops(&x) })
	default:
		return false
	}
}

// cancels reports whether the step calls off the work that has a ticket.
func (s *step) cancels(ticket snapshot.Ticket) bool {
	return slices.ContainsFunc(only[effect.Cancel](s.effects), func(c effect.Cancel) bool { return slices.Contains(c.Tickets.Slice(), ticket) })
}
