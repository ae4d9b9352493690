package mcp_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/tool"
	"github.com/pawl/pawl/tool/mcp"
)

func overBoth(t *testing.T, test func(s session)) {
	t.Run("stdio", func(t *testing.T) { test(connect(t, stdioServer("working"))) })
	t.Run("http", func(t *testing.T) { test(connect(t, serve(t, handlerOf(testServer())))) })
}

func TestCalls(t *testing.T) {
	overBoth(t, func(s session) {
		s.expect("count", `{"n":9007199254740993}`, "success", `count {"n":9007199254740993}`)
		s.expect("count", `{"n":"one"}`, "error", "invalid arguments")
		s.expect("fail", ``, "error", "permission denied")
		got := s.expect("mixed", `{}`, "success", "inside\n[more](a:c)")
		if !got.Files.Equal(snapshot.ListOf(snapshot.File("image/png", []byte("png")))) {
			s.Errorf("the files are %+v", got.Files)
		}
	})
}

func TestProgressAndCancellation(t *testing.T) {
	overBoth(t, func(s session) {
		if got := s.interrupt("hang", "{}"); got != "1/2 half" {
			s.Errorf("the progress is %q", got)
		}
		s.expect("await_cancel", "{}", "success", "cancelled")
	})
}

func TestCloseEndsCallsInProgress(t *testing.T) {
	s := connect(t, stdioServer("working"))
	pid, _ := strconv.Atoi(s.expect("pid", "{}", "success", "").Text)
	closed := make(chan error)
	got := run(t.Context(), s.tool("hang"), "{}", func(string) { go func() { closed <- s.Close() }() })
	if err := <-closed; err != nil || got.Outcome != snapshot.OutcomeUnknown {
		t.Errorf("the call gave %+v, and Close %v", got, err)
	}
	s.expect("pid", "{}", "error", "closed")
	if p, err := os.FindProcess(pid); err == nil && p.Signal(syscall.Signal(0)) == nil {
		t.Error("the server still runs")
	}
}

func TestAServerThatCrashesIsStartedAgain(t *testing.T) {
	t.Setenv("OPENAI_API_KEY", "secret")
	s := connect(t, stdioServer("working"))
	s.expect("crash", "{}", "unknown", "it exited (exit status 3); it wrote:")
	if got := s.expect("env", "{}", "success", "key="); got.Text != "key=" {
		t.Errorf("the server saw %s", got.Text)
	}
}

func TestALostAnswerRepeatsOnlyWhatIsIdempotent(t *testing.T) {
	for name, lose := range map[string]func(http.ResponseWriter){
		"dropped":     func(http.ResponseWriter) { panic(http.ErrAbortHandler) },
		"bad gateway": func(w http.ResponseWriter) { w.WriteHeader(http.StatusBadGateway) },
		"cut short":   func(w http.ResponseWriter) { w.Header().Set("Content-Type", "text/event-stream") },
	} {
		t.Run(name, func(t *testing.T) {
			var runs atomic.Int32
			var losing atomic.Bool
			server := serverWith()
			for name, idempotent := range map[string]bool{"pay": false, "set": true} {
				add(server, &sdk.Tool{Name: name, Annotations: &sdk.ToolAnnotations{IdempotentHint: idempotent}},
					func(context.Context, *sdk.CallToolRequest) string { return fmt.Sprint("run ", runs.Add(1)) })
			}
			handler := handlerOf(server)
			flaky := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if r.Method == http.MethodPost && losing.Swap(false) {
					handler.ServeHTTP(httptest.NewRecorder(), r)
					lose(w)
					return
				}
				handler.ServeHTTP(w, r)
			}))
			flaky.Trust = true
			s := connect(t, flaky)
			losing.Store(true)
			s.expect("pay", "{}", "unknown", "no answer")
			s.expect("pay", "{}", "success", "run 2")
			losing.Store(true)
			s.expect("set", "{}", "success", "run 4")
		})
	}
}

func TestACallThatWasTurnedAwayIsNotUnknown(t *testing.T) {
	var handler atomic.Pointer[http.Handler]
	first, forgetful := serverWith("pay"), serverWith("pay")
	defer func() { // the client cannot end sessions that it cannot reach
		for _, open := range slices.Concat(slices.Collect(first.Sessions()), slices.Collect(forgetful.Sessions())) {
			open.Close()
		}
	}()
	handler.Store(new(handlerOf(first)))
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { (*handler.Load()).ServeHTTP(w, r) }))
	server.Config.SetKeepAlivesEnabled(false)
	server.Start()
	defer server.Close()
	s := connect(t, mcp.Server{URL: server.URL + "?key=secret"})

	handler.Store(new(handlerOf(forgetful))) // as after a restart, it knows no session
	s.expect("pay", "{}", "success", "pay {}")
	forgetful.RemoveTools("pay")
	s.expect("pay", "{}", "error", "unknown tool")
	server.Close()
	if got := s.expect("pay", "{}", "error", "check that it is running"); strings.Contains(got.Text, "secret") {
		t.Errorf("the error shows the key: %s", got.Text)
	}
}

