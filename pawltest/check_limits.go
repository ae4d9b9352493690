package pawltest

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/fsm"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
)

// checkUsage checks that the totals count everything once. The output count
// stands for all the figures.
func (s *step) checkUsage() {
	for x := range s.facts.Detached.All() {
		was, _ := s.before.DetachedCall(x.Call.ID)
		s.checkTotal(x.Call.ID, x.Usage.Output.Value-was.Usage.Output.Value, nil)
	}
	if s.run.Number != s.was.Number {
		s.require(s.run.Usage == snapshot.Usage{}, "usage", "a run starts with none")
		return
	}
	var parts []snapshot.Figure
	switch sig := s.sig.(type) {
	case signal.StreamEnd:
		parts = append(parts, sig.Completion.Usage.Output)
	case signal.Compacted:
		parts = append(parts, sig.Usage.Output)
	case signal.Fault:
		parts = append(parts, sig.Usage.Output)
	default:
		if s.before.Reply().Offset() > 0 && s.after.Reply().Offset() == 0 {
			parts = append(parts, snapshot.Figure{})
		}
	}
	added := s.run.Usage.Output.Value - s.was.Usage.Output.Value
	if len(parts) > 0 && parts[0] == (snapshot.Figure{}) && (is[signal.Compacted](s.sig) || s.before.Reply().Text() != "") {
		s.require(added > 0 && s.run.Usage.Output.Provenance == snapshot.Estimated, "usage", "output that nobody reported is estimated")
	}
	s.checkTotal(signal.OnlyRun, added, parts)
}

// checkTotal checks what the run or a detached call has added to its output count, given
// the parts that are not its sub-agents'.
func (s *step) checkTotal(part string, added int64, parts []snapshot.Figure) {
	for _, call := range append(s.outerChanges(), s.facts.Calls.Slice()...) {
		if cmp.Or(s.detached(call.ID).Call.ID, signal.OnlyRun) != part || outerCall(s.before, call.ID).Stage == snapshot.StageDone {
			continue
		}
		for usage := range call.Child.Usage.All() {
			if call.Child.Reported != 0 || call.Stage == snapshot.StageDone {
				parts = append(parts, usage.Output)
			}
		}
		for was := range s.before.UnfinishedCalls() {
			if was.ID == call.ID && was.Child.Reported != 0 {
				added += was.Child.Usage.At(0).Output.Value // which is in the total already
			}
		}
	}
	for _, part := range parts {
		if part.Provenance != snapshot.Reported || part.Value < 0 || part.Value > 1<<50 {
			return
		}
		added -= part.Value
	}
	s.require(added == 0, "usage", "each reply, attempt, summary and sub-agent is added once")
}

// checkLimits checks that a run which is past a limit goes no further.
func (s *step) checkLimits() {
	limits, usage, now := &s.config.Limits, &s.run.Usage, s.after.Session().Now
	if !s.run.Phase.Active() || s.run.Number != s.was.Number {
		return
	}
	roundEnded, arrived := s.was.Work.Round != "" && s.run.Work.Round == "", s.was.Work.Check == snapshot.CheckAgent && is[signal.Checked](s.sig)
	if s.moved() {
		roundEnded = false // the limits are judged once it has arrived
	} else if arrived || roundEnded || s.run.Steps > s.was.Steps && s.run.Work.Round == "" && s.run.Work.Check != snapshot.CheckOutput {
		s.require(s.run.Steps < positive(limits.Steps, 64) && (limits.Tokens <= 0 || usage.Input.Value+usage.Output.Value < limits.Tokens) &&
			(limits.Cost <= 0 || usage.Cost.Value < limits.Cost), "limits", "a run stops at its steps, tokens or cost")
	}
	if checked, ok := s.sig.(signal.Checked); ok {
		s.require(s.was.Work.Check != snapshot.CheckStop || checked.Stop == "", "limits", "a run stops when the host says so")
	}
	if roundEnded {
		for turn := range s.facts.Turns.All() {
			for result := range turn.Blocks.All() {
				stops := result.Outcome == snapshot.OutcomeSuccess && slices.Contains(limits.StopOnTools.Slice(), result.Name) && !s.isReceipt(result.ID)
				s.require(turn.Role != snapshot.RoleTool || !stops, "limits", "a run stops once a named tool has succeeded")
			}
		}
	}
	if is[signal.Tick](s.sig) {
		s.require(limits.Timeout <= 0 || now < s.run.Started.Add(limits.Timeout), "limits", "a run stops at its deadline")
	}
}

