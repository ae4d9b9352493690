package pawltest

import (
	"cmp"
	"slices"
	"strings"

	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
)

// originOf returns the input whose config and caller govern a call.
func originOf(s snapshot.Snapshot, call *snapshot.Call) snapshot.Input {
	if x, ok := s.DetachedCall(call.ID); ok {
		return x.Origin
	}
	return s.Input()
}

// outerCall returns the detached call or the step that has an id, or the zero Call.
func outerCall(s snapshot.Snapshot, id string) *snapshot.Call {
	if step, ok := s.Step(id); ok {
		return &step.Call
	}
	if x, _ := s.DetachedCall(id); x.Call.ID == id {
		return &x.Call
	}
	return &snapshot.Call{}
}

// detached returns the latest record of the detached call that has an id, or a step with it.
func (s *step) detached(id string) snapshot.Detached {
	id, _, _ = strings.Cut(id, ":")
	for x := range s.facts.Detached.All() {
		if x.Call.ID == id {
			return x
		}
	}
	x, _ := s.before.DetachedCall(id)
	return x
}

// configOf returns the config that governs a call.
func (s *step) configOf(call *snapshot.Call) *snapshot.Config {
	if call.Detached && call.Index < 0 {
		return new(s.detached(call.ID).Origin.Config)
	}
	return &s.config
}

// outerChanges returns the records of the detached calls and the steps that the step has changed.
func (s *step) outerChanges() (calls []snapshot.Call) {
	for x := range s.facts.Detached.All() {
		calls = append(calls, x.Call)
	}
	for step := range s.facts.Steps.All() {
		calls = append(calls, step.Call)
	}
	return calls
}

// checkOuter holds the calls outside the round to the rules of those in it.
func (s *step) checkOuter() {
	published := only[effect.CallChanged](s.effects)
	for _, call := range s.outerChanges() {
		was := outerCall(s.before, call.ID)
		if was.Stage == snapshot.StageDone {
			s.require(snapshot.ListOf(*was).Equal(snapshot.ListOf(call)), "calls", "a finished call or step never changes")
			continue
		}
		s.require(call.Index == -1, "calls", "one outside the round has no place in it")
		s.require(was.Stage == call.Stage || slices.ContainsFunc(published, func(e effect.CallChanged) bool {
			return e.Call.ID == call.ID && e.Call.Stage == call.Stage
		}), "calls", "each move of one outside the round is published")
		if s.checkHold(was, &call); call.Stage == snapshot.StageDone {
			s.checkResult(was, &call)
		}
	}
	for _, e := range only[effect.RunTool](s.effects) {
		if e.Call.Index < 0 {
			s.checkRun(outerCall(s.before, e.Call.ID), &e)
		}
	}
}

// checkDetached checks that each detached call ends once, and that its outcome is then
// delivered or dropped once.
func (s *step) checkDetached() {
	for x := range s.facts.Detached.All() {
		was, known := s.before.DetachedCall(x.Call.ID)
		if !known {
			s.checkDetaching(&x)
		}
		ends := was.Call.Stage != snapshot.StageDone && x.Call.Stage == snapshot.StageDone
		made := slices.ContainsFunc(s.outcomes(), func(in snapshot.Input) bool {
			first := in.Blocks.At(0)
			return in.Call == x.Call.ID && in.Run == x.Outcome && in.Principal == x.Origin.Principal && in.Runtime && in.Chain == x.Origin.Chain+1 &&
				in.Root == cmp.Or(x.Origin.Root, x.Call.Run) &&
				first.ID == x.Call.ID && first.Outcome == x.Call.Result.Outcome && strings.HasSuffix(first.Text, x.Call.Result.Text)
		})
		s.require(made == (ends && x.Delivery == ""), "outcomes", "one is made when its call ends, with its result and for its caller")
		s.require(was.Delivery == "" || x.Delivery == was.Delivery, "outcomes", "each is delivered or dropped once")
		s.require(x.Delivery == "" || x.Call.Stage == snapshot.StageDone, "outcomes", "no call goes on without one to come")
		s.require(x.Delivery != snapshot.Dropped || was.Delivery != "" || s.drops(&was), "outcomes", "only a rebase, a cancellation of all or a withdrawal by name drops one")
		s.require(!x.Remembered || x.Call.Hold.State == snapshot.HoldDenied, "detached calls", "only a denial is remembered")
	}
	for _, in := range s.outcomes() {
		was, _ := s.before.DetachedCall(in.Call)
		s.require(was.Call.ID != "" && was.Call.Stage != snapshot.StageDone, "outcomes", "only the end of a detached call makes one")
	}
	for was := range s.before.Detached() {
		x := s.detached(was.Call.ID)
		_, kept := s.after.DetachedCall(was.Call.ID)
		s.require(kept || x.Delivery != "", "detached calls", "none is lost")
		s.require(!s.drops(&was) || x.Delivery == cmp.Or(was.Delivery, snapshot.Dropped), "outcomes", "one that is to be dropped is")
		s.require(is[signal.Rebase](s.sig) || s.timesTold(was.Call.ID) == count(was.Delivery == "" && x.Delivery == snapshot.Delivered),
			"outcomes", "the model is told each exactly when it is delivered")
	}
	for x := range s.after.Detached() {
		waiting := 0
		for in := range s.after.Waiting() {
			waiting += count(in.Call == x.Call.ID)
		}
		s.require(waiting == count(x.Call.Stage == snapshot.StageDone && x.Delivery == ""), "outcomes", "one waits until it is delivered or dropped")
	}
}

