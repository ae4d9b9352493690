package pawltest

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
)

// CheckRequest returns why some provider would refuse the turns of a request,
// or nil. They begin with the user's, none is empty, and each call has an id of
// its own and exactly one result, directly after it and in request order.
func CheckRequest(r snapshot.Request) error {
	if r.Turns.Len() == 0 {
		return errors.New("the request has no turns")
	}
	return checkTurns(r.Turns)
}

func checkTurns(turns snapshot.History) error {
	var open []string
	seen, n := map[string]bool{}, 0
	for turn := range turns.All() {
		n++
		var calls, results []string
		says := false
		for block := range turn.Blocks.All() {
			fits := turn.Role == snapshot.RoleAssistant
			switch block.Type {
			case snapshot.BlockText:
				visible := strings.TrimSpace(block.Text) != ""
				says, fits = says || visible, fits || turn.Role == snapshot.RoleUser && visible
			case snapshot.BlockFile:
				says, fits = true, turn.Role != snapshot.RoleTool && len(block.Data)+len(block.URL) > 0
			case snapshot.BlockOpaque:
				says = true
			case snapshot.BlockToolCall:
				says, fits, calls = true, fits && block.ID != "" && !seen[block.ID], append(calls, block.ID)
				seen[block.ID] = true
			case snapshot.BlockToolResult:
				says, fits, results = true, turn.Role == snapshot.RoleTool && block.Outcome != "", append(results, block.ID)
			default:
				fits = fits && (block.Type == snapshot.BlockReasoning || block.Type == snapshot.BlockSource)
			}
			if !fits {
				return fmt.Errorf("turn %d (%s) has a %q block that is empty, repeated or out of place", n, turn.Role, block.Type)
			}
		}
		switch {
		case n == 1 && turn.Role != snapshot.RoleUser:
			return errors.New("the first turn is not the user's")
		case !says:
			return fmt.Errorf("turn %d (%s) is empty", n, turn.Role)
		case !slices.Equal(results, open):
			return fmt.Errorf("turn %d has results for %v, but the open calls are %v", n, results, open)
		}
		open = calls
	}
	if len(open) > 0 {
		return fmt.Errorf("the calls %v have no results", open)
	}
	return nil
}

func isObject(text string) bool { return strings.HasPrefix(text, "{") && json.Valid([]byte(text)) }

func (s *step) requireTurns(subject string, err error) {
	if err != nil {
		s.require(false, subject, err.Error())
	}
}

func (s *step) checkContext() {
	before, after := s.before.Session(), s.after.Session()
	context, rebased := s.after.Context(), is[signal.Rebase](s.sig)
	if !rebased {
		head := before.Head
		for turn := range s.facts.Turns.All() {
			s.require(turn.Parent == head && turn.Run == s.run.ID, "transcript", "it grows only at its head")
			head = turn.ID
		}
		s.require(after.Head == head && after.Depth == before.Depth+s.facts.Turns.Len(), "transcript", "it is never rewritten")
		s.require(after.Checkpoint != before.Checkpoint || context.Prefix(s.before.Context().Len()).Equal(s.before.Context()),
			"context", "under one checkpoint each request extends the one before")
	}
	if !s.run.Phase.Active() && (s.was.Phase.Active() || rebased) {
		s.requireTurns("context", checkTurns(context))
	}
	if text := s.before.Reply().Text; is[signal.StreamEnd](s.sig) && s.run.Steps > s.was.Steps && text() != "" && !s.reviewed() {
		s.require(s.facts.Turns.Len() > 0 && s.facts.Turns.At(0).Text() == text(), "reply", "its turn has the text that was streamed")
	}
	if s.was.Phase == snapshot.Streaming && s.run.Phase == snapshot.Faulted && !rebased {
		s.checkPartial()
	}
	for _, e := range only[effect.InvokeModel](s.effects) {
		s.requireTurns("request", CheckRequest(e.Request))
		if turns := e.Request.Turns; turns.Last().ID == "" {
			e.Request.Turns = turns.Prefix(turns.Len() - 1) // checkPlan looks at what was added
		}
		s.require((e.Request.Turns.Equal(context) || s.onTrial()) && e.Request.Model.Name == s.after.Model().Name, "request", "it has the context and the run's model")
		s.require(s.after.Reply().Offset() == 0, "reply", "each model call starts with none")
		again := s.was.Phase.Active() && after.Depth == before.Depth && after.Checkpoint == before.Checkpoint
		if s.was.Work.Check == snapshot.CheckModel {
			again = s.was.Work.Trigger != ""
		}
		if window := e.Request.Model.ContextWindow; window > 0 && s.config.Compaction.Enabled && !again && !is[signal.Fault](s.sig) {
			s.checkThreshold(&e.Request)
		}
	}
	s.checkCompaction()
}

