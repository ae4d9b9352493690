package mcp

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

// A connection is one session with a server. It stands between the SDK, to
// which it is a transport, and a wire. The SDK alone would end every call over
// one bad message, round large numbers, and not say whether a call was sent.
type connection struct {
	link    *link
	session *sdk.ClientSession
	wire    wire
	status  atomic.Int64 // over HTTP: of the latest POST, or of the GET that opens an SSE connection
	count   atomic.Int64 // for the order of exchanges

	life context.Context // its cause says why the connection ended
	end  context.CancelCauseFunc

	incoming    chan jsonrpc.Message // for the SDK
	reading     context.Context      // ends with life, or when the SDK has no more use for messages
	stopReading context.CancelCauseFunc

	mu        sync.Mutex
	pending   map[jsonrpc.ID]*exchange // our requests that are neither answered nor cancelled
	questions []*question              // the server's, in order
}

// A wire carries the messages of one connection, and gives those that arrive
// to its receive method.
type wire interface {
	open(ctx context.Context) error

	// send returns an error only if the wire is of no more use. It reports the
	// failure of one request as that request's response.
	send(ctx context.Context, msg jsonrpc.Message, x *exchange) error

	// explain adds what the wire knows to the error that ended its use.
	explain(err error) error

	// close releases the wire, whether or not it was opened.
	close()
}

// An exchange records what became of one request.
type exchange struct {
	method string
	call   *call // nil unless it calls a tool

	order    atomic.Int64                     // in which it was sent
	sent     atomic.Bool                      // the server may have acted on it
	declined atomic.Bool                      // the server turned it away, and would on a new connection too
	gone     atomic.Bool                      // the server no longer knows the session
	answer   atomic.Pointer[jsonrpc.Response] // the server's own
}

type exchangeKey struct{}

func newConnection(l *link, how handshake) *connection {
	c := &connection{link: l, incoming: make(chan jsonrpc.Message), pending: map[jsonrpc.ID]*exchange{}}
	c.life, c.end = context.WithCancelCause(context.Background())
	c.reading, c.stopReading = context.WithCancelCause(c.life)
	switch {
	case l.server.Command != "":
		c.wire = &stdioWire{conn: c, turn: make(chan struct{}, 1)}
	case how == overSSE:
		c.wire = &sseWire{httpWire: newHTTPWire(c)}
	default:
		c.wire = &streamableWire{httpWire: newHTTPWire(c)}
	}
	return c
}

// close waits for the calls in progress.
func (c *connection) close() {
	if c.session != nil {
		c.session.Close()
	}
	c.releaseServer()
	c.end(io.EOF)
	c.wire.close()
}

// releaseServer cancels the calls that the SDK closed too soon to cancel, and
// refuses the open questions. A shared server would wait on them for ever.
func (c *connection) releaseServer() {
	var messages []jsonrpc.Message
	c.mu.Lock()
	for id, x := range c.pending {
		if x.call != nil {
			params, _ := json.Marshal(sdk.CancelledParams{RequestID: id.Raw()}) // it is plain data
			messages = append(messages, &jsonrpc.Request{Method: methodCancelled, Params: params})
		}
	}
	for _, q := range c.questions {
		messages = append(messages, responseTo(q.id, nil, errAbandoned))
	}
	c.mu.Unlock()
	ctx, cancel := context.WithTimeout(c.life, time.Second)
	defer cancel()
	for _, msg := range messages {
		_ = c.Write(ctx, msg) // nothing more can be done
	}
}

// The next five methods are for the SDK.

func (c *connection) Connect(ctx context.Context) (sdk.Connection, error) { return c, c.wire.open(ctx) }

func (c *connection) SessionID() string { return "" }

func (c *connection) Close() error {
	c.stopReading(io.EOF)
	return nil
}

func (c *connection) Read(context.Context) (jsonrpc.Message, error) {
	select {
	case msg := <-c.incoming:
		return msg, nil
	case <-c.reading.Done():
		return nil, context.Cause(c.reading)
	}
}

