package openai

import (
	"slices"

	"github.com/pawl/pawl/driver/internal/jsontree"
	"github.com/pawl/pawl/driver/internal/wire"
	"github.com/pawl/pawl/internal/catalogue"
	"github.com/pawl/pawl/snapshot"
)

// responses is the codec of the Responses protocol.
type responses struct{ server }

// minOutputTokens is the lowest limit that OpenAI takes.
const minOutputTokens = 16

// afterReasoning marks the stored item of a server-side call that OpenAI takes
// back only with the reasoning that led to it.
const afterReasoning = "pawl_after_reasoning"

func (responses) Accepts(file snapshot.Block) bool { return wire.IsImage(file) || wire.IsPDF(file) }

func (c responses) Body(req *wire.Request) object {
	format := c.outputFormat(req, "text.format")
	body := object{"model", c.name, "stream", true}.Maybe("instructions", req.Instructions(format != nil))
	if req.Allows("store", false) {
		body = body.With("store", false)
	}
	limit := req.MaxTokens
	if limit > 0 && c.has(outputFloor) {
		limit = max(limit, minOutputTokens)
	}
	body = body.Maybe("max_output_tokens", limit)
	body = req.Add(body, "temperature", req.Temperature)
	if !req.Facts.Has(catalogue.NoReasoning) {
		body = req.Add(body, "include", []string{"reasoning.encrypted_content"})
	}
	reasoning := req.Add(nil, "reasoning.effort", req.Effort)
	if reasoning != nil && req.Effort != "none" {
		reasoning = req.Add(reasoning, "reasoning.summary", "auto")
	}
	body = c.withCaching(body.Maybe("reasoning", reasoning), req)

	var tools []any
	for _, t := range req.Tools {
		// Strict, the default here, would make every optional argument required.
		tools = append(tools, slices.Concat(object{"type", "function"}, function(t), object{"strict", false}))
	}
	body = body.Maybe("tools", tools).Maybe("tool_choice", req.ToolChoice)
	if req.ForcedTool != "" {
		body = body.With("tool_choice", object{"type", "function", "name", req.ForcedTool})
	}
	if format != nil {
		body = body.With("text", object{"format", slices.Concat(object{"type", "json_schema"}, format)})
	}
	return body
}

// Messages returns one message for each item, which is its only part.
func (responses) Messages(t wire.Turn) (messages []wire.Message) {
	var items []any
	switch t.Role {
	case snapshot.RoleAssistant:
		items = replyItems(t.Blocks)
	case snapshot.RoleTool:
		for i := range t.Blocks {
			b := &t.Blocks[i]
			output := inputContent(append([]snapshot.Block{snapshot.Text(resultText(b))}, b.Files.Slice()...))
			items = append(items, object{"type", "function_call_output", "call_id", b.ID, "output", output}.Maybe("caller", b.Native.Get("caller")))
		}
	default:
		blocks := make([]snapshot.Block, len(t.Blocks))
		for i := range blocks {
			blocks[i] = t.Blocks[i].Block
		}
		items = []any{object{"role", "user", "content", inputContent(blocks)}}
	}
	for i := range items {
		messages = append(messages, wire.Message{Parts: items[i : i+1], Alone: true})
	}
	return messages
}

func (responses) Append(dst []byte, _ *wire.Request, messages []wire.Message, i int) []byte {
	return append(jsontree.Append(dst, messages[i].Parts[0]), ',')
}

func inputContent(blocks []snapshot.Block) any {
	if len(blocks) == 1 && blocks[0].Type == snapshot.BlockText {
		return blocks[0].Text
	}
	parts := make([]any, len(blocks))
	for i, b := range blocks {
		switch {
		case b.Type == snapshot.BlockText:
			parts[i] = object{"type", "input_text", "text", b.Text}
		case wire.IsImage(b):
			parts[i] = object{"type", "input_image", "image_url", fileURL(b), "detail", "auto"}
		case b.Data == "":
			parts[i] = object{"type", "input_file", "file_url", b.URL}
		default:
			parts[i] = slices.Concat(object{"type", "input_file"}, inlinePDF(b))
		}
	}
	return parts
}

// replyItems keeps two rules of OpenAI's: reasoning needs the item that followed
// it, and an item that is named by its id needs the reasoning that preceded it.
func replyItems(blocks []wire.Block) (items []any) {
	var (
		waiting  []any // reasoning whose following item is yet to come
		reasoned bool
		calls    []any
	)
	for i := range blocks {
		b := &blocks[i]
		if b.Type == snapshot.BlockReasoning {
			// With nothing stored at the provider, an id alone refers to nothing.
			if b.Native.String("encrypted_content") != "" || len(b.Native.Array("content")) > 0 {
				waiting = append(waiting, b.Native)
			}
			continue
		}
		item := replyItem(b, reasoned || waiting != nil)
		if item == nil {
			continue
		}
		if b.Native != nil && waiting != nil {
			items, calls, reasoned = slices.Concat(items, calls, waiting), nil, true
		}
		// Calls go last where they can: some servers want their outputs next.
		if b.Type == snapshot.BlockToolCall && (waiting == nil || b.Native == nil || i == len(blocks)-1) {
			calls = append(calls, item)
		} else {
			items = append(items, item)
		}
		waiting = nil
	}
	return append(items, calls...)
}

func replyItem(b *wire.Block, reasoned bool) object {
	native := b.Native
	if b.Type == snapshot.BlockFile {
		native = native.With("result", jsontree.Base64{Data: string(b.Data)})
	}
	switch {
	case (b.Type == snapshot.BlockOpaque || b.Type == snapshot.BlockFile) && (reasoned || native.Get(afterReasoning) == nil):
		return native.Without(afterReasoning)
	case !reasoned:
		native = native.Without("id")
	}
	switch {
	case b.Type == snapshot.BlockToolCall:
		return object{"type", "function_call", "call_id", b.ID, "name", b.Name, "arguments", argumentText(b)}.
			Maybe("id", native.String("id")).Maybe("namespace", native.String("namespace")).Maybe("caller", native.Get("caller"))
	case b.Type != snapshot.BlockText || wire.Blank(b.Text):
		return nil
	case native.String("id") == "":
		return object{"type", "message", "role", "assistant", "content", b.Text}.Maybe("phase", native.String("phase"))
	default:
		content := []any{object{"type", "output_text", "text", b.Text, "annotations", []any{}}}
		return object{"type", "message", "role", "assistant", "id", native.String("id"), "status", "completed", "content", content}.
			Maybe("phase", native.String("phase"))
	}
}
