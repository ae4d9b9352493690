package wire

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"io"
	"net/http"
	"sync/atomic"

	"github.com/pawl/pawl/driver/internal/jsontree"
	"github.com/pawl/pawl/driver/internal/sse"
	"github.com/pawl/pawl/snapshot"
)

// The limits on a reply.
const (
	MaxEvent  = 32 << 20 // bytes of one event
	MaxReply  = 64 << 20 // bytes of text, arguments, files and provider data
	MaxBlocks = 1 << 14
)

// dataVersion is the layout of provider data: a JSON object, which holds the
// members of the provider's own block that Pawl has no field for.
const dataVersion = 1

// A Decoder turns the events of one reply into deltas.
type Decoder interface {
	// Event handles the event that the stream's JSON reader is on. It reports
	// whether the reply is over.
	Event() (over bool, err error)

	// Whole handles a body that is one JSON text and no stream, as some gateways
	// send. The JSON reader is on it. It reports whether the text was a reply.
	Whole() (isReply bool, err error)

	// End is called once for each response, unless there was an error: after the
	// event that ended the reply, at a "[DONE]" marker, or at the end of the body.
	// It returns [ErrCut] if the reply is incomplete.
	End(marker bool) error
}

// A Stream is one reply as it is decoded.
type Stream struct {
	Request Request
	JSON    jsontree.Reader
	Data    []byte // the current event

	snapshot.Completion

	// Resume is set by a decoder whose reply goes on in another response. The
	// request is sent again with these members added.
	Resume Object

	origin   string
	witness  *witness
	emit     func(snapshot.Delta)
	header   http.Header
	refusal  []byte // the body of an error
	size     int
	blocks   int
	calls    bool
	said     bool // there was text
	sources  map[[2]string]bool
	preamble []byte // the start of an earlier event; see Preamble

	opaque int64 // the estimated tokens of the provider's own blocks
	apart  []pass

	arguments []*Arguments
	revises   *atomic.Bool // the model's server has replaced arguments that were emitted
}

// NewBlock returns the index of a block that follows all so far.
func (s *Stream) NewBlock() int {
	s.blocks++
	return s.blocks - 1
}

// Preamble says that the members before key, a member at the top of the current
// event, need not be read again when a later event begins with the same bytes.
// In chat completions they are half of every chunk.
func (s *Stream) Preamble(key []byte) {
	// A key with no escapes is a slice of the event, which gives its place.
	if at := cap(s.Data) - cap(key); at > len(`{"`) && at < len(s.Data) && &s.Data[at] == &key[0] {
		s.preamble = append(s.preamble[:0], s.Data[:at-len(`"`)]...)
	}
}

// Piece reads a quoted piece of text in place of the current event, of which it is all
// that matters. If it is not valid, the event fails as any other would.
func (s *Stream) Piece(quoted []byte) string {
	s.JSON.Reset(quoted)
	return s.JSON.Fragment()
}

// Hold counts bytes that a decoder keeps towards the limit on a reply.
func (s *Stream) Hold(n int) { s.size += n }

// Text emits a piece of a block's text. It does nothing if the piece is empty.
func (s *Stream) Text(index int, kind snapshot.BlockType, text string) {
	if text != "" {
		s.size += len(text)
		s.said = s.said || kind == snapshot.BlockText
		s.emit(snapshot.Delta{Index: index, Block: snapshot.Block{Type: kind, Text: text}})
	}
}

// Emit emits a block or a piece of one. Any data comes back in [Block.Native]
// when the turn is next sent to the same model.
func (s *Stream) Emit(index int, b snapshot.Block, data Object) {
	if s.blocks > MaxBlocks {
		return
	}
	if len(data) > 0 {
		b.Provider = snapshot.ProviderData{Origin: s.origin, Version: dataVersion, Data: jsontree.Text(data)}
	}
	if b.Type == snapshot.BlockToolCall {
		s.calls, b.Name = true, s.Request.hostName(b.Name)
	}
	if b.Type == snapshot.BlockOpaque {
		s.opaque += b.Tokens()
	}
	s.size += len(b.Text) + len(b.Name) + len(b.ProviderID) + len(b.Data) + len(b.URL) + len(b.Provider.Data)
	s.emit(snapshot.Delta{Index: index, Block: b})
}

// File emits a file that arrived in base64, and reports whether it was valid.
func (s *Stream) File(index int, mediaType, encoded string, data Object) bool {
	content, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil || len(content) == 0 {
		return false
	}
	s.Emit(index, snapshot.File(cmp.Or(mediaType, "application/octet-stream"), content), data)
	return true
}

// Source emits a source, unless the reply has cited it before.
func (s *Stream) Source(url, title string) {
	key := [2]string{url}
	if url == "" {
		key[1] = title
	}
	if url+title == "" || s.sources[key] {
		return
	}
	if s.sources == nil {
		s.sources = map[[2]string]bool{}
	}
	s.sources[key] = true
	s.Emit(s.NewBlock(), snapshot.Block{Type: snapshot.BlockSource, URL: url, Name: title}, nil)
}

// SetFinish records the provider's finish reason and what known says that it
// means. A refusal stands, whatever reason follows it.
func (s *Stream) SetFinish(word string, known map[string]snapshot.Finish) {
	if s.Finish == snapshot.FinishContentFilter {
		return
	}
	s.ProviderFinish, s.Finish = word, snapshot.FinishOther
	if finish, ok := known[word]; ok {
		s.Finish = finish
	} else if IsRefusal(word) {
		s.Finish = snapshot.FinishContentFilter
	}
}

