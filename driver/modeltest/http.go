package modeltest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/pawl/pawl/driver"
	"github.com/pawl/pawl/snapshot"
)

// A Protocol is what [RunHTTP] needs to know of a driver and its provider.
type Protocol struct {
	// Open returns a model that sends its requests to a server on loopback.
	Open func(baseURL, key string) driver.Model

	// Encode returns the body of the response in which the provider streams a reply.
	Encode func(Reply) string

	// ContentType is the content type of that response. The default is "text/event-stream".
	ContentType string

	// Error returns the body of an error. The default is
	// {"error": {"message": message}}.
	Error func(status int, message string) string
}

// RunHTTP is [Run] for a model that speaks HTTP. It also checks what the model
// sends, and what it makes of errors and of connections that break or stall.
func RunHTTP(t *testing.T, p Protocol) {
	Run(t, func(t *testing.T, reply Reply) driver.Model {
		s := newServer(t, p)
		s.send(p.Encode(reply), nil)
		return s.model
	})
	for _, rule := range httpRules {
		t.Run(rule.name, func(t *testing.T) {
			if err := rule.check(t.Context(), newServer(t, p)); err != nil {
				t.Error(err)
			}
		})
	}
}

const key = "not-a-real-key-0123456789"

// A server plays the provider for one model.
type server struct {
	Protocol
	model driver.Model

	mu       sync.Mutex
	answer   http.HandlerFunc
	requests []string // the bodies that answer has had
}

func newServer(t *testing.T, p Protocol) *server {
	s := &server{Protocol: p}
	if s.ContentType == "" {
		s.ContentType = "text/event-stream"
	}
	if s.Error == nil {
		s.Error = func(_ int, message string) string { return fmt.Sprintf(`{"error":{"message":%q}}`, message) }
	}
	listener := httptest.NewServer(s)
	t.Cleanup(listener.Close)
	t.Cleanup(listener.CloseClientConnections)
	s.model = p.Open(listener.URL, key)
	return s
}

func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body) // a short one fails the checks on requests
	s.mu.Lock()
	answer := s.answer
	s.requests = append(s.requests, string(body))
	s.mu.Unlock()
	answer(w, r)
}

func (s *server) handle(answer http.HandlerFunc) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.answer, s.requests = answer, nil
}

func (s *server) received() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.requests
}

// send answers each request with body, and then calls after if it is not nil.
func (s *server) send(body string, after func(*http.Request)) {
	s.handle(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", s.ContentType)
		_, _ = io.WriteString(w, body)
		if after != nil {
			_ = http.NewResponseController(w).Flush()
			after(r)
		}
	})
}

type httpRule struct {
	name  string
	check func(context.Context, *server) error
}

var httpRules = []httpRule{
	{"Request", checkRequest},
	{"Errors", checkErrors},
	{"Cut", checkCut},
	{"Dropped", checkDropped},
	{"Stalled", checkStalled},
}

// checkRequest sends one session's turns in two versions, as a wrapper may.
func checkRequest(ctx context.Context, s *server) error {
	for _, version := range []string{"first version", "other version"} {
		s.send(s.Encode(words), nil)
		turns := append(round(`{"city":"Bergen"}`, snapshot.OutcomeSuccess, "Rainy"), foreign()...)
		turns[0] = user(version)
		if err := stream(ctx, s.model, request(turns...), nil).is(words); err != nil {
			return err
		}
		sent := strings.Join(s.received(), "\n")
		for _, part := range []string{version, system, weather.Description, "Bergen", "Rainy"} {
			if !strings.Contains(sent, part) {
				return fmt.Errorf("%q was passed, but not sent in %s", part, sent)
			}
		}
		if strings.Contains(sent, foreignData) {
			return fmt.Errorf("another provider's data was sent in %s", sent)
		}
	}
	return nil
}

func checkErrors(ctx context.Context, s *server) error {
	for status, want := range map[int]snapshot.FailureKind{
		http.StatusBadRequest: snapshot.FailurePermanent, http.StatusUnauthorized: snapshot.FailurePermanent,
		http.StatusNotFound: snapshot.FailurePermanent, http.StatusRequestEntityTooLarge: snapshot.FailureOverflow,
		http.StatusTooManyRequests: snapshot.FailureTransient, http.StatusInternalServerError: snapshot.FailureTransient,
		http.StatusServiceUnavailable: snapshot.FailureTransient,
	} {
		const message = "No luck with"
		s.handle(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			w.Header().Set("Retry-After", "7")
			w.WriteHeader(status)
			_, _ = io.WriteString(w, s.Error(status, message+" "+key))
		})
		r := stream(ctx, s.model, question(), nil)
		switch f, _ := errors.AsType[snapshot.Failure](r.err); {
		case r.misuse != nil:
			return r.misuse
		case r.kind() != want:
			return fmt.Errorf("status %d gave a failure of kind %q, want %q: %w", status, r.kind(), want, r.err)
		case len(s.received()) != 1:
			return fmt.Errorf("status %d led to %d requests, but only Step may retry", status, len(s.received()))
		case want == snapshot.FailureTransient && f.RetryAfter != 7*time.Second:
			return fmt.Errorf("status %d with Retry-After: 7 gave a delay of %v", status, f.RetryAfter)
		case !strings.Contains(r.err.Error(), message) || strings.Contains(r.err.Error(), key):
			return fmt.Errorf("an error is stored, so it must have the provider's message and not the key: %w", r.err)
		}
	}
	return nil
}

// checkCut ends the body at each byte. The result must be a transient failure,
// or else the whole reply.
func checkCut(ctx context.Context, s *server) error {
	reply := Reply{Text: calls.Text, Calls: calls.Calls[:2], Finish: calls.Finish}
	body := s.Encode(reply)
	for cut := range len(body) {
		s.send(body[:cut], nil)
		r := stream(ctx, s.model, question(), nil)
		if err := r.is(reply); err != nil && (r.misuse != nil || r.kind() != snapshot.FailureTransient) {
			return fmt.Errorf("a reply that ends after %q must be a transient failure: %w", body[:cut], err)
		}
	}
	return nil
}

func checkDropped(ctx context.Context, s *server) error {
	body := s.Encode(words)
	for _, prepare := range []func(){
		func() { s.handle(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }) },
		func() { s.send(body[:len(body)/3], func(*http.Request) { panic(http.ErrAbortHandler) }) },
	} {
		prepare()
		if r := stream(ctx, s.model, question(), nil); r.misuse != nil || r.kind() != snapshot.FailureTransient {
			return errors.Join(errors.New("a lost connection must be a transient failure"), r.misuse, r.err)
		}
	}
	return nil
}

// checkStalled stops in the middle of a long reply, and cancels at the first delta.
func checkStalled(ctx context.Context, s *server) error {
	body := s.Encode(Reply{Text: strings.SplitAfter(strings.Repeat("word ", 100), " "), Finish: snapshot.FinishStop})
	closed := make(chan struct{})
	noteClosed := sync.OnceFunc(func() { close(closed) })
	s.send(body[:len(body)/2], func(r *http.Request) {
		<-r.Context().Done()
		noteClosed()
	})
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	if r := stream(ctx, s.model, question(), cancel); r.misuse != nil || r.err == nil {
		return errors.Join(errors.New("a model must emit text as it arrives, and fail once its context ends"), r.misuse)
	}
	select {
	case <-closed:
		return nil
	case <-time.After(patience):
		return errors.New("the connection stayed open after the context had ended")
	}
}
