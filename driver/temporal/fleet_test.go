//go:build unix

package temporal_test

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"syscall"
	"testing"
	"time"

	"go.temporal.io/sdk/client"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/driver/script"
	"github.com/pawl/pawl/driver/temporal"
	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/internal/testenv"
	"github.com/pawl/pawl/internal/teststore"
	"github.com/pawl/pawl/server"
	"github.com/pawl/pawl/store"
	"github.com/pawl/pawl/store/postgres"
)

// The test binary is a worker, or without Temporal a server, if this variable holds a setup.
const workerVariable = "PAWL_TEST_WORKER"

type setup struct {
	Temporal, Store string
	Outpost         outpost
	Heartbeat, TTL  time.Duration
	Sessions        int
	Stranger        bool // its agent has another model
}

// Tests that wait for a takeover use brisk, and the rest are safe from one.
const brisk, steady = 3 * time.Second, time.Minute

func TestMain(m *testing.M) {
	if text := os.Getenv(workerVariable); text != "" {
		var s setup
		check(json.Unmarshal([]byte(text), &s))
		s.work()
		return
	}
	m.Run()
}

func (s setup) work() {
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin) // ends when the test does, however it ends
		os.Exit(1)
	}()
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	backend := must(teststore.Connect(ctx, s.Store, postgres.LeaseTTL(s.TTL)))
	defer backend.Close()
	agent := s.Outpost.agent(pawl.Store(backend))
	if s.Stranger {
		agent = pawl.New(script.New(), pawl.Store(backend))
	}
	if s.Temporal == "" {
		fmt.Println(httptest.NewServer(server.New(agent, server.Options{
			Identify: func(*http.Request) (server.Caller, error) { return server.Caller{}, nil },
			Allow:    func(context.Context, server.Caller, server.Action, string) bool { return true },
		})).URL)
		check(agent.Serve(ctx))
	}
	c := dial(s.Temporal)
	defer c.Close()
	cluster := must(temporal.New(ctx, c, backend))
	fmt.Println()
	check(cluster.Work(ctx, agent, temporal.HeartbeatTimeout(s.Heartbeat), temporal.MaxSessions(cmp.Or(s.Sessions, 200)), temporal.Grace(patience)))
}

func dial(address string) client.Client {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	return must(client.DialContext(ctx, client.Options{HostPort: address, Logger: slog.New(slog.DiscardHandler)}))
}

// A fleet is worker processes on a store of their own.
type fleet struct {
	testing.TB
	setup
	ctx    context.Context
	client client.Client
	visits chan *visit
}

type worker struct {
	*exec.Cmd
	stderr *os.File
	url    string // of a server
}

func (w *worker) log() string { return string(must(os.ReadFile(w.stderr.Name()))) }

// A visit is a worker's model or tool, waiting for the test.
type visit struct {
	worker    *worker
	what, key string
	answer    chan string
	cancelled <-chan struct{}
}

func newFleet(t testing.TB, heartbeat time.Duration) *fleet {
	address := testenv.Need(t, "PAWL_TEST_TEMPORAL")
	return fleetOn(t, setup{Temporal: address, Store: teststore.New(t, "postgres").Location, Heartbeat: heartbeat, TTL: heartbeat})
}

func fleetOn(t testing.TB, s setup) *fleet {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	f := &fleet{TB: t, setup: s, ctx: ctx, visits: make(chan *visit, 64)}
	if s.Temporal != "" {
		f.client = dial(s.Temporal)
		t.Cleanup(f.client.Close)
	}
	return f
}

