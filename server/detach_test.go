package server_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/internal/teststore"
	"github.com/pawl/pawl/internal/token"
	"github.com/pawl/pawl/server"
	"github.com/pawl/pawl/tool"
)

// boss is a caller for whom Allow refuses the actions that it does not know.
const boss = "acme/boss/unknown"

func flow(fn func(context.Context) (string, error)) pawl.Option {
	return pawl.Tools(tool.New("flow", "", func(ctx context.Context, _ struct{}) (string, error) { return fn(ctx) }, tool.Steps()))
}

// awaiting returns a flow that waits for a T from the outside, and gives its tokens.
func awaiting[T any](limit time.Duration) (pawl.Option, chan string) {
	tokens := make(chan string, 4)
	return flow(func(ctx context.Context) (string, error) {
		got, err := tool.Await[T](ctx, "hook", func(_ context.Context, token string) error {
			tokens <- token
			return nil
		}, tool.Timeout(limit))
		return fmt.Sprint("got ", got), err
	}), tokens
}

// state reads events until the state has a value at a path, and returns that state.
func (es *events) state(path, value string) doc {
	es.t.Helper()
	for {
		e, err := readEvent(es.lines)
		if err != nil {
			es.t.Fatal(err)
		}
		if e.name == "state" && e.data.at(path) == value {
			return e.data
		}
	}
}

func has(t *testing.T, got doc, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if !strings.Contains(string(got), text) {
			t.Errorf("no %s in:\n%s", text, got)
		}
	}
}

func TestAChatGoesOnWhileADetachedCallWaits(t *testing.T) {
	s := newSite(t, pawl.Detach("pay"))
	stream := s.do(200, "POST /v1/chat", chatBody("s", "pay"))
	if has(t, stream, "only a receipt", `"finishReason":"stop"`); strings.Contains(string(stream), "tool-approval-request") {
		t.Errorf("the chat was asked for the approval:\n%s", stream)
	}
	s.do(200, "POST /v1/chat", chatApproval)
	s.do(200, "POST /v1/chat", strings.Replace(chatApproval, "true", "false", 1))
	slow := s.submit("s", "slow")
	has(t, s.do(200, "POST /v1/chat", strings.Replace(chatBody("s", "thanks"), `"m"`, `"m2"`, 1)), "thanks", `"finishReason":"stop"`)
	s.want(s.wait("s", slow), "error.kind", "interrupted", "pending", "")
	s.do(409, "POST /v1/chat", strings.Replace(chatBody("s", "pay"), "{", `{"trigger":"regenerate-message",`, 1))
	s.want(s.get("/v1/sessions/s"), "held", "false", "pending.*.id", "c2", "pending.0.detached", "true", "detached.*.kind", "approval")
	s.want(s.wait("s", "outcome_c2"), "phase", "idle", "held", "true", "pending.*.id", "c2")

	const decide, edit = "POST /v1/sessions/s/calls/c2/decide", `{"choice":"approve","input":{"amount":3}}`
	s.as("acme/boss/edit,unknown").do(403, decide, edit)
	for _, bad := range []string{`{"amount":"three"}`, `[3]`, `null`, `"{}"`} {
		s.want(s.as(boss).do(400, decide, `{"choice":"approve","input":`+bad+`}`), "error.kind", "invalid")
	}
	s.as(boss).do(400, decide, `{"choice":"deny","input":{"amount":3}}`)
	if s.paid.Load() != 0 {
		t.Fatal("it was paid without an approval")
	}
	told := s.wait("s", s.as(boss).do(202, decide, edit).at("run"))
	has(t, doc(told.at("reply.blocks.0.text")), `{"amount":3}`, "paid")
	s.want(s.get("/v1/sessions/s/calls/c2"), "input.amount", "3", "proposed.input.amount", "5", "outcome", "success")
	s.want(s.get("/v1/sessions/s/turns?role=user&order=newest&limit=1"), "turns.0.status", "runtime", "turns.0.blocks.0.id", "c2", "turns.0.blocks.0.outcome", "success")
	if s.want(s.get("/v1/sessions/s"), "detached", ""); s.paid.Load() != 1 {
		t.Errorf("paid %d times", s.paid.Load())
	}
}

