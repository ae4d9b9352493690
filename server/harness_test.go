package server_test

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"
	"github.com/getkin/kin-openapi/routers/legacy"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/driver/script"
	"github.com/pawl/pawl/server"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store"
	"github.com/pawl/pawl/store/inmem"
	"github.com/pawl/pawl/tool"
)

// spec is the OpenAPI file with its objects closed, so that a field which it
// does not describe fails a test.
var spec = sync.OnceValues(func() (*openapi3.T, routers.Router) {
	doc, err := openapi3.NewLoader().LoadFromFile("openapi.yaml")
	if err != nil {
		panic(err)
	}
	for _, ref := range doc.Components.Schemas {
		if len(ref.Value.Properties) > 0 {
			ref.Value.AdditionalProperties.Has = new(false)
		}
	}
	router, err := legacy.NewRouter(doc) // which validates it
	if err != nil {
		panic(err)
	}
	return doc, router
})

// An actor is a model that does what the user's last words name.
type actor struct{ gate chan struct{} }

func (actor) Describe() snapshot.Model { return snapshot.Model{Name: "actor"} }

func (a actor) Stream(ctx context.Context, req snapshot.Request, emit func(snapshot.Delta)) (snapshot.Completion, error) {
	last := req.Turns.Last()
	reply := script.Say("You said " + last.Text())
	switch last.Text() {
	case "":
		reply.Text = "Result:"
		for block := range last.Blocks.All() {
			reply.Text += " " + string(block.Outcome)
		}
	case "pay":
		reply = script.Reply{Reasoning: "They want to pay.", Text: "One moment.", Calls: []script.Call{
			{Name: "weather", Input: []byte(`{"city":"Oslo"}`)}, {Name: "pay", Input: []byte(`{"amount":5}`)},
		}}
	case "ask":
		reply = script.Use("ask_user", `{"question":"Which city?"}`)
	case "flow":
		reply = script.Use("flow", `{}`)
	case "delegate":
		reply = script.Use("clerk", `{"task":"pay"}`)
	case "locate", "film", "look":
		reply = script.Use(last.Text(), `{}`)
	case "both":
		reply = script.Reply{Calls: []script.Call{{Name: "locate", Input: []byte(`{}`)}, {Name: "pay", Input: []byte(`{"amount":5}`)}}}
	case "send":
		reply = script.Use("scout", `{"task":"locate"}`)
	case "fail":
		return snapshot.Completion{}, errors.New("out of credit")
	case "secret":
		emit(snapshot.Delta{Index: 8, Block: snapshot.Block{Type: snapshot.BlockOpaque, Provider: snapshot.ProviderData{Origin: "actor", Data: "SECRET-opaque"}}})
		emit(snapshot.Delta{Index: 9, Block: snapshot.Block{Type: snapshot.BlockReasoning, Provider: snapshot.ProviderData{Origin: "actor", Data: "SECRET-signature"}}})
	case "slow":
		emit(snapshot.Delta{Index: 1, Block: snapshot.Text("Half ")})
		select {
		case <-a.gate:
			reply.Text = "and whole."
		case <-ctx.Done():
			return snapshot.Completion{}, ctx.Err()
		}
	}
	return script.New(reply).Stream(ctx, req, emit)
}

// A site is an agent behind a server, mounted under a prefix. A token is a
// namespace, a principal and the actions refused to it, joined by "/".
type site struct {
	t       *testing.T
	url     string
	token   string
	agent   *pawl.Agent
	handler *server.Handler
	gate    chan struct{}
	paid    *atomic.Int32
	paying  *atomic.Pointer[chan struct{}] // if set, a payment waits for it to close
}

