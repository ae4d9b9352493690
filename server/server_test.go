package server_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/internal/teststore"
	"github.com/pawl/pawl/server"
	"github.com/pawl/pawl/snapshot"
)

func TestSubmitAndRead(t *testing.T) {
	s := newSite(t)
	const body = `{"text":"hi","metadata":{"k":"v"},"expect":0,"files":[{"name":"a.png","media_type":"image/png","data":"AAEC"}]}`
	run := s.do(202, "POST /v1/sessions/s/runs", body, "Idempotency-Key", "k1").at("run")
	s.want(s.wait("s", run), "id", run, "phase", "settled", "reason", "stop", "reply.blocks.0.text", "You said hi")

	s.want(s.do(202, "POST /v1/sessions/s/runs", body, "Idempotency-Key", "k1"), "run", run)
	s.want(s.do(409, "POST /v1/sessions/s/runs", `{"text":"other"}`, "Idempotency-Key", "k1"), "error.kind", "conflict", "error.run", run)
	s.want(s.do(409, "POST /v1/sessions/s/runs", body), "error.kind", "stale")

	s.want(s.get("/v1/sessions/s"), "session", "s", "run", run, "phase", "settled", "depth", "2", "held", "false")
	s.want(s.get("/v1/sessions/s/turns"), "turns.*.role", "user,assistant", "turns.0.metadata.k", "v", "turns.0.blocks.0.data", "AAEC")
	s.want(s.get("/v1/sessions/s/runs"), "runs.*.id", run)
	s.want(s.say("s", "fail"), "phase", "faulted", "error.kind", "model_failed")
	if snap, _ := s.agent.In("acme").Session("s").Snapshot(t.Context()); snap.Input().Principal != "ann" {
		t.Errorf("the principal is %q", snap.Input().Principal)
	}
}

func TestPages(t *testing.T) {
	s := newSite(t)
	for _, id := range []string{"a", "b", "c", "d", "e"} {
		s.say(id, "pay")
		s.say("z", id)
	}
	s = s.as("acme/ann/@c")
	for path, want := range map[string]string{
		"sessions session":       "a,b|d,e|z",
		"pending session":        "a,b|d,e",
		"sessions/z/runs number": "1,2|3,4|5",
		"sessions/z/turns depth": "1,2|3,4|5,6|7,8|9,10",
	} {
		path, field, _ := strings.Cut(path, " ")
		var pages []string
		for query := "?limit=2"; query != ""; {
			page := s.get("/v1/" + path + query)
			pages, query = append(pages, page.at(path[strings.LastIndex(path, "/")+1:]+".*."+field)), ""
			if next := page.at("next"); next != "" {
				query = "?limit=2&after=" + url.QueryEscape(next)
			}
		}
		if got := strings.Join(pages, "|"); got != want {
			t.Errorf("the pages of %s are %s, want %s", path, got, want)
		}
	}
}

func TestDecide(t *testing.T) {
	s := newSite(t)
	run := s.say("s", "pay").at("id")
	s.want(s.get("/v1/sessions/s"), "held", "true", "pending.*.id", "c2", "pending.0.input.amount", "5", "calls.*.stage", "done,held")
	s.want(s.do(400, "POST /v1/sessions/s/calls/c2/decide", `{"choice":"answer"}`), "error.kind", "invalid")
	s.want(s.do(404, "POST /v1/sessions/s/calls/c9/decide", `{"choice":"approve"}`), "error.kind", "unknown")
	s.want(s.as("acme/bob").do(202, "POST /v1/sessions/s/calls/c2/decide", `{"choice":"approve"}`), "run", run)
	s.want(s.wait("s", run), "reply.blocks.0.text", "Result: success success")
	s.want(s.do(409, "POST /v1/sessions/s/calls/c2/decide", `{"choice":"approve"}`), "error.kind", "decided")
	if record, _ := s.agent.In("acme").Session("s").Call(t.Context(), "c2"); record.Call.Hold.DecidedBy != "bob" || s.paid.Load() != 1 {
		t.Errorf("decided by %q, and paid %d times", record.Call.Hold.DecidedBy, s.paid.Load())
	}

	run = s.say("q", "ask").at("id")
	s.want(s.get("/v1/pending"), "pending.*.kind", "question", "pending.0.prompt", "Which city?")
	s.do(202, "POST /v1/sessions/q/calls/c1/decide", `{"choice":"answer","text":"Oslo"}`)
	s.wait("q", run)
	s.want(s.get("/v1/sessions/q/turns?after=2&limit=1"), "turns.0.blocks.0.text", "Oslo")

	late := newSite(t, pawl.Approval(snapshot.Approval{Expiry: time.Microsecond}))
	late.say("s", "pay")
	late.want(late.do(410, "POST /v1/sessions/s/calls/c2/decide", `{"choice":"approve"}`), "error.kind", "expired")
}

