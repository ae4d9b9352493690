//go:build unix

package temporal_test

import (
	"errors"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/internal/testenv"
	"github.com/pawl/pawl/internal/teststore"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store"
)

func TestWorkerKilledMidStream(t *testing.T) {
	t.Parallel()
	f := newFleet(t, brisk)
	f.hire(2)
	w := f.watch(f.server().Session("chat"))
	run := f.submit(f.server().Session("chat"), "talk")
	f.expect("talk").answer <- "lost words"
	w.hear("lost words")
	f.expect("talk").worker.kill()

	f.expect("talk").answer <- "again"
	w.hear("again")
	f.expect("talk").answer <- ""
	f.finish(run, "again")
	if settled := next[effect.Settled](w); settled.Reply.Text() != "again" {
		t.Errorf("the other server saw the reply %q", settled.Reply.Text())
	}
}

func TestWorkersKilledMidTool(t *testing.T) {
	t.Parallel()
	f := newFleet(t, brisk)
	f.hire(3)
	run := f.submit(f.server().Session("chat"), "use charge lookup charge")
	f.expect("charge").answer <- "paid"

	// An idempotent call is run again, under the same key.
	first := f.expect("lookup")
	first.worker.kill()
	second := f.expect("lookup")
	if second.key != first.key {
		t.Errorf("the key changed from %s to %s", first.key, second.key)
	}
	second.answer <- "found"

	// Any other is not.
	f.expect("charge").worker.kill()
	f.finish(run, "paid found unknown done")
}

func TestPausedWorkerCommitsNothing(t *testing.T) {
	t.Parallel()
	f := newFleet(t, brisk)
	f.hire(1)
	run := f.submit(f.server().Session("chat"), "use lookup charge")
	stale := f.expect("lookup")
	check(stale.worker.Process.Signal(syscall.SIGSTOP))
	f.hire(1)
	fresh := f.expect("lookup")

	// The journal is as the stale worker left it but for the takeover, and the
	// call is running in it, so only the lease stands in that worker's way.
	backend := f.open()
	journal := func() []store.Commit {
		return must(backend.Commits(f.ctx, store.CommitsRequest{Ref: store.Ref{Name: "chat"}, Limit: 1000}))
	}
	before := journal()
	stale.answer <- "stale"
	check(stale.worker.Process.Signal(syscall.SIGCONT))
	check(stale.worker.Process.Signal(syscall.SIGTERM))
	check(stale.worker.Wait())
	if diff := cmp.Diff(before, journal()); diff != "" {
		t.Errorf("the stale worker changed the journal:\n%s", diff)
	}

	fresh.answer <- "fresh"
	f.expect("charge").answer <- "paid"
	f.finish(run, "fresh paid done")
}

func TestSubAgentSurvivesATakeover(t *testing.T) {
	t.Parallel()
	f := newFleet(t, brisk)
	f.hire(2)
	run := f.submit(f.server().Session("chat"), "use helper")
	f.expect("charge").answer <- "paid"
	first := f.expect("lookup")
	f.sweeper() // it finds the child at work, and must leave it to its parent
	first.worker.kill()
	second := f.expect("lookup")
	if second.key != first.key {
		t.Errorf("the child was not reattached: its key changed from %s to %s", first.key, second.key)
	}
	second.answer <- "found"
	f.finish(run, "paid found done done")
	f.awaitWorkflows(0)
}

func TestAbortOutlivesAWorker(t *testing.T) {
	t.Parallel()
	f := newFleet(t, brisk)
	f.hire(1)
	run := f.submit(f.server().Session("chat"), "use lookup")
	f.expect("lookup").worker.kill()
	aborted, backend := make(chan error, 1), f.open()
	go func() { aborted <- run.Abort(f.ctx) }()
	f.eventually("the abort to be stored", func() bool { return len(aborted)+len(must(backend.Inboxes(f.ctx))) > 0 })
	f.hire(1)
	check(receive(f, aborted, "the abort to be read"))
	if _, err := run.Wait(f.ctx); !errors.Is(err, snapshot.Aborted) || len(f.visits) > 0 {
		t.Errorf("got %v, and %d more visits", err, len(f.visits))
	}
}

func TestGracefulStopFinishesTheToolAndMovesTheRun(t *testing.T) {
	t.Parallel()
	f := newFleet(t, steady)
	f.hire(1)
	agent := f.server()
	run := f.submit(agent.Session("chat"), "use charge lookup")
	charge := f.expect("charge")
	check(charge.worker.Process.Signal(syscall.SIGTERM))
	f.hire(1)
	charge.answer <- "paid"
	lookup := f.expect("lookup")
	lookup.answer <- "found"
	f.finish(run, "paid found done")
	check(charge.worker.Wait())
	if lookup.worker == charge.worker {
		t.Error("the worker started a tool after it was told to stop")
	}
}

func TestPostgreSQLRestart(t *testing.T) {
	t.Parallel()
	testenv.Need(t, "PAWL_TEST_TEMPORAL")
	db := teststore.NewServer(t)
	f := fleetOn(t, db.URL(), steady)
	f.hire(2)
	a, b := f.server(), f.server()
	w := f.watch(b.Session("chat"))
	first := f.submit(a.Session("chat"), "use charge lookup")
	f.expect("charge").answer <- "paid"
	lookup := f.expect("lookup")
	queued := f.submit(b.Session("chat"), "talk")

	db.Crash()
	if _, err := a.Session("other").Submit(f.ctx, pawl.Input{Text: "talk"}); err == nil {
		t.Error("an input was acknowledged with the database down")
	}
	db.Start(t)

	lookup.answer <- "found"
	w.hear("paid found done")
	f.expect("talk").answer <- "still here"
	w.hear("still here")
	f.expect("talk").answer <- ""
	f.finish(first, "paid found done")
	f.finish(queued, "still here")
}

// BenchmarkTakeover times from SIGKILL of a worker in mid-tool until the tool is
// running again on another.
func BenchmarkTakeover(b *testing.B) {
	for _, heartbeat := range []time.Duration{brisk, 10 * time.Second} {
		b.Run("heartbeat="+heartbeat.String(), func(b *testing.B) {
			f := newFleet(b, heartbeat)
			f.ctx = b.Context()
			f.hire(1)
			agent := f.server()
			for b.Loop() {
				b.StopTimer()
				f.hire(1)
				run := f.submit(agent.NewSession(), "use lookup")
				victim := f.expect("lookup").worker
				b.StartTimer()
				victim.kill()
				again := f.expect("lookup")
				b.StopTimer()
				again.answer <- "found"
				f.finish(run, "found done")
				b.StartTimer()
			}
		})
	}
}

// BenchmarkHandoff times a whole run of one instant reply, from a server's
// submit until that server sees it settle.
func BenchmarkHandoff(b *testing.B) {
	f := newFleet(b, steady)
	f.ctx = b.Context()
	f.hire(2)
	agent := f.server()
	for b.Loop() {
		f.finish(f.submit(agent.NewSession(), "use"), "done")
	}
}
