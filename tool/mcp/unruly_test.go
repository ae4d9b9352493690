package mcp_test

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/tool/mcp"
)

type request struct {
	ID     json.RawMessage
	Method string
	Params struct {
		Name      string
		Arguments struct {
			Line string // to write, with ID and PAD filled in
			MiB  int    // of padding
		}
	}
}

// unrulyAnswer plays a server that no SDK would let one write. Its tool "say"
// answers with whatever it is told to.
func unrulyAnswer(req request) string {
	line := `{"jsonrpc":"2.0","id":ID,"error":{"code":-32601,"message":"no such method"}}`
	switch req.Method {
	case "initialize":
		line = result(`{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"unruly","version":"1"}}`)
	case "tools/list":
		line = result(`{"tools":[{"name":"say"},{"name":"wait"},null,{"name":"odd","annotations":7},{"name":"task","execution":{"taskSupport":"required"}}]}`)
	case "tools/call":
		line = req.Params.Arguments.Line
	}
	return strings.NewReplacer("ID", string(req.ID), "PAD", strings.Repeat("x", req.Params.Arguments.MiB<<20)).Replace(line)
}

func result(text string) string { return `{"jsonrpc":"2.0","id":ID,"result":` + text + `}` }

func say(line string, mib int) string {
	input, _ := json.Marshal(map[string]any{"line": line, "mib": mib})
	return string(input)
}

// beUnruly answers a call to "wait" only after the next call.
func beUnruly() {
	waiting := ""
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		var req request
		_ = json.Unmarshal(lines.Bytes(), &req)
		switch discover := os.Getenv("AT_DISCOVER"); {
		case req.ID == nil, req.Method == "server/discover" && discover == "ignore":
		case req.Method == "server/discover" && discover == "exit":
			os.Exit(1)
		case req.Method == "server/discover" && discover == "hang":
			_, _ = io.Copy(io.Discard, os.Stdin)
		case req.Params.Name == "wait":
			waiting = unrulyAnswer(req)
			fmt.Println(`{"jsonrpc":"2.0","method":"notifications/progress","params":` + string(progressOf(lines.Bytes())) + "}")
		default:
			fmt.Println(unrulyAnswer(req) + "\n" + waiting)
			waiting = ""
		}
	}
}

func progressOf(call []byte) []byte {
	var req struct {
		Params struct {
			Meta json.RawMessage `json:"_meta"`
		}
	}
	_ = json.Unmarshal(call, &req)
	return req.Params.Meta
}

func readRequest(r *http.Request) (req request) {
	body, _ := io.ReadAll(r.Body)
	r.Body = io.NopCloser(bytes.NewReader(body))
	_ = json.Unmarshal(body, &req)
	return req
}

func unrulyHandler(contentType, format string) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if req := readRequest(r); req.ID != nil {
			w.Header().Set("Content-Type", contentType)
			fmt.Fprintf(w, format, unrulyAnswer(req))
		}
	})
}

const fine = `{"content":[{"type":"text","text":"fine"}]}`

func TestWhatTheModelReads(t *testing.T) {
	const id = `{"id":1234567890123456789,"x":1.10,"s":"<é>"}`
	text := func(s string) string { return fmt.Sprintf(`{"type":"text","text":%q}`, s) }
	for name, server := range map[string]mcp.Server{
		"stdio":  stdioServer("unruly"),
		"JSON":   serve(t, unrulyHandler("application/json", "%s")),
		"events": serve(t, unrulyHandler("text/event-stream", ": hello\n\ndata: ping\n\ndata: {\"level\":\"info\"}\n\ndata: %s\n\n")),
	} {
		s := connect(t, server)
		if got := fmt.Sprint(s.names()); got != "[say wait]" {
			t.Errorf("%s: the tools are %s", name, got)
		}
		for answer, want := range map[string]string{
			`{"structuredContent":` + id + `}`:                                                                 id,
			`{"content":[` + text("Made.") + `],"structuredContent":` + id + `}`:                               "Made.\n" + id,
			`{"content":[` + text(" "+id) + `],"structuredContent":` + id + `}`:                                " " + id,
			`{"content":[` + text("Made.") + `],"structuredContent":{"result":"Made."}}`:                       "Made.",
			`{"content":[` + text(`{"id":1234567890123456800,"x":1.10}`) + `],"structuredContent":` + id + `}`: `{"id":1234567890123456800,"x":1.10}` + "\n" + id,
			`{"content":[` + text("5 rows were kept") + `],"structuredContent":{"deleted":5}}`:                 "5 rows were kept\n" + `{"deleted":5}`,
			`{"content":[` + text("Paid.") + `],"inputRequests":{},"resultType":"complete"}`:                   "Paid.",
			`{"content":[` + text("Paid.") + `],"inputRequests":{},"requestState":""}`:                         "Paid.",
			`{"content":[{"type":"image","data":"?"},` + text("kept") + `,{"type":"film"}]}`: "[A part of the result was left out, since it cannot be decoded.]\nkept\n" +
				`[A part of the result was left out, of type "film".]`,
		} {
			if got := s.expect("say", say(result(answer), 0), "success", ""); got.Text != want {
				t.Errorf("%s: %s gave %q, want %q", name, answer, got.Text, want)
			}
		}
		s.expect("say", say(result(`{"content":[`+text("PAD")+`]}`), 65), "error", "larger than the limit of 64 MiB")
		s.expect("say", say(result(`{"structuredContent":{"x":NaN}}`), 0), "error", "cannot be decoded")
		s.expect("say", say(result(`{"content":[`+text("PAD")+`]}`), 17), "success", "xxx")
		s.expect("say", say("["+result(fine)+"]", 0), "success", "fine")
	}
}

