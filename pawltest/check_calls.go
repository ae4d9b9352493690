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
		if call.Index >= 0 && call.Index < len(before) && before[call.Index].ID == call.ID {
			return &before[call.Index]
		}
		return &snapshot.Call{}
	}

	now, finished := slices.Clone(before), only[effect.ToolFinished](s.effects)
	for call := range s.facts.Calls.All() {
		was := old(&call)
		s.require(was.Stage != snapshot.StageDone, "calls", "a finished call never changes")
		s.require(was.ID != "" || is[signal.StreamEnd](s.sig) || s.run.Number != s.was.Number && s.after.Input().Invoke != "", "calls", "they begin only once their reply is complete")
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
		if e.Call.Index >= 0 {
			s.checkRun(old(&e.Call), &e)
		}
	}
	if len(now) > 0 && s.run.Work.Round == "" {
		s.checkRoundEnd(now)
	}
}

// checkHold checks how a call's wait for a person ends.
func (s *step) checkHold(was, call *snapshot.Call) {
	hold := &call.Hold
	s.require(hold.State != snapshot.HoldPending || call.Stage == snapshot.StageHeld, "holds", "a call is held while its hold is pending")
	if handed := hold.Kind == snapshot.HoldClient && was.Hold.Kind != snapshot.HoldClient; handed && was.Hold.Kind == "" {
		s.checkUnheld(call)
	} else if decide, _ := s.sig.(signal.Decide); handed {
		s.require(decide.Choice == signal.Approve && (decide.Call == call.ID || decide.Mode != ""), "holds", "the client gets a call that needs approval only once it has that")
	}
	if was.Hold.State != snapshot.HoldPending || hold.Kind == snapshot.HoldChild {
		s.require(was.Input == "" || was.Stage == snapshot.StageQueued && was.Ticket == 0 || call.Input == was.Input, "calls", "only a hook or an approver changes the arguments")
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
		s.require(decided && own && decide.Choice == signal.Answer && hold.Kind != snapshot.HoldApproval && hold.Kind.ForPerson() ||
			is[signal.Complete](s.sig), "holds", "only a question is answered")
	case snapshot.HoldExpired:
		s.require(hold.ExpiresAt <= s.after.Session().Now, "holds", "none expires early")
	case snapshot.HoldPending:
	default:
		s.require(s.stops(call), "holds", "one is cancelled only by name, or with its run or its call")
	}
}

