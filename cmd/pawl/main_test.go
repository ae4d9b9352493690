package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/pawl/pawl/internal/teststore"
)

// The tests run this binary as the command.
func TestMain(m *testing.M) {
	if os.Getenv("PAWL_TEST_AS_COMMAND") != "" {
		main()
	}
	os.Exit(m.Run())
}

// hang is how long a test waits for what should come at once.
const hang = 90 * time.Second

// A user has a home folder, a store, and no keys.
type user struct {
	t     *testing.T
	dir   string
	store string
	env   []string
	stdin string

	program string // in place of this binary
}

func newUser(t *testing.T) *user {
	t.Parallel()
	return &user{t: t, dir: t.TempDir(), store: "store"}
}

func onEachStore(t *testing.T, test func(*testing.T, *user)) {
	t.Parallel()
	for _, kind := range teststore.Durable {
		t.Run(kind, func(t *testing.T) {
			u := newUser(t)
			u.store = teststore.New(t, kind).Location
			test(t, u)
		})
	}
}

func (u *user) write(name, text string) string {
	u.t.Helper()
	if err := os.WriteFile(filepath.Join(u.dir, name), []byte(text), 0o600); err != nil {
		u.t.Fatal(err)
	}
	return name
}

// read returns "" for a file that does not exist.
func (u *user) read(name string) string {
	data, _ := os.ReadFile(filepath.Join(u.dir, name))
	return string(data)
}

// script returns a --model flag for the replies.
func (u *user) script(replies ...string) string {
	return "--model=script:" + u.write("script.jsonl", strings.Join(replies, "\n"))
}

func (u *user) command(args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(u.t.Context(), hang)
	u.t.Cleanup(cancel)
	self, _ := os.Executable()
	if u.program != "" {
		self = u.program
	}
	if u.store != "" {
		args = append([]string{"--store=" + u.store}, args...)
	}
	cmd := exec.CommandContext(ctx, self, args...)
	if cmd.Dir = u.dir; u.stdin != "" {
		cmd.Stdin = strings.NewReader(u.stdin)
	}
	cmd.Env = append([]string{"PAWL_TEST_AS_COMMAND=1", "GORACE=atexit_sleep_ms=0", "HOME=" + u.dir, "XDG_DATA_HOME=" + filepath.Join(u.dir, "data")}, u.env...)
	for _, name := range []string{"PATH", "SYSTEMROOT", "TMP", "GOCOVERDIR"} {
		cmd.Env = append(cmd.Env, name+"="+os.Getenv(name))
	}
	return cmd
}

// An output is what a process has written so far.
type output struct {
	mu    sync.Mutex
	data  bytes.Buffer
	wrote chan struct{}
}

func newOutput() *output { return &output{wrote: make(chan struct{}, 1)} }

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	select {
	case o.wrote <- struct{}{}:
	default:
	}
	return o.data.Write(p)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.data.String()
}

func (o *output) await(t *testing.T, text string) {
	t.Helper()
	o.awaitFrom(t, 0, text)
}

// awaitFrom waits for a text that begins at an offset or later, and returns where it ends.
func (o *output) awaitFrom(t *testing.T, offset int, text string) int {
	t.Helper()
	for timeout := time.After(hang); ; {
		if i := strings.Index(o.String()[offset:], text); i >= 0 {
			return offset + i + len(text)
		}
		select {
		case <-o.wrote:
		case <-timeout:
			t.Fatalf("no %q after byte %d of:\n%s", text, offset, o)
		}
	}
}

type process struct {
	t              *testing.T
	cmd            *exec.Cmd
	stdout, stderr *output
}

func (u *user) start(args ...string) *process {
	u.t.Helper()
	p := &process{u.t, u.command(args...), newOutput(), newOutput()}
	p.cmd.Stdout, p.cmd.Stderr = p.stdout, p.stderr
	if err := p.cmd.Start(); err != nil {
		u.t.Fatal(err)
	}
	return p
}