func TestRunSaysWhatItWaitsFor(t *testing.T) {
	s := newSite(t)
	over := s.say("s", "hi").at("id")
	held := s.say("s", "pay")
	s.want(held, "held", "true", "pending.*.id", "c2", "pending.0.kind", "approval")
	queued := s.submit("s", "and then")
	s.want(s.wait("s", queued), "phase", "idle", "held", "true", "pending.*.id", "c2")
	s.want(s.wait("s", over), "held", "false", "pending.*.id", "")

	s.do(202, "POST /v1/sessions/s/calls/c2/decide", `{"choice":"approve"}`)
	s.want(s.wait("s", queued), "phase", "settled", "held", "false", "pending.*.id", "")
}

func TestSubAgentIsDecidedOnItsParent(t *testing.T) {
	s := newSite(t)
	run := s.say("s", "delegate").at("id")
	s.want(s.get("/v1/pending"), "pending.*.session", "s", "pending.*.id", "c1.c2")
	child := strings.Trim(strings.ReplaceAll(","+s.get("/v1/sessions").at("sessions.*.session")+",", ",s,", ""), ",")
	s.want(s.get("/v1/sessions/"+child), "parent", "s")
	s.as("acme/bob/@s").do(400, "POST /v1/sessions/"+child+"/calls/c2/decide", `{"choice":"approve"}`)
	s.do(202, "POST /v1/sessions/s/calls/c1.c2/decide", `{"choice":"deny","text":"no"}`)
	if s.want(s.wait("s", run), "phase", "settled"); s.paid.Load() != 0 {
		t.Error("the denied call ran")
	}
}

func TestAbort(t *testing.T) {
	s := newSite(t)
	first, second, third := s.submit("s", "slow"), s.submit("s", "b"), s.submit("s", "c")
	s.want(s.do(409, "POST /v1/sessions/s/runs", `{"text":"d","busy":"reject"}`), "error.kind", "busy")
	s.want(s.get("/v1/sessions/s"), "waiting.*", second+","+third)
	s.want(s.get("/v1/sessions/s/runs/"+second), "phase", "idle")
	s.do(202, "POST /v1/sessions/s/runs/"+second+"/abort", "")
	s.do(202, "POST /v1/sessions/s/runs/"+first+"/abort", `{"withdraw":true}`)
	s.want(s.wait("s", first), "error.kind", "aborted")
	s.want(s.do(410, "GET /v1/sessions/s/runs/"+third, ""), "error.kind", "withdrawn")
	s.want(s.do(404, "POST /v1/sessions/s/runs/"+first+"/abort", ""), "error.kind", "unknown")
}

func TestRevise(t *testing.T) {
	s := newSite(t)
	body := `{"run":"` + s.say("s", "pay").at("id") + `","text":"never mind"`
	refusal := s.do(409, "POST /v1/sessions/s/revise", body+"}")
	s.want(refusal, "error.kind", "unconfirmed")
	body += `,"confirm":"` + refusal.at("error.digest") + `"}`
	run := s.do(202, "POST /v1/sessions/s/revise", body, "Idempotency-Key", "k").at("run")
	s.want(s.do(202, "POST /v1/sessions/s/revise", body, "Idempotency-Key", "k"), "run", run)
	s.wait("s", run)
	s.want(s.get("/v1/sessions/s/turns"), "turns.*.blocks.0.text", "never mind,You said never mind")
}

func TestDefaultViewHidesSecrets(t *testing.T) {
	s := newSite(t)
	run := s.submit("s", "secret")
	s.wait("s", run)
	s.handler.Drain() // so that the streams end
	shown := s.do(200, "POST /v1/chat", chatBody("chat", "secret")) + s.as("nobody").do(401, "GET /v1/sessions", "")
	for _, path := range []string{"", "/s", "/s/turns", "/s/runs", "/s/runs/" + run, "/s/events"} {
		shown += s.get("/v1/sessions" + path)
	}
	if strings.Contains(string(shown), "SECRET") || !strings.Contains(string(shown), "You said secret") {
		t.Errorf("the default view shows:\n%s", shown)
	}
	s.want(s.get("/v1/sessions/s?view=full"), "config.system", "SECRET-prompt")
	s.want(s.get("/v1/sessions/s/turns?view=full"), "turns.1.provider.*.data", "SECRET-opaque,SECRET-signature")
}