// isReceipt reports whether the result of a call of the round is only a receipt.
func (s *step) isReceipt(id string) bool {
	return slices.ContainsFunc(slices.AppendSeq(s.facts.Calls.Slice(), s.before.Calls()), func(c snapshot.Call) bool { return c.ID == id && c.Detached })
}

// checkRecoveries checks that crashes are counted for the run and for each detached call.
func (s *step) checkRecoveries() {
	sig, ok := s.sig.(signal.Recover)
	if !ok {
		return
	}
	risky := map[string]bool{signal.OnlyRun: s.was.Work.Ticket != 0 && s.recovers(s.was.Work.Ticket) && !sig.Unbegun}
	for c := range s.before.UnfinishedCalls() {
		if c.Ticket != 0 && s.recovers(c.Ticket) && c.Stage == snapshot.StageRunning && c.Child.Reported == 0 {
			risky[partOf(s.before, c.Ticket)] = true
		}
	}
	if n := s.run.Work.Recoveries; s.run.Phase.Active() {
		s.require(n == s.was.Work.Recoveries+count(risky[signal.OnlyRun]) && n <= positive(s.config.Limits.Recoveries, 5),
			"limits", "a run that keeps crashing is abandoned")
	}
	for was := range s.before.Detached() {
		x := s.detached(was.Call.ID)
		s.require(x.Recoveries == was.Recoveries+count(risky[x.Call.ID]) && (x.Recoveries <= positive(x.Origin.Config.Limits.Recoveries, 5) || x.Call.Stage == snapshot.StageDone),
			"limits", "a detached call that keeps crashing is abandoned")
	}
}

func (s *step) checkRetry() {
	was, work, retry, now := &s.was.Work, &s.run.Work, s.config.Retry, s.after.Session().Now
	s.require(was.RetryAt == 0 || work.Ticket == 0 || now >= was.RetryAt, "retries", "none comes early")
	if end, ok := s.sig.(signal.StreamEnd); ok && !s.reviewed() && !s.moved() {
		s.checkEnding(&end.Completion)
	}
	fault, ok := s.sig.(signal.Fault)
	if !ok {
		return
	}
	f := &fault.Failure
	s.require(s.was.Phase == snapshot.Compacting || len(only[effect.ReplyDiscarded](s.effects)) == 1, "retries", "a failed reply is discarded")
	allowed := f.Kind == snapshot.FailureTransient && was.Retries < retry.Max && f.RetryAfter <= 10*time.Minute
	s.require((work.RetryAt != 0) == allowed, "retries", "a transient failure, and no other, is retried as the config allows")
	if allowed {
		s.require(work.Retries == was.Retries+1, "retries", "each is counted")
		s.require(work.RetryAt >= now.Add(f.RetryAfter) && work.RetryAt <= now.Add(max(positive(retry.MaxDelay, 30*time.Second), f.RetryAfter)),
			"retries", "the delay is capped, and honours the provider's")
	}
	s.require(s.run.Error.Kind != snapshot.ModelFailed || was.Model >= s.config.Fallbacks.Len(), "retries", "every fallback is tried")
	if f.Kind == snapshot.FailureContent && s.was.Phase != snapshot.Compacting {
		s.checkRefusal()
	}
}

