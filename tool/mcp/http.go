package mcp

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"maps"
	"mime"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/pawl/pawl/internal/clip"
)

const (
	refusalBytes = 1 << 20         // of the body of a 4xx
	asideTime    = 5 * time.Second // for a request that nobody asked for: a probe, or the end of a session
)

// An httpWire is what the two transports over HTTP share.
type httpWire struct {
	conn     *connection
	endpoint *url.URL
}

func newHTTPWire(c *connection) httpWire {
	endpoint, _ := url.Parse(c.link.server.URL) // Server.check has parsed it
	return httpWire{c, endpoint}
}

// A post is one HTTP request with a message, and what came of it.
type post struct {
	*exchange
	status  int
	refusal []byte // the body, if the status is 4xx
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

// client returns a client that adds the server's headers, and those of the
// session. It records in p what became of a POST.
func (w *httpWire) client(p *post, session http.Header) *http.Client {
	server := &w.conn.link.server
	client := *cmp.Or(server.HTTPClient, &http.Client{})
	next := cmp.Or(client.Transport, http.DefaultTransport)
	client.Transport = roundTripper(func(req *http.Request) (*http.Response, error) {
		req = req.Clone(req.Context())
		maps.Copy(req.Header, session)
		if req.URL.Scheme == w.endpoint.Scheme && req.URL.Host == w.endpoint.Host { // not after a redirect elsewhere
			for name, value := range server.Headers {
				req.Header.Set(name, value)
			}
		}
		resp, err := next.RoundTrip(req)
		if req.Method == http.MethodPost {
			p.record(resp, err)
			w.conn.status.Store(int64(p.status))
		}
		return resp, err
	})
	return &client
}

func (p *post) record(resp *http.Response, err error) {
	if p.status = 0; err == nil {
		p.status = resp.StatusCode
	}
	switch op, _ := errors.AsType[*net.OpError](err); {
	case op != nil && op.Op == "dial":
	case p.status == http.StatusTemporaryRedirect || p.status == http.StatusPermanentRedirect:
	case p.status/100 == 4:
		p.refusal, _ = io.ReadAll(io.LimitReader(resp.Body, refusalBytes)) // the status says enough
		resp.Body.Close()
		resp.Body = http.NoBody
	default:
		p.sent.Store(true)
	}
}

var (
	namesSession = regexp.MustCompile(`(?i)session`)
	saysNoMore   = regexp.MustCompile(`(?i)^\s*(404 )?(page )?(not found)?\s*$`) // than its status
)

func mayEndSession(status int) bool {
	return status == http.StatusBadRequest || status == http.StatusNotFound
}

// failed ends a request whose POST failed. If it named a session, probe returns
// the status that another request in that session gets.
//
// Servers say that a session has ended with a 400 or a 404, but they also refuse
// a call that they have run in that way. So a call may be sent again only after
// the 404 that the protocol prescribes, or if the probe is refused too. A refusal
// with the call's own id is its answer, unless it also speaks of the session.
func (w *httpWire) failed(id jsonrpc.ID, p *post, err error, probe func() int) {
	if p.status/100 != 4 {
		w.conn.fail(id, err)
		return
	}
	msg, _ := jsonrpc.DecodeMessage(p.refusal)
	answer, answered := msg.(*jsonrpc.Response)
	answered = answered && answer.ID == id
	ofSession := namesSession.Match(p.refusal) || p.status == http.StatusNotFound && saysNoMore.Match(p.refusal)
	prescribed := p.status == http.StatusNotFound && ofSession && !answered
	gone := probe != nil && p.call != nil && mayEndSession(p.status) && (prescribed || mayEndSession(probe()))
	p.gone.Store(gone)
	p.declined.Store(!gone)
	if answered && (!gone || !ofSession || answer.Error == nil) {
		w.conn.receive(answer, nil)
		return
	}
	reason := fmt.Sprint(p.status, " ", http.StatusText(p.status))
	if body := strings.Join(strings.Fields(string(p.refusal)), " "); body != "" && !strings.HasPrefix(body, "<") { // not a web page
		reason += ": " + clip.Head(body, 300)
	}
	w.conn.fail(id, errors.New(reason))
}

// post sends a message whose answer, if it has one, is not read here.
func (w *httpWire) post(ctx context.Context, address string, session http.Header, msg jsonrpc.Message, p *post) error {
	text, err := jsonrpc.EncodeMessage(msg)
	if err != nil {
		return err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(text))
	if err != nil {
		return err
	}
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("Accept", "application/json, text/event-stream")
	resp, err := w.client(p, session).Do(req)
	if err != nil {
		return err
	}
	resp.Body.Close()
	if resp.StatusCode/100 != 2 {
		return errors.New(resp.Status)
	}
	return nil
}

// probe returns the status of a harmless request, or zero. It lists the tools,
// because a server that does not know ping would refuse that in a live session.
func (w *httpWire) probe(address string, session http.Header) int {
	ctx, cancel := context.WithTimeout(w.conn.life, asideTime)
	defer cancel()
	id, _ := jsonrpc.MakeID(rand.Text())
	p := &post{exchange: &exchange{}}
	_ = w.post(ctx, address, session, &jsonrpc.Request{ID: id, Method: "tools/list", Params: []byte("{}")}, p) // only the status matters
	return p.status
}

// stream opens a stream of events at the endpoint, which ends with ctx. It also
// returns the status, if there was a response.
func (w *httpWire) stream(ctx context.Context, session http.Header) (io.ReadCloser, int, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, w.endpoint.String(), nil)
	if err != nil {
		return nil, 0, err
	}
	req.Header.Set("Accept", "text/event-stream")
	resp, err := w.client(nil, session).Do(req)
	if err != nil {
		return nil, 0, err
	}
	if resp.StatusCode != http.StatusOK || !isStream(resp) {
		resp.Body.Close()
		return nil, resp.StatusCode, fmt.Errorf("it gave no stream of events (%s)", resp.Status)
	}
	return resp.Body, resp.StatusCode, nil
}

func isStream(resp *http.Response) bool { return mediaType(resp) == "text/event-stream" }

func mediaType(resp *http.Response) string {
	kind, _, _ := mime.ParseMediaType(resp.Header.Get("Content-Type"))
	return kind
}

// explain leaves out the URL's query, which often holds a key.
func (w *httpWire) explain(err error) error {
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return fmt.Errorf(`%w; check that it is running at %s`, failed.Err, w.endpoint.Host)
	}
	if query := w.endpoint.RawQuery; query != "" && strings.Contains(err.Error(), query) {
		err = errors.New(strings.ReplaceAll(err.Error(), query, "..."))
	}
	switch w.conn.status.Load() {
	case http.StatusUnauthorized, http.StatusForbidden:
		return fmt.Errorf(`%w; check the credentials in its "headers"`, err)
	case http.StatusNotFound, http.StatusMethodNotAllowed:
		return fmt.Errorf(`%w; check that its "url" is an MCP endpoint, which often ends in /mcp, or in /sse for the type "sse"`, err)
	}
	return err
}
