//go:build unix

package durabilitytest

import (
	"context"
	"io"
	"log/slog"
	"os"
	"strconv"
	"syscall"
	"testing"
	"time"

	"go.temporal.io/sdk/client"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/driver/temporal"
	"github.com/pawl/pawl/internal/testenv"
	"github.com/pawl/pawl/internal/teststore"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store"
	"github.com/pawl/pawl/store/postgres"
)

// A worker is sent SIGKILL at one of its writes, and another is started. The server stays
// up and never sweeps, so only Temporal moves the session and keeps its timers.
func TestStepsThroughAKilledWorker(t *testing.T) {
	t.Parallel()
	address := testenv.Need(t, "PAWL_TEST_TEMPORAL")
	teststore.New(t, "postgres")
	temporalClient := dial(t.Context(), address)
	defer temporalClient.Close()
	sweep(t, 61, 12, func(t *testing.T, c crash) (reached, doubtful bool) {
		ctx, cancel := context.WithTimeout(t.Context(), patience)
		defer cancel()
		w, s := &telling{story: stories[c.story], policy: c.policy}, teststore.New(t, "postgres")
		backend := s.Open(t)
		server := w.agent(backend, c.policy, func(line string) { t.Errorf("the server %s", line) },
			pawl.Handoff(must(temporal.New(ctx, temporalClient, backend)).Wake))
		defer kill(server)
		var ending error
		over, end := context.WithCancel(ctx)
		go func() {
			defer end()
			ending = w.play(ctx, server)
		}()

		// hire runs a worker until it dies or the story is over.
		hire := func(n int, d *diary) {
			p := start(t, "worker", s.Location, address, c.story, string(c.policy), strconv.Itoa(n), string(c.moment))
			defer context.AfterFunc(over, func() { _ = p.Process.Kill() })()
			for p.lines.Scan() {
				d.note(p.lines.Text())
			}
		}
		hire(c.n, &w.first)
		if w.noteCrash(t.Context(), backend); over.Err() == nil {
			hire(0, &w.second)
		}
		if <-over.Done(); ctx.Err() != nil {
			t.Fatalf("the story did not end: %v", must(server.Session("chat").Snapshot(t.Context())))
		}
		return len(w.first.all("died")) > 0, w.audit(t, backend, ending)
	})
}

func dial(ctx context.Context, address string) client.Client {
	return must(client.DialContext(ctx, client.Options{HostPort: address, Logger: slog.New(slog.DiscardHandler)}))
}

// work is a worker for a story, which kills itself at one of its writes.
func work(ctx context.Context, backend store.Backend) {
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin) // ends when the test does, however it ends
		os.Exit(1)
	}()
	check(backend.Close()) // its leases are so short that a busy machine would lose them
	backend = must(teststore.Connect(ctx, os.Args[1], postgres.LeaseTTL(3*time.Second)))
	m := &mortal{Backend: backend, n: must(strconv.Atoi(os.Args[5])), moment: moment(os.Args[6]), died: func() {
		printLine("died here")
		check(syscall.Kill(os.Getpid(), syscall.SIGKILL))
		select {}
	}}
	agent := stories[os.Args[3]].agent(m, snapshot.Indeterminate(os.Args[4]), printLine)
	check(must(temporal.New(ctx, dial(ctx, os.Args[2]), backend)).Work(ctx, agent, temporal.HeartbeatTimeout(2*time.Second)))
}
