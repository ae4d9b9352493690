//go:build unix

package temporal_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"go.temporal.io/api/workflow/v1"
	"go.temporal.io/api/workflowservice/v1"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/snapshot"
)

func (f *fleet) workflowID(session string) string {
	return "pawl/" + f.open().Info().ID + "//" + session
}

// awaitWorkflows waits until all of the store's workflows are complete.
func (f *fleet) awaitWorkflows() {
	f.Helper()
	query := fmt.Sprintf("TaskQueue = 'pawl/%s'", f.open().Info().ID)
	count := func(query string) int {
		return int(must(f.client.CountWorkflow(f.ctx, &workflowservice.CountWorkflowExecutionsRequest{Query: query})).GetCount())
	}
	f.eventually("workflows to complete", func() bool {
		return count(query) > 0 && count(query+" AND ExecutionStatus != 'Completed'") == 0
	})
}

func TestDeltasAndAnAbortCrossProcesses(t *testing.T) {
	t.Parallel()
	f := newFleet(t, steady)
	f.hire(2)
	a, b := f.server().Session("chat"), f.server().Session("chat")
	watchers := []watcher{f.watch(a), f.watch(b)}
	run := f.submit(a, "talk")
	said := ""
	for _, text := range []string{"one ", "two \x00\xff ", strings.Repeat("too long for a notice ", 1000), "three"} {
		f.expect("talk").answer <- text
		for _, w := range watchers {
			w.hear(text)
		}
		said += text
	}
	last := f.expect("talk")
	check(b.Run(run.ID()).Abort(f.ctx))
	receive(f, last.cancelled, "the model call to be cancelled")
	for _, w := range watchers {
		if e := next[effect.Faulted](w); e.Run.Error.Kind != snapshot.Aborted || e.Reply.Text() != said {
			t.Errorf("got %v after %.80q", e.Run.Error, e.Reply.Text())
		}
	}
	f.awaitWorkflows()
}

func TestDecisionsAndProgressCrossProcesses(t *testing.T) {
	t.Parallel()
	f := newFleet(t, steady)
	f.hire(2)
	a, b := f.server().Session("chat"), f.server().Session("chat")
	w := f.watch(b)
	run := f.submit(a, "use deploy deploy")
	must(b.Decide(f.ctx, pawl.Decision{Call: next[effect.Held](w).Call.ID, Choice: pawl.Approve}))
	deploy := f.expect("deploy")
	if progress := next[effect.ToolProgress](w); progress.Text != "on my way" {
		t.Errorf("got %+v", progress)
	}
	deploy.answer <- "live"
	must(a.Decide(f.ctx, pawl.Decision{Call: next[effect.Held](w).Call.ID, Choice: pawl.Deny}))
	next[effect.Settled](w)
	f.finish(run, "live denied done")
	f.awaitWorkflows()
}

func TestAbortReachesASubAgent(t *testing.T) {
	t.Parallel()
	f := newFleet(t, steady)
	f.hire(2)
	agent := f.server()
	run := f.submit(agent.Session("chat"), "use helper")
	charge := f.expect("charge")
	check(run.Abort(f.ctx))
	receive(f, charge.cancelled, "the child's tool to be cancelled")
	child, _, _ := strings.Cut(charge.key, "/")
	if _, err := agent.Session(child).Run("task").Wait(f.ctx); !errors.Is(err, snapshot.Aborted) {
		t.Errorf("the child ended with %v", err)
	}
}

// Nothing sweeps here, so only Temporal's timer can end the wait.
func TestApprovalExpiresWithNoWorkerHoldingIt(t *testing.T) {
	t.Parallel()
	f := newFleet(t, brisk)
	first := f.hire(1)[0]
	s := f.server(pawl.Approval(snapshot.Approval{Expiry: 3 * time.Second})).Session("chat")
	w := f.watch(s)
	f.submit(s, "use deploy")
	call := next[effect.Held](w).Call
	id := f.workflowID("chat")
	f.eventually("the activity to end", func() bool {
		return len(must(f.client.DescribeWorkflow(f.ctx, id, "")).RawResponse.GetPendingActivities()) == 0
	})
	first.kill()
	f.hire(1)

	hold := next[effect.ToolFinished](w).Call.Hold
	if hold.State != snapshot.HoldExpired || hold.DecidedAt < call.Hold.ExpiresAt {
		t.Errorf("got %+v", hold)
	}
	w.hear("denied done")
	t.Logf("seen %v after it expired", time.Since(hold.ExpiresAt.Time()))
	f.awaitWorkflows()
}

func (f *fleet) awaitStranded(session string) {
	f.Helper()
	id := f.workflowID(session)
	f.eventually("Temporal to show why the run is stranded", func() bool {
		described, err := f.client.DescribeWorkflow(f.ctx, id, "")
		return err == nil && slices.ContainsFunc(described.RawResponse.GetPendingActivities(), func(a *workflow.PendingActivityInfo) bool {
			failure := a.GetLastFailure()
			return failure.GetApplicationFailureInfo().GetType() == "stranded" && strings.Contains(failure.GetMessage(), `"outpost"`)
		})
	})
}

func TestAStrandedRunWaitsForAWorkerThatCanDriveIt(t *testing.T) {
	t.Parallel()
	f := newFleet(t, steady)
	f.Stranger = true
	f.hire(1)
	run := f.submit(f.server().Session("chat"), "use charge")
	f.awaitStranded("chat")
	f.Stranger = false
	f.hire(1)
	f.expect("charge").answer <- "paid"
	f.finish(run, "paid done")
	f.awaitWorkflows()
}

func TestSweepCoversALostWake(t *testing.T) {
	t.Parallel()
	f := newFleet(t, steady)
	f.hire(1)
	crashed := f.server(pawl.Handoff(func(context.Context, string, string) error { return errors.New("crashed") }))
	run := f.submit(crashed.Session("chat"), "use")
	f.sweeper()
	f.finish(run, "done")
}

// Each input is sent just as the last run's workflow is completing, and nothing sweeps.
func TestNoWakeIsLost(t *testing.T) {
	t.Parallel()
	f := newFleet(t, steady)
	f.hire(2)
	servers := []*pawl.Agent{f.server(), f.server()}
	var all sync.WaitGroup
	for i := range 6 {
		all.Go(func() {
			for turn := range 6 {
				run := f.submit(servers[(i+turn)%2].Session("s"+strconv.Itoa(i%3)), "use")
				if result, err := run.Wait(f.ctx); err != nil || result.Text() != "done" {
					t.Errorf("got %q, %v", result.Text(), err)
				}
			}
		})
	}
	all.Wait()
	f.awaitWorkflows()
}

func TestStoresAndNamespacesDoNotCollide(t *testing.T) {
	t.Parallel()
	f, g := newFleet(t, steady), newFleet(t, steady)
	f.hire(1)
	g.hire(1)
	id := strings.Repeat("a:@", 42) + "ab"
	other := g.submit(g.server().Session(id), "use charge")
	charge := g.expect("charge")

	agent := f.server()
	namespaces := []string{"", "a/b", "a%2Fb", "\xff", "\xfe", strings.Repeat("\x00", 255)}
	var runs []*pawl.Run
	var visits []*visit
	for _, namespace := range namespaces {
		runs, visits = append(runs, f.submit(agent.In(namespace).Session(id), "use lookup")), append(visits, f.expect("lookup"))
	}
	for i, run := range runs {
		visits[i].answer <- strconv.Itoa(i)
		f.finish(run, strconv.Itoa(i)+" done")
	}
	charge.answer <- "paid"
	g.finish(other, "paid done")
}
