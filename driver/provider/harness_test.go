package provider_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/pawl/pawl/driver"
	"github.com/pawl/pawl/driver/anthropic"
	"github.com/pawl/pawl/driver/gemini"
	"github.com/pawl/pawl/driver/openai"
	"github.com/pawl/pawl/driver/provider"
	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/fsm"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
)

// tester is what *testing.T and *rapid.T share.
type tester interface {
	Helper()
	Fatalf(format string, args ...any)
	Context() context.Context
}

// A protocol is a driver and the name of a model that it serves.
type protocol struct {
	name, model, list string
	open              func(string, ...provider.Option) driver.Model
}

var (
	chat      = protocol{"openai-chat", "gpt-5", "messages", openai.NewChat}
	responses = protocol{"openai-responses", "gpt-5", "input", openai.New}
	claude    = protocol{"anthropic", "claude-sonnet-4-5", "messages", anthropic.New}
	google    = protocol{"gemini", "gemini-3-pro", "contents", gemini.New}
	protocols = []protocol{chat, responses, claude, google}
)

func (p protocol) named(model string) protocol { p.model = model; return p }

func eachProtocol(t *testing.T, test func(*testing.T, protocol)) {
	for _, p := range protocols {
		t.Run(p.name, func(t *testing.T) { test(t, p) })
	}
}

// A peer is a model, and the server in memory that answers it.
type peer struct {
	protocol
	driver.Model

	status int
	header http.Header
	reply  io.Reader

	got  *http.Request
	body []byte
}

func (p protocol) peer(opts ...provider.Option) *peer {
	s := &peer{protocol: p, status: http.StatusOK, reply: http.NoBody}
	s.Model = p.open(p.model, slices.Concat([]provider.Option{
		provider.BaseURL("http://model.test"), provider.APIKey(key), provider.HTTPClient(&http.Client{Transport: s}),
	}, opts)...)
	return s
}

const key = "sk-not-a-real-key"

func (s *peer) RoundTrip(req *http.Request) (*http.Response, error) {
	defer req.Body.Close()
	s.got = req
	s.body, _ = io.ReadAll(req.Body)
	return &http.Response{StatusCode: s.status, Header: s.header, Body: io.NopCloser(s.reply), Request: req}, nil
}

func (s *peer) says(reply string) *peer { s.reply = strings.NewReader(reply); return s }

// render returns the request that the peer sends for req, once it has passed
// the protocol's validator.
func (s *peer) render(t tester, req snapshot.Request) node {
	t.Helper()
	req.Model, s.body = s.Describe(), nil
	if _, err := s.says("").Stream(t.Context(), req, func(snapshot.Delta) {}); s.body == nil {
		t.Fatalf("%s sent no request: %v", s.name, err)
	}
	if problems := validate(s.protocol, s.body); problems != nil {
		t.Fatalf("%s would refuse the request:\n%s\n%.6000s", s.name, strings.Join(problems, "\n"), s.body)
	}
	return parse(s.body)
}

var weather = snapshot.Tool{
	Name: "weather", Description: "Current weather",
	Schema: `{"type":"object","properties":{"city":{"type":"string"}},"required":["city"]}`,
}

// A session drives the reducer by hand.
type session struct {
	state  snapshot.Snapshot
	config snapshot.Config
	now    snapshot.Time
	invoke effect.InvokeModel
	calls  []effect.RunTool
}

func newSession(model driver.Model, prompt string) *session {
	s := &session{config: snapshot.Config{Model: model.Describe(), Tools: snapshot.ListOf(weather)}}
	s.submit(snapshot.Text(prompt))
	return s
}

func (s *session) step(sig signal.Signal) {
	var effects []effect.Effect
	s.state, effects = fsm.Step(s.state, sig)
	for _, e := range effects {
		switch e := e.(type) {
		case effect.InvokeModel:
			s.invoke = e
		case effect.RunTool:
			s.calls = append(s.calls, e)
		}
	}
}

func (s *session) submit(blocks ...snapshot.Block) {
	s.now++
	s.calls = nil
	s.step(signal.Submit{
		At: s.now, Session: "session", Run: "run-" + strconv.Itoa(int(s.now)),
		Blocks: snapshot.ListOf(blocks...), Config: s.config, Busy: snapshot.BusyInterrupt,
	})
}