func chatBody(session, text string) string {
	return `{"id":"` + session + `","messages":[{"id":"m","role":"user","parts":[{"type":"text","text":"` + text + `"}]}]}`
}

const chatApproval = `{"id":"s","messages":[{"id":"m","role":"assistant","parts":[
	{"type":"tool-pay","toolCallId":"c2","state":"approval-responded","approval":{"id":"c2","approved":true}}]}]}`

// A probe is a request about a held session "s", for one route of the OpenAPI file.
type probe struct{ operation, route, body, needs string }

func probes(t *testing.T, run string) []probe {
	all := []probe{
		{"listSessions", "GET /v1/sessions", "", "list"},
		{"listPending", "GET /v1/pending", "", "list"},
		{"listDetached", "GET /v1/detached", "", "list"},
		{"listApprovals", "GET /v1/approvals?requester=ann", "", "list"},
		{"cancelApprovals", "POST /v1/approvals/cancel", `{"requester":"ann"}`, "list"},
		{"getUsage", "GET /v1/usage?by=session", "", "usage"},
		{"deleteSession", "DELETE /v1/sessions/s", "", "delete"},
		{"getSession", "GET /v1/sessions/s", "", "read"},
		{"getSession", "GET /v1/sessions/s?view=full", "", "inspect"},
		{"listTurns", "GET /v1/sessions/s/turns", "", "read"},
		{"listTurns", "GET /v1/sessions/s/turns?view=full", "", "inspect"},
		{"getTimeline", "GET /v1/sessions/s/timeline", "", "read"},
		{"getTimeline", "GET /v1/sessions/s/timeline", "", "inspect"},
		{"streamEvents", "GET /v1/sessions/s/events", "", "read"},
		{"listRuns", "GET /v1/sessions/s/runs", "", "read"},
		{"getRun", "GET /v1/sessions/s/runs/" + run + "?wait=1", "", "read"},
		{"abort", "POST /v1/sessions/s/runs/" + run + "/abort", "", "abort"},
		{"decide", "POST /v1/sessions/s/calls/c2/decide", `{"choice":"approve"}`, "decide"},
		{"getCall", "GET /v1/sessions/s/calls/c2", "", "read"},
		{"cancel", "POST /v1/sessions/s/calls/c2/cancel", "", "cancel"},
		{"revise", "POST /v1/sessions/s/revise", `{"run":"` + run + `"}`, "revise"},
		{"resumeChat", "GET /v1/chat/s/stream", "", "read"},
		{"resumeChat", "GET /v1/chat/s/stream?run=" + run, "", "read"},
		{"chatMessages", "GET /v1/chat/s/messages", "", "read"},
		{"chatMessages", "GET /v1/chat/s/messages?last=" + run, "", "read"},
		{"stopChat", "POST /v1/chat/s/stop", "", "abort"},
		{"chat", "POST /v1/chat", chatApproval, "decide"},
		{"chat", "POST /v1/chat", chatApproval, "read"},
		// These come last, as they make a session of that name for whoever may.
		{"submit", "POST /v1/sessions/s/runs", `{"text":"mine"}`, "submit"},
		{"submit", "POST /v1/sessions/s/runs", `{"text":"mine","busy":"interrupt"}`, "abort"},
		{"chat", "POST /v1/chat", chatBody("s", "mine"), "submit"},
	}
	api, _ := spec()
	for _, path := range api.Paths.Map() {
		for _, operation := range path.Operations() {
			ownTest := operation.OperationID == "complete" || operation.OperationID == "invoke"                // no ordinary caller may use them
			ownTest = ownTest || operation.OperationID == "agui"                                               // its package has the tests
			ownTest = ownTest || operation.OperationID == "whatIf" || operation.OperationID == "getWhatIfForm" // TestWhatIf has both tenants and permissions
			if !ownTest && !strings.Contains(fmt.Sprint(all), "{"+operation.OperationID+" ") {
				t.Errorf("there is no probe for %s", operation.OperationID)
			}
		}
	}
	return all
}