// stops reports whether the step has grounds to end a call from outside.
func (s *step) stops(call *snapshot.Call) bool {
	if id, _, ok := strings.Cut(call.ID, ":"); ok {
		return !slices.ContainsFunc(slices.Collect(s.after.UnfinishedCalls()), func(c snapshot.Call) bool { return c.ID == id })
	}
	if cancel, ok := s.sig.(signal.Cancel); ok && (!cancel.All || !call.Detached) {
		return cancel.Call == call.ID || cancel.All && cancel.Copied
	}
	if call.Detached {
		x := s.detached(call.ID)
		return s.drops(&x) || x.Error.Kind != ""
	}
	return s.run.Phase == snapshot.Faulted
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

// toolOf returns the tool of a call. A detached call's is that of the run which made it.
func (s *step) toolOf(call *snapshot.Call) snapshot.Tool {
	if !call.Detached {
		return s.tool(call.Name)
	}
	x := s.detached(call.ID)
	for tool := range x.Origin.Config.Tools.Append(x.Tool).All() {
		if tool.Name == call.Name {
			return tool
		}
	}
	return snapshot.Tool{}
}

// checkRun checks that there are grounds to run a call.
func (s *step) checkRun(was *snapshot.Call, e *effect.RunTool) {
	call, tool, origin := &e.Call, s.toolOf(&e.Call), s.after.Input()
	if call.Detached {
		origin = s.detached(call.ID).Origin
	}
	s.require(tool.Name != "" && e.Tool == tool && !tool.Client && isObject(call.Input), "calls", "only a known tool runs, on a JSON object")
	s.require(e.Caller.Run == origin.Run && e.Caller.Principal == origin.Principal, "calls", "a tool runs for the principal of the run that called it")
	settled, _ := s.sig.(signal.ToolSettled)
	switch {
	case was.ID == "" && isStep(call):
		s.require(cmp.Or(tool.Class, snapshot.ClassFree) == snapshot.ClassFree, "steps", "none runs a tool that could need approval")
	case isParked(was):
		s.require(s.facts.Steps.Len() > 0, "steps", "only one of them wakes a parked call")
	case was.Ticket != 0 && was.Ticket == settled.Ticket && len(stepsOf(s.before, call.ID)) > 0:
		// It has missed the end of a wait, or has left a step to be run again.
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
		s.checkUnheld(call)
	}
}

// checkUnheld checks that there are grounds for a call to go ahead without an approval.
func (s *step) checkUnheld(call *snapshot.Call) {
	tool := s.toolOf(call)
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

// checkResult checks that a result says only what is known.
func (s *step) checkResult(was, call *snapshot.Call) {
	outcome := call.Result.Outcome
	s.require(outcome != "" && call.Ticket == 0, "calls", "a finished call has an outcome and no ticket")
	config := s.configOf(call)
	limit := positive(config.Limits.ResultBytes, 64<<10)
	share := min(limit, positive(config.Limits.RoundBytes, 512<<10))
	if isStep(call) {
		limit, share = 1<<20, 1<<20
	} else if call.Index >= 0 {
		share = min(limit, positive(config.Limits.RoundBytes, 512<<10)/max(s.before.Count(), 1))
	}
	s.require(len(call.Result.Text) <= limit, "limits", "a result is capped")
	if settled, ok := s.sig.(signal.ToolSettled); ok && was.Ticket != 0 && settled.Ticket == was.Ticket {
		s.require(!settled.Cut || outcome != snapshot.OutcomeSuccess, "calls", "a tool that was cut short did not succeed")
		if text := settled.Result.Text; outcome != snapshot.OutcomeUnknown && settled.Result.Files.Len() == 0 && len(text) <= share && s.facts.Whole.Len() == 0 &&
			(settled.Whole == "" || config.LargeResults.Bytes <= 0) && !settled.Waiting {
			s.require(call.Result.Text == text, "calls", "a result that fits is kept as it is")
		}
		return
	}
	if end, ok := s.sig.(signal.EndStep); ok && isStep(call) && strings.HasSuffix(call.ID, ":"+end.Name) && was.Stage == snapshot.StageRunning && was.Ticket == 0 {
		s.require(outcome == snapshot.OutcomeUnknown || len(end.Result.Text) > limit || call.Result.Text == end.Result.Text, "steps", "a result that fits is kept as it is")
		return
	}
	if is[signal.Complete](s.sig) {
		return // see checkCompletion
	}
	if s.cancels(was.Ticket) {
		s.require(was.Stage != snapshot.StageRunning || orphaned(s.after, was.Ticket), "calls", "one that was cancelled while running is remembered")
	}
	if was.Hold.Kind == snapshot.HoldChild && was.Hold.State == snapshot.HoldPending {
		s.require(slices.ContainsFunc(only[effect.Cancel](s.effects), func(c effect.Cancel) bool {
			return slices.Contains(c.Children.Slice(), was.Child.Session)
		}), "calls", "the end of a run reaches its suspended sub-agents")
	}
	hold := &call.Hold
	receipt := call.Detached && call.Index >= 0 && s.detached(call.ID).Call.ID == call.ID
	waited := isStep(call) && (hold.Kind == snapshot.HoldApproval && hold.State == snapshot.HoldApproved || hold.Kind == snapshot.HoldSleep && hold.State == snapshot.HoldExpired)
	s.require(outcome != snapshot.OutcomeSuccess || hold.State == snapshot.HoldAnswered && hold.Resume == "" || receipt || waited, "calls", "only a tool or a person reports success")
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
		for _, call := range append(s.outerChanges(), s.facts.Calls.Slice()...) {
			ends := call.Stage == snapshot.StageDone && outerCall(s.before, call.ID).Stage != snapshot.StageDone
			s.require(!ends || call.Child.Reported == 0 || slices.Contains(listed, call.Child.Session), "sub-agents", "one whose call ends without its result is aborted")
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
			if call.Proposed != "" {
				note, rest, _ := strings.Cut(block.Text, "]\n")
				s.require(strings.Contains(note, "changed its arguments"), "calls", "the model is told of an approver's edit")
				block.Text = rest
			}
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
