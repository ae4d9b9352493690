package mcp

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

// The newest protocol begins with server/discover, and the older ones with a
// handshake of their own. An older server should refuse that request, but some
// ignore it, some exit, and some never answer again.
const (
	newProtocol = "2026-07-28"
	oldProtocol = "2025-11-25"

	discoverTime = 2 * time.Second  // until the older handshake follows an unanswered server/discover
	probeTime    = 10 * time.Second // until a server that answers neither is started again
	startTime    = time.Minute      // long enough for a launcher such as npx to fetch the server
)

var errSlow = errors.New("no answer within a minute; check that it is an MCP server")

// A handshake is one way to begin a connection.
type handshake int

const (
	probing     handshake = iota // server/discover for a moment, then the older handshake
	older                        // the older handshake alone
	discovering                  // server/discover, however long it takes
	overSSE                      // the same, over the SSE transport
)

// dial connects, by the first handshake that works, and lists the tools.
func (l *link) dial(ctx context.Context) (*connection, error) {
	if err := l.server.check(); err != nil {
		return nil, err
	}
	var reported error
	tried := map[handshake]bool{}
	for how := l.handshake; !tried[how] && ctx.Err() == nil; {
		tried[how] = true
		conn := newConnection(l, how)
		err := conn.begin(ctx, how)
		if err == nil {
			l.handshake = how
			if err = l.listAtStart(ctx, conn); err == nil {
				return conn, nil
			}
			conn.close()
			return nil, conn.wire.explain(err)
		}
		conn.close()
		if (how == overSSE) == (l.handshake == overSSE) { // the other transport was only a guess
			reported = conn.wire.explain(err)
		}
		how = conn.after(how, err)
	}
	return nil, cmp.Or(reported, context.Cause(ctx))
}

// after returns the handshake to try when one has failed, or the same one if
// there is no other to try.
func (c *connection) after(how handshake, err error) handshake {
	status := c.status.Load()
	wrongTransport := status == http.StatusBadRequest || status == http.StatusNotFound || status == http.StatusMethodNotAllowed
	refusal, refused := errors.AsType[*jsonrpc.Error](err)
	switch {
	case how == probing, how == discovering:
		return older
	case how == older && refused && (refusal.Code == sdk.CodeUnsupportedProtocolVersion || refusal.Code == jsonrpc.CodeMethodNotFound):
		return discovering
	case how == older && wrongTransport:
		return overSSE
	case how == overSSE && wrongTransport:
		return probing
	}
	return how
}

func (c *connection) begin(ctx context.Context, how handshake) (err error) {
	options := &sdk.ClientOptions{
		Capabilities:   c.link.server.capabilities(),
		MultiRoundTrip: &sdk.MultiRoundTripOptions{Disabled: true}, // a conversation does that, since it can outlast the process
	}
	if c.link.server.watched() {
		// This makes the SDK subscribe. The notices are read in receive.
		options.ToolListChangedHandler = func(context.Context, *sdk.ToolListChangedRequest) {}
	}
	client := sdk.NewClient(&sdk.Implementation{Name: "pawl", Version: "1"}, options)
	limit, version := startTime, oldProtocol
	switch how {
	case probing:
		limit, version = probeTime, newProtocol
		client.AddSendingMiddleware(limitDiscovery)
	case discovering:
		version = newProtocol
	default:
	}
	ctx, cancel := context.WithTimeoutCause(ctx, limit, errSlow)
	defer cancel()
	if c.session, err = client.Connect(ctx, c, &sdk.ClientSessionOptions{ProtocolVersion: version}); err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	return nil
}

func limitDiscovery(next sdk.MethodHandler) sdk.MethodHandler {
	return func(ctx context.Context, method string, req sdk.Request) (sdk.Result, error) {
		if method == "server/discover" {
			var cancel context.CancelFunc
			ctx, cancel = context.WithTimeout(ctx, discoverTime)
			defer cancel()
		}
		return next(ctx, method, req)
	}
}