func TestTenantsAreApart(t *testing.T) {
	teststore.Each(t, func(t *testing.T, store teststore.Store) {
		s := siteOn(t, store.Open(t))
		run := s.say("s", "pay").at("id")
		before := s.get("/v1/sessions/s")
		es := s.events("/v1/sessions/s/events")
		es.until("turn")
		for _, tenant := range []string{"other", "", "acme2", "ACME"} {
			other := s.as(tenant + "/ann")
			for _, p := range probes(t, run) {
				status := 404
				switch {
				case p.needs == "list" || p.needs == "usage" || p.operation == "chatMessages" || p.operation == "chat" && p.needs == "submit":
					status = 200
				case p.operation == "submit":
					status = 202
				case p.route == "GET /v1/chat/s/stream" || p.operation == "stopChat":
					status = 204
				}
				got := string(other.do(status, p.route, p.body, "Last-Event-ID", es.last))
				if strings.Contains(got, "pay") || status < 300 && strings.Contains(got, run) {
					t.Errorf("%s shows tenant %q: %s", p.route, tenant, got)
				}
			}
			other.want(other.get("/v1/sessions/s/turns"), "turns.0.blocks.0.text", "mine")
			other.do(404, "POST /v1/sessions/s/calls/c2/decide", `{"choice":"approve"}`)
			other.do(404, "GET /v1/sessions/s/runs/"+run, "")
		}
		if after := s.get("/v1/sessions/s"); after != before || s.paid.Load() != 0 {
			t.Errorf("the session was %s and is %s, with %d payments", before, after, s.paid.Load())
		}
	})
}

func TestPermissions(t *testing.T) {
	s := newSite(t)
	run := s.say("s", "pay").at("id")
	before := s.get("/v1/sessions/s")
	for _, p := range probes(t, run) {
		s.as("nobody").do(401, p.route, p.body)
		s.as("acme/bob/"+p.needs).do(403, p.route, p.body)
		if p.needs != "list" && p.needs != "usage" {
			s.as("acme/bob/@s").do(403, p.route, p.body)
		}
		for _, opts := range []server.Options{{}, {Identify: identify}, {Allow: allow}} {
			method, path, _ := strings.Cut(p.route, " ")
			req, resp := httptest.NewRequest(method, path, strings.NewReader(p.body)), httptest.NewRecorder()
			req.Header.Set("Authorization", "Bearer acme/ann")
			if server.New(s.agent.In("acme"), opts).ServeHTTP(resp, req); resp.Code != 403 {
				t.Errorf("with half its options, %s gave %d", p.route, resp.Code)
			}
		}
	}
	s.as("acme/bob/abort").do(409, "POST /v1/chat", chatBody("s", "hi"))
	turn := s.get("/v1/sessions/s/turns").at("turns.0.id")
	s.as("acme/bob/revise").do(403, "POST /v1/chat", `{"id":"s","trigger":"regenerate-message","messages":[{"id":"`+turn+`","role":"user"}]}`)
	if after := s.get("/v1/sessions/s"); after != before {
		t.Errorf("the session was %s and is %s", before, after)
	}
}

