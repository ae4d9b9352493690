package server

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"mime"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/internal/jsonsize"
)

// How long a client may take to send a body, or to take a piece of a response.
const (
	readTimeout  = 30 * time.Second
	writeTimeout = 30 * time.Second
)

// trustedLength is the most memory that a Content-Length alone can have set aside.
const trustedLength = 64 << 20

// An exchange is one request and its response.
type exchange struct {
	handler *Handler
	w       http.ResponseWriter
	r       *http.Request
	ctx     context.Context

	caller  Caller
	agent   *pawl.Agent // in the caller's namespace
	session *pawl.Session
	skipped []string // the sessions that a list could not read

	buffered, decoding int64 // what it holds of the handler's capacity
}

func (x *exchange) identify() (err error) {
	if x.caller, err = x.handler.opts.Identify(x.r); err != nil {
		x.w.Header().Set("WWW-Authenticate", "Bearer")
		return refuse(http.StatusUnauthorized, "unauthenticated", "the request's credentials are missing or wrong")
	}
	x.agent = x.handler.agent.In(x.caller.Namespace)
	return nil
}

func (x *exchange) may(action Action, session string) bool {
	return x.handler.opts.Allow(x.ctx, x.caller, action, session)
}

func (x *exchange) need(action Action, session string) error {
	if !x.may(action, session) {
		return refuse(http.StatusForbidden, "forbidden", "the caller may not %s here", action)
	}
	if !x.meant(action, session) {
		return refuse(http.StatusForbidden, "forbidden", "the caller may not %s here, unless the host's Allow refuses the actions that it does not know", action)
	}
	return nil
}

// open names the session that the request is about.
func (x *exchange) open(session string, action Action) error {
	if action != List && action != Usage {
		x.session = x.agent.Session(session)
	}
	return x.need(action, session)
}

func (x *exchange) noRoute(methods []string) error {
	if methods == nil {
		return refuse(http.StatusNotFound, "not_found", "there is no route %.200q", x.r.URL.Path)
	}
	x.w.Header().Set("Allow", strings.Join(methods, ", "))
	return refuse(http.StatusMethodNotAllowed, "invalid", "this route takes %s", strings.Join(methods, " or "))
}

func (x *exchange) isJSON() bool {
	kind, _, _ := mime.ParseMediaType(x.r.Header.Get("Content-Type"))
	return kind == "application/json"
}

// notFromAForm guards a command that needs no body, and whose path can be guessed. It refuses
// what a browser lets any site send with a visitor's cookies, and without a preflight.
func (x *exchange) notFromAForm() error {
	scheme, _, _ := strings.Cut(x.r.Header.Get("Authorization"), " ")
	if x.isJSON() || strings.EqualFold(scheme, "Bearer") || slices.Contains(x.handler.opts.CORS, x.r.Header.Get("Origin")) ||
		new(http.CrossOriginProtection).Check(x.r) == nil {
		return nil
	}
	return refuse(http.StatusUnsupportedMediaType, "invalid", "from another origin, send Content-Type: application/json")
}

// body reads the request's JSON text. Requiring its media type keeps another
// site's form from posting with a visitor's cookies.
func (x *exchange) body() ([]byte, error) {
	limit := x.handler.opts.MaxBodyBytes
	tooLarge := func() error {
		return refuse(http.StatusRequestEntityTooLarge, "too_large", "the body is longer than %d bytes", limit)
	}
	if x.r.ContentLength > limit {
		return nil, tooLarge()
	}
	if !x.isJSON() {
		return nil, refuse(http.StatusUnsupportedMediaType, "invalid", "send a body with Content-Type: application/json")
	}
	control := http.NewResponseController(x.w)
	_ = control.SetReadDeadline(time.Now().Add(readTimeout)) // not every writer has deadlines
	text, err := x.readBody(limit)
	_, refused := errors.AsType[problem](err)
	switch _, over := errors.AsType[*http.MaxBytesError](err); {
	case refused:
		return nil, err
	case over:
		return nil, tooLarge()
	case errors.Is(err, os.ErrDeadlineExceeded):
		return nil, refuse(http.StatusRequestTimeout, "invalid", "the body did not arrive within %v", readTimeout)
	case err != nil:
		return nil, invalid("the body was cut short")
	case !utf8.Valid(text):
		return nil, invalid("the body is not UTF-8")
	}
	if err := jsonsize.Check(text, bodyLevels, bodyElements); errors.Is(err, jsonsize.ErrDeep) {
		return nil, invalid("the body is malformed: %v", err)
	} else if err != nil {
		return nil, refuse(http.StatusRequestEntityTooLarge, "too_large", "the body is refused: %v", err)
	}
	_ = control.SetReadDeadline(time.Time{})
	return text, x.awaitDecoding(int64(len(text)))
}

