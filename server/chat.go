package server

import (
	"cmp"
	"encoding/json"
	"errors"
	"net/http"
	"slices"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/internal/runview"
	"github.com/pawl/pawl/server/internal/uistream"
	"github.com/pawl/pawl/snapshot"
)

// A chatRequest is what useChat posts. The session is the record of the
// conversation, so only one of the messages is read.
type chatRequest struct {
	ID        string             `json:"id"`
	Messages  []uistream.Message `json:"messages"`
	Trigger   string             `json:"trigger"`
	MessageID string             `json:"messageId"`
	Confirm   string             `json:"confirm"`
	Last      string             `json:"last"`  // the id of the client's last message, before it dropped those that it is revising
	Agent     json.RawMessage    `json:"agent"` // unless the host has AllowAgent, it is the client's own and is ignored
}

func (x *exchange) chat() error {
	var req chatRequest
	if err := x.decode(&req, false); err != nil {
		if p, ok := errors.AsType[problem](err); ok && p.status == http.StatusRequestEntityTooLarge {
			p.Message += "; only the last message is read, so have the transport's prepareSendMessagesRequest send no others"
			return p
		}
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
		if again && errors.Is(err, effect.Conflict) { // it was once on the live branch
			return errStaleChat
		} else if err != nil {
			return err
		}
		return x.reply(run.ID(), uistream.Message{})
	case message.Role == "assistant" && req.Trigger == "regenerate-message":
		return invalid("only the reply to a user's message can be regenerated here; for any other, use the revise route")
	case message.Role == "assistant" && message.LastCall() != "":
		run, err := x.respondTo(message)
		if err != nil {
			return err
		}
		return x.reply(run, message)
	default:
		return invalid("the last message must be the user's, or the assistant's with responses to approvals or results of tools")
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
	input := pawl.Input{Text: text, Files: files, Key: "chat:" + message.ID, Metadata: map[string]string{uistream.IDKey: message.ID}}
	if req.Agent != nil && x.handler.opts.AllowAgent != nil {
		if json.Unmarshal(req.Agent, &input.Agent) != nil {
			return nil, invalid(`the field "agent" must be a string`)
		}
	}
	if input, err = x.vetted(input); err != nil {
		return nil, err
	}
	if again {
		run, err := x.sayAgain(message.ID, input, req)
		if run != nil || err != nil {
			return run, err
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

var errStaleChat = refuse(http.StatusConflict, string(effect.Stale), "the conversation has changed since this client read it; read its messages again")

// sayAgain revises a message's turn. It returns no run if the message has yet to be submitted.
func (x *exchange) sayAgain(message string, input pawl.Input, req *chatRequest) (*pawl.Run, error) {
	input.Key = ""
	for tried := int64(-1); ; {
		snap, err := x.session.Snapshot(x.ctx)
		switch {
		case errors.Is(err, pawl.ErrNotFound):
			return nil, nil
		case err != nil:
			return nil, err
		case snap.Session().Version == tried:
			return nil, errStaleChat
		}
		turn, err := x.turnToRevise(message, req)
		if err != nil || turn == "" {
			return nil, err
		}
		if err := x.need(Revise, x.session.ID()); err != nil {
			return nil, err
		}
		tried = snap.Session().Version
		input.Expect = &tried // so that the branch is still the one that was checked
		run, err := x.session.Revise(x.ctx, pawl.Revision{Turn: turn, Input: input, Confirm: req.Confirm, SkipHarmless: true})
		if !errors.Is(err, effect.Stale) {
			return run, err
		}
	}
}

// turnToRevise finds a message on the live branch, by its own id or its turn's. It refuses if
// the request shows that the client has not seen all that a revision would drop.
func (x *exchange) turnToRevise(message string, req *chatRequest) (string, error) {
	var found, latest, last snapshot.Turn // the message's turn, the user's last, and the last of all
	named := req.MessageID == "" || req.MessageID == message
	for turn, err := range x.session.Transcript(x.ctx, 0) {
		if err != nil {
			return "", err
		}
		if last = turn; turn.Role == snapshot.RoleUser && turn.Status != snapshot.TurnRuntime {
			latest = turn
		}
		if found.ID == "" && (turn.ID == message || turn.Metadata.Get(uistream.IDKey) == message) {
			found = turn
		}
		named = named || found.ID != "" && turn.Run == req.MessageID
	}
	var fresh bool
	switch {
	case found.ID == "":
		fresh = named && (req.Last == "" || req.Last == message)
	case req.Last != "":
		fresh = req.Last == uistream.ReplyID(last.Run) || req.Last == uistream.IDOf(latest.ID, latest.Metadata)
	case req.MessageID == "": // the client takes it for the user's last
		fresh = found.ID == latest.ID
	default:
		fresh = named
	}
	if !fresh {
		return "", errStaleChat
	}
	return found.ID, nil
}

// mayRespond asks for the actions that a front end's responses need. The result of a client's
// tool is only words for the model, as a message is, and needs no more than one.
func (x *exchange) mayRespond(responses []runview.Response) error {
	needed := map[Action]bool{}
	for _, r := range responses {
		if r.Kind == snapshot.HoldClient {
			needed[Submit] = true
		} else {
			needed[Decide] = true
		}
		needed[Edit] = needed[Edit] || r.Input != ""
	}
	for _, action := range []Action{Decide, Edit, Submit} {
		if !needed[action] {
			continue
		}
		if err := x.need(action, x.session.ID()); err != nil {
			return err
		}
	}
	return nil
}

// respondTo records the responses in an assistant's message, and returns its run.
func (x *exchange) respondTo(message uistream.Message) (string, error) {
	responses := slices.Concat(message.Approvals(), message.Results())
	if err := x.mayRespond(responses); err != nil {
		return "", err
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

// stopChat aborts the run under way. A client need not know whether there is one.
func (x *exchange) stopChat() error {
	if err := x.notFromAForm(); err != nil {
		return err
	}
	run, err := runview.Stop(x.ctx, x.session, "")
	if err != nil && !errors.Is(err, pawl.ErrNotFound) {
		return err
	}
	if run == "" {
		x.w.WriteHeader(http.StatusNoContent)
		return nil
	}
	return x.accepted(x.session.Run(run), nil)
}
