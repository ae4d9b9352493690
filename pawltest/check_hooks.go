package pawltest

import (
	"slices"
	"strings"

	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
)

// checkPlan checks that a model call is made only as the host's check allows.
func (s *step) checkPlan() {
	answer, _ := s.sig.(signal.Checked)
	answered := is[signal.Checked](s.sig) && s.was.Work.Check == snapshot.CheckModel
	requests := only[effect.InvokeModel](s.effects)
	s.require(len(requests) == 0 || answered || !s.config.Checks.Model && !s.run.Checks.Model, "plans", "the host's check comes before each model call")
	if added, ok := s.sig.(signal.AddChecks); ok && added.Checks.Model && !s.config.Checks.Model && !s.was.Checks.Model {
		_, receiving := s.after.Receiving()
		s.require(receiving == 0, "plans", "a call that a new hook has not seen is made again")
	}
	for plan := range s.was.Work.Plan.All() {
		for call := range s.facts.Calls.All() {
			s.require(!plan.Narrow || slices.Contains(plan.Tools.Slice(), call.Name) || call.Stage == snapshot.StageDone && call.Started == 0,
				"plans", "a tool that was not offered never runs")
		}
	}
	if !answered {
		return
	}
	switch {
	case answer.Problem != "":
		s.require(s.run.Error.Kind == snapshot.Refused, "plans", "a hook that fails ends the run, with no fallback")
	case answer.Stop != "":
		s.require(s.run.Reason == snapshot.ReasonPolicy, "plans", "a run stops when the host says so")
	case answer.Until != 0:
		s.require(s.run.Work.RetryAt >= answer.Until && s.run.Work.Retries == s.was.Work.Retries && len(requests) == 0, "plans", "a wait costs no retry")
	}
	for _, e := range requests {
		last, paused := e.Request.Turns.Last(), s.after.Context().Last().Role == snapshot.RoleAssistant
		adds := strings.TrimSpace(answer.Context) != "" && !paused
		s.require((last.ID == "") == adds && (!adds || last.Text() == answer.Context), "plans", "added context ends the request")
		s.require(s.facts.Turns.Len() == 0, "plans", "the host has seen every turn of the request, and adds none to the transcript")
		for tool := range e.Request.Tools.All() {
			s.require(!answer.Plan.Narrow || slices.Contains(answer.Plan.Tools.Slice(), tool.Name), "plans", "only the chosen tools are offered")
		}
		if name := answer.Plan.Model.Name; name != "" {
			fallback := s.run.Work.Model
			s.require(fallback == 0 && e.Request.Model.Name == name || fallback > 0 && e.Request.Model.Name == s.config.Fallbacks.At(fallback-1).Name,
				"plans", "the chosen model answers, until the run has fallen back")
		}
	}
}

// picked reports whether a hook may have chosen another model than the config's.
func (s *step) picked() bool { return s.config.Checks.Model || s.run.Checks.Model }

// reviewed reports whether the step ends a reply that the host did not take as it was streamed.
func (s *step) reviewed() bool {
	end, _ := s.sig.(signal.StreamEnd)
	return end.Review.Problem != "" || end.Review.Feedback != "" || end.Review.Replacement().Len() > 0
}

// checkReview checks that only a reply which the host lets stand becomes a turn.
func (s *step) checkReview() {
	if !s.reviewed() {
		return
	}
	end, _ := s.sig.(signal.StreamEnd)
	review, refused := &end.Review, end.Review.Problem != "" || end.Review.Feedback != ""
	s.require(len(only[effect.ReplyDiscarded](s.effects)) > 0, "reviews", "subscribers are told to forget what was streamed")
	s.require(!refused || s.facts.Calls.Len() == 0 && s.run.Reply == s.was.Reply, "reviews", "a reply that is turned down has no turn and no call")
	s.require(review.Problem == "" || s.run.Error.Kind == snapshot.Refused, "reviews", "a hook that fails ends the run")
	s.require(s.run.Work.SentBack <= positive(s.config.Limits.SendBacks, 2), "reviews", "replies are sent back within a bound")
	if review.Problem == "" && review.Feedback != "" && s.run.Phase.Active() {
		s.require(s.run.Work.SentBack == s.was.Work.SentBack+1 && s.facts.Turns.Len() > 0 && s.facts.Turns.At(0).Status == snapshot.TurnRuntime,
			"reviews", "feedback is counted, and marked as the runtime's")
	}
	if !refused && s.run.Reply != s.was.Reply {
		s.require(s.facts.Turns.At(0).Text() == snapshot.Turn{Blocks: review.Replacement()}.Text(), "reviews", "a rewritten reply's turn has the new text")
	}
}
