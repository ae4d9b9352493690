package openai

import (
	"cmp"
	"strings"

	"github.com/pawl/pawl/driver/internal/jsontree"
	"github.com/pawl/pawl/driver/internal/wire"
	"github.com/pawl/pawl/snapshot"
)

// chat is the codec of chat completions.
type chat struct{ server }

var audioFormats = map[string]string{"audio/wav": "wav", "audio/x-wav": "wav", "audio/mpeg": "mp3", "audio/mp3": "mp3"}

func (chat) Accepts(file snapshot.Block) bool {
	return wire.IsImage(file) || file.Data != "" && (wire.IsPDF(file) || audioFormats[file.MediaType] != "")
}

func (c chat) Body(req *wire.Request) object {
	format := c.outputFormat(req, "response_format")
	body := object{"model", c.name, "stream", true}
	if !c.has(usageUnasked) {
		body = req.Add(body, "stream_options", object{"include_usage", true})
	}
	body = c.withLimit(body, req)
	body = req.Add(body, "temperature", req.Temperature)
	body = req.Add(body, "stop", req.Stop)
	body = req.Add(body, "reasoning_effort", req.Effort)
	body = c.withCaching(body, req)

	var tools []any
	for _, t := range req.Tools {
		tools = append(tools, object{"type", "function", "function", function(t)})
	}
	body = body.Maybe("tools", tools).Maybe("tool_choice", req.ToolChoice)
	if req.ForcedTool != "" {
		body = body.With("tool_choice", object{"type", "function", "function", object{"name", req.ForcedTool}})
	}
	if format != nil {
		body = body.With("response_format", object{"type", "json_schema", "json_schema", format})
	}
	if system := req.Instructions(format != nil); system != "" {
		body = body.With("messages", []any{object{"role", "system", "content", system}})
	}
	return body
}

// withLimit adds the limit on output. It has two names, and a server that
// refuses one is given the other, because the limit is not optional.
func (c chat) withLimit(body object, req *wire.Request) object {
	name, other := "max_tokens", "max_completion_tokens"
	if c.has(completionTokens) {
		name, other = other, name
	}
	if req.MaxTokens > 0 && !req.Allows(name, true) {
		name = other
	}
	return body.Maybe(name, req.MaxTokens)
}

// Messages gives a user message parts, which are strings and files. Any other
// message is its own only part.
func (c chat) Messages(t wire.Turn) []wire.Message {
	if t.Role == snapshot.RoleAssistant {
		if reply := c.reply(t); reply != nil {
			return []wire.Message{{Role: "assistant", Parts: []any{reply}, Alone: true}}
		}
		return nil
	}
	var messages []wire.Message
	var parts []any
	for i := range t.Blocks {
		switch b := &t.Blocks[i]; b.Type {
		case snapshot.BlockText:
			parts = append(parts, b.Text)
		case snapshot.BlockFile:
			parts = append(parts, chatFile(b.Block))
		default:
			result := object{"role", "tool", "tool_call_id", b.ID, "content", resultText(b)}
			messages = append(messages, wire.Message{Role: "tool", Parts: []any{result}, Alone: true})
			if b.Files.Len() > 0 { // a tool message holds only text
				parts = append(parts, wire.FilesNote(b))
			}
			for file := range b.Files.All() {
				parts = append(parts, chatFile(file))
			}
		}
	}
	if parts != nil {
		messages = append(messages, wire.Message{Role: "user", Parts: parts})
	}
	return messages
}

func chatFile(file snapshot.Block) object {
	switch {
	case wire.IsImage(file):
		return object{"type", "image_url", "image_url", object{"url", fileURL(file)}}
	case wire.IsPDF(file):
		return object{"type", "file", "file", inlinePDF(file)}
	default:
		audio := object{"data", jsontree.Base64{Data: string(file.Data)}, "format", audioFormats[file.MediaType]}
		return object{"type", "input_audio", "input_audio", audio}
	}
}

func (c chat) reply(t wire.Turn) object {
	var (
		texts     []string
		calls     []any
		reasoning *wire.Block
		renamed   = map[string]string{}
	)
	for i := range t.Blocks {
		switch b := &t.Blocks[i]; b.Type {
		case snapshot.BlockText:
			texts = append(texts, b.Text)
		case snapshot.BlockReasoning:
			reasoning = b
		case snapshot.BlockToolCall:
			call := object{"id", b.ID, "type", "function", "function", object{"name", b.Name, "arguments", argumentText(b)}}
			if c.has(signedCalls) && calls == nil { // unless the call has a signature of its own
				call = call.With("extra_content", object{"google", object{"thought_signature", wire.Unsigned}})
			}
			calls = append(calls, call.Maybe("extra_content", b.Native.Get("extra_content")))
			renamed[b.ProviderID] = cmp.Or(renamed[b.ProviderID], b.ID)
		}
	}
	text := strings.Join(texts, "")
	if wire.Blank(text) && calls == nil {
		return nil
	}
	message := object{"role", "assistant", "content", text}
	if text == "" {
		message = object{"role", "assistant"}
	}
	if message = message.Maybe("tool_calls", calls); c.has(reasoningAlways) {
		message = message.With(reasoningContent, "")
	}
	if reasoning != nil {
		message = withReasoning(message, reasoning, renamed)
	}
	return message
}

// argumentText returns a call's arguments as the model wrote them, unless they
// may hide a lone surrogate or a repeated key from a server that parses them.
func argumentText(call *wire.Block) string {
	clean := string(call.Arguments())
	if clean == call.Text || strings.Count(clean, ":") == strings.Count(call.Text, ":") && !strings.Contains(call.Text, `\u`) {
		return call.Text
	}
	return clean
}

// withReasoning sends reasoning back in the field that it came in. A detail
// that has the id of a call follows that call if it was renamed.
func withReasoning(message object, b *wire.Block, renamed map[string]string) object {
	var details []any
	for detail := range b.Native.Objects("reasoning_details") {
		if id := detail.String("id"); id != "" {
			detail = detail.Maybe("id", renamed[id])
		}
		details = append(details, detail)
	}
	switch field := b.Native.String("field"); {
	case field == reasoningContent, field == "reasoning" && details == nil:
		message = message.With(field, b.Text)
	case field == "content":
		parts := []any{object{"type", "thinking", "thinking", []any{object{"type", "text", "text", b.Text}}}}
		if text := message.String("content"); text != "" {
			parts = append(parts, object{"type", "text", "text", text})
		}
		message = message.With("content", parts)
	}
	return message.Maybe("reasoning_details", details)
}

func (c chat) Append(dst []byte, _ *wire.Request, messages []wire.Message, i int) []byte {
	m := messages[i]
	if m.Alone {
		return append(jsontree.Append(dst, m.Parts[0]), ',')
	}
	if c.has(mistralRules) && i > 0 && messages[i-1].Role == "tool" {
		// Mistral refuses a user message straight after a result.
		dst = append(dst, `{"role":"assistant","content":"Noted."},`...)
	}
	dst = append(dst, `{"role":"user","content":`...)
	return append(jsontree.Append(dst, chatContent(m.Parts)), "},"...)
}

// chatContent is a string where it can be, because some servers take no more.
func chatContent(parts []any) any {
	if _, ok := parts[0].(string); ok && len(parts) == 1 {
		return parts[0]
	}
	var texts []string
	content := make([]any, len(parts))
	for i, part := range parts {
		if text, ok := part.(string); ok {
			texts, part = append(texts, text), object{"type", "text", "text", text}
		}
		content[i] = part
	}
	if len(texts) == len(parts) {
		return strings.Join(texts, "\n\n")
	}
	return content
}