func TestBadRequests(t *testing.T) {
	s := newSite(t)
	s.say("s", "hi")
	const submit = "POST /v1/sessions/new/runs"
	for _, c := range []struct {
		status            int
		route, body, says string
		headers           []string
	}{
		{415, submit, "", "application/json", nil},
		{415, submit, `{"text":"hi"}`, "application/json", []string{"Content-Type", "text/plain"}},
		{413, submit, `{"text":"` + strings.Repeat("a", 64<<10) + `"}`, "65536 bytes", nil},
		{400, submit, `{"text":`, "malformed", nil},
		{400, submit, `null`, "JSON object", nil},
		{400, submit, `{"text":"a"}{}`, "more after", nil},
		{400, submit, `{"text":5}`, `"text" cannot be a JSON number`, nil},
		{400, submit, `{"prompt":"a"}`, `unknown field "prompt"`, nil},
		{400, submit, `{"text":"a","principal":"root"}`, "unknown field", nil},
		{400, submit, "{\"text\":\"\xff\"}", "UTF-8", nil},
		{400, submit, `{"metadata":` + strings.Repeat("[", 20000), "malformed", nil},
		{400, submit, `{"text":" "}`, "empty", nil},
		{400, submit, `{"text":"a","busy":"now"}`, "busy policy", nil},
		{400, submit, `{"files":[{"data":"AA=="}]}`, "media type", nil},
		{400, submit, `{"files":[{"media_type":"a/b","data":"!"}]}`, "base64", nil},
		{400, submit, `{"files":[{"media_type":"a/b","url":"file:a.txt"}]}`, "http or https", nil},
		{400, submit, `{"text":"a","metadata":{"k":"` + strings.Repeat("v", 20000) + `"}}`, "metadata", nil},
		{400, submit, `{"text":"a"}`, "idempotency key", []string{"Idempotency-Key", strings.Repeat("k", 300)}},
		{400, "POST /v1/sessions/..%2Fother/runs", `{"text":"a"}`, "session id", nil},
		{400, "GET /v1/sessions/a%00b/events", "", "session id", nil},
		{400, "GET /v1/sessions?limit=0", "", "limit", nil},
		{400, "GET /v1/sessions?after=%00", "", "after", nil},
		{400, "GET /v1/pending?after=x", "", "cursor", nil},
		{400, "GET /v1/sessions/s?view=all", "", "view", nil},
		{400, "GET /v1/sessions/s/turns?after=-1", "", "after", nil},
		{400, "GET /v1/sessions/s/runs/r?wait=61", "", "wait", nil},
		{400, "GET /v1/sessions/s/events", "", "Last-Event-ID", []string{"Last-Event-ID", "7"}},
		{400, "POST /v1/sessions/s/calls/c1/decide", `{}`, "choice", nil},
		{400, "POST /v1/sessions/s/revise", `{}`, "turn or a run", nil},
		{413, "POST /v1/chat", chatBody("s", strings.Repeat("a", 64<<10)), "prepareSendMessagesRequest", nil},
		{400, "POST /v1/chat", `{"id":"s","messages":[{"parts":[{"errorText":7}]}]}`, `"errorText" cannot be a JSON number`, nil},
		{400, "POST /v1/chat", `{"id":"s","messages":[{"parts":[{"output":` + strings.Repeat("[", 20000), "malformed", nil},
		{400, "POST /v1/chat", `{"id":"s","messages":[{"id":"m","role":"assistant","parts":[null]}]}`, "last message", nil},
		{404, "POST /v1/chat", chatResult("c9", `"state":"output-available"`), "not found", nil},
		{404, "GET /v1/chat/s/stream?run=none", "", "not found", nil},
		{400, "GET /v1/chat/a%20b/messages", "", "session id", nil},
		{400, "POST /v1/chat/a%20b/stop", "", "session id", nil},
		{400, "POST /v1/chat", `{"id":"s"}`, "no messages", nil},
		{400, "POST /v1/chat", chatBody("", "a"), "session id", nil},
		{400, "POST /v1/chat", `{"id":"s","messages":[{"id":"m","role":"system"}]}`, "last message", nil},
		{400, "POST /v1/chat", `{"id":"s","messages":[{"id":"m","role":"user","parts":[{"type":"file","url":"data:;base64,!"}]}]}`, "data URL", nil},
		{404, "GET /v1/sessions/s/runs/r%00%FF?wait=60", "", "not found", nil},
		{404, "GET /v2/sessions", "", "no route", nil},
		{405, "DELETE /v1/sessions/s/runs", "", "GET or POST", nil},
	} {
		if got := s.do(c.status, c.route, c.body, c.headers...).at("error.message"); !strings.Contains(got, c.says) {
			t.Errorf("%s %.40s says %q, want %q", c.route, c.body, got, c.says)
		}
	}
	s.want(s.get("/v1/sessions"), "sessions.*.session", "s")
}

// None of these bodies ever ends, so a server that waited for one would not answer.
func TestRefusalsDoNotWaitForTheBody(t *testing.T) {
	base, _ := url.Parse(newSite(t).url)
	const head = "POST /agent/v1/sessions/s/runs HTTP/1.1\r\nHost: pawl\r\nContent-Type: application/json\r\n"
	for rest, want := range map[string]int{
		"Content-Length: 100\r\n\r\n":                                 401,
		"Authorization: Bearer a/b\r\nContent-Length: 100000\r\n\r\n": 413,
		"Authorization: Bearer a/b\r\nTransfer-Encoding: chunked\r\n\r\n" + "20000\r\n" + strings.Repeat(" ", 70000): 413,
	} {
		conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", base.Host)
		if err != nil {
			t.Fatal(err)
		}
		_, _ = io.WriteString(conn, head+rest)
		resp, err := http.ReadResponse(bufio.NewReader(conn), nil)
		if err != nil || resp.StatusCode != want {
			t.Fatalf("%.60q gave %v, %v; want %d", rest, resp, err, want)
		}
		resp.Body.Close()
		conn.Close()
	}
}

func TestClosedAgentIsUnavailable(t *testing.T) {
	s := newSite(t)
	if err := s.agent.Close(context.Background()); err != nil {
		t.Fatal(err)
	}
	s.want(s.do(503, "POST /v1/sessions/s/runs", `{"text":"hi"}`), "error.kind", "unavailable")
}
