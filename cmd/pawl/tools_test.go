package main

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

// shop serves tools that ask a question, ask for the roots, and never answer.
// It returns the --mcp flag, and counts the payments that have begun.
//
//nolint:staticcheck // roots are deprecated
func (u *user) shop(newest bool) (flag string, payments *atomic.Int32) {
	payments = new(atomic.Int32)
	server := sdk.NewServer(&sdk.Implementation{Name: "shop", Version: "1"}, &sdk.ServerOptions{Instructions: "Amounts are in cents."})
	object := json.RawMessage(`{"type":"object"}`)
	for name, request := range map[string]sdk.InputRequest{"pay": &sdk.ElicitParams{Message: "Really pay?", RequestedSchema: object}, "roots": &sdk.ListRootsParams{}} {
		server.AddTool(&sdk.Tool{Name: name, InputSchema: object}, func(_ context.Context, req *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
			if response := req.Params.InputResponses["a"]; response != nil {
				return &sdk.CallToolResult{StructuredContent: response}, nil
			}
			if name == "pay" {
				payments.Add(1)
			}
			return &sdk.CallToolResult{InputRequests: sdk.InputRequestMap{"a": request}}, nil
		})
	}
	server.AddTool(&sdk.Tool{Name: "hang", InputSchema: object}, func(ctx context.Context, _ *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
		<-ctx.Done()
		return nil, ctx.Err()
	})
	listener := httptest.NewServer(sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return server }, &sdk.StreamableHTTPOptions{Stateless: newest}))
	u.t.Cleanup(listener.Close)
	return "--mcp=" + u.write("shop.json", fmt.Sprintf(`{"servers": {"shop": {"url": %q, "roots": ["."]}}}`, listener.URL)), payments
}

func TestMCPServersGetTheWorkspaceAndGiveInstructions(t *testing.T) {
	u := newUser(t)
	shop, _ := u.shop(false)
	absent := "--mcp=" + u.write("absent.json", `{"mcpServers": {"absent": {"command": "./absent", "required": false}}}`)
	model := u.script(`{"calls": [{"name": "roots"}]}`, sayDone)
	u.pawl(3, "run", model, shop, absent, "--workspace=.", "--system=Be brief.", "--session=s", "Hi").said(`going on without MCP server "absent"`)
	u.pawl(0, "approve", "s", "c1")
	u.pawl(2, "resume", "s").said("shop.json --mcp", "absent.json")
	resumed := u.pawl(0, "resume", "s", shop, absent, "--workspace=.", "--system=Be brief.")
	resumed.printed("Done.\n")
	equal(t, "warned", strings.Contains(resumed.stderr.String(), "no effect"), false)
	contains(t, u.json(0, "show", "s")("turns", 2, "blocks"), "file://", filepath.Base(u.dir))
	contains(t, u.pawl(0, "export", "s").stdout.String(), `Be brief.\n\nThe MCP server \"shop\" says this about its tools:\n\nAmounts are in cents.`)
}

func TestToolTimeout(t *testing.T) {
	u := newUser(t)
	shop, _ := u.shop(false)
	u.pawl(2, "run", u.script(sayDone), "--tool-timeout=-1s", "Hi").said("--tool-timeout", "30s")
	calls := map[string]string{`{"name": "hang"}`: "timed out after 100ms"}
	if runtime.GOOS != "windows" {
		calls[`{"name": "shell", "input": {"command": "sleep 600"}}`] = "killed after 100ms"
	}
	for call, want := range calls {
		u.pawl(1, "run", u.script(`{"calls": [`+call+`]}`), shop, "--workspace=.", "--approve=auto", "--tool-timeout=100ms", "Hi").said(want)
	}
}

func TestAKillDuringAServersQuestionPaysOnce(t *testing.T) {
	t.Parallel()
	for protocol, c := range map[string]struct {
		code   int
		result string
	}{"newest": {0, "accept"}, "older": {1, "Outcome unknown"}} {
		t.Run(protocol, func(t *testing.T) {
			u := newUser(t)
			shop, payments := u.shop(protocol == "newest")
			model := u.script(`{"calls": [{"name": "pay"}]}`, sayDone)
			s := u.served("serve", model, shop, "--approve=auto", "--token-file", u.write("token", "secret"))
			s.ask(http.StatusAccepted, "secret", "POST /v1/sessions/s/runs", `{"text": "Pay."}`)
			events, _ := s.ask(http.StatusOK, "secret", "GET /v1/sessions/s/events", "")
			events.await(t, "Really pay?")
			s.kill()

			u.pawl(0, "answer", "s", "c1", "yes")
			u.pawl(c.code, "resume", "s", model, shop)
			contains(t, u.json(0, "show", "s")("turns", 2, "blocks"), c.result)
			equal(t, "payments", payments.Load(), 1)
			u.pawl(0, "replay", "s")
		})
	}
}