func TestTrust(t *testing.T) {
	server := serverWith()
	for name, hints := range map[string]*sdk.ToolAnnotations{
		"a": nil,
		"b": {ReadOnlyHint: true},
		"c": {DestructiveHint: new(false), OpenWorldHint: new(false)},
		"d": {DestructiveHint: new(false), IdempotentHint: true},
	} {
		add(server, &sdk.Tool{Name: name, Annotations: hints}, echo)
	}
	address := serve(t, handlerOf(server))
	for trust, want := range map[bool]string{false: "act false, act false, act false, act false, ", true: "act false, free true, edit false, act true, "} {
		address.Trust = trust
		got := ""
		for _, t := range connect(t, address).Tools() {
			got += fmt.Sprintf("%s %v, ", t.Describe().Class, t.Describe().Idempotent)
		}
		if got != want {
			t.Errorf("with trust %v: %s", trust, got)
		}
	}
}

func TestNames(t *testing.T) {
	long := strings.Repeat("x", 70)
	client, err := mcp.Connect(t.Context(), map[string]mcp.Server{
		"a":      serve(t, handlerOf(serverWith("2fa", "a_find", "ask_user", "find", "p.q", "p_q", long+"1", long+"2"))),
		"b shop": serve(t, handlerOf(serverWith("find"))),
		"empty":  serve(t, handlerOf(serverWith())),
	})
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	got := map[string]string{}
	for _, each := range client.Tools(tool.AskUser()) {
		got[each.Describe().Name] = strings.TrimSuffix(run(t.Context(), each, "{}", nil).Text, " {}")
	}
	want := map[string]string{"_2fa": "2fa", "a_find": "a_find", "a_ask_user": "ask_user", "a_find_2": "find", "a_p_q": "p.q", "a_p_q_2": "p_q",
		long[:55] + "_dc554f41": long + "1", long[:55] + "_455c1efb": long + "2", "b_shop_find": "find"}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestASchemaThatCannotBeCheckedIsLeftToTheServer(t *testing.T) {
	server, schema := serverWith(), `{"properties":{"a":{"pattern":"^(?!x)"}},"type":"object"}`
	add(server, &sdk.Tool{Name: "odd", InputSchema: json.RawMessage(schema)}, echo)
	s := connect(t, serve(t, handlerOf(server)))
	s.expect("odd", `{"a":"y"}`, "success", "odd")
	if got := s.tool("odd").Describe().Schema; got != schema {
		t.Errorf("the model sees %s", got)
	}
}

func TestHeadersStayWithTheirHost(t *testing.T) {
	var here, elsewhere atomic.Bool
	handler := handlerOf(serverWith("a"))
	target := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		elsewhere.CompareAndSwap(false, r.Header.Get("X-Key") != "")
		handler.ServeHTTP(w, r)
	}))
	front := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		here.Store(r.Header.Get("X-Key") == "secret")
		http.Redirect(w, r, target.URL, http.StatusTemporaryRedirect)
	}))
	front.Headers = map[string]string{"X-Key": "secret"}
	connect(t, front).expect("a", "{}", "success", "a")
	if !here.Load() || elsewhere.Load() {
		t.Errorf("the header reached its host: %v, and another: %v", here.Load(), elsewhere.Load())
	}
}

func TestStartUpErrors(t *testing.T) {
	locked := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusUnauthorized) })
	for want, server := range map[string]mcp.Server{
		"it exited (exit status 2); it wrote: Error: SHOP_TOKEN is not set": stdioServer("broken"),
		`check its "command"`:    {Command: filepath.Join(t.TempDir(), "missing")},
		`"cwd"`:                  {Command: os.Args[0], Dir: filepath.Join(t.TempDir(), "missing")},
		`a "command" or a "url"`: {},
		"check the credentials":  serve(t, locked),
		"bad key":                serve(t, unrulyHandler("application/json", `{"error": "bad key"}%.0s`)),
		"often ends in /mcp":     serve(t, http.NotFoundHandler()),
	} {
		_, err := mcp.Connect(t.Context(), map[string]mcp.Server{"good": stdioServer("working"), "bad": server})
		if text := fmt.Sprint(err); !strings.HasPrefix(text, `MCP server "bad": `) || !strings.Contains(text, want) || strings.Contains(text, "\n") {
			t.Errorf("got %s; want one line with %s", text, want)
		}
		t.Log(err)
	}
}
