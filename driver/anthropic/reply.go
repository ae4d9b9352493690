package anthropic

import (
	"bytes"
	"cmp"
	"maps"
	"slices"

	"github.com/pawl/pawl/driver/internal/jsontree"
	"github.com/pawl/pawl/driver/internal/wire"
	"github.com/pawl/pawl/snapshot"
)

var finishes = map[string]snapshot.Finish{
	"end_turn": snapshot.FinishStop, "stop_sequence": snapshot.FinishStop, "tool_use": snapshot.FinishToolCalls,
	"max_tokens": snapshot.FinishLength, "model_context_window_exceeded": snapshot.FinishLength,
	"pause_turn": snapshot.FinishPause,
}

var blockTypes = map[string]snapshot.BlockType{
	"text": snapshot.BlockText, "tool_use": snapshot.BlockToolCall,
	"thinking": snapshot.BlockReasoning, "redacted_thinking": snapshot.BlockReasoning,
}

type reply struct {
	*wire.Stream
	open        map[int64]*content
	calls       map[callKey]*content
	meter       meter
	explanation string // of a refusal
	stopped     bool
}

// A callKey is the same for each statement of one call.
type callKey struct {
	index    int64
	id, name string
}

// noIndex is the index of the blocks of a message that came whole.
const noIndex = -1

// A content is a block between its start and its stop.
type content struct {
	index     int
	kind      snapshot.BlockType
	start     object
	streamed  bool
	arguments *wire.Arguments
	citations []any
	held      map[string][]byte // members that arrive in pieces and are not shown
}

// A delta holds the members of every kind of delta that Pawl knows.
type delta struct {
	kind               []byte
	text               string
	citation           object
	signature, content string
	encrypted          string
	stopReason         string
	stopDetails        object
}

func (codec) Decoder(s *wire.Stream) wire.Decoder {
	return &reply{Stream: s, open: map[int64]*content{}, calls: map[callKey]*content{}}
}

func (c *reply) Event() (bool, error) {
	if index, text, ok := cutTextDelta(c.Data); ok {
		c.delta(index, &delta{kind: textDelta, text: c.Piece(text)})
		return false, nil
	}
	var (
		kind        []byte
		index       int64
		d           delta
		body, usage object
		failed      bool
	)
	r := &c.JSON
	for key := range r.Members {
		switch string(key) {
		case "type":
			kind = r.Bytes()
		case "index":
			index, _ = r.Int()
		case "delta":
			d.read(r)
		case "content_block", "message":
			body = r.Object()
		case "usage":
			usage = r.Object()
		case "error":
			failed = r.Present()
		}
	}
	if err := r.Err(); err != nil {
		return false, err
	}
	switch string(kind) {
	case "content_block_delta":
		c.delta(index, &d)
	case "content_block_start":
		c.begin(index, body)
	case "content_block_stop":
		c.close(index)
	case "message_start":
		c.message(body)
	case "message_delta":
		c.meter.read(c.Stream, usage)
		c.explanation = cmp.Or(d.stopDetails.String("explanation"), c.explanation)
		if !wire.IsRefusal(c.ProviderFinish) {
			c.ProviderFinish = cmp.Or(d.stopReason, c.ProviderFinish)
		}
	case "message_stop":
		c.stopped = true
	case "error", "":
		if failed || len(kind) > 0 {
			return false, c.Fail(c.Data)
		}
	}
	return c.stopped, nil
}

var textDelta = []byte("text_delta")

// cutTextDelta returns the index and the quoted text of a text delta that is written as
// the vendor writes it, as nearly all events are. That saves walking through its members.
func cutTextDelta(event []byte) (index int64, text []byte, ok bool) {
	rest, ok := bytes.CutPrefix(event, []byte(`{"type":"content_block_delta","index":`))
	if !ok || len(rest) == 0 || rest[0] < '0' || rest[0] > '9' {
		return 0, nil, false
	}
	text, end, ok := jsontree.CutString(rest[1:], `,"delta":{"type":"text_delta","text":`)
	end, inner := bytes.CutPrefix(end, []byte("}"))
	return int64(rest[0] - '0'), text, ok && inner && string(bytes.TrimLeft(end, " ")) == "}" // the vendor pads events
}

func (c *reply) Whole() (bool, error) {
	body := c.JSON.Object()
	if c.stopped = body.Array("content") != nil; c.stopped {
		c.message(body)
	}
	return c.stopped, nil
}

// message takes the message that starts a stream. It is usually empty, but a
// resumed reply may come whole.
func (c *reply) message(body object) {
	for block := range body.Objects("content") {
		c.begin(noIndex, block)
	}
	c.close(noIndex)
	c.meter.read(c.Stream, body.Object("usage"))
	c.ProviderFinish, c.explanation = body.String("stop_reason"), body.Object("stop_details").String("explanation")
}

