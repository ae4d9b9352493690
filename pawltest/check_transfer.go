package pawltest

import (
	"cmp"
	"slices"

	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
)

// moved reports whether the step has transferred the run.
func (s *step) moved() bool {
	return s.run.Number == s.was.Number && s.after.Input().From.Len() > s.before.Input().From.Len()
}

// isRunsAgent reports whether an agent has the run, or has had it.
func (s *step) isRunsAgent(name string) bool {
	return name == s.config.Agent || name == s.was.Agent || slices.Contains(s.after.Input().From.Slice(), name)
}

// underCallsConfig makes a check with the config under which the step's calls were made.
func (s *step) underCallsConfig(check func()) {
	config := s.config
	if s.moved() {
		s.config = s.before.Input().Config
	}
	check()
	s.config = config
}

// checkTransfer checks when a run changes its agent, and what binds the next one.
func (s *step) checkTransfer() {
	s.require(s.run.Agent == s.config.Agent, "transfers", "a run has the config of its agent")
	if s.run.Number != s.was.Number {
		in := s.after.Input()
		s.require(!in.Follow || s.was.Agent == "" || s.run.Agent == s.was.Agent, "transfers", "later inputs go to the agent that has the session")
		if last := s.before.Input(); last.Bound && s.run.Agent == s.was.Agent {
			s.require(in.Bound && !loosens(s.config.Approval, last.Config.Approval), "transfers", "later inputs keep the stricter mode")
		}
		return
	}
	was, transfers := s.before.Input().Config, s.after.Input().From.Len()
	declared := was.Then
	for turn := range s.facts.Turns.All() {
		for result := range turn.Blocks.All() {
			i := slices.IndexFunc(was.Transfers.Slice(), func(t snapshot.Transfer) bool { return t.Tool == result.Name })
			if i >= 0 && turn.Role == snapshot.RoleTool && result.Outcome == snapshot.OutcomeSuccess && !is[signal.Rebase](s.sig) {
				declared = was.Transfers.At(i).Agent
				s.require(s.moved(), "transfers", "the session moves in the step that records the result")
			}
		}
	}
	switch {
	case s.moved():
		s.require(s.run.Agent == declared || is[signal.Rebase](s.sig), "transfers", "the target is declared")
		s.require(transfers <= positive(was.Limits.Transfers, 8), "transfers", "they end")
		s.require(s.run.Mode == "" && len(only[effect.InvokeModel](s.effects)) == 0, "transfers", "nothing of the last agent's goes on")
	case s.was.Work.Check != snapshot.CheckAgent || !is[signal.Checked](s.sig):
		s.require(snapshot.ListOf(was).Equal(snapshot.ListOf(s.config)), "transfers", "nothing else changes a run's config")
		return
	}
	s.require(!loosens(s.config.Approval, was.Approval), "transfers", "the mode never loosens")
	s.require(positive(s.config.Limits.Transfers, 8) <= positive(was.Limits.Transfers, 8), "transfers", "their bound is not raised")
	within := func(now, was int64) bool { return was <= 0 || cmp.Or(max(now, 0), was+1) <= was }
	limits := &s.config.Limits
	s.require(within(limits.Tokens, was.Limits.Tokens) && within(limits.Cost, was.Limits.Cost) && within(int64(limits.Timeout), int64(was.Limits.Timeout)),
		"transfers", "no budget is raised")
}

// loosens reports whether a policy lets anything run, or be decided, that an earlier one did not.
func loosens(now, was snapshot.Approval) bool {
	frees := func(class snapshot.Class) bool { return holds(was.Mode, class) && !holds(now.Mode, class) }
	return frees(snapshot.ClassEdit) || frees(snapshot.ClassAct) || was.FixedMode && !now.FixedMode
}