func TestTheFeedTellsOfDetachedCalls(t *testing.T) {
	teststore.Each(t, func(t *testing.T, store teststore.Store) {
		s := siteOn(t, store.Open(t), pawl.Detach("pay"))
		s.say("s", "hi")
		es := s.events("/v1/sessions/s/events")
		es.until("state")
		changes := func() string { story := es.until("call_changed"); return story[len(story)-1] }
		s.say("s", "pay")
		got := []string{changes()}

		wait := make(chan struct{})
		s.paying.Store(&wait)
		s.do(202, "POST /v1/sessions/s/calls/c2/decide", `{"choice":"approve"}`)
		es.until("progress")
		close(wait)
		if got = append(got, changes()); !cmp.Equal(got, []string{"c2 held", "c2 done"}) {
			t.Errorf("the changes are %q", got)
		}
	})
}

func TestApprovalsAreListedAndCancelled(t *testing.T) {
	s := newSite(t, pawl.Detach("pay"))
	first := s.say("a", "pay").at("id")
	s.say("b", "pay")
	s.say("c", "pay")
	s.as("acme/bob").say("d", "pay")
	s.want(s.as("acme/bob/@b").get("/v1/detached"), "detached.*.session", "a,c,d", "detached.0.run", first)
	page := s.get("/v1/approvals?requester=ann&limit=2")
	s.want(s.get("/v1/approvals?requester=ann&after="+page.at("next")), "approvals.*.session", "c", "approvals.0.state", "pending")
	s.want(s.get("/v1/approvals?run="+first), "approvals.*.session", "a")
	for _, bad := range []string{"approvals?state=open", "approvals?session=.", "approvals?requester=a;b", "approvals?after=x", "detached?after=x"} {
		s.do(400, "GET /v1/"+bad, "")
	}

	const cancel = "POST /v1/sessions/a/calls/c2/cancel"
	has(t, s.wait("a", s.as(boss).do(202, cancel, `{"reason":"Too late."}`).at("run")), "not_run", "Too late.")
	s.want(s.do(409, cancel, ""), "error.kind", "decided")
	s.want(s.do(404, "POST /v1/sessions/a/calls/c9/cancel", ""), "error.kind", "unknown")

	const all, ann = "POST /v1/approvals/cancel", `{"requester":"ann"}`
	s.do(400, all, `{}`)
	s.want(s.as("acme/bob/cancel").do(200, all, ann), "cancelled", "0")
	s.want(s.as("acme/bob/@b").do(200, all, ann), "cancelled", "1")
	s.want(s.get("/v1/approvals"), "approvals.*.session", "b,d")
	s.want(s.get("/v1/approvals?state=cancelled"), "approvals.*.session", "a,c", "approvals.*.decided_by", "boss,bob")
	s.want(s.as("acme/bob/inspect").get("/v1/approvals?state=cancelled&session=a"), "approvals.*.asked_by", "ann", "approvals.*.decided_by", "")
}

func TestAnInputWithAStartTime(t *testing.T) {
	s := newSite(t)
	const submit, later = "POST /v1/sessions/s/runs", `{"text":"hi","not_before":"2999-01-01T00:00:00Z"}`
	s.as("acme/ann/schedule").do(403, submit, later)
	s.do(400, submit, `{"text":"hi","not_before":"tomorrow"}`)
	s.do(400, submit, `{"text":"hi","busy":"interrupt","not_before":"2999-01-01T00:00:00Z"}`)
	run := s.do(202, submit, later, "Idempotency-Key", "k").at("run")
	s.want(s.do(202, submit, later, "Idempotency-Key", "k"), "run", run)
	s.want(s.say("s", "ask"), "held", "true")
	s.want(s.get("/v1/sessions/s"), "scheduled.*.run", run, "waiting", "")
	s.want(s.get("/v1/sessions/s/runs/"+run), "phase", "idle", "held", "false", "not_before", "2999-01-01T00:00:00Z")
	s.do(202, "POST /v1/sessions/s/runs/"+run+"/abort", "")
	s.do(410, "GET /v1/sessions/s/runs/"+run, "")

	soon := time.Now().Add(50 * time.Millisecond).Format(time.RFC3339Nano)
	s.want(s.wait("t", s.do(202, "POST /v1/sessions/t/runs", `{"text":"hi","not_before":"`+soon+`"}`).at("run")), "reply.blocks.0.text", "You said hi")
}

