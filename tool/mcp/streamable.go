package mcp

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

const (
	sessionHeader = "Mcp-Session-Id"
	versionHeader = "Mcp-Protocol-Version"

	streamWait     = time.Second // for a standing stream to open, since some servers send no headers until they have an event
	maxStreamPause = 30 * time.Second
)

// A streamableWire speaks streamable HTTP. It keeps the session, and sends each
// message over an SDK transport of its own. So a failure ends only one call, and
// it is known which call a server's question belongs to.
type streamableWire struct {
	httpWire
	listened bool // the standing stream has been open; only listen uses this

	mu      sync.Mutex
	headers http.Header // of the session; it is replaced, never changed
}

func (w *streamableWire) open(context.Context) error { return nil }

func (w *streamableWire) session() http.Header {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.headers
}

func (w *streamableWire) remember(name, value string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	headers := http.Header{name: {value}}
	maps.Copy(headers, w.headers)
	w.headers = headers
}

func (w *streamableWire) send(ctx context.Context, msg jsonrpc.Message, x *exchange) error {
	req, _ := msg.(*jsonrpc.Request)
	switch {
	case x.method == "subscriptions/listen": // the newest protocol's standing stream
		w.keepOpen(func(opened func()) bool {
			p := &post{exchange: x}
			_ = w.roundTrip(ctx, req, p, opened) // it is tried again
			return ctx.Err() == nil && p.status/100 != 4 && (x.answer.Load() == nil || x.answer.Load().Error == nil)
		})
		return nil
	case x.method == "notifications/initialized" && w.conn.link.server.watched():
		w.keepOpen(w.listen) // first, since a server may ask for the roots at once
	}
	p, session := &post{exchange: x}, w.session()
	if err := w.roundTrip(ctx, msg, p, func() {}); err != nil && req != nil && req.IsCall() && ctx.Err() == nil {
		var probe func() int
		if session.Get(sessionHeader) != "" {
			probe = func() int { return w.probe(w.endpoint.String(), session) }
		}
		w.failed(req.ID, p, err, probe)
	}
	return nil
}

