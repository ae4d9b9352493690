package server_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/driver/script"
	"github.com/pawl/pawl/server"
	"github.com/pawl/pawl/snapshot"
)

func openHandler(agent *pawl.Agent) *server.Handler {
	return server.New(agent, server.Options{
		Identify: func(*http.Request) (server.Caller, error) { return server.Caller{}, nil },
		Allow:    func(context.Context, server.Caller, server.Action, string) bool { return true },
	})
}

func TestRefusalsForCapacitySayWhenToTryAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) { // whose clock begins at midnight
		reply := script.Reply{Text: "Hi", Usage: snapshot.Usage{Output: snapshot.Figure{Value: 100, Provenance: snapshot.Reported}}}
		model := script.New(reply)
		model.Pace = time.Second
		agent := pawl.New(model, pawl.MaxRuns(1), pawl.MaxQueued(1),
			pawl.Quotas(func(context.Context, string, string) (pawl.Quota, pawl.Quota, error) {
				return pawl.Quota{Tokens: 100}, pawl.Quota{}, nil
			}))
		defer agent.Close(t.Context())
		submit := func(session string, status int, kind, after string) {
			t.Helper()
			req, resp := httptest.NewRequest(http.MethodPost, "/v1/sessions/"+session+"/runs", strings.NewReader(`{"text":"hi"}`)), httptest.NewRecorder()
			req.Header.Set("Content-Type", "application/json")
			openHandler(agent).ServeHTTP(resp, req)
			if resp.Code != status || !strings.Contains(resp.Body.String(), kind) || resp.Header().Get("Retry-After") != after {
				t.Errorf("session %s got %d, %v and %s", session, resp.Code, resp.Header(), resp.Body)
			}
		}
		submit("runs", http.StatusAccepted, "", "")
		submit("waits", http.StatusAccepted, "", "")
		submit("more", http.StatusServiceUnavailable, `"overloaded"`, "1")
		<-time.After(23 * time.Hour)
		submit("more", http.StatusTooManyRequests, `"quota"`, "3601")
	})
}

// A deadlined recorder remembers its deadline for writing.
type deadlined struct {
	*httptest.ResponseRecorder
	deadline time.Time
}

func (d *deadlined) SetWriteDeadline(at time.Time) error {
	d.deadline = at
	return nil
}

func TestAnHTTP2StreamHasNoDeadlineBetweenWrites(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		agent := pawl.New(actor{})
		defer agent.Close(t.Context())
		if _, err := agent.Session("s").Submit(t.Context(), pawl.Input{Text: "hi"}); err != nil {
			t.Fatal(err)
		}
		req, resp := httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/v1/sessions/s/events", nil), &deadlined{ResponseRecorder: httptest.NewRecorder()}
		req.ProtoMajor = 2
		go openHandler(agent).ServeHTTP(resp, req)
		if synctest.Wait(); resp.Body.Len() == 0 || !resp.deadline.IsZero() {
			t.Errorf("after %d bytes the deadline is %v", resp.Body.Len(), resp.deadline)
		}
	})
}