// hire starts n workers.
func (f *fleet) hire(n int) (workers []*worker) {
	for range n {
		w := &worker{Cmd: exec.Command(must(os.Executable())), stderr: must(os.CreateTemp(f.TempDir(), "log"))}
		f.Cleanup(func() {
			if log := w.log(); f.Failed() || strings.Contains(log, "DATA RACE") {
				f.Errorf("a worker logged:\n%s", log)
			}
			w.stderr.Close()
		})
		post := httptest.NewServer(http.HandlerFunc(func(res http.ResponseWriter, req *http.Request) {
			v := &visit{w, req.FormValue("what"), req.FormValue("key"), make(chan string, 1), req.Context().Done()}
			f.visits <- v
			select {
			case text := <-v.answer:
				_, _ = io.WriteString(res, text)
			case <-v.cancelled:
			}
		}))
		f.Cleanup(post.Close)
		s := f.setup
		s.Outpost = outpost(post.URL)
		w.Env, w.Stderr = append(os.Environ(), workerVariable+"="+string(must(json.Marshal(s)))), w.stderr
		must(w.StdinPipe())
		ready := must(w.StdoutPipe())
		check(w.Start())
		f.Cleanup(w.kill)
		w.url = strings.TrimSpace(must(bufio.NewReader(ready).ReadString('\n')))
		workers = append(workers, w)
	}
	return workers
}

func (w *worker) kill() {
	_ = w.Process.Kill()
	_ = w.Wait()
}

func (f *fleet) open() store.Backend { return teststore.Store{Location: f.Store}.Open(f) }

// server returns an agent that hands its work off. It shares nothing with any
// other but the database, and its model and tools cannot run.
func (f *fleet) server(opts ...pawl.Option) *pawl.Agent {
	backend := f.open()
	cluster := must(temporal.New(f.ctx, f.client, backend))
	own := []pawl.Option{pawl.Store(backend), pawl.Handoff(cluster.Wake), pawl.Logger(slog.New(slog.DiscardHandler))}
	agent := outpost("nowhere:").agent(append(own, opts...)...)
	f.Cleanup(func() { _ = agent.Close(context.Background()) })
	return agent
}

// sweeper starts a server that sweeps.
func (f *fleet) sweeper() {
	agent := f.server()
	go agent.Serve(f.ctx) //nolint:errcheck // it ends with the test
}

func (f *fleet) submit(s *pawl.Session, text string) *pawl.Run {
	return must(s.Submit(f.ctx, pawl.Input{Text: text}))
}

func receive[T any](f *fleet, c <-chan T, what string) (v T) {
	f.Helper()
	select {
	case v = <-c:
	case <-f.ctx.Done():
		f.Fatalf("gave up waiting for %s", what)
	}
	return v
}

// expect returns the next visit, so any that is repeated fails a test.
func (f *fleet) expect(what string) *visit {
	f.Helper()
	v := receive(f, f.visits, what)
	if v.what != what {
		f.Fatalf("got a visit from %s (%s), want one from %s", v.what, v.key, what)
	}
	return v
}

// finish waits for a run, and checks its reply and that no visit is left over.
func (f *fleet) finish(run *pawl.Run, want string) {
	f.Helper()
	if result, err := run.Wait(f.ctx); err != nil || result.Text() != want {
		f.Fatalf("got %q, %v; want %q", result.Text(), err, want)
	}
	if len(f.visits) > 0 {
		f.Fatalf("there was another visit: %+v", <-f.visits)
	}
}

func (f *fleet) eventually(what string, holds func() bool) {
	f.Helper()
	for tick := time.Tick(20 * time.Millisecond); !holds(); {
		receive(f, tick, what)
	}
}

// A watcher has a session's events, as one server sees them.
type watcher struct {
	*fleet
	events chan effect.Event
}

func (f *fleet) watch(s *pawl.Session) watcher {
	w := watcher{f, make(chan effect.Event, 4096)}
	f.Cleanup(s.Subscribe(func(e effect.Event) { w.events <- e }))
	_, _ = s.Snapshot(f.ctx) // it may not exist yet
	return w
}

// next skips to the next event of one type.
func next[E effect.Event](w watcher) (e E) {
	w.Helper()
	for ok := false; !ok; {
		e, ok = receive(w.fleet, w.events, fmt.Sprintf("an %T", e)).(E)
	}
	return e
}

// hear checks that the next deltas make up exactly this text.
func (w watcher) hear(want string) {
	w.Helper()
	got := ""
	for len(got) < len(want) {
		got += next[effect.TextDelta](w).Text
	}
	if got != want {
		w.Fatalf("heard %.200q, want %.200q", got, want)
	}
}
