//go:build unix

package temporal_test

import (
	"errors"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.temporal.io/api/serviceerror"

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
	stale := f.hire(1)[0]
	f.replace(func() { check(stale.Process.Signal(syscall.SIGSTOP)) }, func() {
		check(stale.Process.Signal(syscall.SIGCONT))
		check(stale.Process.Signal(syscall.SIGTERM))
		check(stale.Wait())
	})
}

// Nobody can tell this worker that it was replaced, so only the lease stops it.
func TestWorkerCutOffFromEverythingCommitsNothing(t *testing.T) {
	t.Parallel()
	f := newFleet(t, brisk)
	direct, toTemporal := f.setup, teststore.NewProxy(t, f.Temporal)
	proxied, toStore := teststore.Store{Location: f.Store}.Proxied(t)
	f.Temporal, f.Store = toTemporal.Address, proxied.Location
	stale := f.hire(1)[0]
	f.setup = direct
	f.replace(func() {
		toTemporal.Cut()
		toStore.Cut()
	}, func() {
		toStore.Restore()
		f.eventually("the worker to be fenced", func() bool { return strings.Contains(stale.log(), store.ErrFenced.Error()) })
	})
}

func TestWorkerCutOffFromTemporalKeepsItsSession(t *testing.T) {
	t.Parallel()
	f := newFleet(t, brisk)
	direct, network := f.Temporal, teststore.NewProxy(t, f.Temporal)
	f.Temporal, f.TTL = network.Address, steady
	f.hire(1)
	f.Temporal = direct
	run := f.submit(f.server().Session("chat"), "use charge")
	charge := f.expect("charge")
	network.Cut()
	f.hire(1)
	f.awaitRetry("chat")
	charge.answer <- "paid"
	f.finish(run, "paid done")
	f.awaitWorkflows()
}

// replace stalls the one worker in mid-tool and has another take over. Then it
// lets the first one's tool return, and waits for that worker to give up.
func (f *fleet) replace(stall, await func()) {
	run := f.submit(f.server().Session("chat"), "use lookup charge")
	stale := f.expect("lookup")
	stall()
	f.hire(1)
	fresh := f.expect("lookup")

	backend := f.open()
	journal := func() []store.Commit {
		return must(backend.Commits(f.ctx, store.CommitsRequest{Ref: store.Ref{Name: "chat"}, Limit: 1000}))
	}
	before := journal()
	stale.answer <- "stale"
	await()
	if diff := cmp.Diff(before, journal()); diff != "" {
		f.Errorf("the stale worker changed the journal:\n%s", diff)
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
	f.awaitWorkflows()
	child, _, _ := strings.Cut(first.key, "/")
	if _, err := f.client.DescribeWorkflow(f.ctx, f.workflowID(child), ""); !errors.As(err, new(*serviceerror.NotFound)) {
		t.Errorf("the child has a workflow of its own: %v", err)
	}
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
	address, db := testenv.Need(t, "PAWL_TEST_TEMPORAL"), teststore.NewServer(t)
	f := fleetOn(t, setup{Temporal: address, Store: db.URL(), Heartbeat: steady, TTL: steady})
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
