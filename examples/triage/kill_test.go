//go:build unix

package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/driver/openai"
	"github.com/pawl/pawl/driver/provider"
	"github.com/pawl/pawl/replay"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store"
	"github.com/pawl/pawl/store/jsonl"
)

// With a vendor's URL in the environment, this binary is the help desk.
func TestMain(m *testing.M) {
	if url := os.Getenv("TRIAGE_VENDOR"); url != "" {
		at, _ := strconv.Atoi(os.Getenv("TRIAGE_KILL_AT"))
		if err := converse(context.Background(), url, os.Getenv("TRIAGE_STORE"), int32(at)); err != nil {
			log.Fatal(err)
		}
		return
	}
	os.Exit(m.Run())
}

// A doomed store kills its process at one moment: each append has one before it and one after.
type doomed struct {
	store.Backend
	left atomic.Int32
}

func (d *doomed) Append(ctx context.Context, req store.AppendRequest) error {
	d.moment()
	defer d.moment()
	return d.Backend.Append(ctx, req)
}

func (d *doomed) moment() {
	if d.left.Add(-1) == 0 {
		_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
		select {}
	}
}

// converse sends two messages, the second while the transfer is under way, and waits
// for both answers. Their keys make it safe to call again.
func converse(ctx context.Context, url, dir string, killAt int32) error {
	files, err := jsonl.Open(dir)
	if err != nil {
		return err
	}
	backend := &doomed{Backend: files}
	backend.left.Store(killAt)
	var session *pawl.Session
	second := func() (*pawl.Run, error) {
		return session.Submit(ctx, pawl.Input{Key: "2", Text: "Hello? Write to ada@work.example."})
	}
	desk := newAgent(openai.NewChat("model", provider.BaseURL(url), provider.APIKey("key")), backend)
	agent := pawl.New(nil, desk.Options(), pawl.AfterTool(func(_ context.Context, call pawl.ToolCall, r snapshot.Result) snapshot.Result {
		if call.Tool.Name == "transfer_to_billing" {
			_, _ = second() // it is sent again below, where an error shows
		}
		return r
	}))
	session = agent.Session("ticket")
	first, err := session.Submit(ctx, pawl.Input{Key: "1", Text: "I am ada@example.com, and my invoice is wrong."})
	if err == nil {
		_, err = first.Wait(ctx)
	}
	var run *pawl.Run
	if err == nil {
		run, err = second()
	}
	if err == nil {
		_, err = run.Wait(ctx)
	}
	return errors.Join(err, agent.Close(ctx), files.Close())
}

// A vendor plays both agents, and keeps each request as lines.
type vendor struct {
	mu       sync.Mutex
	requests [][]string
}

func (v *vendor) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var body struct {
		Tools    []struct{ Function struct{ Name string } }
		Messages []struct {
			Role      string
			Content   any
			ToolCalls []struct {
				Function struct{ Name, Arguments string }
			} `json:"tool_calls"`
		}
	}
	if json.NewDecoder(r.Body).Decode(&body) != nil {
		return // its sender was killed
	}
	var lines []string
	for _, t := range body.Tools {
		lines = append(lines, "offer: "+t.Function.Name)
	}
	for _, m := range body.Messages {
		switch content := m.Content.(type) {
		case string:
			lines = appendText(lines, m.Role, content)
		case []any:
			for _, part := range content {
				lines = appendText(lines, m.Role, part.(map[string]any)["text"].(string))
			}
		}
		for _, call := range m.ToolCalls {
			lines = append(lines, "call: "+call.Function.Name+compact(call.Function.Arguments))
		}
	}
	v.mu.Lock()
	v.requests = append(v.requests, lines)
	v.mu.Unlock()

	call := func(name, arguments string) string {
		return fmt.Sprintf(`{"delta": {"tool_calls": [{"index": 0, "id": "x", "function": {"name": %q, "arguments": %q}}]}, "finish_reason": "tool_calls"}`, name, arguments)
	}
	var choices []string
	switch all := strings.Join(lines, "\n"); {
	case strings.Contains(all, "Find out who can help."):
		choices = append(choices, call("transfer_to_billing", `{"message":"Copy in bob@example.com."}`))
	case strings.Contains(all, "Hello?"):
		choices = append(choices, `{"delta": {"content": "Still here."}, "finish_reason": "stop"}`)
	case !strings.Contains(all, "charged twice"):
		choices = append(choices, call("latest_invoice", "{}"))
	default:
		choices = append(choices, `{"delta": {"content": "I have told grace@ex"}}`, `{"delta": {"content": "ample.com."}, "finish_reason": "stop"}`)
	}
	w.Header().Set("Content-Type", "text/event-stream")
	for _, choice := range choices {
		fmt.Fprintf(w, "data: {\"choices\": [%s]}\n\n", choice)
	}
	fmt.Fprint(w, "data: [DONE]\n\n")
}

