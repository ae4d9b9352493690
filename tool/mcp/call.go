package mcp

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"sync/atomic"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/pawl/pawl/tool"
)

// A call is one request to run a tool. It has a goroutine of its own, since it
// stays open at the server while a person thinks about a question.
type call struct {
	token string // names it in progress notices, and while it is parked
	owner string // the session that made it

	life    context.Context // ends once nobody wants the result
	abandon context.CancelFunc

	progress  chan string
	questions chan *question
	asking    atomic.Pointer[question] // the one that awaits its answer

	running context.Context // ends once result and err are set
	result  json.RawMessage
	err     error
}

// start begins a call. It keeps the values of ctx, but ends only when it is
// abandoned or the link is closed.
func (v *conversation) start(ctx context.Context, params *sdk.CallToolParams) *call {
	req := tool.Request(ctx)
	c := &call{token: rand.Text(), owner: req.Namespace + "\x00" + req.Caller.Session, progress: make(chan string, 64), questions: make(chan *question)}
	c.life, c.abandon = context.WithCancel(context.WithoutCancel(ctx))
	var finish context.CancelFunc
	c.running, finish = context.WithCancel(context.Background())
	go func() {
		defer finish()
		c.result, c.err = v.send(c, params)
	}()
	return c
}

// send calls the tool. If the connection turns out to be lost, it tries once
// more on a new one, unless that could repeat the tool's work.
func (v *conversation) send(c *call, params *sdk.CallToolParams) (json.RawMessage, error) {
	l := v.link
	ctx, cancel := context.WithCancelCause(c.life)
	defer cancel(nil)
	defer context.AfterFunc(l.life, func() { cancel(errClosed) })()
	_, idempotent := v.harm()

	for retried := false; ; retried = true {
		conn, err := l.connection(ctx)
		if err != nil {
			return nil, err
		}
		if err := v.stillOffered(v.arguments); err != nil {
			return nil, err
		}
		continued := params.InputResponses != nil || params.RequestState != ""
		if continued && !idempotent && conn.session.InitializeResult().ProtocolVersion < newProtocol {
			// In an older protocol the tool would begin again. The server may only have been slow to offer the newest.
			if retried || l.server.Legacy {
				return nil, errQuestionLost
			}
			l.setHandshake(discovering)
			l.retire(conn)
			continue
		}
		x := &exchange{call: c}
		params.Meta = sdk.Meta{"progressToken": c.token}
		_, err = conn.session.CallTool(context.WithValue(ctx, exchangeKey{}, x), params)
		switch answer := x.answer.Load(); {
		case answer != nil:
			if x.gone.Load() {
				l.retire(conn)
			}
			return answer.Result, answer.Error
		case c.life.Err() != nil:
			return nil, c.life.Err()
		case ctx.Err() != nil:
			err = errClosed
		case x.declined.Load():
			return nil, conn.wire.explain(err)
		default:
			l.retire(conn)
			err = conn.wire.explain(err)
		}
		if x.sent.Load() && !idempotent {
			return nil, fmt.Errorf("%w, because the call got no answer: %w", tool.ErrOutcomeUnknown, err)
		}
		if retried || errors.Is(err, errClosed) {
			return nil, err
		}
	}
}

// progress passes a notice to the call that it names. If the call is slow to
// take them, notices are dropped, so that the other calls are not held up.
func (c *connection) progress(params json.RawMessage) {
	var notice sdk.ProgressNotificationParams
	if json.Unmarshal(params, &notice) != nil {
		return
	}
	text := strconv.FormatFloat(notice.Progress, 'f', -1, 64)
	if notice.Total > 0 {
		text += "/" + strconv.FormatFloat(notice.Total, 'f', -1, 64)
	}
	if notice.Message != "" {
		text += " " + notice.Message
	}
	for _, call := range c.calls() {
		if notice.ProgressToken == call.token {
			offerTo(call.progress, text)
		}
	}
}
