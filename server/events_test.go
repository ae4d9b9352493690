package server_test

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/driver/script"
	"github.com/pawl/pawl/internal/teststore"
	"github.com/pawl/pawl/server"
	"github.com/pawl/pawl/snapshot"
)

func wantStory(t *testing.T, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("the events are\n%q, want\n%q", got, want)
	}
}

func TestEvents(t *testing.T) {
	s := newSite(t)
	run := s.submit("s", "pay")
	es := s.events("/v1/sessions/s/events")
	wantStory(t, es.until("held"), "turn user", "reasoning: They want to pay.", "text: One moment.", "turn assistant")
	paying := make(chan struct{})
	s.paying.Store(&paying)
	s.do(202, "POST /v1/sessions/s/calls/c2/decide", `{"choice":"approve"}`)
	wantStory(t, es.until("progress"))
	close(paying)
	wantStory(t, es.until("run"), "turn tool", "text: Result: success success", "turn assistant", "run settled")

	s.submit("s", "fail")
	wantStory(t, es.until("run"), "turn user", "run faulted")
	wantStory(t, s.events("/v1/sessions/s/events?after=3").until("state"), "text: Result: success success", "turn assistant", "run settled", "turn user", "run faulted")
	wantStory(t, s.events("/v1/sessions/s/events?after=4").until("state"), "turn user", "run faulted")

	body := `{"text":"hi","run":"` + run + `"`
	s.do(202, "POST /v1/sessions/s/revise", body+`,"confirm":"`+s.do(409, "POST /v1/sessions/s/revise", body+"}").at("error.digest")+`"}`)
	wantStory(t, es.until("run"), "reset", "turn user", "text: You said hi", "turn assistant", "run settled")
}

// The second server has a connection of its own to the store, as another
// process would.
func TestResumeOnAnotherServer(t *testing.T) {
	teststore.EachDurable(t, func(t *testing.T, store teststore.Store) {
		first, second := siteOn(t, store.Open(t)), siteOn(t, store.Open(t))
		first.submit("s", "slow")
		es := first.events("/v1/sessions/s/events")
		wantStory(t, es.until("delta"), "turn user", "text: Half ")
		es.body.Close()

		es = second.events("/v1/sessions/s/events", "Last-Event-ID", es.last)
		close(first.gate)
		wantStory(t, es.until("run"), "text: and whole.", "turn assistant", "run settled")

		second.say("s", "hi")
		first.handler.Drain()
		es = first.events("/v1/sessions/s/events", "Last-Event-ID", es.last)
		wantStory(t, es.until(""), "turn user", "text: You said hi", "turn assistant", "run settled")
		wantStory(t, first.events("/v1/sessions/s/events", "Last-Event-ID", es.last).until(""))
	})
}

func TestResumeAfterTheOwnerStops(t *testing.T) {
	store := teststore.New(t, "sqlite")
	first, second := siteOn(t, store.Open(t)), siteOn(t, store.Open(t))
	first.submit("s", "slow")
	es := first.events("/v1/sessions/s/events")
	es.until("delta")
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_ = first.agent.Close(ctx)

	if _, err := second.agent.In("acme").Session("s").Resume(t.Context()); err != nil {
		t.Fatal(err)
	}
	es = second.events("/v1/sessions/s/events", "Last-Event-ID", es.last)
	story := es.until("discard")
	close(second.gate)
	wantStory(t, append(story, es.until("run")...), "discard", "text: Half and whole.", "turn assistant", "run settled")
}

func TestResumeInASessionThatWasMadeAgain(t *testing.T) {
	s := newSite(t)
	run := s.say("s", "old").at("id")
	es := s.events("/v1/sessions/s/events")
	es.until("state")
	if err := s.agent.In("acme").Session("s").Delete(t.Context(), []string{run}); err != nil {
		t.Fatal(err)
	}
	wantStory(t, es.until(""))
	s.say("s", "new")
	wantStory(t, s.events("/v1/sessions/s/events", "Last-Event-ID", es.last).until("run"),
		"reset", "turn user", "text: You said new", "turn assistant", "run settled")
}

