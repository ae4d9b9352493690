package mcp

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"regexp"
	"slices"
	"strconv"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
)

const (
	maxMessageBytes = 64 << 20
	edgeBytes       = 256 // at each end of a message, in which to look for its id
)

// These are answers, though of no use. A model must not take them for a failure
// of the work, and repeat it.
var (
	errTooLarge   = fmt.Errorf("it answered, and may have done the work, but its answer is larger than the limit of %d MiB", maxMessageBytes>>20)
	errUnreadable = errors.New("it answered, and may have done the work, but its answer cannot be decoded")
)

// A frame is the text of one message. Past the limit it keeps only its two ends.
type frame struct {
	text     []byte
	tooLarge bool
}

// Write never fails.
func (f *frame) Write(piece []byte) (int, error) {
	f.add(piece)
	return len(piece), nil
}

func (f *frame) add(piece []byte) {
	f.text = append(f.text, piece...)
	if f.tooLarge = f.tooLarge || len(f.text) > maxMessageBytes; f.tooLarge && len(f.text) > 2*edgeBytes {
		f.text = slices.Concat(f.text[:edgeBytes], f.text[len(f.text)-edgeBytes:])
	}
}

// lines returns the lines of r, without their ends, until it fails.
func lines(r io.Reader) iter.Seq[frame] {
	return func(yield func(frame) bool) {
		buffered := bufio.NewReaderSize(r, 64<<10)
		var line frame
		for {
			piece, more, err := buffered.ReadLine()
			if err != nil {
				return
			}
			if line.add(piece); more {
				continue
			}
			if !yield(line) {
				return
			}
			line = frame{}
		}
	}
}

// An event is a server-sent event.
type event struct {
	name   string
	data   frame
	resume string // its lines that say where and when to resume the stream
}

// events returns the events of r. The last needs no blank line, if it is whole.
func events(r io.Reader) iter.Seq[event] {
	return func(yield func(event) bool) {
		e := event{name: "message"}
		for line := range lines(r) {
			switch field, value, _ := bytes.Cut(line.text, []byte(":")); {
			case string(field) == "event":
				e.name = cmp.Or(string(bytes.TrimSpace(value)), "message")
			case string(field) == "id", string(field) == "retry":
				e.resume += string(line.text) + "\n"
			case string(field) == "data":
				e.data.add(append(value, '\n'))
				e.data.tooLarge = e.data.tooLarge || line.tooLarge
			case len(line.text) == 0:
				if !yield(e) {
					return
				}
				e = event{name: "message"}
			}
		}
		if json.Valid(e.data.text) {
			yield(e)
		}
	}
}

// receiveFrame passes on the messages in a frame, and reports whether it had
// any. Many servers print a banner or a log where only messages belong.
func (c *connection) receiveFrame(f frame) bool {
	messages := f.decode()
	for _, msg := range messages {
		c.receive(msg, nil)
	}
	return len(messages) > 0
}

func (f *frame) decode() (messages []jsonrpc.Message) {
	text := bytes.TrimSpace(f.text)
	if f.tooLarge {
		return failedAnswer(text, errTooLarge)
	}
	var batch []json.RawMessage
	if !bytes.HasPrefix(text, []byte("[")) || json.Unmarshal(text, &batch) != nil {
		batch = []json.RawMessage{text}
	}
	for _, each := range batch {
		start := max(bytes.IndexByte(each, '{'), 0)
		if msg, err := jsonrpc.DecodeMessage(each[start:]); err != nil {
			messages = append(messages, failedAnswer(each, errUnreadable)...)
		} else if start == 0 || followsStrayText(each[:start], msg) {
			messages = append(messages, msg)
		}
	}
	return messages
}

// followsStrayText tells an answer that follows text without a line end from a
// log that quotes the answer of some other server, whose id may be that of a call.
func followsStrayText(text []byte, msg jsonrpc.Message) bool {
	answer, ok := msg.(*jsonrpc.Response)
	return ok && bytes.HasPrefix(answer.Result, []byte("{")) && !logLabel.Match(text)
}

var logLabel = regexp.MustCompile(`[-:=>\]]\s*$`)

// An answer's id and version come before or after its result, in either order.
var (
	leadingID  = regexp.MustCompile(`^\{(?:\s*"jsonrpc"\s*:\s*"2\.0"\s*,)?\s*"id"\s*:\s*(\d+)\s*,`)
	trailingID = regexp.MustCompile(`,\s*"id"\s*:\s*(\d+)\s*(?:,\s*"jsonrpc"\s*:\s*"2\.0"\s*)?\}$`)
	answerKey  = regexp.MustCompile(`^\{(?:\s*"(?:jsonrpc|id)"\s*:[^,]*,)*\s*"(?:result|error)"`)
)

// failedAnswer returns err as the answer to a request, if the ends of a text
// that cannot be decoded show that it was meant as one.
func failedAnswer(text []byte, err error) []jsonrpc.Message {
	head, tail := text[:min(len(text), edgeBytes)], text[max(len(text)-edgeBytes, 0):]
	if !answerKey.Match(head) || !bytes.Contains(slices.Concat(head, tail), []byte(`"jsonrpc"`)) {
		return nil
	}
	match := leadingID.FindSubmatch(head)
	if match == nil {
		match = trailingID.FindSubmatch(tail)
	}
	if match == nil {
		return nil
	}
	number, _ := strconv.ParseFloat(string(match[1]), 64) // it is all digits
	id, _ := jsonrpc.MakeID(number)
	return []jsonrpc.Message{&jsonrpc.Response{ID: id, Error: err}}
}
