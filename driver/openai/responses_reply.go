package openai

import (
	"cmp"
	"strings"

	"github.com/pawl/pawl/driver/internal/wire"
	"github.com/pawl/pawl/snapshot"
)

var itemTypes = map[string]snapshot.BlockType{
	"message": snapshot.BlockText, "reasoning": snapshot.BlockReasoning, "function_call": snapshot.BlockToolCall,
	"image_generation_call": snapshot.BlockFile,
}

// unanswerable lists the items that wait for a kind of output that Pawl never
// sends. Sent back without it, they would be refused.
var unanswerable = map[string]bool{
	"computer_call": true, "custom_tool_call": true, "local_shell_call": true, "apply_patch_call": true, "mcp_approval_request": true,
}

// A responsesReply has one block for each output item.
type responsesReply struct {
	*wire.Stream
	byIndex map[int64]*item
	byID    map[string]*item
	items   []*item
	last    *item
	stop    stopper

	reasoned, refused bool
}

type item struct {
	block          int
	kind           snapshot.BlockType
	afterReasoning bool
	streamed, done bool

	// These are a call's.
	index            int64
	id, callID, name string
	arguments        *wire.Arguments
	announced        string // the arguments that it was added with
}

func (responses) Decoder(s *wire.Stream) wire.Decoder {
	return &responsesReply{
		Stream: s, byIndex: map[int64]*item{}, byID: map[string]*item{},
		stop: stopper{Stream: s, sequences: s.Request.Model.Settings.Stop.Slice()},
	}
}

func (c *responsesReply) Event() (bool, error) {
	var (
		kind, id, response []byte
		delta, arguments   string
		body               object
		failed             bool
	)
	index, r := int64(noIndex), &c.JSON
	for key := range r.Members {
		switch string(key) {
		case "type":
			kind = r.Bytes()
		case "item_id":
			id = r.Bytes()
		case "output_index":
			if n, ok := r.Int(); ok {
				index = n
			}
		case "delta":
			delta = r.Fragment()
		case "arguments":
			arguments = r.String()
		case "item", "annotation":
			body = r.Object()
		case "response":
			response = r.Raw()
		case "error":
			failed = r.Present()
		}
	}
	if err := r.Err(); err != nil {
		return false, err
	}
	switch string(kind) {
	case "response.output_text.delta":
		c.text(c.item(index, id, snapshot.BlockText), delta)
	case "response.refusal.delta":
		c.refused = true
		c.text(c.item(index, id, snapshot.BlockText), delta)
	case "response.reasoning_summary_text.delta", "response.reasoning_text.delta", "response.reasoning.delta":
		c.text(c.item(index, id, snapshot.BlockReasoning), delta)
	case "response.function_call_arguments.delta":
		c.text(c.item(index, id, snapshot.BlockToolCall), delta)
	case "response.function_call_arguments.done":
		c.arguments(c.item(index, id, snapshot.BlockToolCall), arguments)
	case "response.output_text.annotation.added":
		c.cite(body)
	case "response.output_item.added":
		c.added(index, body)
	case "response.output_item.done":
		c.done(c.finished(index, body), body)
	case "response.completed", "response.done", "response.incomplete", "response.failed", "response.cancelled":
		return true, c.ended(strings.TrimPrefix(string(kind), "response."), response)
	case "error", "response.error", "":
		if failed || len(kind) > 0 {
			return false, c.Fail(c.Data)
		}
	}
	return false, nil
}

func kindOf(body object) snapshot.BlockType {
	return cmp.Or(itemTypes[body.String("type")], snapshot.BlockOpaque)
}

func itemID(body object) string { return cmp.Or(body.String("id"), body.String("call_id")) }

// item finds the item that an event is about, or begins it. Servers leave out
// the index or the id, and some change the id as they go.
func (c *responsesReply) item(index int64, id []byte, kind snapshot.BlockType) *item {
	it := c.byID[string(id)]
	if it == nil || it.done {
		it = cmp.Or(c.byIndex[index], it)
	}
	if it == nil && index == noIndex && c.last != nil && !c.last.done {
		it = c.last
	}
	if it == nil || it.kind != kind {
		return c.begin(index, string(id), kind)
	}
	return it
}

func (c *responsesReply) begin(index int64, id string, kind snapshot.BlockType) *item {
	c.last = &item{block: c.NewBlock(), kind: kind, afterReasoning: c.reasoned, index: index, id: id}
	if kind == snapshot.BlockToolCall {
		c.last.arguments = c.NewArguments(c.last.block)
	}
	c.items = append(c.items, c.last)
	c.reasoned = c.reasoned || kind == snapshot.BlockReasoning
	if index != noIndex {
		c.byIndex[index] = c.last
	}
	if id != "" {
		c.Hold(len(id))
		c.byID[id] = c.last
	}
	return c.last
}

