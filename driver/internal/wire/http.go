package wire

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/pawl/pawl/driver/internal/gate"
	"github.com/pawl/pawl/driver/internal/jsontree"
	"github.com/pawl/pawl/internal/clip"
	"github.com/pawl/pawl/snapshot"
)

const (
	maxErrorBody = 256 << 10
	maxMessage   = 2000
	minSecret    = 6 // hiding anything shorter would garble messages

	// After a reply's last event, this long is spent waiting for the end of the
	// body, so that the connection can be used again.
	drainTime = 50 * time.Millisecond
)

var (
	errIdle    = errors.New("idle")
	secretName = regexp.MustCompile(`(?i)key|auth|token|secret|sig|cookie|password`)
	versioned  = regexp.MustCompile(`/v\d+(alpha|beta)?\d*$|/publishers/`)
	headerName = regexp.MustCompile("^[\\w!#$%&'*+.^`|~-]+$")
)

type endpoint struct {
	url         *url.URL
	header      http.Header
	client      *http.Client
	idle        time.Duration
	keyVariable string
	secrets     []string
}

func newEndpoint(o Options, p Protocol) (endpoint, error) {
	e := endpoint{client: o.Client, idle: o.IdleTimeout, keyVariable: o.keyVariable}
	base, err := url.Parse(cmp.Or(o.BaseURL, p.DefaultURL))
	if err != nil || base.Host == "" || base.Scheme != "http" && base.Scheme != "https" {
		return e, permanent("the base URL is not an http or https address: give one like %s", p.DefaultURL)
	}
	path, query, _ := strings.Cut(p.Path, "?")
	e.url = base
	if e.url.Path = strings.TrimRight(base.Path, "/"); !versioned.MatchString(e.url.Path) {
		path = p.Version + path
	}
	e.url.Path, e.url.RawPath = e.url.Path+path, ""
	e.url.RawQuery = strings.Trim(query+"&"+base.RawQuery, "&")

	e.header = http.Header{"Content-Type": {"application/json"}, "Accept": {"text/event-stream"}, "User-Agent": {"pawl"}}
	maps.Copy(e.header, p.Header)
	if o.Key != "" && p.KeyHeader == "Authorization" {
		e.header.Set(p.KeyHeader, "Bearer "+o.Key)
	} else {
		e.header.Set(p.KeyHeader, o.Key)
	}
	maps.Copy(e.header, o.Header)
	maps.DeleteFunc(e.header, func(_ string, values []string) bool { return values[0] == "" })
	for name, values := range e.header {
		if !headerName.MatchString(name) || strings.ContainsFunc(values[0], func(c rune) bool { return c < ' ' || c == 0x7f }) {
			return e, permanent("the header %q has a character that HTTP forbids: check the key and the headers", name)
		}
	}
	e.secrets = slices.Concat(secrets(e.header), secrets(e.url.Query()))
	if password, _ := base.User.Password(); len(password) >= minSecret {
		e.secrets = append(e.secrets, password)
	}

	vendor := strings.HasPrefix(p.DefaultURL+"/", "https://"+base.Host+"/")
	if vendor && o.Client == nil && len(e.secrets) == 0 && o.Key == "" {
		return e, permanent("no API key for %s: set %s, or give the base URL of a server that needs none", p.Name, o.keyVariable)
	}
	return e, nil
}

// account tells apart those whom a provider limits apart: by address and key, and by
// the client if its transport is the host's own, which may sign or redirect requests.
func (e *endpoint) account(key string) string {
	var signer *http.Client
	if e.client != nil && e.client.Transport != nil {
		if _, plain := e.client.Transport.(*http.Transport); !plain {
			signer = e.client
		}
	}
	return fmt.Sprintf("%s %q %q %p", e.url, key, slices.Sorted(slices.Values(e.secrets)), signer)
}

func secrets(fields map[string][]string) (found []string) {
	for name, values := range fields {
		if len(values) == 0 {
			continue
		}
		// The last word leaves out a scheme such as "Bearer".
		if secret := values[0][strings.LastIndexByte(values[0], ' ')+1:]; len(secret) >= minSecret && secretName.MatchString(name) {
			found = append(found, secret)
		}
	}
	return found
}

// exchange sends a request, and then sends it again for as long as d asks to
// resume the reply.
func (e *endpoint) exchange(ctx context.Context, body net.Buffers, s *Stream, d Decoder) error {
	for next := body; ; {
		if err := e.post(ctx, next, s, d); err != nil || s.Resume == nil {
			return err
		}
		added := jsontree.Append(nil, s.Resume)
		added[len(added)-1] = ','
		next, s.Resume = append(net.Buffers{added, body[0][len("{"):]}, body[1:]...), nil
	}
}

// post sends a request and feeds the reply to d.
func (e *endpoint) post(ctx context.Context, body net.Buffers, s *Stream, d Decoder) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watched := &watchedBody{limit: e.idle, timer: time.AfterFunc(time.Hour, func() { cancel(errIdle) })}
	defer watched.timer.Stop()

	watched.arm()
	resp, err := e.send(ctx, body)
	if err != nil {
		return e.broken(ctx, "cannot reach", err)
	}
	defer resp.Body.Close()
	watched.body, s.header = resp.Body, resp.Header

	if resp.StatusCode/100 != 2 {
		return s.classify(resp.StatusCode, ErrorBody(watched))
	}
	if err := s.read(ctx, watched, d); err != nil {
		return e.broken(ctx, "lost the connection to", err)
	}
	watched.timer.Reset(drainTime)
	_, _ = io.CopyN(io.Discard, resp.Body, maxErrorBody)
	return nil
}