func TestInvokingATool(t *testing.T) {
	s := newSite(t)
	const invoke, weather = "POST /v1/sessions/s/invoke", `{"tool":"weather","input":{"city":"Oslo"}}`
	s.as("nobody").do(401, invoke, weather)
	s.as("acme/boss/unknown,invoke").do(403, invoke, weather)
	s.as("acme/boss/unknown,@s").do(403, invoke, weather)
	s.as("acme/boss/unknown,schedule").do(403, invoke, `{"tool":"weather","not_before":"2999-01-01T00:00:00Z"}`)
	s.as("acme/boss/unknown,abort").do(403, invoke, `{"tool":"weather","busy":"interrupt"}`)
	for _, bad := range []string{`{}`, `{"tool":"nothing"}`, `{"tool":"weather","input":7}`, `{"tool":"weather","text":"hi"}`} {
		s.as(boss).do(400, invoke, bad)
	}
	s.do(404, "GET /v1/sessions/s", "")
	s.want(s.wait("s", s.as(boss).do(202, invoke, weather).at("run")), "reply.blocks.0.text", `{"sky":"clear"}`)
	s.want(s.wait("s", s.as(boss).do(202, invoke, `{"tool":"pay"}`).at("run")), "held", "true", "pending.0.asked_by", "boss")
	s.as("other/ann").do(404, "GET /v1/sessions/s", "")
}

// An Allow that was written before these actions consents to them all, or to all but some.
func TestAnOlderAllowGainsNoPower(t *testing.T) {
	s := newSite(t, pawl.Detach("pay"))
	s.say("s", "pay")
	s.do(403, "POST /v1/sessions/s/invoke", `{"tool":"pay"}`)
	s.do(403, "POST /v1/sessions/s/calls/c2/decide", `{"choice":"approve","input":{"amount":500}}`)
	restricted := s.as("acme/ann/decide")
	restricted.do(403, "POST /v1/sessions/s/calls/c2/cancel", "")
	restricted.do(403, "POST /v1/sessions/s/runs", `{"text":"hi","not_before":"2999-01-01T00:00:00Z"}`)
	s.want(restricted.do(200, "POST /v1/approvals/cancel", `{"requester":"ann"}`), "cancelled", "0")
	s.want(s.get("/v1/sessions/s"), "pending.*.input.amount", "5", "scheduled", "")
}

