package gemini

import (
	"cmp"
	"strings"

	"github.com/pawl/pawl/driver/internal/jsontree"
	"github.com/pawl/pawl/driver/internal/wire"
	"github.com/pawl/pawl/snapshot"
)

var finishes = map[string]snapshot.Finish{
	"STOP": snapshot.FinishStop, "MAX_TOKENS": snapshot.FinishLength,
	"SAFETY": snapshot.FinishContentFilter, "RECITATION": snapshot.FinishContentFilter, "SPII": snapshot.FinishContentFilter,
	"BLOCKLIST": snapshot.FinishContentFilter, "PROHIBITED_CONTENT": snapshot.FinishContentFilter,
	"IMAGE_SAFETY": snapshot.FinishContentFilter, "IMAGE_PROHIBITED_CONTENT": snapshot.FinishContentFilter,
	"IMAGE_RECITATION": snapshot.FinishContentFilter, "MODEL_ARMOR": snapshot.FinishContentFilter,
}

// A reply has a block for each part, except that unsigned text is joined.
//
// No event ends the stream. It is complete if the body ends after a finish
// reason that no content followed.
type reply struct {
	*wire.Stream
	joining   snapshot.BlockType // of the last block, if more text may join it
	textBlock int
	running   bool // the last part was a server-side call
	detail    string
	calls     map[callKey]call
	piecemeal bool // a call's arguments came in pieces, as Vertex AI sends them if asked to
}

// A callKey is the same for each statement of one call.
type callKey struct{ id, name string }

type call struct {
	block     int
	arguments *wire.Arguments
}

func (codec) Decoder(s *wire.Stream) wire.Decoder {
	return &reply{Stream: s, calls: map[callKey]call{}}
}

func (c *reply) Event() (bool, error) {
	failed := false
	r := &c.JSON
	for key := range r.Members {
		switch string(key) {
		case "candidates":
			for range r.Elements {
				c.candidate()
			}
		case "usageMetadata":
			c.usage()
		case "promptFeedback":
			if reason := r.Object().String("blockReason"); reason != "" {
				c.Finish, c.ProviderFinish = snapshot.FinishContentFilter, reason
			}
		case "error":
			failed = r.Present()
		}
	}
	if failed {
		return false, c.Fail(c.Data)
	}
	return false, nil
}

func (c *reply) candidate() {
	var finish string
	r := &c.JSON
	for key := range r.Members {
		switch string(key) {
		case "content":
			for key := range r.Members {
				if string(key) == "parts" {
					for range r.Elements {
						c.part()
					}
				}
			}
		case "finishReason":
			finish = r.String()
		case "finishMessage":
			c.detail = r.String()
		case "groundingMetadata", "citationMetadata", "urlContextMetadata":
			c.cite(r.Object())
		}
	}
	if finish != "" && finish != "FINISH_REASON_UNSPECIFIED" {
		c.SetFinish(finish, finishes)
	}
}

func (c *reply) part() {
	var (
		text    string
		thought bool
		rest    object
	)
	r := &c.JSON
	for key := range r.Members {
		switch string(key) {
		case "text":
			text = r.Fragment()
		case "thought":
			thought = string(r.Raw()) == "true"
		default:
			const maxMembers = 32
			if name, value := string(key), r.Value(); len(rest) < 2*maxMembers {
				rest = rest.Maybe(name, value)
			}
		}
	}
	if text == "" && rest == nil || c.Full() {
		return
	}
	if text != "" || len(rest.Without(signature)) > 0 {
		c.running = rest.Get("executableCode") != nil || rest.Get("toolCall") != nil
		if c.Finish == snapshot.FinishStop {
			c.Finish = "" // it came in mid-stream
		}
	}
	kind := snapshot.BlockText
	if thought {
		kind = snapshot.BlockReasoning
	}
	if rest != nil {
		c.joining = ""
		c.whole(snapshot.Block{Type: kind, Text: text}, rest.Maybe("thought", thought))
		return
	}
	if c.joining != kind {
		c.joining, c.textBlock = kind, c.NewBlock()
	}
	c.Text(c.textBlock, kind, text)
}