// ErrorBody reads as much of an error's body as is of use.
func ErrorBody(body io.Reader) []byte {
	text, _ := io.ReadAll(io.LimitReader(body, maxErrorBody)) // the status says enough if this fails
	return text
}

// send moves to another connection if a used one fails at once: the server had
// closed it without a word, as llama.cpp does after each stream.
func (e *endpoint) send(ctx context.Context, body net.Buffers) (*http.Response, error) {
	const maxStale, atOnce = 3, time.Second
	var reused atomic.Bool
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(c httptrace.GotConnInfo) { reused.Store(c.Reused) }})
	for stale, start := 0, time.Now(); ; stale++ {
		resp, err := cmp.Or(e.client, defaultClient()).Do(e.request(ctx, body))
		if err == nil || !reused.Swap(false) || stale == maxStale || time.Since(start) > atOnce || ctx.Err() != nil {
			return resp, err
		}
	}
}

func (e *endpoint) request(ctx context.Context, body net.Buffers) *http.Request {
	open := func() (io.ReadCloser, error) {
		pieces := slices.Clone(body) // reading consumes them
		return io.NopCloser(&pieces), nil
	}
	address := *e.url
	req := &http.Request{Method: http.MethodPost, URL: &address, Host: e.header.Get("Host"), Header: e.header.Clone(), GetBody: open}
	req.Body, _ = open()
	for _, piece := range body {
		req.ContentLength += int64(len(piece))
	}
	return req.WithContext(ctx)
}

// broken classifies an error of the connection. A Failure passes through.
func (e *endpoint) broken(ctx context.Context, what string, err error) error {
	if f, ok := errors.AsType[snapshot.Failure](err); ok {
		return f
	}
	if errors.Is(context.Cause(ctx), errIdle) {
		return transient("%s sent nothing for %v: raise the idle timeout if the model is that slow", e.url.Host, e.idle)
	}
	return ConnectionFailure(what+" "+e.url.Host, err)
}

// ConnectionFailure classifies an error of a connection, and says what it meant.
func ConnectionFailure(what string, err error) error {
	if u, ok := errors.AsType[*url.Error](err); ok {
		err = u.Err // without the URL, which may hold a key
	}
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted || errors.Is(err, http.ErrSchemeMismatch) {
		return permanent("%s: %v: check the base URL", what, err)
	}
	if isShortage(err) {
		return gate.Shortage{Failure: transient("%s: %v: this machine is short of files or ports", what, err)}
	}
	return transient("%s: %v: check the base URL and that the server is up", what, err)
}

// isShortage reports whether a connection failed for lack of something on this machine.
// It goes by the words, because a failed look-up of a name keeps no more of its cause.
func isShortage(err error) bool {
	says := func(errno syscall.Errno) bool { return strings.Contains(err.Error(), errno.Error()) }
	if op, ok := errors.AsType[*net.OpError](err); ok && says(syscall.EADDRNOTAVAIL) {
		to, _ := op.Addr.(*net.TCPAddr)
		return to == nil || to.IP.To4() != nil // a machine without IPv6 says the same, for ever
	}
	return says(syscall.EMFILE) || says(syscall.ENFILE) || says(syscall.ENOBUFS)
}

// publish makes a failure fit to be stored and shown: one short line, with the
// request id and without secrets.
func (e *endpoint) publish(f snapshot.Failure, s *Stream) snapshot.Failure {
	for _, name := range []string{"X-Request-Id", "Request-Id", "Apim-Request-Id", "X-Amzn-Requestid", "X-Goog-Request-Id"} {
		f.RequestID = cmp.Or(f.RequestID, s.header.Get(name))
	}
	for _, text := range []*string{&f.Message, &f.RequestID} {
		for _, secret := range e.secrets {
			*text = strings.ReplaceAll(*text, secret, "[redacted]")
		}
		*text = strings.Join(strings.Fields(clip.Head(*text, maxMessage)), " ")
	}
	if f.Status == http.StatusUnauthorized {
		f.Message += "; check " + strings.TrimPrefix(e.keyVariable+" or the key that was given", " or ")
	}
	return f
}

// Classify returns the failure that body reports, for a request that was sent by
// another package's driver.
func Classify(req snapshot.Request, resp *http.Response, body []byte) snapshot.Failure {
	s := &Stream{header: resp.Header}
	for turn := range req.Turns.All() {
		for b := range turn.Blocks.All() {
			s.Request.HasFiles = s.Request.HasFiles || b.Type == snapshot.BlockFile || b.Files.Len() > 0
		}
	}
	var e endpoint
	if sent := resp.Request; sent != nil && sent.URL != nil {
		e.secrets = slices.Concat(secrets(sent.Header), secrets(sent.URL.Query()))
	}
	if resp.StatusCode/100 == 2 {
		return e.publish(s.classify(0, body), s)
	}
	return e.publish(s.classify(resp.StatusCode, body), s)
}

// A watchedBody runs its timer only while it waits for the server, so that a
// slow consumer is not mistaken for a silent provider.
type watchedBody struct {
	body  io.Reader
	timer *time.Timer
	limit time.Duration
}

func (w *watchedBody) arm() {
	if w.limit > 0 {
		w.timer.Reset(w.limit)
	} else {
		w.timer.Stop()
	}
}

func (w *watchedBody) Read(p []byte) (int, error) {
	w.arm()
	defer w.timer.Stop()
	return w.body.Read(p)
}
