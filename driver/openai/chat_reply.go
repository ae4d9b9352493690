package openai

import (
	"bytes"
	"cmp"
	"fmt"
	"strings"

	"github.com/pawl/pawl/driver/internal/jsontree"
	"github.com/pawl/pawl/driver/internal/wire"
	"github.com/pawl/pawl/snapshot"
)

const reasoningContent = "reasoning_content"

var chatFinishes = map[string]snapshot.Finish{
	"stop": snapshot.FinishStop, "eos": snapshot.FinishStop, "eos_token": snapshot.FinishStop,
	"end_turn": snapshot.FinishStop, "stop_sequence": snapshot.FinishStop,
	"tool_calls": snapshot.FinishToolCalls, "function_call": snapshot.FinishToolCalls,
	"length": snapshot.FinishLength, "model_length": snapshot.FinishLength, "max_tokens": snapshot.FinishLength,
	"model_context_window_exceeded": snapshot.FinishLength, "context_length_exceeded": snapshot.FinishLength,
}

// A chatReply has one block of reasoning and one of text, then calls, files and sources.
type chatReply struct {
	*wire.Stream
	reasoningBlock, textBlock int

	calls   chatCalls
	details reasoningDetails
	field   string // the one that reasoning came in

	answered bool // there was text
	refused  bool
	ollama   bool
	searched bool   // the server ran tools of its own
	whole    bool   // the reply is one completion, and no stream
	message  []byte // of the current event, where a stream has a delta
	err      error  // reported inside a choice
}

func (chat) Decoder(s *wire.Stream) wire.Decoder {
	return &chatReply{Stream: s, reasoningBlock: s.NewBlock(), textBlock: s.NewBlock(), calls: chatCalls{Stream: s}}
}

// cutText returns the quoted text of a chunk that has nothing else past its preamble, and
// is written as the vendor writes it. That saves walking through its members.
func cutText(chunk []byte) (text []byte, ok bool) {
	text, rest, ok := jsontree.CutString(chunk, `{"choices":[{"index":0,"delta":{"content":`)
	rest, closed := bytes.CutPrefix(rest, []byte(`}`))
	rest, unfinished := bytes.CutPrefix(bytes.TrimPrefix(rest, []byte(`,"logprobs":null`)), []byte(`,"finish_reason":null}]`))
	rest = bytes.TrimPrefix(rest, []byte(`,"usage":null`))
	if padding, end, padded := jsontree.CutString(rest, `,"obfuscation":`); padded && jsontree.Valid(padding) {
		rest = end
	}
	return text, ok && closed && unfinished && string(rest) == "}"
}

func (c *chatReply) Event() (bool, error) {
	if text, ok := cutText(c.Data); ok {
		c.text(c.Piece(text))
		return false, c.err
	}
	var usage object
	var failed, chosen bool
	r := &c.JSON
	for key := range r.Members {
		switch string(key) {
		case "choices":
			if usage == nil && !chosen {
				c.Preamble(key)
			}
			chosen = true
			for range r.Elements {
				c.choice()
			}
		case "usage":
			if u := r.Object(); u != nil {
				usage = u
			}
		case "x_groq":
			if u := r.Object().Object("usage"); usage == nil {
				usage = u
			}
		case "error":
			failed = r.Present() || failed
		case "object":
			failed = string(r.Bytes()) == "error" || failed
		case "citations": // Perplexity's and xAI's
			for range r.Elements {
				c.Source(r.String(), "")
			}
		case "system_fingerprint":
			c.ollama = string(r.Bytes()) == "fp_ollama"
		}
	}
	if err := r.End(); err != nil {
		return false, err
	}
	c.readMessage()
	if usage != nil {
		c.usage(usage)
	}
	if failed {
		return false, c.Fail(c.Data)
	}
	return false, c.err
}

func (c *chatReply) Whole() (bool, error) {
	c.whole = true
	_, err := c.Event()
	return c.calls.listed || c.ProviderFinish != "", err
}

// readMessage reads a finished message, unless it repeats what has been streamed.
func (c *chatReply) readMessage() {
	if c.message != nil && (c.whole || c.ProviderFinish != "") && !c.answered && c.field == "" && c.calls.last == nil {
		c.calls.listed = true
		c.JSON.Reset(c.message)
		c.delta()
		c.calls.late = false
	}
	c.message = nil
}

func (c *chatReply) choice() {
	r := &c.JSON
	for key := range r.Members {
		switch string(key) {
		case "delta":
			c.delta()
		case "message":
			c.message = r.Raw()
		case "native_finish_reason": // OpenRouter's, which may call a refusal "stop"
			if word := r.String(); word != "" && wire.IsRefusal(word) {
				c.finish(word)
			}
		case "finish_reason":
			if word := r.String(); word != "" {
				c.finish(word)
			}
		case "usage":
			if usage := r.Object(); usage != nil {
				c.usage(usage)
			}
		case "error":
			if body := r.Raw(); len(body) > len("false") && c.err == nil {
				c.err = c.Fail(body)
			}
		}
	}
}

func (c *chatReply) finish(word string) {
	// Gateways add a "stop" of their own after the real reason.
	if c.ProviderFinish == "" || word != "stop" {
		c.SetFinish(word, chatFinishes)
	}
}

