package server_test

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/driver/script"
	"github.com/pawl/pawl/internal/testenv"
	"github.com/pawl/pawl/server"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/tool"
)

// withClientTools has two tools that the client runs, one of them after an approval, a
// sub-agent that uses one, a tool that is harmless, and one that asks once it is approved.
func withClientTools(t *testing.T) site {
	locate := tool.Client[struct{}]("locate", "")
	look := tool.New("look", "", func(context.Context, struct{}) (string, error) { return "seen", nil }, tool.Idempotent())
	asks := tool.New("flow", "", func(context.Context, struct{}) (string, error) { return "", tool.Ask("All of them?") }, tool.Class(snapshot.ClassAct))
	return newSite(t, pawl.Tools(locate, look, asks, tool.Client[struct{}]("film", "", tool.Class(snapshot.ClassAct))),
		pawl.SubAgent("scout", "Scouts", actor{}, pawl.Tools(locate)))
}

// testdata/chat_test.mjs drives the class behind useChat, from the real packages.
func TestAISDKClient(t *testing.T) {
	for version, variable := range map[string]string{"6": "PAWL_TEST_NODE", "7": "PAWL_TEST_REACT"} {
		t.Run(version, func(t *testing.T) {
			modules := testenv.Need(t, variable)
			s := withClientTools(t)
			gate := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { close(s.gate) }))
			defer gate.Close()
			out, err := exec.CommandContext(t.Context(), "node", "testdata/chat_test.mjs", modules, s.url, gate.URL, flaky(t).url, version).CombinedOutput()
			if err != nil || s.paid.Load() != 3 {
				t.Errorf("%v, with %d payments, want 3:\n%s", err, s.paid.Load(), out)
			}
		})
	}
}

// flaky serves a model whose first attempt fails, once a request to /fail says so.
func flaky(t *testing.T) site {
	var tried atomic.Bool
	fail := make(chan struct{})
	s := hosting(t, server.Options{}, stumbler{&tried, fail}, pawl.Retry(snapshot.Retry{Max: 1, Delay: time.Millisecond}))
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/fail" {
			close(fail)
		} else {
			s.handler.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(web.Close)
	s.url = web.URL
	return s
}

type stumbler struct {
	tried *atomic.Bool
	fail  chan struct{}
}

func (stumbler) Describe() snapshot.Model { return snapshot.Model{Name: "stumbler"} }

func (m stumbler) Stream(ctx context.Context, req snapshot.Request, emit func(snapshot.Delta)) (snapshot.Completion, error) {
	if m.tried.Swap(true) {
		return script.New(script.Say("Right.")).Stream(ctx, req, emit)
	}
	emit(snapshot.Delta{Block: snapshot.Text("Wrong")})
	select {
	case <-m.fail:
	case <-ctx.Done():
	}
	return snapshot.Completion{}, snapshot.Failure{Kind: snapshot.FailureTransient, Message: "overloaded"}
}

// chatResult is a message of the session "s" with one part, that of a client's tool.
func chatResult(call, fields string) string {
	return `{"id":"s","messages":[{"id":"m","role":"assistant","parts":[{"type":"tool-x","toolCallId":"` + call + `",` + fields + `}]}]}`
}

func TestAResultApprovesNothingAndAnApprovalIsNoResult(t *testing.T) {
	s := withClientTools(t)
	s.do(200, "POST /v1/chat", chatBody("s", "film"))
	result, approval := chatResult("c1", `"state":"output-available","output":"filmed"`), strings.ReplaceAll(chatApproval, "c2", "c1")
	has(t, s.do(200, "POST /v1/chat", chatResult("c1", `"state":"output-available","providerExecuted":true`)), `"finishReason":"tool-calls"`)
	has(t, s.do(200, "POST /v1/chat", result), "tool-approval-request")
	for range 2 {
		has(t, s.do(200, "POST /v1/chat", approval), `"providerExecuted":false`)
	}
	s.want(s.get("/v1/sessions/s"), "pending.*.kind", "client")
	s.as("acme/bob/submit").do(403, "POST /v1/chat", result)
	s.as("other/ann").do(404, "POST /v1/chat", result)
	has(t, s.as("acme/bob/decide").do(200, "POST /v1/chat", result), `"output":"filmed"`, `"finishReason":"stop"`)
}

func TestAProvidersWordsAreShownOnlyIfTheHostAllows(t *testing.T) {
	broken := &script.Model{Answer: func(context.Context, snapshot.Request) (script.Reply, error) {
		return script.Reply{}, errors.New("SECRET account")
	}}
	for _, allowed := range []bool{false, true} {
		opts := server.Options{ProviderErrors: allowed}
		for name, s := range map[string]site{
			"the agent's":   hosting(t, opts, broken),
			"a sub-agent's": hosting(t, opts, actor{}, pawl.SubAgent("clerk", "Pays", broken)),
		} {
			for _, shown := range []doc{s.do(200, "POST /v1/chat", chatBody("s", "delegate")), s.get("/v1/chat/s/messages")} {
				if has(t, shown, "model_failed"); strings.Contains(string(shown), "SECRET") != allowed {
					t.Errorf("with ProviderErrors %t, %s failure is shown as %s", allowed, name, shown)
				}
			}
		}
	}
}

