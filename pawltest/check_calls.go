package pawltest

import (
	"cmp"
	"slices"
	"strings"

	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
)

func (s *step) checkCalls() {
	before := slices.Collect(s.before.Calls())
	old := func(call *snapshot.Call) *snapshot.Call {
		if call.Index < len(before) && before[call.Index].ID == call.ID {
			return &before[call.Index]
		}
		return &snapshot.Call{}
	}

	now, finished := slices.Clone(before), only[effect.ToolFinished](s.effects)
	for call := range s.facts.Calls.All() {
		was := old(&call)
		s.require(was.Stage != snapshot.StageDone, "calls", "a finished call never changes")
		s.require(was.ID != "" || is[signal.StreamEnd](s.sig), "calls", "they begin only once their reply is complete")
		if was.ID == "" {
			now = append(now, call)
		} else {
			now[call.Index] = call
		}
		s.checkHold(was, &call)
		if call.Stage == snapshot.StageDone {
			s.checkResult(was, &call)
			i := slices.IndexFunc(finished, func(e effect.ToolFinished) bool { return e.Call.ID == call.ID })
			if s.require(i >= 0, "calls", "each result is published"); i >= 0 {
				finished = slices.Delete(finished, i, i+1)
			}
		}
	}
	s.require(len(finished) == 0, "calls", "each has one result")
	s.require(len(now)-1 <= positive(s.config.Limits.Calls, 128), "limits", "a reply keeps no more calls than the limit, and one to say so")
	for _, e := range only[effect.RunTool](s.effects) {
		s.checkRun(old(&e.Call), &e)
	}
	if len(now) > 0 && s.run.Work.Round == "" {
		s.checkRoundEnd(now)
	}
}

// checkHold checks how a call's wait for a person ends.
func (s *step) checkHold(was, call *snapshot.Call) {
	hold := &call.Hold
	s.require((hold.State == snapshot.HoldPending) == (call.Stage == snapshot.StageHeld), "holds", "a call is held exactly while its hold is pending")
	if was.Stage != snapshot.StageHeld || hold.Kind == snapshot.HoldChild {
		return
	}
	decide, decided := s.sig.(signal.Decide)
	edited := decide.Call == call.ID && decide.Choice == signal.Approve && call.Proposed == was.Input && strings.TrimSpace(decide.Input) == call.Input
	s.require(call.Input == was.Input || edited, "holds", "a decision is bound to the arguments, or brings its own")
	decided = decided && cmp.Or(decide.At, s.after.Session().Now) < hold.ExpiresAt && hold.DecidedBy == decide.By
	own := decide.Call == call.ID
	switch hold.State {
	case snapshot.HoldApproved:
		loosened := !hold.ByHook && hold.Kind == snapshot.HoldApproval && !holds(decide.Mode, s.tool(call.Name).Class) &&
			!slices.Contains(strings.Fields(decide.Withheld), call.ID) && !s.config.Approval.FixedMode
		needed := signal.Approve
		if hold.Kind == snapshot.HoldIndeterminate {
			needed = signal.Rerun
		}
		s.require(decided && decide.Choice == needed && (own || loosened), "holds", "only a timely approval approves")
	case snapshot.HoldDenied:
		s.require(decided && own && decide.Choice == signal.Deny, "holds", "only a timely denial denies")
	case snapshot.HoldAnswered:
		s.require(decided && own && decide.Choice == signal.Answer && hold.Kind != snapshot.HoldApproval, "holds", "only a question is answered")
	case snapshot.HoldExpired:
		s.require(hold.ExpiresAt <= s.after.Session().Now, "holds", "none expires early")
	case snapshot.HoldPending:
	default:
		s.require(s.run.Phase == snapshot.Faulted, "holds", "one is cancelled only with its run")
	}
}

func holds(mode snapshot.Mode, class snapshot.Class) bool {
	return class == snapshot.ClassAct && mode != snapshot.ModeAuto ||
		class == snapshot.ClassEdit && mode != snapshot.ModeAuto && mode != snapshot.ModeAcceptEdits
}

func (s *step) tool(name string) snapshot.Tool {
	for tool := range toolsIn(s.after).All() {
		if tool.Name == name {
			return tool
		}
	}
	return snapshot.Tool{}
}

// checkRun checks that there are grounds to run a call.
func (s *step) checkRun(was *snapshot.Call, e *effect.RunTool) {
	call, tool := &e.Call, s.tool(e.Call.Name)
	s.require(tool.Name != "" && e.Tool == tool && isObject(call.Input), "calls", "only a known tool runs, on a JSON object")
	s.require(e.Caller.Run == s.run.ID && e.Caller.Principal == s.after.Input().Principal, "calls", "a tool runs for the run's principal")
	switch {
	case was.Stage == snapshot.StageHeld && was.Hold.Resume != "":
		s.require(was.Hold.Kind == snapshot.HoldQuestion && call.Hold.Kind == snapshot.HoldResumed && call.Hold.Resume == was.Hold.Resume,
			"calls", "a tool that asked for the answer gets back what it noted")
	case was.Stage == snapshot.StageHeld:
		s.require(call.Hold.State == snapshot.HoldApproved || call.Hold.Kind == snapshot.HoldChild, "calls", "no denied, expired or undecided call runs")
	case was.Ticket != 0 && is[signal.Recover](s.sig):
		s.require(was.Stage == snapshot.StageQueued || tool.Idempotent, "calls", "only an idempotent tool is run again after a crash")
	case was.Ticket != 0:
		s.require(call.Child.Held.Len() > 0, "calls", "only a sub-agent is run again, to carry a decision")
	default:
		mode := cmp.Or(s.after.Session().Mode, s.config.Approval.Mode)
		checked, ok := s.sig.(signal.Checked)
		if holds(mode, tool.Class) {
			loosened := cmp.Or(s.run.Mode, s.after.Session().Inherited.Mode)
			s.require(!holds(loosened, tool.Class) && !s.config.Approval.FixedMode, "calls", "a call that needs approval waits for it")
			s.require(ok || !s.config.Checks.Held && !s.run.Checks.Held, "calls", "the host is asked about a call that only a loosened mode lets run")
			s.require(!slices.Contains(checked.Withheld.Slice(), call.ID), "calls", "a loosened mode runs no call that the host withholds")
		}
		s.require(ok || !s.config.Checks.Calls && !s.run.Checks.Calls, "calls", "the host's check comes first")
		for verdict := range checked.Verdicts.All() {
			if verdict.Call == call.ID {
				s.require(cmp.Or(verdict.Action, signal.ActionAllow) == signal.ActionAllow, "calls", "no call runs against the host's verdict")
				break
			}
		}
	}
}