// readBody reads the body, if it is small or the server has room for it.
func (x *exchange) readBody(limit int64) ([]byte, error) {
	body := http.MaxBytesReader(x.w, x.r.Body, limit)
	start, err := io.ReadAll(io.LimitReader(body, smallBytes+1))
	if err != nil || len(start) <= smallBytes {
		return start, err
	}
	size := x.r.ContentLength
	if size < int64(len(start)) { // it is unknown, or a middleware has unpacked the body
		size = limit
	}
	if err := x.takeBuffer(size); err != nil {
		return nil, err
	}
	text := bytes.NewBuffer(append(make([]byte, 0, min(max(x.r.ContentLength, 0), trustedLength)+bytes.MinRead), start...))
	_, err = text.ReadFrom(body)
	return text.Bytes(), err
}

// decode reads the body into v. If strict, it refuses fields that v lacks.
func (x *exchange) decode(v any, strict bool) error {
	text, err := x.body()
	if err != nil {
		return err
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	if strict {
		decoder.DisallowUnknownFields()
	}
	err = decoder.Decode(v)
	switch mismatch, _ := errors.AsType[*json.UnmarshalTypeError](err); {
	case !bytes.HasPrefix(bytes.TrimSpace(text), []byte("{")):
		return invalid("the body must be a JSON object")
	case mismatch != nil:
		return invalid("the field %.100q cannot be a JSON %.40s", mismatch.Field[strings.LastIndex(mismatch.Field, ".")+1:], mismatch.Value)
	case err != nil:
		return invalid("the body is malformed: %.200s", strings.TrimPrefix(err.Error(), "json: "))
	case len(bytes.TrimSpace(text[decoder.InputOffset():])) > 0:
		return invalid("the body has more after its JSON object")
	}
	return nil
}

// number reads a query parameter.
func (x *exchange) number(name string, otherwise, least, most int) (int, error) {
	text := x.r.URL.Query().Get(name)
	if text == "" {
		return otherwise, nil
	}
	n, err := strconv.Atoi(text)
	if err != nil || n < least || n > most {
		return 0, invalid("%s must be a whole number from %d to %d", name, least, most)
	}
	return n, nil
}

func (x *exchange) respond(status int, v any) error {
	text, err := json.Marshal(v)
	if err != nil {
		return err
	}
	x.releaseBuffers() // those of the body
	if err := x.takeBuffer(int64(len(text))); err != nil {
		return err
	}
	x.w.Header().Set("Content-Type", "application/json")
	x.w.WriteHeader(status)
	_ = x.write(append(text, '\n')) // the client has gone
	return nil
}

// write gives up on a client that stops reading, but not on one that is slow.
func (x *exchange) write(data []byte) error {
	const piece = 64 << 10
	for control := http.NewResponseController(x.w); len(data) > 0; data = data[min(len(data), piece):] {
		_ = control.SetWriteDeadline(time.Now().Add(writeTimeout))         // not every writer has deadlines
		if _, err := x.w.Write(data[:min(len(data), piece)]); err != nil { //nolint:gosec // JSON or events, never HTML
			return err
		}
	}
	return nil
}
