package mcp_test

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/dispatch"
	"github.com/pawl/pawl/driver/script"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store/sqlite"
	"github.com/pawl/pawl/tool"
	"github.com/pawl/pawl/tool/mcp"
)

// addConversation adds the tools that need something of the client. They are
// written for the newest protocol, and the SDK adapts them to the older ones.
//
//nolint:staticcheck // roots are deprecated
func addConversation(s *sdk.Server) {
	object := json.RawMessage(`{"type":"object"}`)
	text := func(v any) (*sdk.CallToolResult, error) {
		data, err := json.Marshal(v)
		return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: string(data)}}}, err
	}
	book := func(_ context.Context, req *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
		if req.Params.RequestState == "begun" {
			return text(req.Params.InputResponses["a"])
		}
		var in struct{ Log, Form, Also string }
		_ = json.Unmarshal(req.Params.Arguments, &in)
		if log, err := os.OpenFile(in.Log, os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600); err == nil {
			fmt.Fprintln(log, "begun")
			log.Close()
		}
		fields := cmp.Or(in.Form, `{"guests":{"type":"integer"}}`)
		requests := sdk.InputRequestMap{"a": &sdk.ElicitParams{Message: "How many?", RequestedSchema: json.RawMessage(`{"type":"object","properties":` + fields + `}`)}}
		if in.Also != "" {
			requests["b"] = &sdk.ElicitParams{Message: in.Also, RequestedSchema: object}
		}
		return &sdk.CallToolResult{RequestState: "begun", InputRequests: requests}, nil
	}
	s.AddTool(&sdk.Tool{Name: "book", InputSchema: object}, book)
	s.AddTool(&sdk.Tool{Name: "look", InputSchema: object, Annotations: &sdk.ToolAnnotations{ReadOnlyHint: true}}, book)
	s.AddTool(&sdk.Tool{Name: "roots", InputSchema: object}, func(_ context.Context, req *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
		if roots := req.Params.InputResponses["r"]; roots != nil {
			return text(roots)
		}
		return &sdk.CallToolResult{InputRequests: sdk.InputRequestMap{"r": &sdk.ListRootsParams{}}}, nil
	})
	add(s, &sdk.Tool{Name: "change"}, func(context.Context, *sdk.CallToolRequest) string {
		s.RemoveTools("pid")
		add(s, &sdk.Tool{Name: "count", InputSchema: json.RawMessage(`{"type":"object","properties":{"n":{"enum":[2,"one"]}}}`)}, echo)
		add(s, &sdk.Tool{Name: "new"}, echo)
		return "changed"
	})
}

// overEach runs a test on each transport, and in each protocol that it has.
func overEach(t *testing.T, test func(t *testing.T, server mcp.Server, newest bool)) {
	for _, name := range []string{"stdio newest", "stdio older", "http newest", "http older", "sse older"} {
		t.Run(name, func(t *testing.T) {
			s := testServer()
			get, newest := func(*http.Request) *sdk.Server { return s }, strings.HasSuffix(name, "newest")
			server := stdioServer("working")
			switch server.Legacy = !newest; strings.Fields(name)[0] {
			case "http":
				server = serve(t, sdk.NewStreamableHTTPHandler(get, &sdk.StreamableHTTPOptions{Stateless: newest}))
			case "sse":
				server = serve(t, sdk.NewSSEHandler(get, nil))
			}
			server.Elicit, server.Trust = true, true
			test(t, server, newest)
		})
	}
}

func (s session) names() (names []string) {
	for _, t := range s.Tools() {
		names = append(names, t.Describe().Name)
	}
	return names
}

// A dialogue is a call that is run as Step would run it.
type dialogue struct {
	*testing.T
	tool tool.Tool
	req  dispatch.Request
	last dispatch.Response
}

func (s session) begin(owner, name, input string) *dialogue {
	return (&dialogue{T: s.T, tool: s.tool(name), req: dispatch.Request{Caller: snapshot.Caller{Session: owner}, Call: snapshot.Call{Input: input}}}).run()
}

func (s session) ask(name, question string) *dialogue {
	s.Helper()
	return s.begin("", name, "{}").asks(question)
}

func (d *dialogue) run() *dialogue {
	ctx, cancel := context.WithCancel(d.Context())
	defer cancel() // which a held call must outlive
	var err error
	if d.last, err = d.tool.Run(ctx, d.req); err != nil {
		d.last.Result = snapshot.Result{Outcome: snapshot.OutcomeError, Text: err.Error()}
	}
	return d
}

func (d *dialogue) decide(state snapshot.HoldState, text string) *dialogue {
	d.req.Call.Hold = snapshot.Hold{Kind: snapshot.HoldResumed, State: state, Text: text, Resume: d.last.Resume}
	return d.run()
}

func (d *dialogue) answer(text string) *dialogue { return d.decide(snapshot.HoldAnswered, text) }