func TestDrainEndsStreamsAndWaitsButNotRuns(t *testing.T) {
	s := newSite(t)
	run := s.submit("s", "slow")
	es := s.events("/v1/sessions/s/events")
	es.until("delta")
	s.handler.Drain()
	wantStory(t, es.until(""))
	s.want(s.wait("s", run), "phase", "invoking")
	close(s.gate)
	if result, err := s.agent.In("acme").Session("s").Run(run).Wait(t.Context()); err != nil || result.Text() != "Half and whole." {
		t.Errorf("the run gave %q, %v", result.Text(), err)
	}
}

func TestEventsReachPastACompaction(t *testing.T) {
	s := newSite(t, pawl.Compaction(snapshot.Compaction{KeepTurns: 2}), pawl.Summariser(script.New(script.Say("Short."))))
	var want []string
	for _, text := range []string{"a", "b", "c"} {
		s.say("s", text)
		want = append(want, "turn user", "text: You said "+text, "turn assistant", "run settled")
	}
	run, err := s.agent.In("acme").Session("s").Compact(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	s.want(s.wait("s", run.ID()), "phase", "settled")
	s.say("s", "d")
	want = append(want, "run settled", "turn user", "text: You said d", "turn assistant", "run settled")
	wantStory(t, s.events("/v1/sessions/s/events").until("state"), want...)
}

func TestStreamEndsWithItsPermission(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		agent := pawl.New(actor{})
		defer agent.Close(t.Context())
		if _, err := agent.Session("s").Submit(t.Context(), pawl.Input{Text: "hi"}); err != nil {
			t.Fatal(err)
		}
		revoked := time.Now().Add(40 * time.Second)
		handler := server.New(agent, server.Options{
			Identify: func(*http.Request) (server.Caller, error) { return server.Caller{}, nil },
			Allow:    func(context.Context, server.Caller, server.Action, string) bool { return time.Now().Before(revoked) },
		})
		resp := httptest.NewRecorder()
		handler.ServeHTTP(resp, httptest.NewRequest(http.MethodGet, "/v1/sessions/s/events", nil))
		if !strings.HasSuffix(resp.Body.String(), "}\n\n:\n\n:\n\n") {
			t.Errorf("want two heartbeats at the end of:\n%s", resp.Body)
		}
	})
}

func TestWhileTheStoreIsDown(t *testing.T) {
	direct := teststore.New(t, "postgres")
	proxied, network := direct.Proxied(t)
	s, other := siteOn(t, proxied.Open(t)), siteOn(t, direct.Open(t))
	run := other.submit("s", "one")
	other.wait("s", run)
	es := s.events("/v1/sessions/s/events")
	es.until("run")
	es.body.Close()

	network.Cut()
	for route, body := range map[string]string{
		"GET /v1/sessions":               "",
		"GET /v1/pending":                "",
		"GET /v1/sessions/s":             "",
		"GET /v1/sessions/s/turns":       "",
		"GET /v1/sessions/s/events":      "",
		"GET /v1/sessions/s/runs/" + run: "",
		"GET /v1/chat/s/stream":          "",
		"POST /v1/sessions/s/runs":       `{"text":"refused"}`,
	} {
		resp := s.open(route, body)
		text, _ := io.ReadAll(resp.Body)
		resp.Body.Close()
		if resp.StatusCode != http.StatusServiceUnavailable || resp.Header.Get("Retry-After") != "1" || strings.Contains(string(text), "127.0.0.1") {
			t.Errorf("%s: got %s with Retry-After %q: %s", route, resp.Status, resp.Header.Get("Retry-After"), text)
		}
	}
	asBrowser := []string{"Accept", "text/event-stream", "Last-Event-ID", es.last}
	if got := s.do(200, "GET /v1/sessions/s/events", "", asBrowser...); got != "retry: 1000\n: the store is unavailable; try again\n" {
		t.Errorf("an EventSource got %q", got)
	}
	s.as("acme/ann/read").do(403, "GET /v1/sessions/s/events", "", asBrowser...)
	other.say("s", "two")

	network.Restore()
	s.do(404, "GET /v1/sessions/none/events", "", asBrowser...)
	wantStory(t, s.events("/v1/sessions/s/events", asBrowser...).until("run"), "turn user", "text: You said two", "turn assistant", "run settled")
}
