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

// A Client says what a client can take, and what it may be told.
type Client struct {
	ResetStep      bool // it has the chunk that takes text back, which version 6 refuses
	ProviderErrors bool
}

// A Reply makes one assistant message out of a view of one run.
type Reply struct {
	client Client
	send   func(Chunk)

	inStep bool
	open   snapshot.BlockType // of the part that deltas go to
	parts  int
	posted map[string]runview.Response // the results from the client, by part, until more is said of that
}

// Start begins a run's message, or goes on with the client's copy of it.
func Start(run string, had Message, client Client, send func(Chunk)) *Reply {
	r := &Reply{client: client, send: send, posted: map[string]runview.Response{}}
	for _, part := range had.Parts {
		if result, ok := part.result(); ok {
			r.posted[part.ToolCallID] = result
		}
	}
	if had.LastCall() == "" {
		send(Chunk{"type": "start", "messageId": run})
	} else {
		send(Chunk{"type": "start"})
	}
	return r
}

// Take sends the chunks that an event calls for.
func (r *Reply) Take(event runview.Event) {
	switch e := event.(type) {
	case runview.Delta:
		r.delta(e)
	case runview.Discard:
		r.discard()
	case runview.Outcome:
		r.endStep()
		e.Text = runview.ResultText(e.Outcome, e.Text, r.client.ProviderErrors)
		r.send(Chunk{"type": "data-outcome", "id": e.Call, "data": Chunk{"call": e.Call, "name": e.Name, "outcome": e.Outcome, "output": structured(e.Text)}})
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
		r.finish(e.Run)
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
	// A client posts again for as long as its last step has results of its own.
	for id, result := range r.posted {
		outcome := snapshot.OutcomeError
		if result.Approved {
			outcome = snapshot.OutcomeSuccess
		}
		r.output(runview.Result{Call: runview.Call{ID: id}, Outcome: outcome, Text: result.Text})
	}
	r.endStep()
	r.send(last)
}

func (r *Reply) finish(run view.Run) {
	metadata := Chunk{"usage": run.Usage}
	if run.Error != nil {
		run.Error = &view.Error{Kind: run.Error.Kind, Message: runview.FaultText(run.Error, r.client.ProviderErrors)}
		metadata["error"] = run.Error
	}
	r.send(Chunk{"type": "message-metadata", "messageMetadata": metadata})
	r.end(ending(run))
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

// discard takes back a failed attempt's words, or else leaves them in a step of their own.
func (r *Reply) discard() {
	if r.client.ResetStep && r.inStep {
		r.open = ""
		r.send(Chunk{"type": "reset-step"})
	} else {
		r.endStep()
	}
}

func (r *Reply) endPart() {
	if r.open != "" {
		r.send(Chunk{"type": string(r.open) + "-end", "id": strconv.Itoa(r.parts)})
		r.open = ""
	}
}

func (r *Reply) delta(d runview.Delta) {
	if r.open != d.Type {
		r.endPart()
		r.beginStep()
		r.open, r.parts = d.Type, r.parts+1
		r.send(Chunk{"type": string(d.Type) + "-start", "id": strconv.Itoa(r.parts)})
	}
	r.send(Chunk{"type": string(d.Type) + "-delta", "id": strconv.Itoa(r.parts), "delta": d.Text})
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
	if delete(r.posted, ask.Call); pending.Kind == snapshot.HoldClient {
		// Only now is the client to run it: it has been validated, and has met the hooks and any approval.
		r.send(Chunk{
			"type": "tool-input-available", "toolCallId": ask.Call, "toolName": pending.Name, "input": pending.Input,
			"providerExecuted": false, "providerMetadata": Chunk{"pawl": Chunk{"call": pending.ID}},
		})
		return
	}
	r.input(ask.Call, pending.Name, pending.Arguments) // what will run, which a hook may have rewritten
	r.send(Chunk{
		"type": "tool-approval-request", "toolCallId": ask.Call, "approvalId": pending.ID,
		"approvalDescriptor": Chunk{"kind": pending.Kind, "prompt": pending.Prompt},
	})
}

func (r *Reply) output(result runview.Result) {
	id := result.Call.ID
	delete(r.posted, id)
	result.Text = runview.ResultText(result.Outcome, result.Text, r.client.ProviderErrors)
	if result.Asked != "" && result.Asked != id && result.Call.Name != "" { // the part shows a step, or a sub-agent's call
		r.input(id, result.Call.Name, result.Call.Arguments)
	}
	switch {
	case result.Outcome == snapshot.OutcomeDenied && result.Asked != "":
		r.send(Chunk{"type": "tool-output-denied", "toolCallId": id})
	case result.Outcome != snapshot.OutcomeSuccess:
		r.send(Chunk{"type": "tool-output-error", "toolCallId": id, "errorText": result.Text, "providerExecuted": true})
	default:
		r.send(Chunk{"type": "tool-output-available", "toolCallId": id, "output": structured(result.Text), "providerExecuted": true})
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