func TestAChatsMessagesHaveALateOutcome(t *testing.T) {
	s := newSite(t, pawl.Detach("pay"))
	first := s.say("s", "pay").at("id")
	s.do(204, "GET /v1/chat/s/messages?last="+first, "")
	s.wait("s", s.do(202, "POST /v1/sessions/s/calls/c2/decide", `{"choice":"approve"}`).at("run"))
	s.want(s.get("/v1/chat/s/messages?last="+first), "messages.*.role", "user,assistant,assistant", "messages.2.id", "outcome_c2", "running", "",
		"messages.2.parts.*.type", "data-outcome,step-start,text", "messages.2.parts.0.data", "map[call:c2 name:pay outcome:success output:paid]")
	has(t, s.get("/v1/chat/s/stream?run=outcome_c2"), `"type":"data-outcome"`, `"finishReason":"stop"`)
	has(t, s.do(400, "POST /v1/chat", strings.Replace(chatApproval, "{", `{"trigger":"regenerate-message",`, 1)), "revise route")
}

func TestAChatsMessagesHaveTurnsThatNoChatSent(t *testing.T) {
	s := newSite(t)
	said := func(role snapshot.Role, text string) snapshot.Turn {
		return snapshot.Turn{Role: role, Blocks: snapshot.ListOf(snapshot.Text(text))}
	}
	earlier := []snapshot.Turn{said(snapshot.RoleUser, "a"), said(snapshot.RoleAssistant, "b")}
	run, err := s.agent.In("acme").Session("s").Submit(t.Context(), pawl.Input{Turns: earlier, Text: "pay"})
	if err != nil {
		t.Fatal(err)
	}
	s.wait("s", run.ID())
	turns := s.get("/v1/sessions/s/turns")
	third := turns.at("turns.2.id")
	s.want(s.get("/v1/chat/s/messages"), "running", run.ID(), "messages.*.role", "user,assistant,user,assistant",
		"messages.*.id", strings.Join([]string{turns.at("turns.0.id"), "before_" + third, third, run.ID()}, ","),
		"messages.1.parts.1.text", "b", "messages.3.parts.4.approval.id", "c2")
}

func TestCORSCoversEveryRoute(t *testing.T) {
	const page = "https://app.example.com"
	s := newSite(t)
	send := func(origins []string, route, origin string, headers ...string) *httptest.ResponseRecorder {
		method, path, _ := strings.Cut(route, " ")
		req, resp := httptest.NewRequest(method, path, nil), httptest.NewRecorder()
		req.Header.Set("Origin", origin)
		for i := 0; i < len(headers); i += 2 {
			req.Header.Set(headers[i], headers[i+1])
		}
		server.New(s.agent, server.Options{Identify: identify, Allow: allow, CORS: origins}).ServeHTTP(resp, req)
		return resp
	}
	for _, p := range append(probes(t, "r"), probe{route: "POST /v1/complete"}, probe{route: "GET /nowhere"}) {
		method, path, _ := strings.Cut(p.route, " ")
		for _, c := range []struct {
			origins                  []string
			origin, allowed, cookies string
		}{
			{[]string{page}, page, page, "true"},
			{[]string{page, "*"}, "https://other.example.com", "*", ""},
			{[]string{page}, page + ".other.example", "", ""},
			{nil, page, "", ""},
		} {
			preflight := send(c.origins, "OPTIONS "+path, c.origin, "Access-Control-Request-Method", method, "Access-Control-Request-Headers", "authorization")
			refusal := send(c.origins, p.route, c.origin)
			passes := preflight.Code == 204 && preflight.Header().Get("Access-Control-Allow-Headers") == "authorization" &&
				strings.Contains(preflight.Header().Get("Access-Control-Allow-Methods"), method)
			if passes != (c.allowed != "") || refusal.Code != 401 {
				t.Errorf("%s, %v: the preflight got %d %v, and a request with no token %d", p.route, c, preflight.Code, preflight.Header(), refusal.Code)
			}
			for _, h := range []http.Header{preflight.Header(), refusal.Header()} {
				if h.Get("Access-Control-Allow-Origin") != c.allowed || h.Get("Access-Control-Allow-Credentials") != c.cookies {
					t.Errorf("%s, %v: got %v", p.route, c, h)
				}
			}
		}
	}
}

func TestChatRepeatsAreHarmless(t *testing.T) {
	s := newSite(t)
	first := s.do(200, "POST /v1/chat", chatBody("s", "pay"))
	again := s.do(200, "POST /v1/chat", chatBody("s", "pay"))
	for _, stream := range []doc{first, again} {
		if !strings.Contains(string(stream), `"approvalId":"c2"`) || !strings.HasSuffix(string(stream), "data: [DONE]\n\n") {
			t.Errorf("no approval was asked for in:\n%s", stream)
		}
	}
	for range 2 {
		if stream := s.do(200, "POST /v1/chat", chatApproval); !strings.Contains(string(stream), `"output":"paid"`) {
			t.Errorf("there is no output in:\n%s", stream)
		}
	}
	if s.want(s.get("/v1/sessions/s/runs"), "runs.*.phase", "settled"); s.paid.Load() != 1 {
		t.Errorf("paid %d times", s.paid.Load())
	}
}
