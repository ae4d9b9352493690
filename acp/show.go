package acp

import (
	"crypto/rand"
	"strings"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/pawl/pawl/internal/runview"
	"github.com/pawl/pawl/internal/view"
	"github.com/pawl/pawl/snapshot"
)

// show sends the updates for one of the view's events.
func (s *session) show(run string, event runview.Event) {
	switch e := event.(type) {
	case runview.Input:
		s.showInput(&e.Turn)
	case runview.Delta:
		s.showDelta(e)
	case runview.Reply:
		s.message = nil
	case runview.Discard:
		s.note("[The reply above was dropped.]") // the protocol cannot take text back
	case runview.Call:
		s.showCall(e)
	case runview.Started:
		s.update(e.Call, sdk.WithUpdateStatus(sdk.ToolCallStatusInProgress))
	case runview.Progress:
		s.update(e.Call, sdk.WithUpdateContent([]sdk.ToolCallContent{verbatim(e.Text)}))
	case runview.Ask:
		s.addAsk(e)
	case runview.Result:
		if e.Asked != "" && e.Asked != e.Call.ID { // it has been shown as its step, or its sub-agent's call
			s.send(sdk.SessionUpdate{ToolCallUpdate: s.describe(e.Call.ID, e.Call.Name, e.Call.Arguments).update()})
			delete(s.diffs, e.Call.ID)
		}
		s.showResult(e.Call.ID, e.Outcome, e.Text)
	case runview.Outcome:
		s.showResult(e.Call, e.Outcome, e.Text)
	case runview.End:
		s.showEnd(&e.Run)
	case runview.Gone:
		if e.Why == runview.Revised {
			s.note("[The conversation was changed elsewhere. It now reads as follows.]")
		} else if s.awaited == "" {
			s.note("[Run " + run + " cannot go on here; " + strandedHint + "]")
		}
	}
}

func (s *session) showInput(turn *view.Turn) {
	if turn.Status == snapshot.TurnRuntime || s.typed[turn.Run] {
		return
	}
	for _, block := range turn.Blocks {
		s.send(sdk.SessionUpdate{UserMessageChunk: &sdk.SessionUpdateUserMessageChunk{Content: contentOf(block), MessageId: new(sdk.MessageId(turn.ID))}})
	}
}

func (s *session) showDelta(d runview.Delta) {
	if s.message == nil {
		s.message = new(sdk.MessageId(rand.Text()))
	}
	if d.Type == snapshot.BlockReasoning {
		s.send(sdk.SessionUpdate{AgentThoughtChunk: &sdk.SessionUpdateAgentThoughtChunk{Content: sdk.TextBlock(d.Text), MessageId: new(*s.message + "-thought")}})
	} else {
		s.send(sdk.SessionUpdate{AgentMessageChunk: &sdk.SessionUpdateAgentMessageChunk{Content: sdk.TextBlock(d.Text), MessageId: s.message}})
	}
}

// note says something that the model did not, in a paragraph and a message of its own.
func (s *session) note(text string) {
	s.message = nil
	s.showDelta(runview.Delta{Text: "\n\n" + text + "\n\n"})
	s.message = nil
}

// showEnd says what went wrong with a run. A prompt's own fault is its response instead.
func (s *session) showEnd(run *view.Run) {
	delete(s.typed, run.ID)
	switch {
	case run.Error != nil && run.ID != s.awaited && !wasStopped(run.Error.Kind):
		s.note("[The run failed: " + run.Error.Message + "]")
	case run.Reason != nil && *run.Reason != snapshot.ReasonStop && !strings.HasPrefix(run.Detail, "tool:"):
		s.note("[The run stopped short: " + strings.TrimSpace(string(*run.Reason)+" "+run.Detail) + "]")
	}
}