// roundTrip sends a message. If that is a request, it receives whatever comes
// until the answer has, and calls opened when the server has accepted it.
func (w *streamableWire) roundTrip(ctx context.Context, msg jsonrpc.Message, p *post, opened func()) error {
	ctx, finish := w.requestContext(ctx)
	defer finish()
	client := w.client(p, w.session())
	next := client.Transport
	client.Transport = roundTripper(func(req *http.Request) (*http.Response, error) {
		resp, err := next.RoundTrip(req)
		if err != nil {
			return nil, err
		}
		if id := resp.Header.Get(sessionHeader); id != "" && p.method == "initialize" {
			w.remember(sessionHeader, id)
		}
		resp.Header.Del(sessionHeader) // or the SDK would end the session with this request
		if resp.StatusCode == http.StatusOK && (isStream(resp) || mediaType(resp) == "application/json") {
			if err := sift(req.Context(), resp); err != nil {
				return nil, err
			}
		}
		return resp, nil
	})
	transport := sdk.StreamableClientTransport{
		Endpoint: w.endpoint.String(), HTTPClient: client,
		MaxRetries: 2, // at resuming a broken stream; the default waits for a dead server for too long
	}
	conn, err := transport.Connect(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	req, ok := msg.(*jsonrpc.Request)
	if err := conn.Write(ctx, msg); err != nil || !ok || !req.IsCall() {
		return err
	}
	opened()
	for {
		msg, err := conn.Read(ctx)
		answer, isAnswer := msg.(*jsonrpc.Response)
		switch {
		case err != nil:
			return err
		case !isAnswer || answer.ID != req.ID:
			w.conn.receive(msg, p.call)
			continue
		}
		if _, own := answer.Error.(*jsonrpc.Error); answer.Error != nil && !own { //nolint:errorlint // the SDK wraps only what it made up
			return answer.Error
		}
		var greeting struct{ ProtocolVersion string }
		if p.method == "initialize" && json.Unmarshal(answer.Result, &greeting) == nil && greeting.ProtocolVersion != "" {
			w.remember(versionHeader, greeting.ProtocolVersion)
		}
		w.conn.receive(answer, nil)
		return nil
	}
}

// requestContext returns a context that ends with ctx until finish is called,
// and a moment later after that. The moment lets the end of a response be read,
// without which its TCP connection could not be used again.
func (w *streamableWire) requestContext(ctx context.Context) (_ context.Context, finish func()) {
	detached, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stopCaller, stopConnection := context.AfterFunc(ctx, cancel), context.AfterFunc(w.conn.life, cancel)
	return detached, func() {
		stopCaller()
		time.AfterFunc(streamWait, func() {
			stopConnection()
			cancel()
		})
	}
}

// keepOpen runs a standing stream, and runs it again after a pause for as long
// as it returns true. It waits a moment for the stream to open.
func (w *streamableWire) keepOpen(stream func(opened func()) (again bool)) {
	ready := make(chan struct{}, 1)
	go func() {
		defer offerTo(ready, struct{}{})
		wait, notify := time.Second, ready
		for stream(func() { wait = time.Second; offerTo(notify, struct{}{}) }) && pause(w.conn.life, wait) {
			// When it opens again, a change to the tools may have been missed.
			wait, notify = min(2*wait, maxStreamPause), w.conn.link.stale
		}
	}()
	select {
	case <-ready:
	case <-time.After(streamWait):
	}
}

// listen reads the older protocols' standing stream, which a server need not have.
func (w *streamableWire) listen(opened func()) (again bool) {
	body, status, err := w.stream(w.conn.life, w.session())
	if err != nil {
		if w.listened && mayEndSession(status) { // it has restarted, perhaps with other tools
			w.conn.link.retire(w.conn)
			offerTo(w.conn.link.stale, struct{}{})
		}
		return status == 0 || status == http.StatusConflict || status == http.StatusTooManyRequests || status >= http.StatusBadGateway
	}
	defer body.Close()
	w.listened = true
	opened()
	for e := range events(body) {
		if e.name == "message" {
			w.conn.receiveFrame(e.data)
		}
	}
	return true
}

// close ends the session, if the server can be reached.
func (w *streamableWire) close() {
	session := w.session()
	if session.Get(sessionHeader) == "" {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), asideTime)
	defer cancel()
	if req, err := http.NewRequestWithContext(ctx, http.MethodDelete, w.endpoint.String(), nil); err == nil {
		if resp, err := w.client(nil, session).Do(req); err == nil {
			resp.Body.Close()
		}
	}
}

// sift turns a response into a stream of only the messages that can be decoded,
// because the SDK gives up a call at the first one that cannot.
func sift(ctx context.Context, resp *http.Response) error {
	body := resp.Body
	if !isStream(resp) {
		defer body.Close()
		var whole frame
		if _, err := io.Copy(&whole, body); err != nil {
			return err
		}
		var sifted bytes.Buffer
		if writeEvents(&sifted, whole); sifted.Len() == 0 {
			return fmt.Errorf("its answer is not an MCP message: %.300q", whole.text)
		}
		resp.Body = io.NopCloser(&sifted)
		resp.Header.Set("Content-Type", "text/event-stream")
		return nil
	}
	sifted, out := io.Pipe()
	resp.Body = sifted
	context.AfterFunc(ctx, func() { out.Close() })
	go func() {
		defer out.Close()
		defer body.Close()
		for e := range events(body) {
			if e.name == "message" {
				writeEvents(out, e.data)
			}
			if _, err := io.WriteString(out, e.resume+"\n"); err != nil {
				return
			}
		}
	}()
	return nil
}

func writeEvents(w io.Writer, f frame) {
	for _, msg := range f.decode() {
		text, _ := jsonrpc.EncodeMessage(msg) // it was decoded from JSON
		fmt.Fprintf(w, "data: %s\n\n", text)
	}
}