func (d *dialogue) asks(question string) *dialogue {
	d.Helper()
	if d.last.Resume == "" || !strings.Contains(d.last.Question, question) {
		d.Fatalf("got %q and %+v; want the question %q", d.last.Question, d.last.Result, question)
	}
	return d
}

func (d *dialogue) ends(outcome snapshot.Outcome, text string) {
	d.Helper()
	if got := d.last.Result; got.Outcome != outcome || !strings.Contains(got.Text, text) {
		d.Errorf("got %q and %+v; want %s with %q", d.last.Question, got, outcome, text)
	}
}

func TestQuestionsAndRoots(t *testing.T) {
	overEach(t, func(t *testing.T, server mcp.Server, _ bool) {
		server.Roots = []string{filepath.Join(t.TempDir(), "a b#c")}
		s := connect(t, server)
		s.expect("roots", "{}", "success", "/a%20b%23c")

		// Each answer reaches its own call, while other sessions' calls are held.
		first, second := s.begin("s1", "book", "{}").asks(`The MCP server "test" asks: How many?`), s.begin("s2", "book", "{}").asks("guests (whole number)")
		second.answer("two").asks("does not fit").answer(" 2 ").ends("success", `{"action":"accept","content":{"guests":2}}`)
		first.answer(`{"guests": 1}`).ends("success", `"guests":1`)

		s.ask("book", "How many?").decide(snapshot.HoldDenied, "No.").ends("success", `{"action":"decline"}`)
		s.ask("book", "How many?").decide(snapshot.HoldExpired, "").ends("success", `{"action":"cancel"}`)

		both := s.begin("", "book", `{"also": "Sure?"}`)
		for range 2 {
			both.answer(map[bool]string{true: "yes", false: "3"}[strings.Contains(both.asks("?").last.Question, "Sure?")])
		}
		both.ends("success", `"guests":3`)
	})
}

func TestAnswersAsPeopleTypeThem(t *testing.T) {
	server := stdioServer("working")
	server.Elicit = true
	s := connect(t, server)
	const colours = `{"a":{"type":"array","items":{"type":"string","enum":["red","green"]}}}`
	const pets = `{"a":{"type":"string","oneOf":[{"const":"p1","title":"Cats"},{"const":"p2","title":"Dogs"}]}}`
	const two = `{"a":{"type":"string"},"b":{"type":"number","default":1.5}}`
	for _, c := range [][3]string{ // the fields, the answer, and what the server gets or the person is told
		{`{}`, "Yes", `"accept"`},
		{`{}`, "no", `"decline"`},
		{`{}`, "perhaps", "yes or no"},
		{`{"a":{"type":"boolean"}}`, "N", `{"a":false}`},
		{`{"a":{"type":"string"}}`, "007", `{"a":"007"}`},
		{`{"a":{"type":"string","default":"x"}}`, "", `{"a":"x"}`},
		{`{"a":{"type":"number"}}`, "1,5", "does not fit"},
		{colours, "Red, green", `{"a":["red","green"]}`},
		{colours, `["green"]`, `{"a":["green"]}`},
		{colours, "blue", "does not fit"},
		{pets, "dogs", `{"a":"p2"}`},
		{two, `{"a": "x"}`, `{"a":"x","b":1.5}`},
		{two, `{"c": 1}`, `no field "c"`},
		{two, "x", "must be a JSON object"},
	} {
		last := s.begin("", "book", fmt.Sprintf(`{"form": %q}`, c[0])).asks("How many?").answer(c[1]).last
		if got := last.Question + last.Result.Text; !strings.Contains(got, c[2]) {
			t.Errorf("%q for %s gave %s; want %s", c[1], c[0], got, c[2])
		}
	}
}

func TestAServerMayNotAskUnlessItIsLetTo(t *testing.T) {
	overBoth(t, func(s session) { s.expect("book", "{}", "error", "elicitation") })
}

func TestAQuestionThatMayBeAnotherCallsIsRefused(t *testing.T) {
	t.Parallel()
	for _, owner := range []string{"", "another session"} {
		t.Run(owner, func(t *testing.T) {
			t.Parallel()
			server := stdioServer("working")
			server.Elicit, server.Legacy = true, true
			s := connect(t, server)
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			run(ctx, s.tool("hang"), "{}", func(string) {
				s.begin(owner, "book", "{}").ends("error", "cannot tell which of them")
				cancel()
			})
		})
	}
}

// A run rests only when none of its calls is running, so each must get a question.
func TestCallsOfOneSessionMayAllAskAtOnce(t *testing.T) {
	overEach(t, func(t *testing.T, server mcp.Server, _ bool) {
		s := connect(t, server)
		var calls [8]*dialogue
		var wg sync.WaitGroup
		for i := range calls {
			wg.Go(func() { calls[i] = s.begin("", "book", fmt.Sprintf(`{"form": "{\"n%d\":{\"type\":\"string\"}}"}`, i)) })
		}
		wg.Wait()
		for i, c := range calls {
			field := regexp.MustCompile(`n\d`).FindString(c.asks("How many?").last.Question)
			if field != fmt.Sprint("n", i) {
				c.asks("any of the calls")
			}
			wg.Go(func() { c.answer(field).ends("success", fmt.Sprintf(`{"n%d":"n%[1]d"}`, i)) })
		}
		wg.Wait()
	})
}