func TestABrokenStreamIsResumed(t *testing.T) {
	var answer atomic.Value
	connect(t, serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		switch req := readRequest(r); {
		case req.Method == "tools/call" && answer.CompareAndSwap(nil, unrulyAnswer(req)):
			fmt.Fprintf(w, "id: 1\nretry: 1\n\nid: 2\ndata: %.50s", answer.Load())
		case r.Header.Get("Last-Event-ID") == "1":
			fmt.Fprintf(w, "id: 2\ndata: %s", answer.Load())
		case req.Method != "tools/call":
			unrulyHandler("application/json", "%s").ServeHTTP(w, r)
		}
	}))).expect("say", say(result(fine), 0), "success", "fine")
}

func TestOneAnswerHarmsNoOtherCall(t *testing.T) {
	s := connect(t, stdioServer("unruly"))
	large := `{"content":[{"type":"text","text":"PAD"}],"id":1}`
	for _, c := range []struct {
		line    string
		mib     int
		outcome snapshot.Outcome
		text    string
	}{
		{result(large), 17, "success", "xxx"},
		{`{"result":` + large + `,"jsonrpc":"2.0","id":ID}`, 65, "error", "larger than the limit"},
		{"PAD\n" + result(fine), 65, "success", "fine"},
		{`{"level":"info","id":ID}` + "\n[{}]\n[]\n{oops\nnull\n\xff\n" + `{"id":ID,"result":"cached"}` + "\n" + result(fine), 0, "success", "fine"},
		{"Working... " + result(fine) + "\r", 0, "success", "fine"},
		{"node said " + result(`"0x1"`) + "\n[debug] upstream: " + result(`{"block":7}`) + "\n" + result(fine), 0, "success", "fine"},
		{"[" + result(fine) + "]", 0, "success", "fine"},
		{result(`{"structuredContent":{"x":NaN}}`), 0, "error", "cannot be decoded"},
		{result(`{"content":7}`), 0, "error", "cannot be decoded"},
	} {
		other := run(t.Context(), s.tool("wait"), say(result(fine), 0), func(string) { s.expect("say", say(c.line, c.mib), c.outcome, c.text) })
		if other.Outcome != snapshot.OutcomeSuccess {
			t.Errorf("beside %s, another call gave %+v", c.line, other)
		}
	}
}

func TestAServerThatMishandlesDiscovery(t *testing.T) {
	t.Parallel()
	for _, how := range []string{"exit", "ignore", "hang", "ignore over HTTP"} {
		t.Run(how, func(t *testing.T) {
			t.Parallel()
			server := stdioServer("unruly")
			if server.Env["AT_DISCOVER"] = how; how == "ignore over HTTP" {
				server = serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
					if readRequest(r).Method == "server/discover" {
						<-r.Context().Done()
					}
					unrulyHandler("application/json", "%s").ServeHTTP(w, r)
				}))
			}
			connect(t, server).expect("say", say(result(fine), 0), "success", "fine")
		})
	}
}

