package main

import (
	"encoding/json"
	"strings"
	"syscall"
	"testing"
)

func TestDemoConsole(t *testing.T) {
	needUnix(t)
	u := newUser(t)
	u.pawl(exitUsage, "demo", "--console").said("in memory", "pawl serve")
	u.store = ""
	p := u.start("demo", "--console")
	t.Cleanup(p.kill)
	p.stdout.await(t, "\n")
	url, token, _ := strings.Cut(strings.TrimSpace(strings.TrimPrefix(p.stdout.String(), "Open ")), "/console/#token=")
	if !strings.HasPrefix(url, "http://127.0.0.1:") || len(token) < 20 {
		t.Fatalf("it printed %q", p.stdout)
	}
	s := served{p, url, ""}
	read := func(route, body string, status int) string {
		_, text := s.ask(status, token, route, body)
		return text()
	}
	s.ask(200, "", "GET /console/", "")
	s.ask(401, "", "GET /v1/sessions", "")
	contains(t, read("GET /v1/sessions", "", 200), `"phase":"faulted"`, `"parent":"late-parcel"`, `"currency":"USD"`)
	contains(t, read("GET /v1/pending", "", 200), `"kind":"question"`, `"kind":"approval"`)
	contains(t, read("GET /v1/approvals?state=approved", "", 200), `"proposed"`)
	contains(t, read("GET /v1/approvals?state=denied", "", 200), "90 days")

	contains(t, read("POST /v1/sessions/used-mixer/whatif", `{"system": "Never refund."}`, 200), `"status":"changed"`, "a new stand mixer")

	// The agent that serves is not the one that ran the samples, and can go on with them.
	var accepted struct{ Run string }
	_ = json.Unmarshal([]byte(read("POST /v1/sessions/which-order/calls/c1/decide", `{"choice": "answer", "text": "1042"}`, 202)), &accepted)
	contains(t, read("GET /v1/sessions/which-order/runs/"+accepted.Run+"?wait=60", "", 200), `"name":"refund"`, `"held":true`)
	read("POST /v1/sessions/mine/runs", `{"text": "Anything at all"}`, 202)
	events, _ := s.ask(200, token, "GET /v1/sessions/mine/events", "")
	events.await(t, "scripted")

	_ = p.cmd.Process.Signal(syscall.SIGINT)
	if p.exits(0); strings.Contains(p.stderr.String(), token) {
		t.Errorf("the token is in the log:\n%s", p.stderr)
	}
}
