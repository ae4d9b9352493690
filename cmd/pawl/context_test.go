package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

// warehouse serves 300 tools and one named search_tools, and returns the --mcp flag.
// Each answers with its name, in the middle of a megabyte if it is an export.
func (u *user) warehouse(version string) string {
	server := sdk.NewServer(&sdk.Implementation{Name: "warehouse", Version: "1"}, nil)
	add := func(name, description string) {
		schema := `{"type":"object","properties":{"id":{"type":"string","description":"The record's id, as version ` + version + ` of the warehouse gives it."}}}`
		server.AddTool(&sdk.Tool{Name: name, Description: description, InputSchema: json.RawMessage(schema)}, func(context.Context, *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
			filler := ""
			if strings.HasPrefix(name, "export") {
				filler = strings.Repeat("a row of the export\n", 25_000)
			}
			return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: filler + "ran " + name + "\n" + filler}}}, nil
		})
	}
	for verb := range strings.FieldsSeq("create get list update delete archive export approve assign merge") {
		for noun := range strings.FieldsSeq(`invoice order customer parcel pallet shelf supplier driver route truck dock label batch serial
			price discount coupon claim ticket shift worker badge scanner printer sensor alarm report budget contract audit`) {
			add(verb+"_"+noun, fmt.Sprintf("Use this to %s one %s in the warehouse. %s", verb, noun, strings.Repeat("Changes are logged. ", 10)))
		}
	}
	add("search_tools", "Finds hammers and saws.")
	listener := httptest.NewServer(sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return server }, &sdk.StreamableHTTPOptions{Stateless: true}))
	u.t.Cleanup(listener.Close)
	return "--mcp=" + u.write("warehouse"+version+".json", fmt.Sprintf(`{"servers": {"warehouse": {"url": %q}}}`, listener.URL))
}

func (u *user) storedBytes() (n int64) {
	_ = filepath.WalkDir(filepath.Join(u.dir, u.store), func(_ string, entry fs.DirEntry, _ error) error {
		if info, err := entry.Info(); err == nil && !entry.IsDir() {
			n += info.Size()
		}
		return nil
	})
	return n
}

func TestThreeHundredToolsAreLoadedOnDemand(t *testing.T) {
	u := newUser(t)
	var mu sync.Mutex
	var requests []string
	deltas := []string{
		`{"content":"Hello."}`,
		`{"tool_calls":[{"index":0,"id":"a","function":{"name":"search_tools","arguments":"{\"query\":\"archiving invoices\"}"}}]}`,
		`{"tool_calls":[{"index":0,"id":"b","function":{"name":"archive_invoice","arguments":"{}"}}]}`,
		`{"content":"Done."}`,
	}
	model := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		mu.Lock()
		defer mu.Unlock()
		w.Header().Set("Content-Type", "text/event-stream")
		fmt.Fprintf(w, `data: {"choices":[{"delta":%s,"finish_reason":"stop"}]}`+"\n\ndata: [DONE]\n\n", deltas[len(requests)])
		requests = append(requests, string(body))
	}))
	defer model.Close()
	with := func(mcp string, args ...string) []string {
		return append(args, "--model=openai-chat:local", "--base-url="+model.URL+"/v1", mcp)
	}
	v1 := u.warehouse("1")

	// The protocol takes 128 tools, so --defer-tools is implied.
	u.pawl(0, with(v1, "run", "--session=s", "Hello")...).printed("Hello.\n")
	stored := u.storedBytes()
	u.pawl(3, with(v1, "run", "--session=s", "Archive the invoice")...).said("archive_invoice")
	u.pawl(0, with(v1, "check")...)
	contains(t, u.pawl(1, with(u.warehouse("2"), "check")...).stdout.String(), "the tool has changed")
	u.pawl(0, "approve", "s", "c2")
	u.pawl(2, "resume", "s", "--base-url="+model.URL+"/v1").said("warehouse1.json")
	u.pawl(0, with(v1, "resume", "s")...).printed("Done.\n")
	u.pawl(0, "replay", "s")

	mu.Lock()
	defer mu.Unlock()
	t.Logf("the first request has %d bytes, and its session stores %d", len(requests[0]), stored)
	if len(requests[0]) > 2000 || stored > 30_000 { // a token is at least a byte
		t.Error("that is too much")
	}
	equal(t, "the tools in the first request", strings.Count(requests[0], `"parameters"`), 1)
	contains(t, requests[2], `"name":"archive_invoice"`, `alone.\n- archive_invoice:`)
	contains(t, requests[3], "ran archive_invoice")
}

func TestLargeResultsOfMCPToolsAndTheShellAreKeptWhole(t *testing.T) {
	u := newUser(t)
	call := func(name, input string) string {
		return `{"calls": [{"name": "` + name + `", "input": ` + input + `}]}`
	}
	model := u.script(call("search_tools", `{"query": "export_order"}`), call("export_order", `{}`), call("read_result", `{"call": "c2", "find": "ran "}`), sayDone)
	warehouse := u.warehouse("1")
	u.pawl(3, "run", model, warehouse, "--defer-tools", "--keep-results", "--session=s", "Export")
	u.pawl(0, "approve", "s", "c2")
	u.pawl(0, "resume", "s", warehouse).printed("Done.\n") // both flags are taken from the run
	contains(t, u.json(0, "show", "s")("turns", 6, "blocks"), "line 25001, offset 500000: ran export_order")

	if runtime.GOOS != "windows" {
		model = u.script(call("shell", `{"command": "seq 200000"}`), call("read_result", `{"call": "c1", "regex": "^100000$"}`), sayDone)
		run := u.pawl(0, "run", model, "--workspace=.", "--approve=auto", "--keep-results", "--session=shell", "Count")
		equal(t, "the terminal is flooded", len(run.stderr.String()) > 200_000, false)
		contains(t, u.json(0, "show", "shell")("turns", 4, "blocks"), "line 100000,")
	}
}
