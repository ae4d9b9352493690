package mcp

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/pawl/pawl/tool"
)

// A delivery travels in a call's context, so that the wire can record what
// became of the request. The SDK's errors do not say whether it was sent.
type delivery struct {
	sent     atomic.Bool // the server may have acted on it
	declined atomic.Bool // the server turned it away, and would on a new connection too
}

type deliveryKey struct{}

func deliveryOf(ctx context.Context) *delivery {
	if d, ok := ctx.Value(deliveryKey{}).(*delivery); ok {
		return d
	}
	return new(delivery)
}

// errTransport is how the SDK marks a failure of HTTP, as opposed to an answer.
var errTransport = &jsonrpc.Error{Code: -32005}

// call calls a tool. If the connection turns out to be lost, it tries once
// more on a new one, unless that could repeat the tool's work.
func (l *link) call(caller context.Context, name string, arguments json.RawMessage, idempotent bool) (*sdk.CallToolResult, error) {
	ctx, cancel := context.WithCancelCause(caller)
	defer cancel(nil)
	defer context.AfterFunc(l.life, func() { cancel(errClosed) })()

	token, stop := l.progress.listen(tool.Request(ctx).Progress)
	defer stop()

	for retried := false; ; retried = true {
		conn, err := l.connection(ctx)
		if err != nil {
			return nil, err
		}
		var d delivery
		params := &sdk.CallToolParams{Meta: sdk.Meta{"progressToken": token}, Name: name, Arguments: arguments}
		reply, err := conn.session.CallTool(context.WithValue(ctx, deliveryKey{}, &d), params)
		_, answered := errors.AsType[*jsonrpc.Error](err)
		switch {
		case err == nil:
			return reply, nil
		case caller.Err() != nil: // whoever cancelled knows what that means
			return nil, caller.Err()
		case answered && !errors.Is(err, errTransport):
			return nil, err
		case ctx.Err() != nil:
			err = errClosed
		default:
			l.retire(conn)
			err = conn.wire.explain(err)
		}
		if d.sent.Load() && !idempotent {
			return nil, fmt.Errorf("%w, because the call got no answer: %w", tool.ErrOutcomeUnknown, err)
		}
		if retried || d.declined.Load() {
			return nil, err
		}
	}
}

// progress routes a server's progress notifications to the calls in progress.
type progress struct {
	mu        sync.RWMutex
	last      uint64
	listeners map[string]func(string)
}

// listen returns a call's progress token. Once stop returns, report is not called.
func (p *progress) listen(report func(string)) (token string, stop func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.listeners == nil {
		p.listeners = map[string]func(string){}
	}
	p.last++
	token = "p" + strconv.FormatUint(p.last, 10)
	p.listeners[token] = report
	return token, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.listeners, token)
	}
}

func (p *progress) deliver(_ context.Context, req *sdk.ProgressNotificationClientRequest) {
	if req.Params == nil {
		return
	}
	text := strconv.FormatFloat(req.Params.Progress, 'f', -1, 64)
	if total := req.Params.Total; total > 0 {
		text += "/" + strconv.FormatFloat(total, 'f', -1, 64)
	}
	if req.Params.Message != "" {
		text += " " + req.Params.Message
	}
	token, _ := req.Params.ProgressToken.(string)
	p.mu.RLock()
	defer p.mu.RUnlock()
	if report := p.listeners[token]; report != nil {
		report(text)
	}
}
