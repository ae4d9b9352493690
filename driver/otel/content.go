package otel

import (
	"cmp"
	"encoding/json"
	"strings"

	"go.opentelemetry.io/otel/attribute"
	semconv "go.opentelemetry.io/otel/semconv/v1.41.0"

	"github.com/pawl/pawl/snapshot"
)

// maxResultBytes bounds a tool's result, which an observer sees before the
// run's own limit is applied.
const maxResultBytes = 64 << 10

// A message and its parts have the JSON form that the conventions give.
type message struct {
	Role   snapshot.Role   `json:"role"`
	Parts  []part          `json:"parts"`
	Finish snapshot.Finish `json:"finish_reason,omitzero"`
}

type part struct {
	Type      string  `json:"type"`
	Content   *string `json:"content,omitzero"`
	ID        string  `json:"id,omitzero"`
	Name      string  `json:"name,omitzero"`
	Arguments any     `json:"arguments,omitzero"`
	Response  *string `json:"response,omitzero"`
	MediaType string  `json:"mime_type,omitzero"`
}

func inputAttributes(req *snapshot.Request) []attribute.KeyValue {
	messages := make([]message, 0, req.Turns.Len())
	for turn := range req.Turns.All() {
		messages = append(messages, message{Role: turn.Role, Parts: partsOf(turn.Blocks.Slice())})
	}
	attrs := []attribute.KeyValue{encoded(semconv.GenAIInputMessagesKey, messages)}
	if req.System != "" {
		attrs = append(attrs, encoded(semconv.GenAISystemInstructionsKey, []part{{Type: "text", Content: &req.System}}))
	}
	return attrs
}

func outputAttribute(reply snapshot.Reply, finish snapshot.Finish) attribute.KeyValue {
	if finish == snapshot.FinishToolCalls {
		finish = "tool_call"
	}
	return encoded(semconv.GenAIOutputMessagesKey, []message{{snapshot.RoleAssistant, partsOf(reply.Blocks()), cmp.Or(finish, snapshot.FinishStop)}})
}

func partsOf(blocks []snapshot.Block) []part {
	parts := make([]part, 0, len(blocks))
	for _, b := range blocks {
		switch b.Type {
		case snapshot.BlockText, snapshot.BlockReasoning:
			parts = append(parts, part{Type: string(b.Type), Content: &b.Text})
		case snapshot.BlockToolCall:
			var arguments any = b.Text
			if raw := json.RawMessage(b.Text); json.Valid(raw) {
				arguments = raw
			}
			parts = append(parts, part{Type: "tool_call", ID: cmp.Or(b.ID, b.ProviderID), Name: b.Name, Arguments: arguments})
		case snapshot.BlockToolResult:
			parts = append(parts, part{Type: "tool_call_response", ID: b.ID, Response: &b.Text})
		case snapshot.BlockFile:
			parts = append(parts, part{Type: "attachment", Name: b.Name, MediaType: b.MediaType})
		}
	}
	return parts
}

func encoded(key attribute.Key, v any) attribute.KeyValue {
	text, _ := json.Marshal(v) // it holds only strings and valid JSON
	return key.String(valid(string(text)))
}

// valid repairs text, because OTLP drops a whole batch over one bad byte.
func valid(text string) string { return strings.ToValidUTF8(text, "\uFFFD") }
