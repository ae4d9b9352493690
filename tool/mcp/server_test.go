package mcp_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strconv"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"go.uber.org/goleak"

	"github.com/pawl/pawl/dispatch"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/tool"
	"github.com/pawl/pawl/tool/mcp"
)

// TestMain lets the test binary be a stdio server too.
func TestMain(m *testing.M) {
	switch os.Getenv("BE_A_SERVER") {
	case "":
		goleak.VerifyTestMain(m)
	case "broken":
		fmt.Fprintln(os.Stderr, "Error:\n  SHOP_TOKEN is not set")
		os.Exit(2)
	case "unruly":
		beUnruly()
	default:
		fmt.Println("[info] Starting up")
		s := testServer()
		add(s, &sdk.Tool{Name: "crash"}, func(context.Context, *sdk.CallToolRequest) string {
			fmt.Fprintln(os.Stderr, "out of memory")
			os.Exit(3)
			return ""
		})
		_ = s.Run(context.Background(), &sdk.StdioTransport{})
	}
}

func stdioServer(mode string) mcp.Server {
	return mcp.Server{Command: os.Args[0], Env: map[string]string{"BE_A_SERVER": mode, "GORACE": "atexit_sleep_ms=0"}}
}

func add(s *sdk.Server, t *sdk.Tool, run func(context.Context, *sdk.CallToolRequest) string) {
	if t.InputSchema == nil {
		t.InputSchema = json.RawMessage(`{"type":"object"}`)
	}
	s.AddTool(t, func(ctx context.Context, req *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
		return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: run(ctx, req)}}}, nil
	})
}

func echo(_ context.Context, req *sdk.CallToolRequest) string {
	return req.Params.Name + " " + string(req.Params.Arguments)
}

// serverWith returns a server that lists its tools two to a page.
func serverWith(names ...string) *sdk.Server {
	s := sdk.NewServer(&sdk.Implementation{Name: "test", Version: "1"}, &sdk.ServerOptions{PageSize: 2})
	for _, name := range names {
		add(s, &sdk.Tool{Name: name}, echo)
	}
	return s
}

func testServer() *sdk.Server {
	s, cancelled := serverWith(), make(chan struct{}, 8)
	add(s, &sdk.Tool{Name: "count", InputSchema: json.RawMessage(`{"type":"object","properties":{"n":{"type":"integer"}},"required":["n"]}`)}, echo)
	add(s, &sdk.Tool{Name: "env"}, func(context.Context, *sdk.CallToolRequest) string { return "key=" + os.Getenv("OPENAI_API_KEY") })
	add(s, &sdk.Tool{Name: "pid"}, func(context.Context, *sdk.CallToolRequest) string { return strconv.Itoa(os.Getpid()) })
	add(s, &sdk.Tool{Name: "hang"}, func(ctx context.Context, req *sdk.CallToolRequest) string {
		_ = req.Session.NotifyProgress(ctx, &sdk.ProgressNotificationParams{ProgressToken: req.Params.GetProgressToken(), Progress: 1, Total: 2, Message: "half"})
		<-ctx.Done()
		cancelled <- struct{}{}
		return ""
	})
	add(s, &sdk.Tool{Name: "await_cancel"}, func(context.Context, *sdk.CallToolRequest) string {
		<-cancelled
		return "cancelled"
	})
	addConversation(s)
	sdk.AddTool(s, &sdk.Tool{Name: "fail"}, func(context.Context, *sdk.CallToolRequest, struct{}) (*sdk.CallToolResult, any, error) {
		return nil, nil, os.ErrPermission
	})
	sdk.AddTool(s, &sdk.Tool{Name: "mixed"}, func(context.Context, *sdk.CallToolRequest, struct{}) (*sdk.CallToolResult, any, error) {
		return &sdk.CallToolResult{Content: []sdk.Content{
			&sdk.ImageContent{MIMEType: "image/png", Data: []byte("png")},
			&sdk.EmbeddedResource{Resource: &sdk.ResourceContents{URI: "a:b", Text: "inside"}},
			&sdk.ResourceLink{URI: "a:c", Name: "more"},
		}}, nil, nil
	})
	return s
}

func handlerOf(s *sdk.Server) http.Handler {
	return sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return s }, nil)
}

func serve(t *testing.T, handler http.Handler) mcp.Server {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return mcp.Server{URL: server.URL}
}

type session struct {
	*testing.T
	*mcp.Client
}

func connect(t *testing.T, server mcp.Server) session {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel() // which the connection must outlive
	client, err := mcp.Connect(ctx, map[string]mcp.Server{"test": server})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { client.Close() })
	return session{t, client}
}

func (s session) tool(name string) tool.Tool {
	for _, t := range s.Tools() {
		if t.Describe().Name == name {
			return t
		}
	}
	panic("no tool " + name)
}

// run returns what the model would read.
func run(ctx context.Context, t tool.Tool, input string, progress func(string)) snapshot.Result {
	resp, err := t.Run(ctx, dispatch.Request{Call: snapshot.Call{Input: input}, Progress: progress})
	if err != nil {
		return snapshot.Result{Outcome: snapshot.OutcomeError, Text: err.Error()}
	}
	return resp.Result
}

func (s session) expect(name, input string, outcome snapshot.Outcome, text string) snapshot.Result {
	s.Helper()
	got := run(s.Context(), s.tool(name), input, nil)
	if got.Outcome != outcome || !strings.Contains(got.Text, text) {
		s.Errorf("%s %s: %s %q; want %s with %q", name, input, got.Outcome, got.Text, outcome, text)
	}
	return got
}

// interrupt cancels a call at its first progress, which it returns.
func (s session) interrupt(name, input string) string {
	s.Helper()
	ctx, cancel := context.WithCancelCause(s.Context())
	defer cancel(nil)
	got := run(ctx, s.tool(name), input, func(text string) { cancel(fmt.Errorf("%s", text)) })
	if got.Text != `MCP server "test": context canceled` {
		s.Fatalf("cancelling gave %+v", got)
	}
	return context.Cause(ctx).Error()
}