// restated returns the earlier call that has the same index and id as body, if any.
func (c *responsesReply) restated(index int64, body object) *item {
	for _, it := range []*item{c.byIndex[index], c.byID[body.String("call_id")], c.byID[body.String("id")]} {
		if it == nil || it.kind != snapshot.BlockToolCall || kindOf(body) != it.kind {
			continue
		}
		sameIndex := index == it.index || index == noIndex || it.index == noIndex
		sameID := it.callID == body.String("call_id")
		if it.callID == "" || body.String("call_id") == "" {
			sameID = it.id == itemID(body)
		}
		if name := body.String("name"); sameIndex && sameID && itemID(body) != "" && (name == it.name || name == "" || it.name == "") {
			return it
		}
	}
	return nil
}

// finished finds the item whose final form is body, or begins it.
func (c *responsesReply) finished(index int64, body object) *item {
	if it := c.restated(index, body); it != nil {
		return it
	}
	it := c.item(index, []byte(itemID(body)), kindOf(body))
	otherID := body.String("call_id") != "" && body.String("call_id") != it.callID
	otherIndex := index != noIndex && index != it.index && body.String("id") != it.id
	if it.done && it.kind == snapshot.BlockToolCall && (otherID || otherIndex) {
		return c.begin(index, itemID(body), it.kind)
	}
	return it
}

func (c *responsesReply) added(index int64, body object) {
	it := c.restated(index, body)
	if it == nil {
		it = c.begin(index, itemID(body), kindOf(body))
	} else {
		it.arguments.Restart()
		c.last, c.byID[itemID(body)], it.done, it.streamed = it, it, false, false
	}
	it.announced = body.String("arguments")
	c.Hold(len(it.announced))
	c.describe(it, body)
}

// describe emits what a message or a call says of itself, apart from its text.
func (c *responsesReply) describe(it *item, body object) {
	if c.stop.stopped || it.kind != snapshot.BlockText && it.kind != snapshot.BlockToolCall {
		return
	}
	if id := body.String("call_id"); id != "" {
		it.callID, c.byID[id] = id, it
	}
	it.name = cmp.Or(body.String("name"), it.name)
	native := object{"id", body.String("id")}.Maybe("phase", body.String("phase")).Maybe("namespace", body.String("namespace")).
		Maybe("caller", body.Get("caller"))
	c.Emit(it.block, snapshot.Block{Type: it.kind, ProviderID: body.String("call_id"), Name: body.String("name")}, native)
}

func (c *responsesReply) text(it *item, text string) {
	if text == "" || c.stop.stopped {
		return
	}
	it.streamed = true
	switch {
	case it.kind == snapshot.BlockText && len(c.stop.sequences) > 0:
		c.stop.write(it.block, text)
	case it.kind == snapshot.BlockToolCall:
		it.arguments.Add(text)
	default:
		c.Text(it.block, it.kind, text)
	}
}

// arguments takes all of a call's arguments.
func (c *responsesReply) arguments(it *item, whole string) {
	if it.kind == snapshot.BlockToolCall && whole != "" && !c.stop.stopped {
		it.streamed = true
		it.arguments.Set(whole)
	}
}

// done takes an item's final form, and emits whatever its deltas left out.
func (c *responsesReply) done(it *item, body object) {
	if it.done && body.String("call_id") == it.callID {
		c.arguments(it, body.String("arguments"))
	}
	if it.done || body == nil {
		return
	}
	it.done = true
	c.describe(it, body)
	c.arguments(it, body.String("arguments"))
	if it.kind == snapshot.BlockText || it.kind == snapshot.BlockReasoning {
		c.parts(it, body)
	}
	switch {
	case c.stop.stopped:
	case it.kind == snapshot.BlockReasoning:
		// OpenAI sends a status that it does not take back.
		c.Emit(it.block, snapshot.Block{Type: it.kind}, body.Without("status").With("summary", body.Array("summary")))
	case it.kind == snapshot.BlockFile:
		native := object{"type", body.Get("type"), "id", body.Get("id"), "status", "completed"}.Maybe(afterReasoning, it.afterReasoning)
		c.File(it.block, "image/"+cmp.Or(body.String("output_format"), "png"), body.String("result"), native)
	case it.kind == snapshot.BlockOpaque && !unanswerable[body.String("type")]:
		bound := it.afterReasoning && body.String("type") != "compaction"
		c.Emit(it.block, snapshot.Block{Type: it.kind}, body.Maybe(afterReasoning, bound))
	}
}

func (c *responsesReply) parts(it *item, body object) {
	streamed := it.streamed
	for _, key := range []string{"summary", "content"} {
		for part := range body.Objects(key) {
			c.refused = c.refused || part.String("refusal") != ""
			if !streamed {
				c.text(it, part.String("text")+part.String("refusal"))
			}
			for annotation := range part.Objects("annotations") {
				c.cite(annotation)
			}
		}
	}
}

func (c *responsesReply) cite(annotation object) {
	c.Source(annotation.String("url"), cmp.Or(annotation.String("title"), annotation.String("filename")))
}
