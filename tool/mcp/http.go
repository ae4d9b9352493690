package mcp

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

// An httpWire is the SDK's streamable transport over a round tripper that adds
// the server's headers and records what became of each request.
type httpWire struct {
	sdk.StreamableClientTransport
	endpoint *url.URL
	headers  map[string]string
	next     http.RoundTripper
	status   atomic.Int64 // of the latest POST
}

func newHTTPWire(server Server) *httpWire {
	client := *cmp.Or(server.HTTPClient, &http.Client{})
	w := &httpWire{headers: server.Headers, next: cmp.Or(client.Transport, http.DefaultTransport)}
	w.endpoint, _ = url.Parse(server.URL) // Server.check has parsed it
	client.Transport = w
	w.Endpoint, w.HTTPClient = server.URL, &client
	w.MaxRetries = 2              // at resuming a broken stream; the default waits for a dead server for too long
	w.DisableStandaloneSSE = true // progress comes on the call's own stream
	return w
}

func (w *httpWire) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.URL.Scheme == w.endpoint.Scheme && req.URL.Host == w.endpoint.Host { // not after a redirect elsewhere
		req = req.Clone(req.Context())
		for name, value := range w.headers {
			req.Header.Set(name, value)
		}
	}
	resp, err := w.next.RoundTrip(req)
	if req.Method != http.MethodPost {
		return resp, err
	}
	status := 0
	if err == nil {
		status = resp.StatusCode
	}
	w.status.Store(int64(status))
	d := deliveryOf(req.Context())
	switch op, _ := errors.AsType[*net.OpError](err); {
	case op != nil && op.Op == "dial":
	case status == http.StatusTemporaryRedirect || status == http.StatusPermanentRedirect:
	case status == http.StatusBadRequest || status == http.StatusNotFound: // how servers say that a session has ended
	case status/100 == 4:
		d.declined.Store(true)
	default:
		d.sent.Store(true)
	}
	return resp, err
}

// explain leaves out the URL's query, which often holds a key.
func (w *httpWire) explain(err error) error {
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return fmt.Errorf(`%w; check that it is running at %s`, failed.Err, w.endpoint.Host)
	}
	if query := w.endpoint.RawQuery; query != "" && strings.Contains(err.Error(), query) {
		err = errors.New(strings.ReplaceAll(err.Error(), query, "..."))
	}
	switch w.status.Load() {
	case http.StatusUnauthorized, http.StatusForbidden:
		return fmt.Errorf(`%w; check the credentials in its "headers"`, err)
	case http.StatusNotFound, http.StatusMethodNotAllowed:
		return fmt.Errorf(`%w; check that its "url" is a streamable-HTTP endpoint, which often ends in /mcp`, err)
	}
	return err
}

func (w *httpWire) close() {}
