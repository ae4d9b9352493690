package uistream

import (
	"encoding/base64"
	"slices"
	"strconv"
	"strings"

	"github.com/pawl/pawl/internal/runview"
	"github.com/pawl/pawl/internal/view"
	"github.com/pawl/pawl/snapshot"
)

// A Chunk is one event of the UI message stream.
type Chunk map[string]any

// A Reply makes one assistant message out of a view of one run.
type Reply struct {
	send func(Chunk)

	inStep bool
	open   snapshot.BlockType // of the part that deltas go to
	parts  int
}

// Start begins a run's message, or goes on with the client's copy of it.
func Start(run string, had Message, send func(Chunk)) *Reply {
	if had.LastCall() == "" {
		send(Chunk{"type": "start", "messageId": run})
	} else {
		send(Chunk{"type": "start"})
	}
	return &Reply{send: send}
}

// Take sends the chunks that an event calls for.
func (r *Reply) Take(event runview.Event) {
	switch e := event.(type) {
	case runview.Delta:
		r.delta(e)
	case runview.Discard:
		r.endStep() // the protocol cannot take text back
	case runview.Call:
		r.endPart()
		r.beginStep()
		r.input(e.ID, e.Name, e.Arguments)
	case runview.Reply:
		r.attachments(e.Turn)
		r.endStep()
	case runview.Ask:
		r.ask(e)
	case runview.Result:
		r.output(e)
	case runview.Held:
		r.end(Chunk{"type": "finish", "finishReason": "tool-calls"})
	case runview.End:
		r.end(ending(e.Run))
	case runview.Gone:
		r.gone(e.Why)
	}
}

func (r *Reply) gone(why runview.Why) {
	switch why {
	case runview.Stranded:
		r.Fail("stranded: this server cannot drive the run, and no other is driving it")
	case runview.Revised:
		r.end(Chunk{"type": "abort", "reason": "the conversation was revised"})
	default:
		r.end(Chunk{"type": "abort", "reason": why})
	}
}

// Fail ends the message with an error.
func (r *Reply) Fail(message string) { r.end(Chunk{"type": "error", "errorText": message}) }

func (r *Reply) end(last Chunk) {
	r.endStep()
	r.send(last)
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

func (r *Reply) delta(d runview.Delta) {
	if r.open != d.Type {
		r.endPart()
		r.beginStep()
		r.open, r.parts = d.Type, r.parts+1
		r.send(Chunk{"type": d.Type + "-start", "id": strconv.Itoa(r.parts)})
	}
	r.send(Chunk{"type": d.Type + "-delta", "id": strconv.Itoa(r.parts), "delta": d.Text})
}

func (r *Reply) attachments(turn view.Turn) {
	r.endPart()
	for i, block := range turn.Blocks {
		switch block.Type {
		case snapshot.BlockSource:
			r.send(Chunk{"type": "source-url", "sourceId": turn.ID + "-" + strconv.Itoa(i), "url": block.URL, "title": block.Name})
		case snapshot.BlockFile:
			r.send(Chunk{"type": "file", "url": urlOf(block), "mediaType": block.MediaType})
		}
	}
}

func urlOf(file view.Block) string {
	if file.URL != "" {
		return file.URL
	}
	return "data:" + file.MediaType + ";base64," + base64.StdEncoding.EncodeToString([]byte(file.Data))
}

// input marks the call as run by the provider, so that the client neither runs
// it nor posts its result back.
func (r *Reply) input(id, name string, args view.Arguments) {
	r.send(Chunk{"type": "tool-input-available", "toolCallId": id, "toolName": name, "input": args.Input, "providerExecuted": true})
}

func (r *Reply) ask(ask runview.Ask) {
	if ask.Detached { // its part has a receipt, and is finished
		return
	}
	pending := ask.Pending
	r.input(ask.Call, pending.Name, pending.Arguments) // what will run, which a hook may have rewritten
	r.send(Chunk{
		"type": "tool-approval-request", "toolCallId": ask.Call, "approvalId": pending.ID,
		"approvalDescriptor": Chunk{"kind": pending.Kind, "prompt": pending.Prompt},
	})
}

func (r *Reply) output(result runview.Result) {
	id := result.Call.ID
	if result.Asked != "" && result.Asked != id && result.Call.Name != "" { // the part shows a step, or a sub-agent's call
		r.input(id, result.Call.Name, result.Call.Arguments)
	}
	switch {
	case result.Outcome == snapshot.OutcomeDenied && result.Asked != "":
		r.send(Chunk{"type": "tool-output-denied", "toolCallId": id})
	case result.Outcome != snapshot.OutcomeSuccess:
		r.send(Chunk{"type": "tool-output-error", "toolCallId": id, "errorText": result.Text})
	default:
		r.send(Chunk{"type": "tool-output-available", "toolCallId": id, "output": structured(result.Text)})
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