func TestATokenIsACompletionsOnlyCredential(t *testing.T) {
	teststore.Each(t, func(t *testing.T, store teststore.Store) {
		option, tokens := awaiting[map[string]int](time.Hour)
		s := siteOn(t, store.Open(t), option)
		run := s.submit("s", "flow")
		secret, es := <-tokens, s.events("/v1/sessions/s/events")
		s.want(es.state("calls.0.stage", "held"), "held", "false", "pending", "", "calls.0.steps.*.id", "c1:hook", "calls.0.steps.*.kind", "outside")
		s.want(s.get("/v1/sessions/s/runs/"+run), "held", "false")
		s.want(s.get("/v1/sessions"), "sessions.0.status", "scheduled")

		complete := func(as string, status int, kind, body string) {
			t.Helper()
			got := s.as(as).do(status, "POST /v1/complete", body)
			if s.want(got, "error.kind", kind); strings.Contains(string(got), secret[len(secret)-26:]) {
				t.Errorf("the token is in %s", got)
			}
		}
		const paid = `{"result":{"paid":7}}`
		complete("", 401, "unauthenticated", paid)
		s.as("").do(401, "POST /v1/complete?token="+secret, paid)
		s.as(secret).do(405, "GET /v1/complete", "")
		s.as(secret).do(401, "GET /v1/sessions/s", "")
		for _, wrong := range []string{
			s.token, secret + "x", token.New(token.Place{Namespace: "acme", Session: "s", Step: "c1:hook"}),
			token.New(token.Place{Namespace: "acme", Session: "none", Step: "c1:hook"}),
			token.New(token.Place{Namespace: "a\x00\xff/", Session: "s", Step: "c1:\xff"}),
			token.New(token.Place{Namespace: strings.Repeat("n", 2000), Session: "s"}),
		} {
			complete(wrong, 404, "unknown", paid)
		}
		for _, bad := range []string{`{}`, `[]`, `{"error":""}`, `{"error":7}`, `{"result":1,"error":"no"}`, `{"result":"no JSON"}`, `{"` + secret + `":1}`} {
			complete(secret, 400, "invalid", bad)
		}
		complete(secret, 413, "too_large", `{"result":"`+strings.Repeat("x", 64<<10)+`"}`)

		complete(secret, 202, "", paid)
		s.want(s.wait("s", run), "reply.blocks.0.text", "Result: success")
		complete(secret, 202, "", `{"result": { "paid": 7 }}`)
		complete(secret, 409, "decided", `{"error":"declined"}`)
		has(t, s.get("/v1/sessions/s/turns"), "got map[paid:7]")
		s.want(s.get("/v1/sessions/s/calls/c1"), "steps.*.step", "outside", "steps.*.outcome", "success")
	})
}

func TestACompletionOfTextAnErrorOrTooLate(t *testing.T) {
	option, tokens := awaiting[string](time.Hour)
	s := newSite(t, option, pawl.Detach("flow"))
	for session, pair := range map[string][2]string{"a": {`{"result":"shipped"}`, "got shipped"}, "b": {`{"error":"lost"}`, "lost"}} {
		s.say(session, "flow")
		s.as(<-tokens).do(202, "POST /v1/complete", pair[0])
		has(t, s.wait(session, "outcome_c1"), pair[1])
	}
	s.say("c", "flow")
	req, resp := httptest.NewRequest(http.MethodPost, "/v1/complete", strings.NewReader(`{"result":1}`)), httptest.NewRecorder()
	req.Header.Set("Authorization", "Bearer "+<-tokens)
	if server.New(s.agent, server.Options{}).ServeHTTP(resp, req); resp.Code != http.StatusForbidden {
		t.Errorf("with no options, a completion gave %d", resp.Code)
	}

	option, tokens = awaiting[string](time.Millisecond)
	s = newSite(t, option)
	s.say("s", "flow")
	s.want(s.as(<-tokens).do(410, "POST /v1/complete", `{"result":"late"}`), "error.kind", "expired")
}

func TestAChatStreamsThroughASleepAndAsksForAStepsApproval(t *testing.T) {
	s := newSite(t, pawl.Detach("pay"), flow(func(ctx context.Context) (string, error) {
		_ = tool.Sleep(ctx, "nap", 20*time.Millisecond) // the next step returns its error too
		return "sent", tool.Approval(ctx, "sign", "Send it?")
	}))
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	go func() { _ = s.agent.Serve(ctx) }()
	s.say("s", "pay")
	has(t, s.do(200, "POST /v1/chat", chatBody("s", "flow")), `"approvalId":"c3:sign"`, `"toolCallId":"c3"`, "Send it?", `"finishReason":"tool-calls"`)
	approval := strings.NewReplacer(`"id":"c2"`, `"id":"c3:sign"`, "c2", "c3").Replace(chatApproval)
	has(t, s.do(200, "POST /v1/chat", approval), `"output":"sent"`, `"finishReason":"stop"`)
}