// outcomes returns the outcomes that the step has made.
func (s *step) outcomes() []snapshot.Input {
	return slices.DeleteFunc(s.facts.Inputs.Slice(), func(in snapshot.Input) bool { return in.Call == "" || in.State != snapshot.InputWaiting })
}

// timesTold returns how many of the step's turns tell the outcome of a call.
func (s *step) timesTold(call string) (n int) {
	for turn := range s.facts.Turns.All() {
		n += count(turn.Status == snapshot.TurnRuntime && turn.Blocks.At(0).ID == call && slices.ContainsFunc(s.facts.Inputs.Slice(), func(in snapshot.Input) bool {
			return in.Call == call && in.Turn == turn.ID
		}))
	}
	return n
}

// drops reports whether the signal is one that drops the outcome of a call.
func (s *step) drops(x *snapshot.Detached) bool {
	switch sig := s.sig.(type) {
	case signal.Cancel:
		return sig.All && cmp.Or(sig.Principal, x.Origin.Principal) == x.Origin.Principal
	case signal.Rebase:
		return x.Depth > sig.Base && !slices.ContainsFunc(sig.Turns.Slice(), func(t snapshot.Turn) bool { return t.ID == x.Call.Turn })
	case signal.Withdraw:
		return sig.Run == x.Outcome
	case signal.Abort:
		return sig.Run == x.Outcome && x.Delivery == ""
	default:
		return false
	}
}

// checkDetaching checks that there are grounds for a new detached call.
func (s *step) checkDetaching(x *snapshot.Detached) {
	in, limits := s.before.Input(), &s.config.Limits
	checked, _ := s.sig.(signal.Checked)
	asked := slices.Contains(s.config.Detach.Slice(), x.Call.Name) ||
		slices.ContainsFunc(checked.Verdicts.Slice(), func(v signal.Verdict) bool { return v.Call == x.Call.ID && v.Detach })
	s.require(asked && s.after.Session().Parent.Session == "" && s.after.Input().Invoke == "", "detached calls", "a config or a hook asks for each, and no caller waits for its result")
	s.require(slices.ContainsFunc(s.facts.Calls.Slice(), func(c snapshot.Call) bool {
		return c.ID == x.Call.ID && c.Detached && c.Result.Outcome == snapshot.OutcomeSuccess
	}), "detached calls", "each leaves a receipt in its round")
	s.require(x.Origin.Principal == in.Principal && x.Origin.Config.Agent == in.Config.Agent, "detached calls", "each keeps its caller and its agent")
	open := 0
	for other := range s.after.Detached() {
		open += count(other.Delivery == "")
		same := other.Call.ID != x.Call.ID && other.Call.Name == x.Call.Name && other.Call.Input == x.Call.Input && other.Origin.Principal == in.Principal
		s.require(!same, "detached calls", "none repeats one that is under way or was denied")
	}
	s.require(open <= positive(limits.Detached, 32) && in.Chain < positive(limits.Chain, 32), "limits", "detached calls, and chains of them, are bounded")
}