// IsRefusal reports whether a finish reason, of any protocol, means a content filter.
func IsRefusal(word string) bool { return refusalFinish.MatchString(word) }

// Explain ends a refused reply with the provider's explanation, if it gave one.
func (s *Stream) Explain(explanation string) {
	if s.Finish != snapshot.FinishContentFilter || explanation == "" {
		return
	}
	if s.said {
		explanation = "\n\n" + explanation
	}
	s.Text(s.NewBlock(), snapshot.BlockText, explanation)
}

// Cited reports whether the reply has a source.
func (s *Stream) Cited() bool { return len(s.sources) > 0 }

func (s *Stream) completion() snapshot.Completion {
	if s.calls && s.Finish == snapshot.FinishStop {
		s.Finish = snapshot.FinishToolCalls
	}
	return s.Completion
}

func (s *Stream) read(ctx context.Context, body io.Reader, d Decoder) error {
	events := sse.NewReader(body, MaxEvent)
	defer events.Close()
	s.Data = nil
	for cancelled := ctx.Done(); ; {
		select {
		case <-cancelled:
			return ctx.Err()
		default:
		}
		event, err := events.Next()
		switch {
		case err == nil:
		case errors.Is(err, sse.ErrTooLong):
			return ErrLongEvent
		case !errors.Is(err, io.EOF):
			return err
		case isReport(events.Stray()): // Gemini drops the framing to report an error
			return s.Fail(events.Stray())
		case s.Data == nil:
			return s.whole(bytes.TrimSpace(events.Stray()), d)
		default:
			return s.end(d, false)
		}
		if over, err := s.lines(event, d); over || err != nil {
			return err
		}
	}
}

// lines handles an event, or several that a server sent with no blank lines between them.
func (s *Stream) lines(event sse.Event, d Decoder) (over bool, err error) {
	first, _, several := bytes.Cut(event.Data, []byte("\n"))
	if !several || !jsontree.Valid(first) {
		return s.event(event, d)
	}
	for line := range bytes.Lines(event.Data) {
		if over, err = s.event(sse.Event{Data: line, Unterminated: event.Unterminated}, d); over || err != nil {
			break
		}
	}
	return over, err
}

func (s *Stream) event(event sse.Event, d Decoder) (over bool, err error) {
	data := bytes.TrimSpace(event.Data)
	switch {
	case string(event.Name) == "error":
		if event.Unterminated && !jsontree.Valid(data) {
			return true, ErrCut
		}
		return true, s.Fail(data)
	case string(data) == "[DONE]":
		return true, s.end(d, true)
	case len(data) == 0 || data[0] != '{': // a keep-alive in some dialect
		return false, nil
	}
	s.witness.see(data)
	if n := len(s.preamble); n > 0 && bytes.HasPrefix(data, s.preamble) {
		data = data[n-1:]
		data[0] = '{'
	}
	s.Data = data
	s.JSON.Reset(data)
	over, err = d.Event()
	switch syntax := s.JSON.End(); {
	case syntax != nil && event.Unterminated && !errors.Is(syntax, jsontree.ErrLimit):
		return true, ErrCut
	case syntax != nil:
		return true, Malformed(syntax)
	case err != nil:
		return true, err
	case over:
		return true, s.end(d, false)
	}
	return false, s.checkLimits()
}

// Malformed returns the failure of an event that could not be parsed.
func Malformed(err error) error {
	if errors.Is(err, jsontree.ErrLimit) {
		return permanent("an event of the reply cannot be read: %v", err)
	}
	return transient("an event of the reply is not valid JSON: %v", err)
}

func (s *Stream) end(d Decoder, marker bool) error {
	if err := d.End(marker); err != nil {
		return err
	}
	if err := s.checkLimits(); err != nil || s.Resume != nil {
		return err
	}
	for _, a := range s.arguments {
		if err := a.finish(); err != nil {
			return err
		}
	}
	return nil
}

// Full reports whether the reply has passed a limit, and so will fail once the
// current event is over. A decoder need keep no more of that event.
func (s *Stream) Full() bool { return s.size > MaxReply || s.blocks > MaxBlocks }

func (s *Stream) checkLimits() error {
	if s.Full() {
		return permanent("the reply is longer than the limit of %d MiB or %d blocks", MaxReply>>20, MaxBlocks)
	}
	return nil
}

// isReport reports whether text is the JSON of an error.
func isReport(text []byte) bool {
	body := reportBody(text)
	return body.Object("error") != nil || body.String("error") != "" || body.String("object") == "error"
}

// whole handles a 200 whose body held no event.
func (s *Stream) whole(body []byte, d Decoder) error {
	if len(body) == 0 || bytes.IndexByte([]byte("{[<"), body[0]) < 0 || jsontree.Unfinished(body) {
		return ErrCut
	}
	if jsontree.Valid(body) {
		s.witness.see(body)
		s.Data = body
		s.JSON.Reset(body)
		switch isReply, err := d.Whole(); {
		case s.JSON.Err() != nil:
			return Malformed(s.JSON.Err())
		case err != nil:
			return err
		case isReply:
			return s.end(d, true)
		}
	}
	return permanent("the server did not answer with an event stream or a reply: check the base URL and the protocol; it sent %s", body)
}