func (c *chatReply) delta() {
	// The same reasoning may come in several fields of one delta.
	var (
		content, plain string
		detailed       []byte
	)
	r := &c.JSON
	for key := range r.Members {
		switch string(key) {
		case "content":
			if r.IsString() {
				c.text(r.Fragment())
			} else {
				c.contentParts()
			}
		case "refusal":
			refusal := r.Fragment()
			c.refused = c.refused || refusal != ""
			c.text(refusal)
		case reasoningContent:
			content = r.Fragment()
		case "reasoning":
			plain = r.Fragment()
		case "reasoning_details":
			for range r.Elements {
				detailed = append(detailed, c.details.add(c.Stream, r.Object())...)
			}
		case "tool_calls":
			var position int64
			for range r.Elements {
				c.calls.read(position)
				position++
			}
		case "function_call": // the form from before tool_calls, which a gateway may send as well
			var f fragment
			f.readFunction(r)
			c.calls.add(&f)
		case "executed_tools": // Groq's
			c.searched = r.Present() || c.searched
		case "images":
			for range r.Elements {
				url := r.Object().Object("image_url").String("url")
				mediaType, encoded, _ := strings.Cut(strings.TrimPrefix(url, "data:"), ";base64,")
				c.File(c.NewBlock(), mediaType, encoded, nil)
			}
		case "annotations":
			for range r.Elements {
				citation := r.Object().Object("url_citation")
				c.Source(citation.String("url"), citation.String("title"))
			}
		}
	}
	if content != "" {
		c.field = reasoningContent
	} else if plain != "" {
		c.field = cmp.Or(c.field, "reasoning")
	}
	c.Text(c.reasoningBlock, snapshot.BlockReasoning, cmp.Or(content, plain, string(detailed)))
}

func (c *chatReply) text(text string) {
	c.answered = c.answered || text != ""
	c.Text(c.textBlock, snapshot.BlockText, text)
}

// contentParts reads content that is an array, as Mistral's is while it thinks.
func (c *chatReply) contentParts() {
	for range c.JSON.Elements {
		part := c.JSON.Object()
		if part.String("type") != "thinking" {
			c.text(part.String("text"))
			continue
		}
		c.field = "content"
		c.Text(c.reasoningBlock, snapshot.BlockReasoning, part.String("thinking"))
		for thought := range part.Objects("thinking") {
			c.Text(c.reasoningBlock, snapshot.BlockReasoning, thought.String("text"))
		}
	}
}

func (c *chatReply) usage(usage object) {
	input, output := usage.Object("prompt_tokens_details"), usage.Object("completion_tokens_details")
	u := &c.Usage
	u.Input = cmp.Or(wire.Reported(usage.Int("prompt_tokens")), u.Input)
	u.Reasoning = cmp.Or(wire.Reported(output.Int("reasoning_tokens")), wire.Reported(usage.Int("reasoning_tokens")), u.Reasoning)
	u.CacheRead = cmp.Or(wire.Reported(input.Int("cached_tokens")), wire.Reported(usage.Int("prompt_cache_hit_tokens")),
		wire.Reported(usage.Int("cached_tokens")), wire.Reported(usage.Int("cache_read_input_tokens")), u.CacheRead)
	u.CacheWrite = cmp.Or(wire.Reported(input.Int("cache_write_tokens")), wire.Reported(usage.Int("cache_creation_input_tokens")), u.CacheWrite)
	c.SetCost(usage)
	for _, key := range []string{"server_tool_use", "server_tool_use_details"} {
		c.searched = c.searched || wire.AnyCount(usage.Object(key))
	}

	completion, ok := usage.Int("completion_tokens")
	if !ok {
		return
	}
	// Some vendors leave reasoning out of the count. Either their total shows
	// it, or the count has no room for both the reasoning and the answer.
	total, _ := usage.Int("total_tokens")
	u.Output = wire.Reported(completion, true)
	if total == u.Input.Value+completion+u.Reasoning.Value ||
		u.Reasoning.Value > completion && (c.answered || c.calls.last != nil) {
		u.Output = wire.Sum(u.Output, u.Reasoning)
	}
}

func (c *chatReply) End(marker bool) error {
	switch c.ProviderFinish {
	case "":
		if !marker {
			return wire.ErrCut
		}
		c.Finish = snapshot.FinishStop
	case "error", "network_error", "insufficient_system_resource":
		return wire.GaveUp(c.ProviderFinish)
	}
	if !marker && c.calls.cutAfterFinish() {
		return wire.ErrCut
	}
	if c.refused {
		c.Finish = snapshot.FinishContentFilter
	}
	if c.searched || c.Cited() {
		c.Summed(snapshot.Figure{}, snapshot.Figure{})
	}
	if native := (object{}).Maybe("field", c.field).Maybe("reasoning_details", c.details.list()); len(native) > 0 {
		c.Emit(c.reasoningBlock, snapshot.Block{Type: snapshot.BlockReasoning}, native)
	}
	return c.truncated()
}

// truncated notices that Ollama has dropped much of the input, which it does in
// silence. The only sign is a count of tokens that is far too small for the text.
func (c *chatReply) truncated() error {
	const minBytes, maxBytesPerToken = 16 << 10, 10
	sent, read := int64(c.Request.TextBytes+len(c.Request.System)), c.Usage.Input.Value
	if !c.ollama || read == 0 || sent < minBytes || sent <= read*maxBytesPerToken {
		return nil
	}
	return snapshot.Failure{Kind: snapshot.FailureOverflow, Message: fmt.Sprintf(
		"Ollama read only %d tokens of %d bytes of input: raise OLLAMA_CONTEXT_LENGTH, and set the context window to match", read, sent)}
}
