package uistream

import (
	"encoding/base64"
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"github.com/pawl/pawl/internal/feed"
	"github.com/pawl/pawl/internal/view"
	"github.com/pawl/pawl/snapshot"
)

// A Chunk is one event of the UI message stream.
type Chunk map[string]any

// A Reply makes one assistant message out of one run's events.
type Reply struct {
	run  string
	send func(Chunk)
	done bool

	had    string // the client has all up to the turn with this call
	inStep bool
	open   snapshot.BlockType // of the part that deltas go to
	parts  int
	calls  map[string]*call
}

// A call is what the client has been told of a tool part.
type call struct {
	block     view.Block
	asked     string // the id of the approval that it shows
	responded bool
	finished  bool
}

// Start begins a run's message, or goes on with the client's copy of it.
func Start(run string, had Message, send func(Chunk)) *Reply {
	r := &Reply{run: run, send: send, had: had.LastCall(), calls: map[string]*call{}}
	for _, part := range had.Parts {
		if part.ToolCallID != "" {
			r.calls[part.ToolCallID] = &call{asked: part.Approval.ID, responded: part.State == responded, finished: strings.HasPrefix(part.State, "output-")}
		}
	}
	if r.had == "" {
		send(Chunk{"type": "start", "messageId": run})
	} else {
		send(Chunk{"type": "start"})
	}
	return r
}

// Done reports whether the run is over, or can only wait for a person.
func (r *Reply) Done() bool { return r.done }

// Take sends the chunks that an event calls for.
func (r *Reply) Take(event feed.Event) {
	if r.done {
		return
	}
	switch e := event.Data.(type) {
	case feed.Delta:
		if e.Run == r.run && r.had == "" {
			r.delta(e)
		}
	case feed.Discard:
		r.endStep() // the protocol cannot take text back
	case feed.Stranded:
		r.Fail("stranded: " + e.Message)
	case feed.Reset:
		r.end(Chunk{"type": "abort", "reason": "the conversation was revised"})
	case view.Turn:
		if e.Run == r.run && e.Role != snapshot.RoleUser {
			r.turn(e)
		}
	case view.Run:
		if e.ID == r.run {
			r.end(ending(e))
		}
	case view.Session:
		r.state(e)
	}
}

// Fail ends the message with an error.
func (r *Reply) Fail(message string) { r.end(Chunk{"type": "error", "errorText": message}) }

func (r *Reply) end(last Chunk) {
	r.endStep()
	r.send(last)
	r.done = true
}

func ending(run view.Run) Chunk {
	switch {
	case run.Error == nil:
	case slices.Contains([]snapshot.ErrorKind{snapshot.Aborted, snapshot.Interrupted, snapshot.Superseded}, run.Error.Kind):
		return Chunk{"type": "abort", "reason": run.Error.Kind}
	default:
		return Chunk{"type": "error", "errorText": string(run.Error.Kind) + ": " + run.Error.Message}
	}
	reason := "other"
	switch *run.Reason {
	case snapshot.ReasonStop, snapshot.ReasonLength:
		reason = string(*run.Reason)
	case snapshot.ReasonContentFilter:
		reason = "content-filter"
	}
	return Chunk{"type": "finish", "finishReason": reason}
}

func (r *Reply) beginStep() {
	if !r.inStep {
		r.inStep = true
		r.send(Chunk{"type": "start-step"})
	}
}

func (r *Reply) endStep() {
	if r.endPart(); r.inStep {
		r.inStep = false
		r.send(Chunk{"type": "finish-step"})
	}
}

func (r *Reply) endPart() {
	if r.open != "" {
		r.send(Chunk{"type": r.open + "-end", "id": strconv.Itoa(r.parts)})
		r.open = ""
	}
}

func (r *Reply) delta(d feed.Delta) {
	if r.open != d.Type {
		r.endPart()
		r.beginStep()
		r.open, r.parts = d.Type, r.parts+1
		r.send(Chunk{"type": d.Type + "-start", "id": strconv.Itoa(r.parts)})
	}
	r.send(Chunk{"type": d.Type + "-delta", "id": strconv.Itoa(r.parts), "delta": d.Text})
}

