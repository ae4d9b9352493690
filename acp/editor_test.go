package acp_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"

	sdk "github.com/coder/acp-go-sdk"
	"github.com/google/go-cmp/cmp"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/acp"
	"github.com/pawl/pawl/driver"
	"github.com/pawl/pawl/store"
	"github.com/pawl/pawl/store/inmem"
)

// An editor folds the updates of one session into the lines that a person would see.
type editor struct {
	sdk.Client
	t     *testing.T
	conn  *sdk.ClientSideConnection
	id    sdk.SessionId
	dir   string
	asked chan request
	wire  io.Writer
	quit  func()

	mu      sync.Mutex
	changed *sync.Cond
	entries []*entry
}

// An entry is a message or a call, as far as the editor has been told.
type entry struct {
	SessionUpdate, MessageID, ToolCallID, CurrentModeID string
	Title, Kind, Status                                 string
	Locations                                           []sdk.ToolCallLocation
	Content                                             json.RawMessage

	text string
}

type request struct {
	sdk.RequestPermissionRequest
	ctx    context.Context
	choose chan<- sdk.PermissionOptionId // "" cancels
}

func (r request) options() (ids []sdk.PermissionOptionId) {
	for _, o := range r.Options {
		ids = append(ids, o.OptionId)
	}
	return ids
}

func newStore() store.Backend { return inmem.New() }

func newAgent(t *testing.T, backend store.Backend, model driver.Model, options ...pawl.Option) *pawl.Agent {
	agent := pawl.New(model, append(options, pawl.Store(backend))...)
	t.Cleanup(func() { _ = agent.Close(t.Context()) })
	return agent
}

// connect serves a setup to a new editor.
func connect(t *testing.T, setup acp.Setup) *editor {
	return connectTo(t, func(context.Context, acp.Project) (acp.Setup, error) { return setup, nil })
}

func connectTo(t *testing.T, open func(context.Context, acp.Project) (acp.Setup, error)) *editor {
	in, toAgent := io.Pipe()
	fromAgent, out := io.Pipe()
	served := make(chan error, 1)
	go func() {
		served <- acp.Serve(context.WithoutCancel(t.Context()), in, out, open)
	}()
	e := &editor{t: t, dir: t.TempDir(), asked: make(chan request, 8), wire: toAgent}
	e.changed, e.conn = sync.NewCond(&e.mu), sdk.NewClientSideConnection(e, toAgent, fromAgent)
	e.conn.SetLogger(slog.New(slog.DiscardHandler))
	e.quit = sync.OnceFunc(func() {
		_ = toAgent.Close()
		if err := <-served; err != nil {
			t.Error(err)
		}
		_ = out.Close()
	})
	t.Cleanup(e.quit)
	return e
}

// open is connect with a new session.
func open(t *testing.T, setup acp.Setup) *editor {
	t.Helper()
	e := connect(t, setup)
	r, err := e.conn.NewSession(t.Context(), sdk.NewSessionRequest{Cwd: e.dir, McpServers: []sdk.McpServer{}})
	must(t, err)
	e.id = r.SessionId
	return e
}

func (e *editor) load(id sdk.SessionId) (sdk.LoadSessionResponse, error) {
	e.mu.Lock()
	e.id, e.entries = id, nil
	e.mu.Unlock()
	return e.conn.LoadSession(e.t.Context(), sdk.LoadSessionRequest{SessionId: id, Cwd: e.dir, McpServers: []sdk.McpServer{}})
}

// send starts a turn, and gives its stop reason or its error.
func (e *editor) send(content ...sdk.ContentBlock) <-chan string {
	ended := make(chan string, 1)
	go func() {
		r, err := e.conn.Prompt(e.t.Context(), sdk.PromptRequest{SessionId: e.id, Prompt: append([]sdk.ContentBlock{}, content...)})
		if err != nil {
			r.StopReason = sdk.StopReason(err.Error())
		}
		ended <- string(r.StopReason)
	}()
	return ended
}

func (e *editor) say(text string) <-chan string { return e.send(sdk.TextBlock(text)) }

func (e *editor) cancel() {
	must(e.t, e.conn.Cancel(e.t.Context(), sdk.CancelNotification{SessionId: e.id}))
}

func (e *editor) RequestPermission(ctx context.Context, r sdk.RequestPermissionRequest) (response sdk.RequestPermissionResponse, _ error) {
	choose := make(chan sdk.PermissionOptionId, 1)
	e.asked <- request{r, ctx, choose}
	select {
	case id := <-choose:
		if id != "" {
			response.Outcome.Selected = &sdk.RequestPermissionOutcomeSelected{OptionId: id}
			return response, nil
		}
	case <-ctx.Done():
	}
	response.Outcome.Cancelled = &sdk.RequestPermissionOutcomeCancelled{}
	return response, nil
}

func (e *editor) SessionUpdate(_ context.Context, n sdk.SessionNotification) error {
	data, err := json.Marshal(n.Update)
	must(e.t, err)
	update := &entry{}
	must(e.t, json.Unmarshal(data, update))
	e.mu.Lock()
	defer e.mu.Unlock()
	defer e.changed.Broadcast()
	i := slices.IndexFunc(e.entries, func(old *entry) bool {
		return update.MessageID != "" && old.MessageID == update.MessageID || update.SessionUpdate == "tool_call_update" && old.ToolCallID == update.ToolCallID
	})
	if i < 0 {
		i, e.entries = len(e.entries), append(e.entries, update)
	}
	must(e.t, json.Unmarshal(data, e.entries[i]))
	if update.MessageID != "" {
		var block sdk.ContentBlock
		must(e.t, json.Unmarshal(update.Content, &block))
		if block.Text != nil {
			e.entries[i].text += block.Text.Text
		} else {
			e.entries[i].text += string(update.Content)
		}
	}
	return nil
}

func (e *editor) lines() (lines []string) {
	for _, n := range e.entries {
		line := strings.TrimSuffix(strings.TrimSuffix(n.SessionUpdate, "_chunk"), "_message") + ": " + strings.TrimSpace(n.text) + n.CurrentModeID
		if n.ToolCallID != "" {
			var content []sdk.ToolCallContent
			_ = json.Unmarshal(n.Content, &content) // there may be none
			line = fmt.Sprintf("%s [%s, %s]%s", n.Title, n.Kind, n.Status, render(content))
		}
		lines = append(lines, line)
	}
	return lines
}

func render(content []sdk.ToolCallContent) (text string) {
	for _, c := range content {
		switch {
		case c.Diff == nil:
			text += " " + strings.Trim(c.Content.Content.Text.Text, "`\n")
		case c.Diff.OldText == nil:
			text += fmt.Sprintf(" new %q", c.Diff.NewText)
		default:
			text += fmt.Sprintf(" %q to %q", *c.Diff.OldText, c.Diff.NewText)
		}
	}
	return text
}

// await waits for a line that has the text.
func (e *editor) await(text string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for !strings.Contains(strings.Join(e.lines(), "\n"), text) {
		e.changed.Wait()
	}
}

func (e *editor) shows(want ...string) {
	e.t.Helper()
	e.mu.Lock()
	defer e.mu.Unlock()
	equal(e.t, e.lines(), want)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Error(err)
	}
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func contains(t *testing.T, got any, want string) {
	t.Helper()
	if !strings.Contains(fmt.Sprint(got), want) {
		t.Errorf("no %q in %v", want, got)
	}
}