// exits waits for the process, and checks its code.
func (p *process) exits(code int) *process {
	p.t.Helper()
	_ = p.cmd.Wait()
	if got := p.cmd.ProcessState.ExitCode(); got != code {
		p.t.Fatalf("%q exited %d, want %d\nstdout: %s\nstderr: %s", p.cmd.Args[1:], got, code, p.stdout, p.stderr)
	}
	return p
}

func (p *process) kill() {
	_ = p.cmd.Process.Kill()
	_ = p.cmd.Wait()
}

func (p *process) printed(want string) *process {
	p.t.Helper()
	equal(p.t, "standard output", p.stdout.String(), want)
	return p
}

func (p *process) said(texts ...string) *process {
	p.t.Helper()
	contains(p.t, p.stderr.String(), texts...)
	return p
}

func (u *user) pawl(code int, args ...string) *process {
	u.t.Helper()
	return u.start(args...).exits(code)
}

// json runs a command with --json, and returns the compact JSON at each path.
func (u *user) json(code int, args ...string) func(path ...any) string {
	u.t.Helper()
	out := u.pawl(code, append(args, "--json")...).stdout.String()
	var root any
	if err := json.Unmarshal([]byte(out), &root); err != nil {
		u.t.Fatalf("%v in %q", err, out)
	}
	return func(path ...any) string {
		v := root
		for _, key := range path {
			var found bool
			switch in := v.(type) {
			case map[string]any:
				v, found = in[key.(string)]
			case []any:
				if found = key.(int) < len(in); found {
					v = in[key.(int)]
				}
			}
			if !found {
				return "absent"
			}
		}
		if text, ok := v.(string); ok {
			return text
		}
		data, _ := json.Marshal(v)
		return string(data)
	}
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func contains(t *testing.T, got string, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if !strings.Contains(got, text) {
			t.Errorf("no %q in:\n%s", text, got)
		}
	}
}

func needUnix(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("it needs signals and a POSIX shell")
	}
}

// A chatServer speaks chat completions, and has the test write each reply.
type chatServer struct {
	t     *testing.T
	url   string
	calls chan *chatCall
}

type chatCall struct {
	http.ResponseWriter
	request string
	done    chan struct{}
}

func newChatServer(t *testing.T) *chatServer {
	s := &chatServer{t: t, calls: make(chan *chatCall)}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		w.Header().Set("Content-Type", "text/event-stream")
		call := &chatCall{w, string(body), make(chan struct{})}
		select {
		case s.calls <- call:
		case <-r.Context().Done():
			return
		}
		select {
		case <-call.done:
		case <-t.Context().Done():
		}
	}))
	t.Cleanup(server.Close)
	s.url = server.URL + "/v1"
	return s
}

// with adds the flags that reach the server.
func (s *chatServer) with(args ...string) []string {
	return append(args, "--model=openai-chat:m", "--base-url="+s.url)
}

func (s *chatServer) next() *chatCall {
	s.t.Helper()
	select {
	case call := <-s.calls:
		return call
	case <-time.After(hang):
		s.t.Fatal("the model was not called")
		return nil
	}
}

func (c *chatCall) send(choice string) *chatCall {
	fmt.Fprintf(c, "data: {\"choices\": [%s]}\n\n", choice)
	c.ResponseWriter.(http.Flusher).Flush()
	return c
}

func (c *chatCall) say(text string) *chatCall {
	quoted, _ := json.Marshal(text)
	return c.send(`{"delta": {"content": ` + string(quoted) + `}}`)
}

func (c *chatCall) use(name, arguments string) {
	c.send(fmt.Sprintf(`{"delta": {"tool_calls": [{"index": 0, "id": "x", "function": {"name": %q, "arguments": %q}}]}}`, name, arguments)).finish("tool_calls")
}

func (c *chatCall) finish(reason string) {
	c.send(`{"delta": {}, "finish_reason": "` + reason + `"}`)
	fmt.Fprint(c, `data: {"choices": [], "usage": {"prompt_tokens": 31, "completion_tokens": 9}}`+"\n\ndata: [DONE]\n\n")
	c.drop()
}

func (c *chatCall) drop() { close(c.done) }