// checkPartial checks what became of the text of a reply that was stopped.
func (s *step) checkPartial() {
	text, last := s.before.Reply().Text(), s.after.Context().Last()
	switch kind := s.run.Error.Kind; {
	case kind == snapshot.Superseded:
		s.require(s.after.Context().Equal(s.before.Context()), "reply", "a superseded one stays out of the context")
	case strings.TrimSpace(text) != "" && (kind == snapshot.Aborted || kind == snapshot.Interrupted || kind == snapshot.Timeout):
		s.require(last.Status == snapshot.TurnInterrupted && last.Text() == text, "reply", "visible partial text is kept")
	}
}

func (s *step) checkCompaction() {
	context := s.after.Context()
	for _, e := range only[effect.Compact](s.effects) {
		s.require(s.config.Compaction.Enabled || s.after.Input().Compact, "compaction", "it happens only if asked for")
		s.require(e.Turns.Len() > 0 && e.Turns.Last().Status != snapshot.TurnSummary, "compaction", "it advances")
		s.require(e.Turns.Len() < context.Len() && e.Turns.Equal(context.Prefix(e.Turns.Len())), "compaction", "it takes the oldest turns and keeps the newest")
		s.requireTurns("compaction", checkTurns(e.Turns))
		s.require(s.after.Input().Compact || s.spare(e.Turns) > 0 || s.after.Checkpoint().Prompt.Len() > 0, "compaction", "it can gain room")
	}
	for _, e := range only[effect.Compacted](s.effects) {
		if c := &e.Checkpoint; c.Reason == snapshot.TriggerThreshold && s.was.Phase != snapshot.Compacting && s.config.Fallbacks.Len() == 0 {
			s.require(c.TokensBefore > s.config.Model.ContextWindow || s.stubbedOldResults() || s.picked(), "compaction", "nothing is cut from a context that fits")
		}
	}
	if sig, ok := s.sig.(signal.Compacted); ok {
		advanced := s.after.Checkpoint().BoundaryDepth > s.before.Checkpoint().BoundaryDepth
		s.require(advanced == (strings.TrimSpace(sig.Summary) != ""), "compaction", "a summary moves the boundary, unless it is empty")
		s.checkPromptKept()
	}
}

// checkPromptKept checks that a summary leaves the run's inputs in the context.
func (s *step) checkPromptKept() {
	if s.run.Phase == snapshot.Faulted && slices.Contains(s.was.Work.Mended.Slice(), snapshot.FailureContent) {
		return // a filter refused the prompt, and no model took it, so it has to go
	}
	var want, got []snapshot.Block
	if c := s.before.Checkpoint(); c.BoundaryDepth > s.run.Base {
		want = c.Prompt.Slice()
	}
	for turn := range s.before.Context().All() {
		if s.isPrompt(&turn) {
			want = append(want, turn.Blocks.Slice()...)
		}
	}
	for turn := range s.after.Context().All() {
		got = append(got, turn.Blocks.Slice()...)
	}
	for _, block := range want {
		s.require(slices.ContainsFunc(got, func(b snapshot.Block) bool { return snapshot.ListOf(b).Equal(snapshot.ListOf(block)) }),
			"compaction", "it keeps the running prompt word for word")
	}
}

// withoutRemark returns the text of a result less the remark that its call is a
// repeat, and checks that the remark is true.
func (s *step) withoutRemark(text string, call *snapshot.Call) string {
	if !strings.HasPrefix(text, call.Result.Text+"\n\n[This call has now had the same") {
		return text
	}
	same, rounds := 0, 0
	for turn := range s.before.Context().Backward() {
		if turn.Role == snapshot.RoleTool && turn.Run == call.Run && rounds < 2 {
			rounds++
			same += count(slices.ContainsFunc(turn.Blocks.Slice(), func(b snapshot.Block) bool { return b.Name == call.Name && len(b.Text) == len(call.Result.Text) }))
		}
	}
	s.require(same == 2, "calls", "only the third like result in a row is called a repeat")
	return call.Result.Text
}
