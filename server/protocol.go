package server

import (
	"net/http"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/internal/feed"
	"github.com/pawl/pawl/internal/runview"
	"github.com/pawl/pawl/server/internal/adapter"
	"github.com/pawl/pawl/snapshot"
)

// A Protocol is a route for one more kind of front end, such as the one from agui.New.
// Only the packages below this one can make one.
type Protocol interface{ adapter.Protocol }

// speak serves a request in a protocol. What is wrong with the request itself is told in
// the protocol's own way. A refusal of the caller and a failure of the server keep their
// statuses, which proxies and retries act on.
func (x *exchange) speak(protocol Protocol) error {
	lent := &lentExchange{x: x, protocol: protocol}
	err := protocol.Serve(x.ctx, lent)
	if err == nil {
		return nil
	}
	p := x.problemOf(err)
	switch {
	case p.status == http.StatusForbidden || p.status == http.StatusTooManyRequests:
		return err
	case p.status >= http.StatusInternalServerError:
		return p // its cause has been logged
	}
	x.abandonBody()
	lent.Send(protocol.Failure(p.Kind, p.Message))
	return nil
}

// A lentExchange is an [adapter.Exchange].
type lentExchange struct {
	x        *exchange
	protocol Protocol
	stream   *stream
}

func (l *lentExchange) Decode(v any) error { return l.x.decode(v, false) }

func (l *lentExchange) Open(session string) (*pawl.Session, error) {
	if err := l.x.open(session, Read); err != nil {
		return nil, err
	}
	return l.x.session, nil
}

func (l *lentExchange) Submit(input pawl.Input, queue bool) (*pawl.Run, error) {
	input, err := l.x.vetted(input)
	if err != nil {
		return nil, err
	}
	if queue {
		input.Busy = snapshot.BusyQueue
	}
	return l.x.submitMessage(input)
}

func (l *lentExchange) Respond(responses ...runview.Response) error {
	x := l.x
	err := x.mayRespond(responses)
	if err == nil {
		_, err = x.decidable()
	}
	if err != nil {
		return err
	}
	return runview.Respond(x.ctx, x.session, x.caller.Principal, responses...)
}

func (l *lentExchange) MayEdit() bool { return l.x.need(Edit, l.x.session.ID()) == nil }

func (l *lentExchange) ProviderErrors() bool { return l.x.handler.opts.ProviderErrors }

func (l *lentExchange) Send(event any) {
	if l.stream == nil {
		l.stream = l.x.stream()
	}
	l.stream.send(l.stream.buffer, event)
}

func (l *lentExchange) Follow(at feed.Cursor, done func() bool, take func(feed.Event)) bool {
	err := l.stream.follow(at, done, take)
	if err == nil && done() {
		return true
	}
	p := refuse(http.StatusServiceUnavailable, "unavailable", "the server is shutting down; send the request again to get the rest")
	if err != nil {
		p = l.x.problemOf(err)
	}
	l.Send(l.protocol.Failure(p.Kind, p.Message))
	return false
}