// whole emits a part that is more than text, with what else has to go back with it.
func (c *reply) whole(b snapshot.Block, rest object) {
	if body := rest.Object("functionCall"); body != nil {
		c.call(body, rest.Without("functionCall"))
		return
	}
	index, blob := c.NewBlock(), rest.Object("inlineData")
	switch {
	case blob != nil && rest.Get("thought") == nil:
		// A file with no data of its own would not be sent back.
		if c.File(index, blob.String("mimeType"), blob.String("data"), rest.Without("inlineData").With("file", true)) {
			return
		}
		fallthrough
	case b.Text == "" && len(rest.Without(signature, "thought")) > 0:
		b = snapshot.Block{Type: snapshot.BlockOpaque}
	}
	c.Emit(index, b, rest)
}

// call emits a call. One with the id and name of an earlier call replaces it.
func (c *reply) call(body, rest object) {
	c.piecemeal = c.piecemeal || body.Get("willContinue") == true || body.Get("partialArgs") != nil
	key := callKey{body.String("id"), body.String("name")}
	known, restated := c.calls[key]
	if !restated || key.id == "" {
		known.block = c.NewBlock()
		known.arguments = c.NewArguments(known.block)
		c.calls[key] = known
	}
	c.Emit(known.block, snapshot.Block{Type: snapshot.BlockToolCall, ProviderID: key.id, Name: key.name}, rest)
	if args := body.Get("args"); args != nil {
		known.arguments.Set(jsontree.Text(args))
	}
}

func (c *reply) cite(metadata object) {
	for chunk := range metadata.Objects("groundingChunks") {
		for _, value := range chunk.All() {
			source, _ := value.(object)
			c.Source(source.String("uri"), source.String("title"))
		}
	}
	for _, key := range []string{"citationSources", "citations", "urlMetadata"} {
		for source := range metadata.Objects(key) {
			if status := source.String("urlRetrievalStatus"); status == "" || strings.HasSuffix(status, "SUCCESS") {
				c.Source(cmp.Or(source.String("uri"), source.String("retrievedUrl")), source.String("title"))
			}
		}
	}
}

// usage reads running totals, which replace the last ones.
func (c *reply) usage() {
	var prompt, tools, candidates, thoughts, cached snapshot.Figure
	r := &c.JSON
	for key := range r.Members {
		switch string(key) {
		case "promptTokenCount":
			prompt = wire.Reported(r.Int())
		case "toolUsePromptTokenCount":
			tools = wire.Reported(r.Int())
		case "candidatesTokenCount":
			candidates = wire.Reported(r.Int())
		case "thoughtsTokenCount":
			thoughts = wire.Reported(r.Int())
		case "cachedContentTokenCount":
			cached = wire.Reported(r.Int())
		}
	}
	u := &c.Usage
	u.Input, u.Output = cmp.Or(wire.Sum(prompt, tools), u.Input), cmp.Or(wire.Sum(candidates, thoughts), u.Output)
	u.Reasoning, u.CacheRead = cmp.Or(thoughts, u.Reasoning), cmp.Or(cached, u.CacheRead)
}

func (c *reply) End(bool) error {
	if c.piecemeal {
		return snapshot.Failure{Kind: snapshot.FailurePermanent, Message: "arguments in pieces cannot be read: remove streamFunctionCallArguments from the extra body"}
	}
	if c.Finish == "" || c.Finish == snapshot.FinishStop && c.running {
		return wire.ErrCut
	}
	switch c.ProviderFinish {
	case "MALFORMED_FUNCTION_CALL", "UNEXPECTED_TOOL_CALL", "MALFORMED_RESPONSE":
		return wire.GaveUp(strings.TrimSpace(c.ProviderFinish + " " + c.detail))
	case "MISSING_THOUGHT_SIGNATURE":
		return snapshot.Failure{Kind: snapshot.FailureReasoning, Message: "the model refused the history: " + c.ProviderFinish}
	}
	return nil
}
