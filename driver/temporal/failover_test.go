//go:build unix

package temporal_test

import (
	"context"
	"errors"
	"io"
	"net"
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

// Temporal cannot tell this worker that it was replaced, so only the lease stops it.
func TestWorkerCutOffFromTemporalCommitsNothing(t *testing.T) {
	t.Parallel()
	f := newFleet(t, brisk)
	direct := f.Temporal
	var cut func()
	f.Temporal, cut = link(t, direct)
	stale := f.hire(1)[0]
	f.Temporal = direct
	f.replace(cut, func() {
		f.eventually("the worker to be fenced", func() bool { return strings.Contains(stale.log(), store.ErrFenced.Error()) })
	})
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

// link returns an address that leads to another, until it is cut.
func link(t *testing.T, to string) (address string, cut func()) {
	ctx, cut := context.WithCancel(t.Context())
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	context.AfterFunc(ctx, func() { listener.Close() })
	pass := func(dst, src net.Conn) {
		context.AfterFunc(ctx, func() { dst.Close() })
		_, _ = io.Copy(dst, src)
	}
	go func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			far := must(net.Dial("tcp", to))
			go pass(near, far)
			go pass(far, near)
		}
	}()
	return listener.Addr().String(), cut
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