func (c *connection) Write(ctx context.Context, msg jsonrpc.Message) error {
	if err := context.Cause(c.life); err != nil {
		return err
	}
	x := &exchange{}
	if req, ok := msg.(*jsonrpc.Request); ok {
		if given, ok := ctx.Value(exchangeKey{}).(*exchange); ok && req.IsCall() {
			x = given
		}
		if x.method = req.Method; req.IsCall() {
			x.order.Store(c.count.Add(1))
			c.mu.Lock()
			c.pending[req.ID] = x
			c.mu.Unlock()
		} else if req.Method == methodCancelled {
			defer c.takePending(cancelledID(req.Params))
		}
	}
	return c.wire.send(ctx, msg, x)
}

const methodCancelled = "notifications/cancelled"

func cancelledID(params json.RawMessage) jsonrpc.ID {
	var notice sdk.CancelledParams
	_ = json.Unmarshal(params, &notice) // the zero id matches nothing
	id, _ := jsonrpc.MakeID(notice.RequestID)
	return id
}

func (c *connection) takePending(id jsonrpc.ID) *exchange {
	c.mu.Lock()
	defer c.mu.Unlock()
	x := c.pending[id]
	delete(c.pending, id)
	return x
}

// calls returns the calls that the server has not answered, in order.
func (c *connection) calls() (calls []*call) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, x := range slices.SortedFunc(maps.Values(c.pending), func(a, b *exchange) int { return cmp.Compare(a.order.Load(), b.order.Load()) }) {
		if x.call != nil {
			calls = append(calls, x.call)
		}
	}
	return calls
}

// receive takes a message from the server. If the wire can tell which call the
// message belongs to, during is that call.
func (c *connection) receive(msg jsonrpc.Message, during *call) {
	switch msg := msg.(type) {
	case *jsonrpc.Response:
		c.receiveAnswer(msg)
	case *jsonrpc.Request:
		switch {
		case msg.Method == "notifications/progress":
			c.progress(msg.Params)
		case msg.Method == "notifications/tools/list_changed":
			offerTo(c.link.stale, struct{}{})
		case msg.Method == methodCancelled:
			c.takeQuestion(cancelledID(msg.Params))
		case msg.Method == "roots/list" && msg.IsCall():
			go c.respond(msg.ID, c.link.server.roots(), nil)
		case msg.Method == "elicitation/create" && msg.IsCall() && c.link.server.Elicit:
			c.elicit(msg, during)
		default:
			c.pass(msg)
		}
	}
}

func (c *connection) receiveAnswer(answer *jsonrpc.Response) {
	x := c.takePending(answer.ID)
	if x == nil {
		return
	}
	x.answer.Store(answer)
	forSDK := *answer
	switch x.method {
	case "tools/call":
		forSDK.Result = json.RawMessage("{}") // the caller decodes the real one
	case "tools/list":
		forSDK.Result = usableTools(answer.Result)
	}
	c.pass(&forSDK)
}

// fail ends a request that will get no answer.
func (c *connection) fail(id jsonrpc.ID, err error) {
	if c.takePending(id) != nil {
		c.pass(&jsonrpc.Response{ID: id, Error: err})
	}
}

func (c *connection) pass(msg jsonrpc.Message) {
	select {
	case c.incoming <- msg:
	case <-c.reading.Done():
	}
}

// respond answers a request of the server. If that fails, the call that waits
// for the server ends with the connection or at its timeout.
func (c *connection) respond(id jsonrpc.ID, result any, err error) {
	_ = c.Write(c.life, responseTo(id, result, err))
}

func responseTo(id jsonrpc.ID, result any, err error) *jsonrpc.Response {
	response := &jsonrpc.Response{ID: id}
	if err != nil {
		response.Error = &jsonrpc.Error{Code: jsonrpc.CodeInternalError, Message: err.Error()}
	} else {
		response.Result, _ = json.Marshal(result) // it is plain data
	}
	return response
}
