package acp

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"

	sdk "github.com/coder/acp-go-sdk"
)

// maxMessage bounds a line with its end. The SDK's reader gives up at 10 MiB.
const maxMessage = 10<<20 - 1

// A wire stands between the editor and the SDK, which would ignore a malformed message, hang
// up at an oversized one, and not say when it has sent its last response.
type wire struct {
	checked *io.PipeReader // the messages that are fit for the SDK
	pass    *io.PipeWriter

	owed     atomic.Int64 // responses
	answered chan struct{}

	mu  sync.Mutex
	out io.Writer
}

// A message is a request if it has an id and a method, and a response if it has only an id.
type message struct {
	Version string            `json:"jsonrpc"`
	ID      *json.RawMessage  `json:"id"`
	Method  string            `json:"method,omitzero"`
	Error   *sdk.RequestError `json:"error,omitzero"`
}

func newWire(out io.Writer) *wire {
	w := &wire{out: out, answered: make(chan struct{}, 1)}
	w.checked, w.pass = io.Pipe()
	return w
}

// read passes on or refuses each line, until in ends.
func (w *wire) read(in io.Reader) error {
	lines := bufio.NewReaderSize(in, maxMessage)
	for oversized := false; ; {
		line, err := lines.ReadSlice('\n')
		full := errors.Is(err, bufio.ErrBufferFull)
		switch {
		case oversized || !full && len(bytes.TrimSpace(line)) == 0:
		case full:
			w.refuse(line, sdk.NewRequestError(codeInvalidRequest, "the message is larger than the limit of 10 MiB", nil))
		default:
			w.take(line)
		}
		if oversized = full; errors.Is(err, io.EOF) {
			return nil
		} else if err != nil && !full {
			return fmt.Errorf("reading from the editor: %w", err)
		}
	}
}

func (w *wire) take(line []byte) {
	var m message
	err := json.Unmarshal(line, &m)
	_, malformed := errors.AsType[*json.SyntaxError](err)
	switch {
	case malformed:
		w.refuse(line, sdk.NewParseError(err.Error()))
	case err != nil || m.Version != "2.0" || m.ID != nil && !isID(*m.ID) || m.ID == nil && m.Method == "" && m.Error == nil:
		w.refuse(line, sdk.NewInvalidRequest("send one JSON-RPC 2.0 object on each line"))
	case m.ID == nil && m.Method != sdk.AgentMethodSessionCancel && m.Method != "$/cancel_request":
		// A notification gets no error. The SDK would serve a request without an id too, and
		// hold back all of the editor's answers until that was over.
	default:
		isRequest := m.ID != nil && m.Method != ""
		if isRequest {
			w.owed.Add(1)
		}
		if _, err := w.pass.Write(line); err != nil && isRequest {
			w.paid()
		}
	}
}

// isID reports whether a JSON value is a string or a number.
func isID(value []byte) bool {
	return value[0] == '"' || value[0] == '-' || '0' <= value[0] && value[0] <= '9'
}

func (w *wire) refuse(line []byte, why *sdk.RequestError) {
	data, _ := json.Marshal(message{Version: "2.0", ID: requestID(line), Error: why}) // all of it is JSON
	_ = w.write(append(data, '\n'))                                                   // an editor that is gone needs no answer
}

// requestID returns the id of a request of which only the start may be readable, or nil.
func requestID(line []byte) (id *json.RawMessage) {
	decoder := json.NewDecoder(bytes.NewReader(line))
	if token, _ := decoder.Token(); token != json.Delim('{') {
		return nil
	}
	for hasMethod := false; id == nil || !hasMethod; {
		key, err := decoder.Token()
		var value json.RawMessage
		if hasMethod = hasMethod || key == "method"; err != nil || key == json.Delim('}') || decoder.Decode(&value) != nil {
			return nil
		}
		if key == "id" && isID(value) {
			id = &value
		}
	}
	return id
}

// Write sends one of the SDK's messages.
func (w *wire) Write(line []byte) (int, error) {
	var m message
	if json.Unmarshal(line, &m) == nil && m.Method == "" {
		defer w.paid()
	}
	return len(line), w.write(line)
}

func (w *wire) write(line []byte) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	_, err := w.out.Write(line)
	return err
}

func (w *wire) paid() {
	w.owed.Add(-1)
	wake(w.answered)
}

// hangUp ends the context of each request, and waits for their responses.
func (w *wire) hangUp(ctx context.Context) {
	_ = w.pass.Close() // it never fails
	for w.owed.Load() > 0 && ctx.Err() == nil {
		select {
		case <-w.answered:
		case <-ctx.Done():
		}
	}
}

func wake(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
