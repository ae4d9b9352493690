package uistream

import (
	"cmp"
	"encoding/json"
	"maps"
	"strconv"
	"strings"

	"github.com/pawl/pawl/internal/runview"
	"github.com/pawl/pawl/internal/view"
	"github.com/pawl/pawl/snapshot"
)

// IDKey is where a user's turn keeps the id that the client gave its message.
const IDKey = "chat_message"

// IDOf returns the id of the message that shows a user's turn.
func IDOf(turn string, metadata snapshot.Metadata) string { return cmp.Or(metadata.Get(IDKey), turn) }

// ReplyID returns the id of a run's message. Turns that were seeded have no run.
func ReplyID(run string) string { return cmp.Or(run, "seeded") }

// A History makes messages out of a view of all runs. An assistant's is built from the
// chunks that would have streamed it, so a page shows the same after a reload.
type History struct {
	client   Client
	messages []*Stored
	run      string
	reply    *Reply // of the last message, if that is the assistant's
	began    string // the run of the last input

	before   int   // unless 0, only the first so many messages are wanted
	maxBytes int   // of those that are kept
	earlier  int   // how many were dropped from the start
	sizes    []int // of the messages that are complete
	size     int   // their sum

	calls map[any]Chunk   // the tool parts, by the id of their call
	text  strings.Builder // of the part that is open
}

// NewHistory returns one with no messages. It keeps the latest that fit in maxBytes, and
// at least two, so that a reply has its prompt. Unless before is 0, it ends after so many.
func NewHistory(client Client, before, maxBytes int) *History {
	return &History{client: client, before: before, maxBytes: maxBytes, calls: map[any]Chunk{}}
}

// A Stored is a UIMessage, as a client would hold it.
type Stored struct {
	ID       string  `json:"id"`
	Role     string  `json:"role"`
	Parts    []Chunk `json:"parts"`
	Metadata any     `json:"metadata,omitzero"`
}

// Messages returns the messages that were kept, which is never nil, and how many came before them.
func (h *History) Messages() (_ []*Stored, earlier int) {
	h.endMessage()
	for i, m := range h.messages {
		if m.ID == ReplyID("") && m.Role == "assistant" && (i < len(h.messages)-1 || h.before > 0) { // there may be several
			m.ID += "_" + strconv.Itoa(h.earlier+i)
		}
	}
	return append([]*Stored{}, h.messages...), h.earlier
}

// Take adds an event of some run.
func (h *History) Take(run string, event runview.Event) {
	switch e := event.(type) {
	case runview.Input:
		if h.began = run; e.Turn.Status != snapshot.TurnRuntime {
			h.addInput(run, e.Turn)
		}
	case runview.Gone:
		if e.Why == runview.Revised {
			h.endMessage()
			h.messages, h.sizes, h.size, h.earlier = nil, nil, 0, 0
		}
	case runview.End:
		// A compaction, or a run that has left the live branch, has an ending and no turns.
		if e.Run.Invalidated.IsZero() && (run == h.began || run == h.run) {
			h.replyTo(run).Take(e)
		}
	case runview.Ask:
		if !e.Detached {
			h.replyTo(run).Take(e)
		}
	case runview.Delta, runview.Call, runview.Reply, runview.Result, runview.Outcome:
		h.replyTo(run).Take(e)
	}
}

func (h *History) endMessage() {
	if h.reply != nil {
		h.reply.endPart()
		h.reply = nil
	}
	if len(h.sizes) < len(h.messages) {
		h.trim()
	}
}

// trim counts the last message, which is complete, and drops those that are not to be kept.
func (h *History) trim() {
	last := len(h.messages) - 1
	if h.before > 0 && h.earlier+last >= h.before {
		h.messages[last].drop()
		h.messages = h.messages[:last]
		return
	}
	text, _ := json.Marshal(h.messages[last]) // the response reports an error
	h.sizes, h.size = append(h.sizes, len(text)), h.size+len(text)
	for h.size > h.maxBytes && len(h.messages) > 2 {
		h.messages[0].drop()
		h.size -= h.sizes[0]
		h.messages, h.sizes, h.earlier = h.messages[1:], h.sizes[1:], h.earlier+1
	}
}

// drop frees a message's content, which [History.calls] would otherwise keep.
func (m *Stored) drop() {
	for _, part := range m.Parts {
		clear(part)
	}
}

func (h *History) addInput(run string, turn view.Turn) {
	if h.reply != nil && h.run == run { // the run goes on, and its id is for its last message
		h.messages[len(h.messages)-1].ID = "before_" + turn.ID
	}
	h.endMessage()
	m := &Stored{ID: IDOf(turn.ID, turn.Metadata), Role: "user", Parts: []Chunk{}}
	for _, block := range turn.Blocks {
		if block.Type == snapshot.BlockFile {
			m.Parts = append(m.Parts, Chunk{"type": "file", "url": urlOf(block), "mediaType": block.MediaType, "filename": block.Name})
		} else if block.Text != nil {
			m.Parts = append(m.Parts, Chunk{"type": "text", "text": *block.Text})
		}
	}
	h.messages = append(h.messages, m)
}

func (h *History) replyTo(run string) *Reply {
	if h.reply == nil || h.run != run {
		h.endMessage()
		m := &Stored{ID: ReplyID(run), Role: "assistant", Parts: []Chunk{}}
		h.messages, h.run = append(h.messages, m), run
		h.reply = &Reply{send: h.apply, client: h.client}
	}
	return h.reply
}

// apply does what a client does with a chunk.
func (h *History) apply(c Chunk) {
	m := h.messages[len(h.messages)-1]
	kind, _ := c["type"].(string)
	call := h.calls[c["toolCallId"]]
	switch kind {
	case "start-step":
		m.Parts = append(m.Parts, Chunk{"type": "step-start"})
	case "text-delta", "reasoning-delta":
		text, _ := c["delta"].(string)
		h.text.WriteString(text)
	case "text-end", "reasoning-end":
		m.Parts = append(m.Parts, Chunk{"type": strings.TrimSuffix(kind, "-end"), "text": h.text.String(), "state": "done"})
		h.text.Reset()
	case "file", "source-url", "data-outcome":
		m.Parts = append(m.Parts, c)
	case "message-metadata":
		m.Metadata = c["messageMetadata"]
	case "tool-input-available":
		if call == nil {
			call = Chunk{"toolCallId": c["toolCallId"]}
			m.Parts, h.calls[c["toolCallId"]] = append(m.Parts, call), call
		}
		name, _ := c["toolName"].(string)
		maps.Copy(call, Chunk{"type": "tool-" + name, "state": "input-available", "input": c["input"], "providerExecuted": c["providerExecuted"]})
		if metadata, ok := c["providerMetadata"]; ok {
			call["callProviderMetadata"] = metadata
		}
	case "tool-approval-request":
		maps.Copy(call, Chunk{"state": "approval-requested", "approval": Chunk{"id": c["approvalId"], "descriptor": c["approvalDescriptor"]}})
	case "tool-output-available":
		maps.Copy(call, Chunk{"state": "output-available", "output": c["output"], "providerExecuted": true})
	case "tool-output-error":
		maps.Copy(call, Chunk{"state": "output-error", "errorText": c["errorText"], "providerExecuted": true})
	case "tool-output-denied":
		maps.Copy(call, Chunk{"state": "output-denied", "approval": Chunk{"id": c["toolCallId"], "approved": false}})
	}
}