func identify(r *http.Request) (server.Caller, error) {
	fields := strings.Split(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")+"/", "/")
	if len(fields) < 3 {
		return server.Caller{}, errors.New("SECRET-reason")
	}
	return server.Caller{Namespace: fields[0], Principal: fields[1], Attributes: map[string]string{"refused": fields[2]}}, nil
}

func allow(_ context.Context, caller server.Caller, action server.Action, session string) bool {
	refused := strings.Split(caller.Attributes["refused"], ",")
	return !slices.Contains(refused, string(action)) && !slices.Contains(refused, "@"+session)
}

func newSite(t *testing.T, opts ...pawl.Option) site { return siteOn(t, inmem.New(), opts...) }

func siteOn(t *testing.T, backend store.Backend, opts ...pawl.Option) site {
	s := site{t: t, token: "acme/ann", gate: make(chan struct{}), paid: new(atomic.Int32), paying: new(atomic.Pointer[chan struct{}])}
	tools := pawl.Tools(
		tool.AskUser(),
		tool.New("weather", "Weather", func(context.Context, map[string]string) (map[string]string, error) {
			return map[string]string{"sky": "clear"}, nil
		}),
		tool.New("pay", "Pay", func(ctx context.Context, _ map[string]int) (string, error) {
			s.paid.Add(1)
			tool.Request(ctx).Progress("paying")
			if wait := s.paying.Load(); wait != nil {
				<-*wait
			}
			return "paid", nil
		}, tool.Class(snapshot.ClassAct)),
	)
	s.agent = pawl.New(actor{s.gate}, append(opts,
		pawl.Store(backend), pawl.System("SECRET-prompt"), tools, pawl.SubAgent("clerk", "Pays", actor{}, tools), pawl.Logger(slog.New(slog.DiscardHandler)))...)
	s.handler = server.New(s.agent, server.Options{Identify: identify, Allow: allow, MaxBodyBytes: 64 << 10})
	web := httptest.NewServer(http.StripPrefix("/agent", s.handler))
	s.url = web.URL + "/agent"
	t.Cleanup(func() {
		s.handler.Drain()
		web.Close()
		_ = s.agent.Close(t.Context())
	})
	return s
}

func (s site) as(token string) site {
	s.token = token
	return s
}

// open sends a request such as "GET /v1/pending", with headers in pairs. The
// response must be as the OpenAPI file says, and so must a request that succeeds.
func (s site) open(route, body string, headers ...string) *http.Response {
	s.t.Helper()
	method, path, _ := strings.Cut(route, " ")
	request := func(base string) *http.Request {
		req, err := http.NewRequestWithContext(s.t.Context(), method, base+path, strings.NewReader(body))
		if err != nil {
			s.t.Fatal(err)
		}
		req.Header.Set("Authorization", "Bearer "+s.token)
		if body != "" {
			req.Header.Set("Content-Type", "application/json")
		}
		for pair := range slices.Chunk(headers, 2) {
			req.Header.Set(pair[0], pair[1])
		}
		return req
	}
	resp, err := http.DefaultClient.Do(request(s.url))
	if err != nil {
		s.t.Fatal(err)
	}
	wire := resp.Body
	s.t.Cleanup(func() { wire.Close() })

	_, router := spec()
	in := &openapi3filter.RequestValidationInput{Request: request(""), Options: &openapi3filter.Options{AuthenticationFunc: openapi3filter.NoopAuthenticationFunc}}
	if in.Route, in.PathParams, err = router.FindRoute(in.Request); err == nil && resp.StatusCode < 300 {
		err = openapi3filter.ValidateRequest(s.t.Context(), in)
	}
	if err != nil && resp.StatusCode < 300 {
		s.t.Fatalf("%s succeeded, but is not in the OpenAPI file: %v", route, err)
	}
	if err == nil && resp.Header.Get("Content-Type") != "text/event-stream" {
		text, _ := io.ReadAll(resp.Body)
		resp.Body = io.NopCloser(bytes.NewReader(text))
		out := &openapi3filter.ResponseValidationInput{RequestValidationInput: in, Status: resp.StatusCode, Header: resp.Header}
		if err := openapi3filter.ValidateResponse(s.t.Context(), out.SetBodyBytes(text)); err != nil {
			s.t.Fatalf("the response to %s is not as the OpenAPI file says: %v", route, err)
		}
	}
	return resp
}

// A doc is JSON text.
type doc string

// at returns what is at a path such as "turns.0.id", where "*" is each element.
func (d doc) at(path string) string {
	var v any
	_ = json.Unmarshal([]byte(d), &v)
	return pick(v, path)
}

func pick(v any, path string) string {
	key, rest, _ := strings.Cut(path, ".")
	switch v := v.(type) {
	case nil:
		return ""
	case map[string]any:
		if key != "" {
			return pick(v[key], rest)
		}
	case []any:
		var picked []string
		for i, element := range v {
			if key == "*" || key == strconv.Itoa(i) {
				picked = append(picked, pick(element, rest))
			}
		}
		return strings.Join(picked, ",")
	}
	return fmt.Sprint(v)
}

// want checks paths and values, in pairs.
func (s site) want(d doc, pairs ...string) {
	s.t.Helper()
	for pair := range slices.Chunk(pairs, 2) {
		if got := d.at(pair[0]); got != pair[1] {
			s.t.Errorf("%s is %q, want %q, in %s", pair[0], got, pair[1], d)
		}
	}
}

func (s site) do(status int, route, body string, headers ...string) doc {
	s.t.Helper()
	resp := s.open(route, body, headers...)
	defer resp.Body.Close()
	if resp.StatusCode != status && resp.Header.Get("Content-Type") == "text/event-stream" {
		s.t.Fatalf("%s as %s gave a stream, want %d", route, s.token, status)
	}
	text, err := io.ReadAll(resp.Body)
	if err != nil || resp.StatusCode != status {
		s.t.Fatalf("%s as %s: %d %s %v, want %d", route, s.token, resp.StatusCode, text, err, status)
	}
	return doc(text)
}

func (s site) get(path string) doc {
	s.t.Helper()
	return s.do(200, "GET "+path, "")
}

func (s site) submit(session, text string) (run string) {
	s.t.Helper()
	return s.do(202, "POST /v1/sessions/"+session+"/runs", `{"text":"`+text+`"}`).at("run")
}

func (s site) wait(session, run string) doc {
	s.t.Helper()
	return s.get("/v1/sessions/" + session + "/runs/" + run + "?wait=60")
}

func (s site) say(session, text string) doc {
	s.t.Helper()
	return s.wait(session, s.submit(session, text))
}

type event struct {
	id, name string
	data     doc
}

type events struct {
	t     *testing.T
	body  io.Closer
	lines *bufio.Reader
	last  string
}

func (s site) events(path string, headers ...string) *events {
	s.t.Helper()
	resp := s.open("GET "+path, "", headers...) //nolint:bodyclose // open does
	if resp.StatusCode != http.StatusOK {
		s.t.Fatalf("GET %s: %s", path, resp.Status)
	}
	return &events{t: s.t, body: resp.Body, lines: bufio.NewReader(resp.Body)}
}

func readEvent(lines *bufio.Reader) (e event, err error) {
	for {
		line, err := lines.ReadString('\n')
		switch field, value, _ := strings.Cut(strings.TrimSuffix(line, "\n"), ": "); {
		case err != nil || field == "" && e.data != "":
			return e, err
		case field == "id":
			e.id = value
		case field == "event":
			e.name = value
		case field == "data":
			e.data = doc(value)
		}
	}
}

// until reads up to an event of some name, or with "" to the end. It returns a
// line for each but states and progress, with adjacent deltas joined.
func (es *events) until(name string) (story []string) {
	es.t.Helper()
	for previous := ""; ; {
		e, err := readEvent(es.lines)
		if name == "" && err == io.EOF { //nolint:errorlint // Read returns it bare
			return story
		}
		api, _ := spec()
		var data any
		if err == nil {
			err = json.Unmarshal([]byte(e.data), &data)
		}
		if err == nil {
			err = api.Components.Schemas["Events"].Value.VisitJSON(map[string]any{e.name: data})
		}
		if err != nil {
			es.t.Fatalf("waiting for %q after %q: %v", name, story, err)
		}
		switch es.last = e.id; e.name {
		case "delta":
			if kind := e.data.at("type"); kind != previous {
				story, previous = append(story, kind+": "), kind
			}
			story[len(story)-1] += e.data.at("text")
		case "state", "progress":
		case "call_changed":
			story, previous = append(story, e.data.at("id")+" "+e.data.at("stage")), ""
		default:
			story, previous = append(story, strings.TrimSpace(e.name+" "+e.data.at("role")+e.data.at("phase"))), ""
		}
		if e.name == name || name == "held" && e.data.at("held") == "true" {
			return story
		}
	}
}