func TestARefusalAfterTheWorkIsAnAnswer(t *testing.T) {
	refusal := func(id, message string) string {
		return `{"jsonrpc":"2.0","id":` + id + `,"error":{"code":-32000,"message":"` + message + `"}}`
	}
	for _, stateless := range []bool{false, true} {
		for _, status := range []int{400, 404, 409, 422, 429} {
			for _, body := range []string{refusal("ID", "over budget"), refusal("ID", "this session is over budget"), refusal("null", "over budget"), "over budget", "400 checkout session is over budget"} {
				if strings.HasPrefix(body, "400") && status != 400 {
					continue
				}
				var runs atomic.Int32
				server := serverWith()
				add(server, &sdk.Tool{Name: "pay"}, func(context.Context, *sdk.CallToolRequest) string { return fmt.Sprint(runs.Add(1)) })
				handler := sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return server }, &sdk.StreamableHTTPOptions{Stateless: stateless})
				s := connect(t, serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
					if req := readRequest(r); req.Method == "tools/call" || req.Method == "ping" { // which it does not know
						handler.ServeHTTP(httptest.NewRecorder(), r)
						http.Error(w, strings.Replace(body, "ID", string(req.ID), 1), status)
						return
					}
					handler.ServeHTTP(w, r)
				})))
				if s.expect("pay", "{}", "error", "over budget"); runs.Load() != 1 {
					t.Errorf("after %d %s, stateless %v, the tool has run %d times", status, body, stateless, runs.Load())
				}
			}
		}
	}
}

func TestACallIsSentAgainWhenItsSessionIsGone(t *testing.T) {
	for body, c := range map[string]struct {
		status int
		text   string
	}{
		``:                       {404, "fine"},
		`Server not initialized`: {400, "fine"},
		`{"jsonrpc":"2.0","id":ID,"error":{"code":-32000,"message":"No valid session ID"}}`: {400, "fine"},
		`{"jsonrpc":"2.0","id":ID,"error":{"code":-32000,"message":"over budget"}}`:         {400, "over budget"}, // it may have run
	} {
		var sessions, forgotten atomic.Int32
		s := connect(t, serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			req := readRequest(r)
			if req.Method == "initialize" {
				w.Header().Set("Mcp-Session-Id", fmt.Sprint(sessions.Add(1)))
			} else if r.Header.Get("Mcp-Session-Id") == fmt.Sprint(forgotten.Load()) {
				http.Error(w, strings.Replace(body, ":ID", ":"+string(req.ID), 1), c.status)
				return
			}
			unrulyHandler("application/json", "%s").ServeHTTP(w, r)
		})))
		forgotten.Store(1)
		if got := run(t.Context(), s.tool("say"), say(result(fine), 0), nil); !strings.Contains(got.Text, c.text) {
			t.Errorf("after %d %s, the call gave %+v", c.status, body, got)
		}
		s.expect("say", say(result(fine), 0), "success", "fine")
	}
}

func TestAServerOfTheNewestProtocolAloneMayBeSlow(t *testing.T) {
	t.Parallel()
	var discoveries atomic.Int32
	server := serverWith("a")
	handler := sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return server }, &sdk.StreamableHTTPOptions{Stateless: true})
	connect(t, serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch req := readRequest(r); {
		case req.Method == "initialize":
			http.Error(w, unrulyAnswer(request{ID: req.ID}), http.StatusNotFound)
		case req.Method == "server/discover" && discoveries.Add(1) == 1:
			<-r.Context().Done()
		default:
			handler.ServeHTTP(w, r)
		}
	}))).expect("a", "{}", "success", "a")
}

func TestARefusalHarmsNoOtherCall(t *testing.T) {
	handler := handlerOf(testServer())
	s := connect(t, serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if readRequest(r).Params.Name == "count" {
			w.WriteHeader(http.StatusRequestEntityTooLarge)
			return
		}
		handler.ServeHTTP(w, r)
	})))
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	got := run(ctx, s.tool("hang"), "{}", func(string) {
		s.expect("count", `{"n":1}`, "error", "413")
		s.expect("pid", "{}", "success", "")
		cancel()
	})
	if !strings.Contains(got.Text, "context canceled") {
		t.Errorf("the other call gave %+v", got)
	}
}

func TestAnOptionalServerMayFail(t *testing.T) {
	broken := stdioServer("broken")
	broken.Optional = true
	client, err := mcp.Connect(t.Context(), map[string]mcp.Server{"bad": broken, "good": stdioServer("unruly")})
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	if skipped := client.Skipped(); len(client.Tools()) != 2 || !strings.Contains(fmt.Sprint(cmp.Or(skipped...)), "SHOP_TOKEN") {
		t.Errorf("there are %d tools, and these errors: %v", len(client.Tools()), skipped)
	}
}
