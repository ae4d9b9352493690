package anthropic

import (
	"slices"
	"strings"
	"unicode"

	"github.com/pawl/pawl/driver/internal/jsontree"
	"github.com/pawl/pawl/driver/internal/wire"
	"github.com/pawl/pawl/snapshot"
)

func (codec) Accepts(file snapshot.Block) bool { return wire.IsImage(file) || wire.IsPDF(file) }

// Messages gives results the user's role, so that they join any text that
// follows them in one message.
func (c codec) Messages(t wire.Turn) []wire.Message {
	m := wire.Message{Role: "user", Parts: make([]any, 0, len(t.Blocks))}
	if t.Role == snapshot.RoleAssistant {
		m.Role = "assistant"
	}
	for i := range t.Blocks {
		if block := c.block(&t, &t.Blocks[i]); block != nil {
			m.Parts = append(m.Parts, block)
		}
	}
	if m.Parts = trimThinking(m.Parts); len(m.Parts) == 0 {
		return nil
	}
	return []wire.Message{m}
}

func (c codec) block(t *wire.Turn, b *wire.Block) object {
	switch b.Type {
	case snapshot.BlockText:
		if !wire.Blank(b.Text) {
			return textBlock(b.Text).Maybe("citations", b.Native.Get("citations"))
		}
	case snapshot.BlockFile:
		if t.Role != snapshot.RoleAssistant {
			return fileBlock(b.Block)
		}
	case snapshot.BlockReasoning:
		switch {
		case t.Rebound, c.claude && !signed(b.Native): // other servers sign nothing, and want it back
		case b.Native.String("type") == "thinking":
			return b.Native.With("thinking", b.Text)
		default:
			return b.Native
		}
	case snapshot.BlockToolCall:
		return object{"type", "tool_use", "id", b.ID, "name", b.Name, "input", b.Arguments()}.Maybe("caller", b.Native.Get("caller"))
	case snapshot.BlockToolResult:
		content := []any{textBlock(b.Text)}
		for file := range b.Files.All() {
			content = append(content, fileBlock(file))
		}
		return object{"type", "tool_result", "tool_use_id", b.ID, "content", content}.Maybe("is_error", b.Failed())
	case snapshot.BlockOpaque:
		return b.Native
	}
	return nil
}

func signed(thinking object) bool {
	return thinking.String("signature") != "" || thinking.String("data") != ""
}

func textBlock(text string) object { return object{"type", "text", "text", text} }

func fileBlock(file snapshot.Block) object {
	source := object{"type", "url", "url", file.URL}
	if file.Data != "" {
		source = object{"type", "base64", "media_type", file.MediaType, "data", jsontree.Base64{Data: string(file.Data)}}
	}
	if wire.IsImage(file) {
		return object{"type", "image", "source", source}
	}
	return object{"type", "document", "source", source}.Maybe("title", file.Name)
}

func member(part any, key string) string {
	block, _ := part.(object)
	return block.String(key)
}

// trimThinking drops thinking that led to nothing: a message may not end in it.
func trimThinking(parts []any) []any {
	for len(parts) > 0 && strings.HasSuffix(member(parts[len(parts)-1], "type"), "thinking") {
		parts = parts[:len(parts)-1]
	}
	return parts
}

// marked puts a cache breakpoint on the last block, if asked to.
func marked(blocks []any, mark bool) []any {
	if !mark || len(blocks) == 0 {
		return blocks
	}
	last, _ := blocks[len(blocks)-1].(object)
	return append(slices.Clip(blocks[:len(blocks)-1]), last.With("cache_control", breakpoint))
}

func (codec) Append(dst []byte, req *wire.Request, messages []wire.Message, i int) []byte {
	parts, after := messages[i].Parts, len(messages)-1-i
	if messages[i].Role == "user" {
		// The earlier breakpoint is where the last request wrote its cache, which
		// the later one does not find if many blocks lie between them.
		lasting := len(parts)
		if after == 0 && req.HasAdded() {
			lasting-- // no later request has it, so a cache that held it would never be read
		}
		dst = append(dst, `{"role":"user","content":`...)
		parts = append(slices.Clip(marked(parts[:lasting], after <= 2 && caches(req))), parts[lasting:]...)
	} else {
		dst, parts = append(dst, `{"role":"assistant","content":`...), paired(messages, i)
	}
	if last, _ := parts[len(parts)-1].(object); after == 0 && messages[i].Role == "assistant" && last.String("type") == "text" {
		// A reply that is to be continued may not end in white space.
		text := strings.TrimRightFunc(last.String("text"), unicode.IsSpace)
		parts = append(slices.Clip(parts[:len(parts)-1]), last.With("text", text))
	}
	return append(jsontree.Append(dst, parts), "},"...)
}

func serverCall(part any) bool { return strings.HasSuffix(member(part, "type"), "_tool_use") }

// paired returns a reply without its server-side calls that will never be
// answered, and without results whose calls are gone. Either would be refused.
func paired(messages []wire.Message, i int) []any {
	parts := messages[i].Parts
	if !slices.ContainsFunc(parts, func(p any) bool { return serverCall(p) || member(p, "tool_use_id") != "" }) {
		return parts
	}
	// A server-side call stays open while the client answers calls of its own.
	continues := func(j int) bool {
		return !slices.ContainsFunc(messages[j].Parts, func(p any) bool { return member(p, "type") != "tool_result" })
	}
	first, last := i, i
	if i >= 2 && continues(i-1) {
		first = i - 2
	}
	if i+1 < len(messages) && continues(i+1) {
		last = min(i+2, len(messages)-1)
	}
	called, answered := map[string]bool{}, map[string]bool{}
	for _, m := range messages[first : last+1] {
		for _, p := range m.Parts {
			if serverCall(p) {
				called[member(p, "id")] = true
			} else if m.Role == "assistant" {
				answered[member(p, "tool_use_id")] = true
			}
		}
	}
	pending := last == len(messages)-1
	parts = trimThinking(slices.DeleteFunc(slices.Clone(parts), func(p any) bool {
		id := member(p, "tool_use_id")
		return serverCall(p) && !answered[member(p, "id")] && !pending || id != "" && !called[id]
	}))
	if len(parts) == 0 {
		return []any{textBlock("(interrupted)")}
	}
	return parts
}
