package agents

import (
	"context"
	"errors"
	"io"

	"github.com/cloudwego/eino/adk"
	"github.com/cloudwego/eino/components/model"
	"github.com/cloudwego/eino/components/tool"
	"github.com/cloudwego/eino/components/tool/utils"
	"github.com/cloudwego/eino/compose"
	"github.com/cloudwego/eino/schema"
)

// Eino is eino's adk agent. Its replies are arrays that are built beforehand,
// which is its fastest kind of stream.
var Eino = Runtime{"eino", buildEino}

func buildEino(s *script) (agent, error) {
	ctx := context.Background()
	lookup, err := utils.InferTool(toolName, toolAbout, s.lookup)
	if err != nil {
		return agent{}, err
	}
	a, err := adk.NewChatModelAgent(ctx, &adk.ChatModelAgentConfig{
		Name: "bench", Description: "bench", Model: newEinoModel(s), MaxIterations: s.Rounds + 1,
		ToolsConfig: adk.ToolsConfig{ToolsNodeConfig: compose.ToolsNodeConfig{Tools: []tool.BaseTool{lookup}}},
	})
	if err != nil {
		return agent{}, err
	}
	messages := make([]*schema.Message, s.History, s.History+1)
	for i := range messages {
		messages[i] = &schema.Message{Role: [...]schema.RoleType{schema.User, schema.Assistant}[i%2], Content: message}
	}
	messages = append(messages, schema.UserMessage(prompt))
	runner := adk.NewRunner(ctx, adk.RunnerConfig{Agent: a, EnableStreaming: true})
	return agent{run: func() (got seen, err error) {
		for events := runner.Run(ctx, messages); err == nil; {
			event, ok := events.Next()
			if !ok {
				break
			}
			if err = event.Err; err == nil && event.Output != nil && event.Output.MessageOutput != nil {
				err = got.readEino(event.Output.MessageOutput)
			}
		}
		return got, err
	}}, nil
}

func (got *seen) readEino(output *adk.MessageVariant) error {
	count := func(m *schema.Message) {
		if m.Role != schema.Tool {
			got.text += len(m.Content)
		} else if m.Content == answer {
			got.results++
		}
	}
	if !output.IsStreaming {
		count(output.Message)
		return nil
	}
	defer output.MessageStream.Close()
	for {
		m, err := output.MessageStream.Recv()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		count(m)
	}
}

type einoModel struct {
	*script
	replies [][]*schema.Message // by round
}

func newEinoModel(s *script) *einoModel {
	text := func(deltas int) (chunks []*schema.Message) {
		for range deltas {
			chunks = append(chunks, schema.AssistantMessage(s.Piece, nil))
		}
		return chunks
	}
	m := &einoModel{script: s}
	for _, ids := range s.ids {
		var calls []schema.ToolCall
		for _, id := range ids {
			calls = append(calls, schema.ToolCall{ID: id, Type: "function", Function: schema.FunctionCall{Name: toolName, Arguments: arguments}})
		}
		m.replies = append(m.replies, append(text(s.Deltas), schema.AssistantMessage("", calls)))
	}
	m.replies = append(m.replies, text(s.Closing))
	return m
}

func (m *einoModel) Generate(context.Context, []*schema.Message, ...model.Option) (*schema.Message, error) {
	return nil, errors.New("the agent should stream")
}

func (m *einoModel) Stream(_ context.Context, input []*schema.Message, _ ...model.Option) (*schema.StreamReader[*schema.Message], error) {
	round, _, _ := m.reply(len(input), 1+m.Calls)
	chunks := m.replies[round]
	if m.gate == nil {
		return schema.StreamReaderFromArray(chunks), nil
	}
	reader, writer := schema.Pipe[*schema.Message](len(chunks))
	for _, chunk := range chunks {
		writer.Send(chunk, nil)
	}
	m.gate.leave(writer.Close)
	return reader, nil
}
