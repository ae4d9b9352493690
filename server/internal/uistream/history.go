package uistream

import (
	"cmp"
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

	calls map[any]Chunk   // the tool parts, by the id of their call
	text  strings.Builder // of the part that is open
}

// NewHistory returns one with no messages.
func NewHistory(client Client) *History { return &History{client: client, calls: map[any]Chunk{}} }

// A Stored is a UIMessage, as a client would hold it.
type Stored struct {
	ID       string  `json:"id"`
	Role     string  `json:"role"`
	Parts    []Chunk `json:"parts"`
	Metadata any     `json:"metadata,omitzero"`
}

// Messages returns the messages so far. It is never nil.
func (h *History) Messages() []*Stored {
	h.endReply()
	for i, m := range h.messages {
		if m.ID == ReplyID("") && m.Role == "assistant" && i < len(h.messages)-1 { // there may be several
			m.ID += "_" + strconv.Itoa(i)
		}
	}
	return append([]*Stored{}, h.messages...)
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
			h.endReply()
			h.messages = nil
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

func (h *History) endReply() {
	if h.reply != nil {
		h.reply.endPart()
		h.reply = nil
	}
}

func (h *History) addInput(run string, turn view.Turn) {
	if h.reply != nil && h.run == run { // the run goes on, and its id is for its last message
		h.messages[len(h.messages)-1].ID = "before_" + turn.ID
	}
	h.endReply()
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
		h.endReply()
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