// wait lets any delay before a retry pass.
func (s *session) wait() {
	s.now = s.now.Add(time.Hour)
	s.step(signal.Tick{At: s.now})
}

// A result is what came of one model call.
type result struct {
	snapshot.Completion
	blocks  []snapshot.Block
	failure snapshot.Failure
	err     error
}

// call answers the latest request with model.
func (s *session) call(ctx context.Context, model driver.Model) (r result) {
	ticket := s.invoke.Ticket
	r.Completion, r.err = model.Stream(ctx, s.invoke.Request, func(d snapshot.Delta) {
		s.step(signal.Emission{Ticket: ticket, Delta: d})
	})
	r.blocks, s.invoke = s.state.Reply().Blocks(), effect.InvokeModel{}
	if r.err == nil {
		s.step(signal.StreamEnd{At: s.now, Ticket: ticket, Completion: r.Completion})
		return r
	}
	r.failure, _ = errors.AsType[snapshot.Failure](r.err)
	s.step(signal.Fault{At: s.now, Ticket: ticket, Failure: r.failure, Usage: r.Usage})
	return r
}

// next answers any calls, or else submits again, and returns the request that follows.
func (s *session) next() snapshot.Request {
	for ; len(s.calls) > 0; s.calls = s.calls[1:] {
		s.step(signal.ToolSettled{At: s.now, Ticket: s.calls[0].Ticket, Result: snapshot.Result{Outcome: snapshot.OutcomeSuccess, Text: "Sunny"}})
	}
	if s.invoke.Ticket == 0 {
		s.submit(snapshot.Text("Thanks"))
	}
	return s.invoke.Request
}

// ask makes one call in a new session.
func (s *peer) ask(t tester) result { return newSession(s, "Weather in Oslo?").call(t.Context(), s) }

func (r result) of(kind snapshot.BlockType) []snapshot.Block {
	return slices.DeleteFunc(slices.Clone(r.blocks), func(b snapshot.Block) bool { return b.Type != kind })
}

func (r result) text(kind snapshot.BlockType) (text string) {
	for _, b := range r.of(kind) {
		text += b.Text
	}
	return text
}

// String gives the blocks and the ending on one line.
func (r result) String() string {
	var words []string
	for _, b := range r.blocks {
		switch {
		case b.Type == snapshot.BlockToolCall:
			words = append(words, b.ProviderID+":"+b.Name+"("+b.Text+")")
		case b.Type != snapshot.BlockText || b.Text != "":
			words = append(words, string(b.Type)+"<"+b.Text+b.URL+b.MediaType+">")
		}
	}
	if r.err != nil {
		return strings.Join(append(words, "failed:"+string(r.failure.Kind)), " ")
	}
	return strings.Join(append(words, string(r.Finish)), " ")
}

// events frames each text as an event with no name.
func events(data ...string) string { return "data: " + strings.Join(data, "\n\ndata: ") + "\n\n" }

func same[T any](t tester, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("%s (-want +got):\n%s", what, cmp.Diff(want, got))
	}
}

func holds(t tester, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Fatalf("%q is missing from %.3000s", part, text)
		}
	}
}

func lacks(t tester, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			t.Fatalf("%q should not be in %.3000s", part, text)
		}
	}
}

// A node is a JSON value as encoding/json reads it, which shares no code with the drivers.
type node struct{ v any }

func parse(data []byte) (n node) {
	_ = json.Unmarshal(data, &n.v)
	return n
}

// at follows a path such as "messages.0.role". A negative index counts from the end.
func (n node) at(path string) node {
	for step := range strings.SplitSeq(path, ".") {
		items := n.items()
		if i, err := strconv.Atoi(step); err == nil && i < len(items) && -i <= len(items) {
			n = items[(i+len(items))%len(items)]
		} else {
			n = node{n.members()[step]}
		}
	}
	return n
}

func (n node) has(path string) bool    { return n.at(path).v != nil }
func (n node) str(path string) string  { s, _ := n.at(path).v.(string); return s }
func (n node) members() map[string]any { m, _ := n.v.(map[string]any); return m }

func (n node) items() (items []node) {
	values, _ := n.v.([]any)
	for _, v := range values {
		items = append(items, node{v})
	}
	return items
}

func (n node) String() string {
	text, err := json.Marshal(n.v)
	if err != nil {
		return fmt.Sprint(n.v)
	}
	return string(text)
}