// checkResult checks that a result says only what is known.
func (s *step) checkResult(was, call *snapshot.Call) {
	outcome := call.Result.Outcome
	s.require(outcome != "" && call.Ticket == 0, "calls", "a finished call has an outcome and no ticket")
	s.require(len(call.Result.Text) <= positive(s.config.Limits.ResultBytes, 64<<10), "limits", "a result is capped")
	if settled, ok := s.sig.(signal.ToolSettled); ok && was.Ticket != 0 && settled.Ticket == was.Ticket {
		s.require(!settled.Cut || outcome != snapshot.OutcomeSuccess, "calls", "a tool that was cut short did not succeed")
		share := min(positive(s.config.Limits.ResultBytes, 64<<10), positive(s.config.Limits.RoundBytes, 512<<10)/s.before.Count())
		if text := settled.Result.Text; outcome != snapshot.OutcomeUnknown && settled.Result.Files.Len() == 0 && len(text) <= share && s.facts.Whole.Len() == 0 &&
			(settled.Whole == "" || s.config.LargeResults.Bytes <= 0) {
			s.require(call.Result.Text == text, "calls", "a result that fits is kept as it is")
		}
		return
	}
	if s.run.Phase == snapshot.Faulted && slices.ContainsFunc(only[effect.Cancel](s.effects), func(c effect.Cancel) bool {
		return slices.Contains(c.Tickets.Slice(), was.Ticket)
	}) {
		s.require(was.Stage != snapshot.StageRunning || orphaned(s.after, was.Ticket), "calls", "one that was cancelled while running is remembered")
	}
	if was.Hold.Kind == snapshot.HoldChild && was.Stage == snapshot.StageHeld {
		s.require(slices.ContainsFunc(only[effect.Cancel](s.effects), func(c effect.Cancel) bool {
			return slices.Contains(c.Children.Slice(), was.Child.Session)
		}), "calls", "the end of a run reaches its suspended sub-agents")
	}
	s.require(outcome != snapshot.OutcomeSuccess || call.Hold.State == snapshot.HoldAnswered && call.Hold.Resume == "", "calls", "only a tool or a person reports success")
	s.require(was.Stage != snapshot.StageRunning || outcome == snapshot.OutcomeUnknown, "calls", "a running call's outcome is unknown")
	s.require(was.Started != 0 || outcome != snapshot.OutcomeUnknown, "calls", "one that never started is known not to have run")
}

func orphaned(s snapshot.Snapshot, ticket snapshot.Ticket) bool {
	return slices.ContainsFunc(s.Session().Counters.Orphans.Slice(), func(c snapshot.Call) bool { return c.Ticket == ticket && ticket != 0 })
}

// checkChildren checks that no sub-agent is forgotten while it may be under way.
func (s *step) checkChildren() {
	listed := s.after.ChildrenToAbort()
	for _, cancel := range only[effect.Cancel](s.effects) {
		for child := range cancel.Children.All() {
			s.require(slices.Contains(listed, child), "sub-agents", "one that is to be aborted is on record")
		}
	}
	ended, _ := s.sig.(signal.ChildEnded)
	full := s.after.Session().Counters.Orphans.Len() >= 64
	for _, child := range s.before.ChildrenToAbort() {
		s.require(slices.Contains(listed, child) == (child != ended.Session) || full, "sub-agents", "one stays on record until it has ended")
	}
	if settled, ok := s.sig.(signal.ToolSettled); ok && settled.Child.Session == "" {
		for _, e := range only[effect.ToolFinished](s.effects) {
			s.require(e.Call.Child.Reported == 0 || slices.Contains(listed, e.Call.Child.Session), "sub-agents", "one whose call ends without its result is aborted")
		}
	}
}

// checkRoundEnd checks the turn that answers a round's calls.
func (s *step) checkRoundEnd(calls []snapshot.Call) {
	for turn := range s.facts.Turns.All() {
		if turn.Parent != calls[0].Turn || turn.Role != snapshot.RoleTool || turn.Blocks.Len() != len(calls) {
			continue
		}
		size := 0
		for i := range calls {
			call, block := &calls[i], turn.Blocks.At(i)
			block.Text = s.withoutRemark(block.Text, call)
			size += len(block.Text)
			s.require(call.Stage == snapshot.StageDone && block.ID == call.ID && block.Outcome == call.Result.Outcome && block.Text == call.Result.Text,
				"calls", "the model reads each call's own result, in request order")
		}
		s.require(size <= max(positive(s.config.Limits.RoundBytes, 512<<10), len(calls)), "limits", "a round's results are capped")
		return
	}
	s.require(false, "calls", "a round ends in one result for each call")
}