func (d *delta) read(r *jsontree.Reader) {
	for key := range r.Members {
		switch string(key) {
		case "type":
			d.kind = r.Bytes()
		case "text", "thinking", "partial_json":
			d.text = cmp.Or(r.Fragment(), d.text)
		case "signature":
			d.signature = r.String()
		case "content":
			d.content = r.Fragment()
		case "encrypted_content":
			d.encrypted = r.String()
		case "citation":
			d.citation = r.Object()
		case "stop_reason":
			d.stopReason = r.String()
		case "stop_details":
			d.stopDetails = r.Object()
		}
	}
}

func (c *reply) begin(index int64, start object) *content {
	c.close(index)
	b := &content{kind: cmp.Or(blockTypes[start.String("type")], snapshot.BlockOpaque), start: start}
	if b.kind == snapshot.BlockToolCall {
		c.placeCall(b, index)
	} else {
		b.index = c.NewBlock()
	}
	c.open[index] = b
	c.meter.searched = c.meter.searched || b.kind == snapshot.BlockOpaque
	c.Hold(len(jsontree.Text(start)))
	switch b.kind {
	case snapshot.BlockText, snapshot.BlockReasoning:
		c.Text(b.index, b.kind, start.String("text")+start.String("thinking"))
		for citation := range start.Objects("citations") {
			c.cite(b, citation)
		}
	case snapshot.BlockToolCall:
		var native object
		if caller := start.Object("caller"); caller != nil && caller.String("type") != "direct" {
			native = object{"caller", caller}
		}
		c.Emit(b.index, snapshot.Block{Type: b.kind, ProviderID: start.String("id"), Name: start.String("name")}, native)
	}
	return b
}

// placeCall gives a call the block of the one that it restates, or else a new one.
func (c *reply) placeCall(b *content, index int64) {
	key := callKey{index, b.start.String("id"), b.start.String("name")}
	first := cmp.Or(c.calls[key], c.calls[callKey{noIndex, key.id, key.name}])
	if first != nil && key.id != "" {
		b.index, b.arguments = first.index, first.arguments
		b.arguments.Restart()
		return
	}
	b.index = c.NewBlock()
	b.arguments, c.calls[key] = c.NewArguments(b.index), b
}

func (c *reply) delta(index int64, d *delta) {
	b := c.open[index]
	if b == nil {
		switch string(d.kind) { // some servers leave out the start
		case "text_delta":
			b = c.begin(index, object{"type", "text"})
		case "thinking_delta":
			b = c.begin(index, object{"type", "thinking"})
		default:
			return
		}
	}
	switch string(d.kind) {
	case "text_delta", "thinking_delta", "input_json_delta":
		switch b.kind {
		case snapshot.BlockOpaque:
			c.hold(b, "input", d.text)
		case snapshot.BlockToolCall:
			b.streamed = b.streamed || d.text != ""
			b.arguments.Add(d.text)
		default:
			c.Text(b.index, b.kind, d.text)
		}
	case "citations_delta":
		c.cite(b, d.citation)
	default:
		c.hold(b, "signature", d.signature)
		c.hold(b, "content", d.content)
		c.hold(b, "encrypted_content", d.encrypted)
	}
}

func (c *reply) hold(b *content, key, piece string) {
	if piece == "" {
		return
	}
	if b.held == nil {
		b.held = map[string][]byte{}
	}
	c.Hold(len(piece))
	b.held[key] = append(b.held[key], piece...)
}

func (c *reply) cite(b *content, citation object) {
	if citation != nil {
		c.Hold(len(jsontree.Text(citation)))
		b.citations = append(b.citations, citation)
		c.Source(citation.String("url"), cmp.Or(citation.String("title"), citation.String("document_title")))
	}
}

// close emits what has to go back with a block, now that it is whole.
func (c *reply) close(index int64) {
	b := c.open[index]
	if b == nil {
		return
	}
	delete(c.open, index)
	native := b.start
	for _, key := range slices.Sorted(maps.Keys(b.held)) {
		if text := string(b.held[key]); key == "input" {
			native = native.With(key, jsontree.ParseObject(text))
		} else {
			native = native.With(key, text)
		}
	}
	switch b.kind {
	case snapshot.BlockText:
		native = object{}.Maybe("citations", b.citations)
	case snapshot.BlockReasoning:
		native = native.Without("thinking")
	case snapshot.BlockToolCall:
		if input := native.Object("input"); !b.streamed && len(input) > 0 {
			b.arguments.Set(jsontree.Text(input))
		}
		return
	}
	if len(native) > 0 {
		c.Emit(b.index, snapshot.Block{Type: b.kind}, native)
	}
}

func (c *reply) End(bool) error {
	if !c.stopped {
		return wire.ErrCut
	}
	for _, index := range slices.Sorted(maps.Keys(c.open)) {
		c.close(index)
	}
	if c.SetFinish(c.ProviderFinish, finishes); c.ProviderFinish == "" {
		c.Finish = snapshot.FinishStop
	}
	c.Explain(c.explanation)
	c.meter.finish(c.Stream)
	return nil
}
