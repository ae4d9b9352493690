package main

import (
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"syscall"
	"testing"
)

// A served is a running pawl serve.
type served struct {
	*process
	url, lastID string
}

func (u *user) served(args ...string) served {
	u.t.Helper()
	p := u.start(append(args, "--listen=127.0.0.1:0")...)
	u.t.Cleanup(p.kill)
	p.stdout.await(u.t, "\n")
	return served{p, strings.TrimSpace(strings.TrimPrefix(p.stdout.String(), "Serving on ")), ""}
}

// ask sends a request, checks its status, and returns the body as it comes.
func (s served) ask(status int, token, route, body string) (text *output, end func() string) {
	s.t.Helper()
	method, path, _ := strings.Cut(route, " ")
	req, _ := http.NewRequestWithContext(s.t.Context(), method, s.url+path, strings.NewReader(body))
	req.Header.Set("Authorization", "Bearer "+token)
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("Last-Event-ID", s.lastID)
	resp, err := http.DefaultClient.Do(req) //nolint:bodyclose // the goroutine does
	if err != nil {
		s.t.Fatal(err)
	}
	equal(s.t, route, resp.StatusCode, status)
	text, copied := newOutput(), make(chan error, 1)
	go func() {
		defer resp.Body.Close()
		_, err := io.Copy(text, resp.Body)
		copied <- err
	}()
	return text, func() string {
		if err := <-copied; err != nil {
			s.t.Errorf("%s: %v", route, err)
		}
		return text.String()
	}
}

func TestServeNeedsAToken(t *testing.T) {
	u := newUser(t)
	model := u.script(`{"text": "Hello."}`)
	u.pawl(exitUsage, "serve", model).said("PAWL_TOKEN")
	u.pawl(exitUsage, "serve", model, "--token-file", u.write("blank", "\n")).said("bearer token")
	contains(t, u.pawl(0, "serve", "--help").stdout.String(), `(default "127.0.0.1:8080")`)

	u.store = "" // the default one
	s := u.served("serve", model, "--namespace=acme", "--token-file", u.write("token", "sesame\n"))
	s.ask(200, "", "GET /healthz", "")
	s.ask(200, "", "GET /console/", "")
	s.ask(401, "", "GET /v1/sessions", "")
	s.ask(401, "sesam", "POST /v1/sessions/s/runs", `{"text": "Hi"}`)
	s.ask(202, "sesame", "POST /v1/sessions/s/runs", `{"text": "Hi"}`)
	events, _ := s.ask(200, "sesame", "GET /v1/sessions/s/events", "")
	events.await(t, "event: run")

	// The server and the command show the same turns.
	var page struct{ Turns any }
	_, turns := s.ask(200, "sesame", "GET /v1/sessions/s/turns?view=full", "")
	_ = json.Unmarshal([]byte(turns()), &page)
	want, _ := json.Marshal(page.Turns)
	equal(t, "turns", u.json(0, "show", "s", "--namespace=acme")("turns"), string(want))
}

func TestServeLetsNamedOriginsIn(t *testing.T) {
	const page = "http://localhost:5173"
	u := newUser(t)
	u.env = []string{tokenVariable + "=secret"}
	model := u.script(`{"text": "Hello."}`)
	for _, bad := range []string{"localhost:5173", page + "/", "https://*.example.com", "null"} {
		u.pawl(exitUsage, "serve", model, "--listen=127.0.0.1:0", "--cors", bad).said("--cors", "not an origin")
	}
	s := u.served("serve", model, "--cors=https://app.example.com", "--cors", page)
	for route, status := range map[string]int{"OPTIONS /v1/chat": 204, "POST /v1/chat": 401, "OPTIONS /metrics": 204, "GET /healthz": 200} {
		method, path, _ := strings.Cut(route, " ")
		req, _ := http.NewRequestWithContext(t.Context(), method, s.url+path, nil)
		req.Header.Set("Origin", page)
		req.Header.Set("Access-Control-Request-Method", "POST")
		resp, err := http.DefaultClient.Do(req)
		if err != nil {
			t.Fatal(err)
		}
		resp.Body.Close()
		equal(t, route, []any{resp.StatusCode, resp.Header.Get("Access-Control-Allow-Origin")}, []any{status, page})
	}
}

func TestServeDrains(t *testing.T) {
	needUnix(t)
	u, model := newUser(t), newChatServer(t)
	u.env = []string{"PAWL_TOKEN=t"}
	s := u.served(model.with("serve", "--grace=90s")...)
	s.ask(202, "t", "POST /v1/sessions/s/runs", `{"text": "Hi"}`)
	call := model.next().say("Half ")
	events, end := s.ask(200, "t", "GET /v1/sessions/s/events", "")
	events.await(t, "Half ")

	_ = s.cmd.Process.Signal(syscall.SIGTERM)
	s.stderr.await(t, "draining")
	call.say("and whole.").finish("stop")
	contains(t, end(), `"text":"Half and whole."`, `"phase":"settled"`)
	s.exits(0)
}

func TestServeResumesRunsAndStreams(t *testing.T) {
	needUnix(t)
	u, model := newUser(t), newChatServer(t)
	u.env = []string{"PAWL_TOKEN=t"}
	s := u.served(model.with("serve", "--grace=0")...)
	s.ask(202, "t", "POST /v1/sessions/s/runs", `{"text": "Hi"}`)
	model.next().say("Lost ")
	events, end := s.ask(200, "t", "GET /v1/sessions/s/events", "")
	events.await(t, "Lost ")
	_ = s.cmd.Process.Signal(syscall.SIGTERM)
	seen := end()
	s.exits(0).said("cut some runs short")

	s = u.served(model.with("serve")...)
	model.next().say("Found.").finish("stop")
	s.lastID, _, _ = strings.Cut(seen[strings.LastIndex(seen, "\nid: ")+len("\nid: "):], "\n")
	events, _ = s.ask(200, "t", "GET /v1/sessions/s/events", "")
	events.await(t, "event: run")
	if contains(t, events.String(), "event: discard", "Found."); strings.Contains(events.String(), `"role":"user"`) {
		t.Errorf("the first turn came again:\n%s", events)
	}
}
