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
	continuation: snapshot.FinishLength, // if it cannot be continued
}

// failures lists the finish reasons that are errors.
var failures = map[string]snapshot.FailureKind{
	"MALFORMED_FUNCTION_CALL": snapshot.FailureTransient, "UNEXPECTED_TOOL_CALL": snapshot.FailureTransient,
	"MALFORMED_RESPONSE": snapshot.FailureTransient, "MISSING_THOUGHT_SIGNATURE": snapshot.FailureReasoning,
	"PUP_LIMITED_DISABLED": snapshot.FailurePermanent,
}

const (
	// continuation ends a response that holds only part of the reply. The same
	// request, with the response's token, gets the next part.
	continuation = "CONTINUATION"

	maxContinuations = 32
)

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

	token, used string // for a continuation: the latest, and the one that this response was asked with
	continued   int
	earlier     snapshot.Usage  // of the responses before this one
	prompt      snapshot.Figure // the first count of the prompt, before any search added to it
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
			feedback := r.Object()
			if reason := feedback.String("blockReason"); reason != "" && reason != "BLOCKED_REASON_UNSPECIFIED" {
				c.Finish, c.ProviderFinish, c.detail = snapshot.FinishContentFilter, reason, feedback.String("blockReasonMessage")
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

// Whole reads one response, or the array of them that comes if "alt=sse" is lost.
func (c *reply) Whole() (bool, error) {
	if !c.JSON.IsArray() {
		_, err := c.Event()
		return c.Finish != "", err
	}
	var array jsontree.Reader
	var err error
	array.Reset(c.Data)
	for range array.Elements {
		if c.Data = array.Raw(); err == nil && c.Data != nil {
			c.JSON.Reset(c.Data)
			if _, err = c.Event(); c.JSON.Err() != nil {
				err = wire.Malformed(c.JSON.Err())
			}
		}
	}
	return c.Finish != "", err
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
		case "continuationToken":
			c.token = cmp.Or(r.String(), c.token)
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

// usage reads the running totals of one response, which replace its last ones.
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
	total := func(sum *snapshot.Figure, earlier, now snapshot.Figure) {
		if now.Known() {
			*sum = wire.Sum(earlier, now)
		}
	}
	u := &c.Usage
	total(&u.Input, c.earlier.Input, wire.Sum(prompt, tools))
	total(&u.Output, c.earlier.Output, wire.Sum(candidates, thoughts))
	total(&u.Reasoning, c.earlier.Reasoning, thoughts)
	total(&u.CacheRead, c.earlier.CacheRead, cached)

	switch c.prompt = cmp.Or(c.prompt, prompt); {
	case c.continued > 0:
		c.Summed(c.prompt, snapshot.Figure{})
	case tools.Value > 0:
		c.Summed(c.prompt, prompt)
	}
}

func (c *reply) End(bool) error {
	if c.piecemeal {
		return snapshot.Failure{Kind: snapshot.FailurePermanent, Message: "arguments in pieces cannot be read: remove streamFunctionCallArguments from the extra body"}
	}
	if c.Finish == "" || c.Finish == snapshot.FinishStop && c.running {
		return wire.ErrCut
	}
	if kind, failed := failures[c.ProviderFinish]; failed {
		return snapshot.Failure{Kind: kind, Message: strings.TrimSpace("the model could not finish its reply: " + c.ProviderFinish + " " + c.detail)}
	}
	if c.ProviderFinish == continuation && c.token != c.used && c.continued < maxContinuations {
		c.Resume, c.used, c.earlier = object{"continuationToken", c.token}, c.token, c.Usage
		c.Finish, c.ProviderFinish = "", ""
		c.continued++
	}
	c.Explain(c.detail)
	return nil
}