// checkEnding checks the replies that end without an error and are no answer.
func (s *step) checkEnding(end *snapshot.Completion) {
	blocks := s.before.Reply().Blocks()
	empty := !slices.ContainsFunc(blocks, func(b snapshot.Block) bool {
		return b.Type != snapshot.BlockReasoning && (b.Type != snapshot.BlockText || strings.TrimSpace(b.Text) != "")
	})
	switch {
	case end.Finish == snapshot.FinishContentFilter:
		s.checkRefusal()
	case end.Finish == snapshot.FinishLength && len(blocks) == 0 && end.Usage.Output.Value == 0 && end.Usage.Reasoning.Value == 0:
		s.require(s.run.Reason != snapshot.ReasonLength, "reply", "a length limit with no output is an overflow")
	case end.Finish == snapshot.FinishStop && empty && s.config.Output.Schema == "" && s.config.Then == "":
		retried := s.run.Work.RetryAt != 0 && s.was.Work.Retries < s.config.Retry.Max
		s.require(retried || s.run.Detail == "empty_reply", "reply", "an empty one is retried, or the run says that it was empty")
	}
}

// onTrial reports whether a refused request is being tried without earlier turns.
func (s *step) onTrial() bool { return slices.Contains(s.run.Work.Mended.Slice(), "history") }

// checkRefusal checks what follows a content filter's refusal, in either form.
func (s *step) checkRefusal() {
	s.require(s.facts.Calls.Len() == 0, "refusals", "no call of a refused reply is taken up")
	// An input that joins the run as its trial begins may leave no room for that.
	joined := len(only[effect.InputEnded](s.effects)) > 0
	if s.onTrial() || joined && s.run.Error.Kind == snapshot.ContextOverflow {
		return
	}
	if s.was.Work.Model < s.config.Fallbacks.Len() {
		s.require(s.run.Work.Model > s.was.Work.Model, "refusals", "the next model is tried")
		return
	}
	s.require(s.run.Reason == snapshot.ReasonContentFilter, "refusals", "the last model's ends the run")
	s.require(s.after.Context().Len() == s.before.Context().Len(), "refusals", "the reply stays out of the context")
	if last := s.after.Context().Last(); last.Role != snapshot.RoleAssistant {
		s.require(strings.HasPrefix(last.Blocks.At(0).Text, "[Left out"), "refusals", "what was refused leaves the context")
	}
}

// checkThreshold checks that a model call which is about to be made for the
// first time was preceded by a compaction, if one was due and could gain room.
func (s *step) checkThreshold(r *snapshot.Request) {
	window, estimate, drift := r.Model.ContextWindow, fsm.Estimate(s.after), s.after.Session().Counters.Drift
	size := len(s.config.System) + len(s.after.Checkpoint().Notes) + len(r.Output.Schema)
	for tool := range r.Tools.All() {
		size += len(tool.Name) + len(tool.Description) + len(tool.Schema)
	}
	s.require(int64(size)/4+r.Turns.MinTokens()+drift <= window, "compaction", "no request is known to be too long")
	percent := int64(min(positive(s.config.Compaction.Percent, 80), 100))
	if is[signal.Compacted](s.sig) || window > 1<<50 || estimate*100 < window*percent {
		return
	}
	old := r.Turns.Prefix(r.Turns.Len() - max(positive(s.config.Compaction.KeepTurns, 8), 2))
	s.require(s.spare(old) <= (window-min(drift, 0))/3, "compaction", "it comes first once the threshold is reached")
}

// spare returns the tokens of the turns that are neither a summary nor the running prompt.
func (s *step) spare(turns snapshot.History) (n int64) {
	for turn := range turns.All() {
		if turn.Status != snapshot.TurnSummary && !s.isPrompt(&turn) {
			n += turn.Tokens()
		}
	}
	return n
}

// isPrompt reports whether a turn is part of the run's input with no reply in between,
// or a person's word since.
func (s *step) isPrompt(turn *snapshot.Turn) bool {
	if turn.Role != snapshot.RoleUser || turn.Depth <= s.run.Base || turn.Status == snapshot.TurnSummary {
		return false
	}
	own, answered := s.after.Input().Turn, false
	context := s.after.Context()
	if s.was.Phase == snapshot.Compacting && s.was.ID == s.run.ID && s.before.Checkpoint().BoundaryDepth != s.after.Checkpoint().BoundaryDepth {
		context = s.before.Context() // the input may be in the summary now
	}
	for later := range context.All() {
		if answered = answered || later.Depth > turn.Depth && later.Role == snapshot.RoleAssistant; later.ID == own && later.Depth >= turn.Depth {
			return !answered
		}
	}
	return turn.Status != snapshot.TurnRuntime
}
