package mcp

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
)

// An sseWire speaks the older transport over HTTP. All messages from the server
// come on one stream, whose first event says where to post those for it.
type sseWire struct {
	httpWire
	address string // it names the session
}

func (w *sseWire) open(ctx context.Context) error {
	addresses := make(chan string, 1)
	go func() { w.conn.end(w.read(addresses)) }()
	select {
	case given := <-addresses:
		address, err := w.endpoint.Parse(given)
		if err != nil || address.Scheme != w.endpoint.Scheme || address.Host != w.endpoint.Host {
			return fmt.Errorf("it asked for messages at an address that is not on %s://%s", w.endpoint.Scheme, w.endpoint.Host)
		}
		w.address = address.String()
		return nil
	case <-w.conn.life.Done():
		return context.Cause(w.conn.life)
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (w *sseWire) read(addresses chan<- string) error {
	body, status, err := w.stream(w.conn.life, nil)
	w.conn.status.Store(int64(status))
	if err != nil {
		return err
	}
	defer body.Close()
	for e := range events(body) {
		switch e.name {
		case "endpoint":
			offerTo(addresses, strings.TrimSpace(string(e.data.text)))
		case "message":
			w.conn.receiveFrame(e.data)
		}
	}
	return errors.New("its stream of events ended")
}

func (w *sseWire) send(ctx context.Context, msg jsonrpc.Message, x *exchange) error {
	p := &post{exchange: x}
	err := w.post(ctx, w.address, nil, msg, p)
	if req, ok := msg.(*jsonrpc.Request); ok && req.IsCall() && err != nil {
		w.failed(req.ID, p, err, func() int { return w.probe(w.address, nil) })
	}
	return nil
}

func (w *sseWire) close() {}
