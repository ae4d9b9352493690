package agents

import (
	"context"

	"charm.land/fantasy"
)

// Fantasy runs its calls one after another, and FantasyParallel five at a time.
// Either may be the faster.
var (
	Fantasy         = Runtime{"fantasy", func(s *script) (agent, error) { return buildFantasy(s, fantasy.NewAgentTool[query]), nil }}
	FantasyParallel = Runtime{"fantasy", func(s *script) (agent, error) { return buildFantasy(s, fantasy.NewParallelAgentTool[query]), nil }}
)

type fantasyFunc = func(context.Context, query, fantasy.ToolCall) (fantasy.ToolResponse, error)

func buildFantasy(s *script, newTool func(name, about string, fn fantasyFunc) fantasy.AgentTool) agent {
	a := fantasy.NewAgent(fantasyModel{script: s}, fantasy.WithTools(newTool(toolName, toolAbout,
		func(ctx context.Context, q query, _ fantasy.ToolCall) (fantasy.ToolResponse, error) {
			text, err := s.lookup(ctx, q)
			return fantasy.NewTextResponse(text), err
		})))
	history := make([]fantasy.Message, s.History)
	for i := range history {
		role := [...]fantasy.MessageRole{fantasy.MessageRoleUser, fantasy.MessageRoleAssistant}[i%2]
		history[i] = fantasy.Message{Role: role, Content: []fantasy.MessagePart{fantasy.TextPart{Text: message}}}
	}
	return agent{run: func() (got seen, err error) {
		_, err = a.Stream(context.Background(), fantasy.AgentStreamCall{
			Prompt: prompt, Messages: history,
			OnTextDelta: func(_, text string) error {
				got.text += len(text)
				return nil
			},
			OnStepFinish: func(step fantasy.StepResult) error {
				for _, content := range step.Content {
					if result, ok := content.(fantasy.ToolResultContent); ok && result.Result == (fantasy.ToolResultOutputContentText{Text: answer}) {
						got.results++
					}
				}
				return nil
			},
		})
		return got, err
	}}
}

type fantasyModel struct {
	fantasy.LanguageModel // nil: a streaming agent uses only the methods below
	*script
}

func (fantasyModel) Provider() string { return "script" }
func (fantasyModel) Model() string    { return "script" }

func (m fantasyModel) Stream(_ context.Context, call fantasy.Call) (fantasy.StreamResponse, error) {
	_, deltas, calls := m.reply(len(call.Prompt), 2)
	return func(yield func(fantasy.StreamPart) bool) {
		part := fantasy.StreamPart{Type: fantasy.StreamPartTypeTextStart, ID: "0"}
		more := deltas == 0 || yield(part)
		part.Type, part.Delta = fantasy.StreamPartTypeTextDelta, m.Piece
		for range deltas {
			more = more && yield(part)
		}
		m.gate.wait()
		part.Type, part.Delta = fantasy.StreamPartTypeTextEnd, ""
		more = more && (deltas == 0 || yield(part))

		finish := fantasy.FinishReasonStop
		part.Type, part.ToolCallName, part.ToolCallInput = fantasy.StreamPartTypeToolCall, toolName, arguments
		for _, part.ID = range calls {
			more, finish = more && yield(part), fantasy.FinishReasonToolCalls
		}
		if part = (fantasy.StreamPart{Type: fantasy.StreamPartTypeFinish, FinishReason: finish}); more {
			yield(part)
		}
	}, nil
}
