// Package agui adds POST /v1/agui to a server, for clients of the AG-UI protocol.
//
//	handler := server.New(agent, server.Options{
//		Identify: identify, Allow: allow,
//		Protocols: []server.Protocol{agui.New(agui.Options{})},
//	})
//
// A thread is a session, and the session is the record. Each request brings the client's
// messages into line with it, and then follows it until it is idle or waits for the client.
package agui

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/internal/runview"
	"github.com/pawl/pawl/server"
	"github.com/pawl/pawl/server/internal/adapter"
)

// version is that of the protocol.
const version = "1.0"

// Options say what a client may do, beyond what the server's options say.
type Options struct {
	// ClientTools offers the model the tools that a request lists; see
	// [pawl.Input.ClientTools]. Otherwise that list is ignored, and a client
	// runs only the tools that the host has declared with tool.Client.
	ClientTools bool
}

// New returns the protocol, for [server.Options.Protocols].
func New(opts Options) server.Protocol { return protocol{opts} }

type protocol struct{ opts Options }

// An object is an event, or a part of one.
type object = map[string]any

func (protocol) Path() string { return "/v1/agui" }

func (protocol) Failure(kind, message string) any { return failure(kind, message) }

func failure(code, message string) object {
	return object{"type": "RUN_ERROR", "code": code, "message": message}
}

func (p protocol) Serve(ctx context.Context, x adapter.Exchange) error {
	var req request
	if err := x.Decode(&req); err != nil {
		return err
	}
	if err := req.check(); err != nil {
		return err
	}
	session, err := x.Open(req.ThreadID)
	if err != nil {
		return err
	}
	s := newStream(x, &req)
	at, err := s.view.CatchUp(ctx, session)
	exists := !errors.Is(err, pawl.ErrNotFound)
	if err != nil && exists {
		return err
	}
	if err := p.act(x, &req, s); err != nil {
		return err
	}
	s.start()
	if !exists && s.own == "" || x.Follow(at, s.done, s.view.Take) {
		s.finish()
	}
	return nil
}

// act gives the session what is new in a request: its responses, and then its message.
func (p protocol) act(x adapter.Exchange, req *request, s *stream) error {
	responses, err := req.responses(s.view.Asks(), &s.thread)
	if err != nil {
		return err
	}
	input, err := req.input(&s.thread, p.opts.ClientTools)
	if err != nil {
		return err
	}
	if len(responses) > 0 {
		if err := x.Respond(responses...); err != nil {
			return err
		}
		s.keepResults(responses)
	}
	if input == nil {
		return nil
	}
	// To interrupt the run would undo what the same request has approved.
	run, err := x.Submit(*input, slices.ContainsFunc(responses, func(r runview.Response) bool { return r.Approved }))
	switch {
	case errors.Is(err, effect.Conflict) || errors.Is(err, effect.Stale):
		message := fmt.Sprintf("the thread has another message with the id %.100q; give this one a new id", input.Metadata[messageKey])
		return effect.Reject{Code: effect.Conflict, Message: message}
	case err == nil && input.Expect == nil: // or else it is a repeat of words that a hook rewrote
		s.own = run.ID()
	}
	return err
}
