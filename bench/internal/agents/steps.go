package agents

import (
	"context"
	"encoding/json"
)

// This file is the agent that a user of a workflow engine would write: a loop
// with a durable step for each reply and each call. Nothing is streamed.

// A modelReply is the result of a model's step.
type modelReply struct {
	Text  string
	Calls []toolCall
}

type toolCall struct{ ID, Name, Arguments string }

// A transcript is the result of a workflow, and is as small as it can be.
type transcript struct{ Text, Results int }

func (t transcript) seen() seen { return seen{t.Text, t.Results} }

// converse is the body of a workflow. Its model is told only how many messages
// there are, so that an engine which records inputs need not record the history.
func converse(ask func(messages int) (modelReply, error), call func(toolCall) (string, error)) (t transcript, err error) {
	for messages := 1; ; {
		reply, err := ask(messages)
		t.Text += len(reply.Text)
		if err != nil || len(reply.Calls) == 0 {
			return t, err
		}
		for _, c := range reply.Calls {
			result, err := call(c)
			if err != nil {
				return t, err
			}
			if result == answer {
				t.Results++
			}
		}
		messages += 2
	}
}

func (s *script) modelStep(_ context.Context, messages int) (reply modelReply, err error) {
	_, deltas, ids := s.reply(messages, 2)
	for range deltas {
		reply.Text += s.Piece
	}
	for _, id := range ids {
		reply.Calls = append(reply.Calls, toolCall{id, toolName, arguments})
	}
	return reply, nil
}

func (s *script) toolStep(ctx context.Context, c toolCall) (string, error) {
	var q query
	if err := json.Unmarshal([]byte(c.Arguments), &q); err != nil {
		return "", err
	}
	return s.lookup(ctx, q)
}