func (r *Reply) turn(turn view.Turn) {
	if r.had != "" {
		for _, block := range turn.Blocks {
			if c := r.calls[block.ID]; c != nil && block.Type == snapshot.BlockToolCall {
				if c.block = block; block.ID == r.had {
					r.had = ""
				}
			}
		}
		return
	}
	r.endPart()
	for i, block := range turn.Blocks {
		switch block.Type {
		case snapshot.BlockToolCall:
			r.beginStep()
			r.calls[block.ID] = &call{block: block}
			r.input(block.ID, block.Name, block.Input)
		case snapshot.BlockToolResult:
			r.output(block.ID, block.Outcome, *block.Text)
		case snapshot.BlockSource:
			r.send(Chunk{"type": "source-url", "sourceId": turn.ID + "-" + strconv.Itoa(i), "url": block.URL, "title": block.Name})
		case snapshot.BlockFile:
			if block.URL == "" {
				block.URL = "data:" + block.MediaType + ";base64," + base64.StdEncoding.EncodeToString([]byte(block.Data))
			}
			r.send(Chunk{"type": "file", "url": block.URL, "mediaType": block.MediaType})
		}
	}
	r.endStep()
}

// input marks the call as run by the provider, so that the client neither runs
// it nor posts its result back.
func (r *Reply) input(id, name string, input json.RawMessage) {
	r.send(Chunk{"type": "tool-input-available", "toolCallId": id, "toolName": name, "input": input, "providerExecuted": true})
}

func (r *Reply) output(id string, outcome snapshot.Outcome, text string) {
	c := r.calls[id]
	if c == nil || c.finished {
		return
	}
	if c.finished = true; c.asked != "" && c.asked != id && c.block.Arguments != nil {
		r.input(id, c.block.Name, c.block.Input)
	}
	switch {
	case outcome == snapshot.OutcomeDenied && c.asked != "":
		r.send(Chunk{"type": "tool-output-denied", "toolCallId": id})
	case outcome != snapshot.OutcomeSuccess:
		r.send(Chunk{"type": "tool-output-error", "toolCallId": id, "errorText": text})
	default:
		r.send(Chunk{"type": "tool-output-available", "toolCallId": id, "output": structured(text)})
	}
}

// structured returns a result as the JSON object or array that it is, or else as text.
func structured(text string) any {
	if strings.HasPrefix(text, "{") || strings.HasPrefix(text, "[") {
		if value := view.ArgumentsOf(text).Input; value != nil {
			return value
		}
	}
	return text
}

func (r *Reply) state(s view.Session) {
	if s.Run != r.run {
		if !slices.Contains(s.Waiting, r.run) {
			r.end(Chunk{"type": "abort", "reason": "withdrawn"})
		}
		return
	}
	for _, c := range s.Calls {
		if c.Stage == snapshot.StageDone {
			r.output(c.ID, c.Outcome, c.Result)
		}
	}
	// A client responds only once every part has, so steps and a sub-agent's calls
	// take turns on the part of the call that they are in. A detached call's part has
	// its receipt, and is finished.
	shown := map[string]bool{}
	for _, pending := range s.Pending {
		if pending.Detached {
			continue
		}
		id := snapshot.Call{ID: pending.ID}.Root()
		c := r.calls[id]
		if c != nil && !shown[id] && (c.asked != pending.ID || c.responded) {
			c.asked, c.responded = pending.ID, false
			r.input(id, pending.Name, pending.Input) // what will run, which a hook may have rewritten
			r.send(Chunk{
				"type": "tool-approval-request", "toolCallId": id, "approvalId": pending.ID,
				"approvalDescriptor": Chunk{"kind": pending.Kind, "prompt": pending.Prompt},
			})
		}
		shown[id] = true
	}
	if s.Held {
		r.end(Chunk{"type": "finish", "finishReason": "tool-calls"})
	}
}
