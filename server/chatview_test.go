package server_test

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/driver/script"
	"github.com/pawl/pawl/server"
	"github.com/pawl/pawl/snapshot"
)

// chats posts a user's message to the session "s", with more fields if there are any.
func (s site) chats(id, text string, fields ...string) doc {
	s.t.Helper()
	body := strings.Replace(chatBody("s", text), `"m"`, `"`+id+`"`, 1)
	return s.do(200, "POST /v1/chat", "{"+strings.Join(append(fields, body[1:]), ","))
}

const regenerating = `"trigger":"regenerate-message"`

func TestACompactionIsNoMessage(t *testing.T) {
	s := newSite(t)
	for _, word := range []string{"a", "b", "c"} {
		s.chats(word, word)
	}
	before := s.get("/v1/chat/s/messages")
	run, err := s.agent.In("acme").Session("s").Compact(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	s.wait("s", run.ID())
	if after := s.get("/v1/chat/s/messages"); after != before {
		t.Errorf("the messages went from:\n%s\nto:\n%s", before, after)
	}
	last := before.at("messages.5.id")
	s.do(204, "GET /v1/chat/s/messages?last="+last, "")
	has(t, s.chats("c", "c", regenerating, `"last":"`+last+`"`), `"finishReason":"stop"`)
}

func TestAChatHearsOfADecisionMadeElsewhere(t *testing.T) {
	s := newSite(t)
	run := s.say("s", "pay").at("id")
	poll := "GET /v1/chat/s/messages?asked=c2&last=" + run
	s.do(204, poll, "")
	s.wait("s", s.as(boss).do(202, "POST /v1/sessions/s/calls/c2/decide", `{"choice":"approve"}`).at("run"))
	has(t, s.do(200, poll, ""), `"output":"paid"`)
	s.do(204, "GET /v1/chat/s/messages?asked=&last="+run, "")
}

func TestOutcomesThatRevisionsKeepHaveIDsOfTheirOwn(t *testing.T) {
	s := newSite(t, pawl.Detach("pay"))
	for _, call := range []string{"c2", "c4"} {
		s.chats("pay"+call, "pay")
		s.chats("hi"+call, "hi")
		s.wait("s", s.do(202, "POST /v1/sessions/s/calls/"+call+"/decide", `{"choice":"approve"}`).at("run"))
		s.chats("hi"+call, "hi", regenerating)
	}
	ids := slices.Sorted(strings.SplitSeq(s.get("/v1/chat/s/messages").at("messages.*.id"), ","))
	if len(slices.Compact(slices.Clone(ids))) != 10 {
		t.Errorf("want 10 different ids, got %q", ids)
	}
}

func TestAReplayHasOnlyTheMessageThatBearsItsRunsID(t *testing.T) {
	s := newSite(t)
	run := s.say("s", "pay").at("id")
	s.do(202, "POST /v1/sessions/s/runs", `{"text":"ask","busy":"inject"}`)
	s.wait("s", s.do(202, "POST /v1/sessions/s/calls/c2/decide", `{"choice":"approve"}`).at("run"))
	s.want(s.get("/v1/chat/s/messages"), "running", run, "messages.3.id", run, "messages.3.parts.*.type", "step-start,tool-ask_user")
	replay := s.get("/v1/chat/s/stream?run=" + run)
	if has(t, replay, `"approvalId":"c3"`); strings.Contains(string(replay), "One moment.") {
		t.Errorf("the replay repeats an earlier message:\n%s", replay)
	}
}

func TestAStreamWaitsForARunThatIsYetToCome(t *testing.T) {
	s := newSite(t, pawl.Detach("pay"))
	s.say("s", "pay")
	later := s.do(202, "POST /v1/sessions/s/runs", `{"text":"hi","not_before":"2999-01-01T00:00:00Z"}`).at("run")
	outcome := s.events("/v1/chat/s/stream?run=outcome_c2")
	s.do(202, "POST /v1/sessions/s/calls/c2/decide", `{"choice":"approve"}`)
	told, _ := outcome.lines.ReadString(0)
	has(t, doc(told), `"type":"data-outcome"`, `"finishReason":"stop"`)
	s.handler.Drain()
	has(t, s.get("/v1/chat/s/stream?run="+later), "shutting down")
}

func TestAStaleResponseAnswersNothingThatWasAskedSince(t *testing.T) {
	s := withClientTools(t)
	responds := func(descriptor, response string) doc {
		return s.do(200, "POST /v1/chat", chatResult("c1", `"state":"approval-responded","approval":{"id":"c1","descriptor":`+descriptor+`,`+response+`}`))
	}
	s.chats("m", "flow")
	for _, response := range []string{`"approved":true`, `"approved":true`, `"approved":false`} {
		has(t, responds(`{"kind":"approval","prompt":""}`, response), "All of them?", `"finishReason":"tool-calls"`)
	}
	has(t, responds(`{"kind":"question","prompt":"Which?"}`, `"approved":true,"reason":"Mine"`), `"finishReason":"tool-calls"`)
	has(t, responds(`{"kind":"question","prompt":"All of them?"}`, `"approved":true,"reason":"Yes"`), `"output":"Yes"`)
}

func TestAProvidersWordsAreNotInTheFaultOfAnInvokedTool(t *testing.T) {
	broken := &script.Model{Answer: func(context.Context, snapshot.Request) (script.Reply, error) {
		return script.Reply{}, errors.New("SECRET account")
	}}
	s := hosting(t, server.Options{}, actor{}, pawl.SubAgent("clerk", "Pays", broken))
	run := s.as(boss).do(202, "POST /v1/sessions/s/invoke", `{"tool":"clerk","input":{"task":"pay"}}`).at("run")
	for _, shown := range []doc{s.get("/v1/chat/s/stream?run=" + run), s.get("/v1/chat/s/messages")} {
		if has(t, shown, "tool_failed", "model_failed"); strings.Contains(string(shown), "SECRET") {
			t.Errorf("the provider's words are in %s", shown)
		}
	}
}

func TestAFormOnAnotherSiteStopsAndCancelsNothing(t *testing.T) {
	const page, other = "https://app.example.com", "https://other.example.com"
	s := newSite(t)
	byCookie := func(*http.Request) (server.Caller, error) { return server.Caller{Namespace: "acme"}, nil }
	handler := server.New(s.agent, server.Options{Identify: byCookie, Allow: allow, CORS: []string{page}})
	for _, path := range []string{"/v1/chat/s/stop", "/v1/sessions/s/calls/c2/cancel"} {
		for _, c := range []struct {
			origin, site, header, value string
			refused                     bool
		}{
			{other, "cross-site", "Content-Type", "text/plain", true},
			{other, "cross-site", "Authorization", "Basic YTpi", true},
			{other, "cross-site", "Authorization", "Bearer t", false},
			{other, "cross-site", "Content-Type", "application/json", false},
			{page, "cross-site", "Accept", "*/*", false},
			{other, "same-origin", "Accept", "*/*", false},
		} {
			req, resp := httptest.NewRequest(http.MethodPost, path, nil), httptest.NewRecorder()
			req.Header = http.Header{"Origin": {c.origin}, "Sec-Fetch-Site": {c.site}, c.header: {c.value}}
			if handler.ServeHTTP(resp, req); (resp.Code == http.StatusUnsupportedMediaType) != c.refused {
				t.Errorf("%s, %v: got %d %s", path, c, resp.Code, resp.Body)
			}
		}
	}
}

func TestStopWithdrawsAMessageThatWaitsForItsTurn(t *testing.T) {
	s := newSite(t, pawl.MaxRuns(1))
	held, queued := s.say("s", "pay").at("id"), s.submit("s", "hi")
	s.submit("other", "slow")
	s.events("/v1/sessions/other/events").until("delta")
	s.do(202, "POST /v1/sessions/s/runs/"+held+"/abort", "")
	s.want(s.do(202, "POST /v1/chat/s/stop", ""), "run", queued)
	s.do(410, "GET /v1/sessions/s/runs/"+queued, "")
}
