package pawltest

import (
	"slices"

	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
)

// checkInputs checks that every accepted input waits, or else ends once.
func (s *step) checkInputs() {
	before, after := slices.Collect(s.before.Waiting()), slices.Collect(s.after.Waiting())
	var line []string // the inputs in the order in which they must start
	for i := range before {
		line = append(line, before[i].Run)
	}
	switch sig := s.sig.(type) {
	case signal.Submit:
		s.checkSubmit(&sig, len(before))
		if sig.Busy == snapshot.BusyInterrupt || sig.Busy == snapshot.BusySupersede {
			line = slices.Insert(line, 0, sig.Run)
		} else {
			line = append(line, sig.Run)
		}
	case signal.Rebase:
		if sig.Revision.Turn != "" {
			line = append(line, sig.Revision.Replacement.Run)
		}
	}

	for _, e := range only[effect.InputEnded](s.effects) {
		i := slices.Index(line, e.Run)
		if s.require(i >= 0, "inputs", "each ends once"); i < 0 {
			return
		}
		line = slices.Delete(line, i, i+1)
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
	s.require(slices.EqualFunc(line, after, func(run string, in snapshot.Input) bool { return run == in.Run }), "inputs", "none is lost or moved")

	for _, e := range only[effect.InvokeModel](s.effects) {
		paused := e.Request.Turns.Last().Role == snapshot.RoleAssistant
		left := slices.ContainsFunc(after, func(in snapshot.Input) bool { return in.Into == s.run.ID })
		s.require(paused || !left, "inputs", "an injected one joins before the next model call")
	}
}

// checkSubmit checks a submit that was accepted.
func (s *step) checkSubmit(sig *signal.Submit, waiting int) {
	active := s.was.Phase.Active()
	s.require(!sig.Expect.Set || sig.Expect.Version == s.before.Session().Version, "inputs", "a stale submit is refused")
	s.require(sig.Key == "" || sig.Prior.Run == "" && sig.Key != s.before.Input().Key, "inputs", "a key is used once")
	s.require(sig.Busy != snapshot.BusyReject || !active && waiting == 0, "inputs", "the reject policy is refused during a run")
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