// The first agent and client go while the call is held, and others take the answer.
func TestAQuestionOutlivesItsProcess(t *testing.T) {
	overEach(t, func(t *testing.T, server mcp.Server, newest bool) {
		for _, name := range []string{"book", "look"} {
			dir := t.TempDir()
			log := filepath.Join(dir, "log")
			backend, err := sqlite.Open(t.Context(), filepath.Join(dir, "pawl.db"))
			if err != nil {
				t.Fatal(err)
			}
			process := func(begin func(*pawl.Session) (*pawl.Run, error)) (pawl.CallRecord, error) {
				client := connect(t, server)
				defer client.Close()
				agent := pawl.New(script.New(script.Use(name, fmt.Sprintf(`{"log": %q}`, log)), script.Say("Done.")),
					pawl.Store(backend), pawl.Tools(client.Tools()...), pawl.Approval(snapshot.Approval{Mode: snapshot.ModeAuto}))
				defer agent.Close(t.Context())
				run, err := begin(agent.Session("s"))
				if err != nil {
					t.Fatal(err)
				}
				_, ended := run.Wait(t.Context())
				call, err := agent.Session("s").Call(t.Context(), "c1")
				return call, cmp.Or(err, ended)
			}
			if _, err := process(func(s *pawl.Session) (*pawl.Run, error) { return s.Submit(t.Context(), pawl.Input{Text: "Go."}) }); !errors.Is(err, pawl.ErrHeld) {
				t.Fatal(err)
			}
			call, _ := process(func(s *pawl.Session) (*pawl.Run, error) {
				return s.Decide(t.Context(), pawl.Decision{Call: "c1", Choice: pawl.Answer, Text: "4"})
			})
			backend.Close()

			want, runs := `"guests":4`, 1
			if !newest && name == "book" {
				want = "Outcome unknown"
			} else if !newest {
				runs = 2 // it only reads
			}
			logged, _ := os.ReadFile(log)
			if got := strings.Count(string(logged), "begun"); got != runs || !strings.Contains(call.Call.Result.Text, want) {
				t.Errorf("%s began %d times and gave %+v; want %d and %s", name, got, call.Call.Result, runs, want)
			}
		}
	})
}

func TestAnAnswerReachesAServerThatWasSlowToStart(t *testing.T) {
	t.Parallel()
	var slow atomic.Bool
	shop := testServer()
	handler := sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return shop }, &sdk.StreamableHTTPOptions{Stateless: true})
	server := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if readRequest(r).Method == "server/discover" && slow.Swap(false) {
			<-r.Context().Done()
			return
		}
		handler.ServeHTTP(w, r)
	}))
	server.Elicit = true
	held := connect(t, server).ask("book", "How many?")
	slow.Store(true)
	held.tool = connect(t, server).tool("book")
	held.answer("2").ends("success", `"guests":2`)
}

func TestAChangedToolList(t *testing.T) {
	overEach(t, func(t *testing.T, server mcp.Server, _ bool) {
		server.Elicit, server.Watch = false, true
		s := connect(t, server)
		removed, changed, kept := s.tool("pid"), s.tool("count"), s.tool("env")
		s.expect("change", "{}", "success", "changed")
		// A list of several pages may show a part of the change first.
		for !slices.Contains(s.names(), "new") || slices.Contains(s.names(), "pid") || s.tool("count").Describe() == changed.Describe() {
			<-s.Changed()
		}
		s.expect("new", "{}", "success", "new")
		s.expect("count", `{"n":"one"}`, "success", "one")
		if got := run(t.Context(), changed, `{"n":2}`, nil); got.Text != `count {"n":2}` {
			t.Errorf("arguments that fit both schemas gave %+v", got)
		}
		for want, old := range map[string]tool.Tool{"Not run: the server no longer offers": removed, "Not run: the server has changed": changed, "key=": kept} {
			if got := run(t.Context(), old, `{"n":1}`, nil); !strings.HasPrefix(got.Text, want) {
				t.Errorf("%s gave %+v", old.Describe().Name, got)
			}
		}
	})
}

func TestAWatchedServerThatRestartsIsListedAgain(t *testing.T) {
	t.Parallel()
	var handler atomic.Pointer[http.Handler]
	first := serverWith("old")
	handler.Store(new(handlerOf(first)))
	server := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { (*handler.Load()).ServeHTTP(w, r) }))
	server.Watch = true
	s := connect(t, server)
	handler.Store(new(handlerOf(serverWith("new"))))
	for open := range first.Sessions() {
		open.Close()
	}
	<-s.Changed()
	s.expect("new", "{}", "success", "new")
}
