// Package script is a model that says what it is told to, for tests and demos.
// It needs no key and no network.
//
//	model := script.New(
//		script.Use("weather", `{"city": "Oslo"}`),
//		script.Say("It is sunny in Oslo."),
//	)
package script

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/pawl/pawl/snapshot"
)

// A Reply is what the model says in one turn.
type Reply struct {
	Reasoning string `json:"reasoning,omitzero"`
	Text      string `json:"text,omitzero"`
	Calls     []Call `json:"calls,omitzero"`

	// Finish defaults to tool_calls if there are calls, and otherwise to stop.
	Finish snapshot.Finish `json:"finish,omitzero"`
	Usage  snapshot.Usage  `json:"usage,omitzero"`
}

// A Call asks for a tool.
type Call struct {
	Name  string          `json:"name"`
	Input json.RawMessage `json:"input,omitzero"` // sent as it is, valid or not
}

// Say returns a reply of text.
func Say(text string) Reply { return Reply{Text: text} }

// Use returns a reply that calls a tool with JSON arguments.
func Use(tool, input string) Reply { return Reply{Calls: []Call{{tool, json.RawMessage(input)}}} }

// A Model streams, word by word, the replies that Answer gives it. Set its
// fields before it is used.
type Model struct {
	Name          string // default "script"
	ContextWindow int64
	Pace          time.Duration // the pause before each word

	// Answer may be called from many goroutines. With an error, its reply is
	// streamed first and the call then fails.
	Answer func(ctx context.Context, req snapshot.Request) (Reply, error)
}

// New returns a model that gives the replies in order, and starts again after
// the last. Asked for a summary, it gives a stock one.
//
// It keeps no state: the length of the conversation says which reply is next.
// So one model serves many sessions, and a run resumes in another process.
func New(replies ...Reply) *Model {
	return &Model{Answer: func(_ context.Context, req snapshot.Request) (Reply, error) {
		switch depth := req.Turns.Last().Depth; {
		case len(replies) == 0:
			return Reply{}, errors.New("the script has no replies")
		case depth == 0: // made up for one request, as a summariser's is
			return Say("The conversation so far followed a script."), nil
		default:
			return replies[(depth-1)/2%len(replies)], nil
		}
	}}
}

// Describe returns the model's name and window.
func (m *Model) Describe() snapshot.Model {
	return snapshot.Model{Name: cmp.Or(m.Name, "script"), ContextWindow: m.ContextWindow}
}

// Stream streams the next reply.
func (m *Model) Stream(ctx context.Context, req snapshot.Request, emit func(snapshot.Delta)) (snapshot.Completion, error) {
	reply, failure := m.Answer(ctx, req)
	for index, block := range [...]snapshot.Block{{Type: snapshot.BlockReasoning, Text: reply.Reasoning}, snapshot.Text(reply.Text)} {
		for word := range strings.SplitAfterSeq(block.Text, " ") {
			if word == "" {
				continue
			}
			if err := m.pause(ctx); err != nil {
				return snapshot.Completion{}, err
			}
			block.Text = word
			emit(snapshot.Delta{Index: index, Block: block})
		}
	}
	finish := snapshot.FinishStop
	for i, call := range reply.Calls {
		finish = snapshot.FinishToolCalls
		emit(snapshot.Delta{Index: 2 + i, Block: snapshot.Block{
			Type: snapshot.BlockToolCall, ProviderID: "script_" + strconv.Itoa(i), Name: call.Name, Text: string(call.Input),
		}})
	}
	return snapshot.Completion{Finish: cmp.Or(reply.Finish, finish), Usage: reply.Usage}, failure
}

func (m *Model) pause(ctx context.Context) error {
	if m.Pace > 0 {
		timer := time.NewTimer(m.Pace)
		defer timer.Stop()
		select {
		case <-timer.C:
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}
