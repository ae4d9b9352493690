package pawltest

import (
	"cmp"
	"slices"
	"strings"

	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
)

// checkInputs checks that every accepted input waits, or else ends once.
func (s *step) checkInputs() {
	before, after := slices.Collect(s.before.Waiting()), slices.Collect(s.after.Waiting())
	line, scheduled := runsOf(before), runsOf(slices.Collect(s.before.Scheduled())) // line is in the order in which they must start
	switch sig := s.sig.(type) {
	case signal.Submit:
		switch s.checkSubmit(&sig, len(before)); {
		case sig.NotBefore > s.after.Session().Now:
			scheduled = append(scheduled, sig.Run)
		case sig.Busy == snapshot.BusyInterrupt || sig.Busy == snapshot.BusySupersede:
			line = slices.Insert(line, 0, sig.Run)
		default:
			line = append(line, sig.Run)
		}
	case signal.Rebase:
		if sig.Revision.Turn != "" {
			line = slices.Insert(line, 0, sig.Revision.Replacement.Run)
		}
	}

	for _, e := range only[effect.InputEnded](s.effects) {
		if i := slices.Index(line, e.Run); i >= 0 {
			line = slices.Delete(line, i, i+1)
		} else if i := slices.Index(scheduled, e.Run); i >= 0 && e.State == snapshot.InputWithdrawn {
			scheduled = slices.Delete(scheduled, i, i+1)
		} else {
			s.require(false, "inputs", "each ends once")
		}
		s.require(slices.ContainsFunc(s.facts.Inputs.Slice(), func(in snapshot.Input) bool {
			joins := in.Into == s.run.ID && in.Principal == s.after.Input().Principal && (in.Follow || s.isRunsAgent(in.Config.Agent)) && in.Turn != ""
			return in.Run == e.Run && in.State == e.State && (in.State == snapshot.InputWithdrawn || joins)
		}), "inputs", "an ending is on record, and only the run's own principal and agent join it")
	}
	if s.run.Number != s.was.Number {
		if s.require(len(line) > 0 && line[0] == s.run.ID && s.after.Input().Run == s.run.ID, "inputs", "they start in order"); len(line) > 0 {
			line = line[1:]
		}
	} else {
		s.require(s.after.Input().Order == s.before.Input().Order, "inputs", "a run keeps its input")
	}
	line = s.checkSchedule(line, scheduled)
	s.require(slices.Equal(append(line, runsOf(s.outcomes())...), runsOf(after)), "inputs", "none is lost or moved")

	for _, e := range only[effect.InvokeModel](s.effects) {
		paused := e.Request.Turns.Last().Role == snapshot.RoleAssistant
		left := slices.ContainsFunc(after, func(in snapshot.Input) bool { return in.Into == s.run.ID && slices.Contains(line, in.Run) })
		s.require(paused || !left, "inputs", "an injected one joins before the next model call")
	}
}

// checkSubmit checks a submit that was accepted.
func (s *step) checkSubmit(sig *signal.Submit, waiting int) {
	active := s.was.Phase.Active()
	s.require(!strings.HasPrefix(sig.Run, "outcome_"), "inputs", "none takes the id of an outcome")
	s.require(!sig.Expect.Set || sig.Expect.Version == s.before.Session().Version, "inputs", "a stale submit is refused")
	s.require(sig.Key == "" || sig.Prior.Run == "" && sig.Key != s.before.Input().Key, "inputs", "a key is used once")
	s.require(sig.Busy != snapshot.BusyReject || !active && waiting == 0, "inputs", "the reject policy is refused during a run")
	s.require(!sig.Continue || !active && waiting == 0 && s.after.Session().Head == s.before.Session().Head, "inputs", "a request to continue starts at once, and adds no turn")
	if !active {
		return
	}
	switch sig.Busy {
	case snapshot.BusyInterrupt:
		s.require(s.run.Error.Kind == snapshot.Interrupted, "inputs", "an interrupt ends the run")
	case snapshot.BusySupersede:
		s.require(s.run.Error.Kind == snapshot.Superseded, "inputs", "a supersede ends the run")
	default:
		s.require(s.run.Phase == s.was.Phase, "inputs", "one that waits leaves the run alone")
	}
}

// checkSchedule checks that the inputs which are still scheduled join the queue at their
// time, each in the place of its submit. It returns the line with those that have.
func (s *step) checkSchedule(line, scheduled []string) []string {
	order := map[string]int64{}
	for in := range s.before.Waiting() {
		order[in.Run] = in.Order
	}
	for in := range s.before.Scheduled() {
		if i := slices.Index(scheduled, in.Run); i >= 0 && is[signal.Tick](s.sig) && in.NotBefore <= s.after.Session().Now {
			scheduled, line, order[in.Run] = slices.Delete(scheduled, i, i+1), append(line, in.Run), in.Order
			slices.SortFunc(line, func(a, b string) int { return cmp.Compare(order[a], order[b]) })
		}
	}
	s.require(slices.Equal(scheduled, runsOf(slices.Collect(s.after.Scheduled()))), "inputs", "a scheduled one joins the queue at its time, and not before")
	s.require(!s.leavesScheduled(), "inputs", "a cancellation of all leaves none scheduled")
	return line
}

// leavesScheduled reports whether an input is still scheduled that the signal cancels.
func (s *step) leavesScheduled() bool {
	cancel, _ := s.sig.(signal.Cancel)
	return cancel.All && slices.ContainsFunc(slices.Collect(s.after.Scheduled()), func(in snapshot.Input) bool {
		return cmp.Or(cancel.Principal, in.Principal) == in.Principal
	})
}

func runsOf(inputs []snapshot.Input) (runs []string) {
	for i := range inputs {
		runs = append(runs, inputs[i].Run)
	}
	return runs
}
