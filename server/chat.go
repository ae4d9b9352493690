package server

import (
	"cmp"
	"encoding/json"
	"errors"
	"net/http"
	"slices"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/internal/runview"
	"github.com/pawl/pawl/server/internal/uistream"
	"github.com/pawl/pawl/snapshot"
)

// messageKey is where a user's turn keeps the id that the client gave it.
const messageKey = "chat_message"

// A chatRequest is what useChat posts. The session is the record of the
// conversation, so only one of the messages is read.
type chatRequest struct {
	ID        string             `json:"id"`
	Messages  []uistream.Message `json:"messages"`
	Trigger   string             `json:"trigger"`
	MessageID string             `json:"messageId"`
	Confirm   string             `json:"confirm"`
	Agent     json.RawMessage    `json:"agent"` // unless the host has AllowAgent, it is the client's own and is ignored
}

func (x *exchange) chat() error {
	var req chatRequest
	if err := x.decode(&req, false); err != nil {
		return err
	}
	if err := x.open(req.ID, Read); err != nil {
		return err
	}
	if len(req.Messages) == 0 {
		return invalid("there are no messages")
	}
	message, again := req.Messages[len(req.Messages)-1], req.Trigger == "regenerate-message"
	if i := slices.IndexFunc(req.Messages, func(m uistream.Message) bool { return m.ID == req.MessageID }); i >= 0 && req.MessageID != "" && !again {
		message, again = req.Messages[i], true
	}
	switch {
	case message.Role == "user":
		run, err := x.say(message, again, &req)
		if err != nil {
			return err
		}
		return x.reply(run.ID(), uistream.Message{})
	case message.Role == "assistant" && message.LastCall() != "":
		run, err := x.respondTo(message)
		if err != nil {
			return err
		}
		return x.reply(run, message)
	default:
		return invalid("the last message must be the user's, or the assistant's with responses to approvals")
	}
}

// say submits a user's message, or revises its turn if it is sent again.
func (x *exchange) say(message uistream.Message, again bool, req *chatRequest) (*pawl.Run, error) {
	text, files, err := message.Content()
	if err != nil {
		return nil, invalid("%v", err)
	}
	if message.ID == "" {
		return nil, invalid("the message needs an id")
	}
	input := pawl.Input{Text: text, Files: files, Key: "chat:" + message.ID, Metadata: map[string]string{messageKey: message.ID}}
	if req.Agent != nil && x.handler.opts.AllowAgent != nil {
		if json.Unmarshal(req.Agent, &input.Agent) != nil {
			return nil, invalid(`the field "agent" must be a string`)
		}
	}
	if input, err = x.vetted(input); err != nil {
		return nil, err
	}
	if again {
		turn, err := x.turnOf(message.ID)
		if err == nil && turn != "" {
			if err = x.need(Revise, x.session.ID()); err == nil {
				input.Key = ""
				return x.session.Revise(x.ctx, pawl.Revision{Turn: turn, Input: input, Confirm: req.Confirm})
			}
		}
		if err != nil && !errors.Is(err, pawl.ErrNotFound) {
			return nil, err
		}
	}
	return x.submitMessage(input)
}

// submitMessage submits what a user of a front end has written.
func (x *exchange) submitMessage(input pawl.Input) (*pawl.Run, error) {
	if err := x.need(Submit, x.session.ID()); err != nil {
		return nil, err
	}
	// A user who writes again has stopped reading the last reply, or passed over
	// its approval. Queued behind that, the message might wait for days. A detached
	// call is in no run, so this leaves it alone.
	if input.Busy == "" && x.may(Abort, x.session.ID()) {
		input.Busy = snapshot.BusyInterrupt
	}
	input.Busy = cmp.Or(input.Busy, snapshot.BusyReject)
	return x.session.Submit(x.ctx, input)
}

// turnOf finds a message on the live branch, by its own id or its turn's.
func (x *exchange) turnOf(message string) (string, error) {
	for turn, err := range x.session.Transcript(x.ctx, 0) {
		if err != nil || turn.ID == message || turn.Metadata.Get(messageKey) == message {
			return turn.ID, err
		}
	}
	return "", nil
}

// respondTo records the responses in an assistant's message, and returns its run.
func (x *exchange) respondTo(message uistream.Message) (string, error) {
	responses := message.Responses()
	if len(responses) > 0 {
		if err := x.need(Decide, x.session.ID()); err != nil {
			return "", err
		}
	}
	snap, err := x.decidable()
	if err != nil {
		return "", err
	}
	record, err := x.session.Call(x.ctx, message.LastCall())
	if err != nil {
		return "", err
	}
	for call := range snap.Pending() {
		if call.Detached { // a chat is never asked about these
			responses = slices.DeleteFunc(responses, func(r runview.Response) bool { return r.ID == call.ID })
		}
	}
	return record.Call.Run, runview.Respond(x.ctx, x.session, x.caller.Principal, responses...)
}

// resumeChat replays the run under way from its start, as useChat expects.
func (x *exchange) resumeChat() error {
	snap, err := x.session.Snapshot(x.ctx)
	switch {
	case err != nil && !errors.Is(err, pawl.ErrNotFound):
		return err
	case snap.Phase().Active():
		return x.reply(snap.Run().ID, uistream.Message{})
	default:
		x.w.WriteHeader(http.StatusNoContent)
		return nil
	}
}

// reply streams a run as an assistant's message, less what the client has.
func (x *exchange) reply(run string, had uistream.Message) error {
	at, err := runview.Start(x.ctx, x.session, run)
	if err != nil {
		return err
	}

	s := x.stream()
	x.w.Header().Set("X-Vercel-AI-UI-Message-Stream", "v1")
	reply := uistream.Start(run, had, func(chunk uistream.Chunk) { s.send(s.buffer, chunk) })
	shown := runview.Of(run, had.Calls(), reply.Take)
	switch err := s.follow(at, shown.Done, shown.Take); {
	case err != nil:
		reply.Fail(x.problemOf(err).Message)
	case !shown.Done():
		reply.Fail("the server is shutting down; resume the stream to get the rest")
	}
	s.write([]byte("data: [DONE]\n\n"))
	return nil
}