// appendText adds a line for each paragraph, since a protocol may join adjacent turns.
func appendText(lines []string, role, text string) []string {
	for paragraph := range strings.SplitSeq(text, "\n\n") {
		if paragraph != "" {
			lines = append(lines, role+": "+paragraph)
		}
	}
	return lines
}

func compact(text string) string {
	var b bytes.Buffer
	_ = json.Compact(&b, []byte(text))
	return b.String()
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// desk runs the help desk in a process of its own, and reports whether that was killed.
func desk(t *testing.T, url, dir string, killAt int) bool {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), os.Args[0])
	cmd.Env = append(os.Environ(), "TRIAGE_VENDOR="+url, "TRIAGE_STORE="+dir, "TRIAGE_KILL_AT="+strconv.Itoa(killAt), "GORACE=atexit_sleep_ms=0")
	out, err := cmd.CombinedOutput()
	if err != nil && cmd.ProcessState.ExitCode() != -1 {
		t.Fatalf("%v: %s", err, out)
	}
	return err != nil
}

func TestTheDeskSurvivesAKillAtEachCommit(t *testing.T) {
	web := httptest.NewServer(&vendor{})
	defer web.Close()
	for at, killed := 1, true; killed; at++ {
		dir := t.TempDir()
		if killed = desk(t, web.URL, dir, at); !killed && at < 16 {
			t.Fatalf("the conversation had only %d commits", at/2)
		}
		desk(t, web.URL, dir, 0)

		backend, err := jsonl.Open(dir)
		check(t, err)
		_, err = replay.Stored(backend, store.Ref{Name: "ticket"}).Verify(t.Context())
		check(t, err)
		var got []string
		for turn, err := range pawl.New(nil, pawl.Store(backend)).Session("ticket").Transcript(t.Context(), 0) {
			check(t, err)
			got = append(got, turn.Blocks.At(0).Text)
		}
		check(t, backend.Close())
		if diff := cmp.Diff([]string{
			"I am [address], and my invoice is wrong.",
			`{"message":"Copy in [address]."}`, "Transferred. You are now the agent billing.",
			"{}", "Invoice 17: 42 euros, charged twice.",
			"I have told [address].",
			"Hello? Write to [address].", "Still here.",
		}, got); diff != "" {
			t.Fatalf("killed at moment %d (-want +got):\n%s", at, diff)
		}
		check(t, filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
			data, _ := os.ReadFile(path) // a folder has none
			for _, name := range []string{"ada@", "bob@", "grace@"} {
				if bytes.Contains(data, []byte(name)) {
					t.Errorf("killed at moment %d, %s has %s", at, path, name)
				}
			}
			return err
		}))
	}
}

func TestShowGivesWhatTheProviderWasSent(t *testing.T) {
	v, dir, command := &vendor{}, t.TempDir(), filepath.Join(t.TempDir(), "pawl")
	web := httptest.NewServer(v)
	defer web.Close()
	check(t, converse(t.Context(), web.URL, dir, 0))
	if out, err := exec.CommandContext(t.Context(), "go", "build", "-o", command, "../../cmd/pawl").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}

	var shown [][]string
	for _, at := range [][2]string{{"1", "1"}, {"1", "2"}, {"1", "3"}, {"2", "1"}} {
		out, err := exec.CommandContext(t.Context(), command, "show", "ticket", "--store", dir, "--json", "--run", at[0], "--request", at[1]).Output()
		check(t, err)
		var request struct {
			System string
			Tools  []struct{ Name string }
			Turns  []struct {
				Role   string
				Blocks []struct {
					Type, Name, Text string
					Input            json.RawMessage
				}
			}
		}
		check(t, json.Unmarshal(out, &request))
		var lines []string
		for _, tool := range request.Tools {
			lines = append(lines, "offer: "+tool.Name)
		}
		lines = appendText(lines, "system", request.System)
		for _, turn := range request.Turns {
			for _, block := range turn.Blocks {
				if lines = appendText(lines, turn.Role, block.Text); block.Type == "tool_call" {
					lines = append(lines, "call: "+block.Name+compact(string(block.Input)))
				}
			}
		}
		shown = append(shown, lines)
	}
	if diff := cmp.Diff(v.requests, shown); diff != "" {
		t.Fatalf("(-sent +shown)\n%s", diff)
	}
	for i, lines := range shown[:3] {
		if n := len(lines); !strings.HasPrefix(lines[n-2], "user: Today is ") || lines[n-1] != "user: "+documents[0].text {
			t.Errorf("request %d does not end with the date and the document: %q", i+1, lines)
		}
	}
	if last := shown[3]; !slices.Contains(last, "system: You handle invoices.") || slices.Contains(last, "user: "+documents[0].text) {
		t.Errorf("the second message is not billing's, or has the first one's document: %q", last)
	}
}
