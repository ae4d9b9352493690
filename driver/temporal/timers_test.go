//go:build unix

package temporal_test

import (
	"errors"
	"syscall"
	"testing"
	"time"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/snapshot"
)

// Nothing sweeps in these tests, so only Temporal can wake a session.

// awaitRest waits until a session has a timer and no worker has it.
func (f *fleet) awaitRest(s *pawl.Session) {
	f.Helper()
	id := f.workflowID(s.ID())
	f.eventually("the activity to end", func() bool {
		described, err := f.client.DescribeWorkflow(f.ctx, id, "")
		return err == nil && must(s.Snapshot(f.ctx)).Session().WakeAt != 0 && len(described.RawResponse.GetPendingActivities()) == 0
	})
}

// call has the model call a tool, and returns the run that tells how that ended.
func (f *fleet) call(s *pawl.Session, tool string, detached bool) *pawl.Run {
	run := f.submit(s, "use "+tool)
	if !detached {
		return run
	}
	must(run.Wait(f.ctx))
	return s.Outcome("c1")
}

func (f *fleet) wakesWith(want string) {
	f.Helper()
	woken := f.expect("woken")
	if woken.answer <- "up"; woken.key != want {
		f.Errorf("the wait gave %q, want %q", woken.key, want)
	}
}

func TestTheWaitsOfSteps(t *testing.T) {
	t.Parallel()
	for name, detached := range map[string]bool{"attached": false, "detached": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFleet(t, steady)
			f.hire(1)
			agent, reply := f.server(), "up done"
			if detached {
				agent, reply = f.server(pawl.Detach("nap", "await", "glance", "sleeper")), "told success done"
			}

			run := f.call(agent.Session("sleep"), "nap", detached)
			f.wakesWith("rested")
			f.finish(run, reply)

			run = f.call(agent.Session("expiry"), "glance", detached)
			f.expect("token").answer <- ""
			f.wakesWith("expired")
			f.finish(run, reply)

			s := agent.Session("completion")
			run = f.call(s, "await", detached)
			token := f.expect("token")
			token.answer <- ""
			f.awaitRest(s)
			check(f.server().Complete(f.ctx, pawl.Completion{Token: token.key, Result: "signed"}))
			f.wakesWith("signed")
			f.finish(run, reply)

			run = f.call(agent.Session("sub-agent"), "sleeper", detached)
			f.wakesWith("rested")
			if !detached {
				reply += " done"
			}
			f.finish(run, reply)
			f.awaitWorkflows()
		})
	}
}

func TestADetachedApprovalExpires(t *testing.T) {
	t.Parallel()
	f := newFleet(t, steady)
	f.hire(1)
	s := f.server(pawl.Detach("deploy"), pawl.Approval(snapshot.Approval{Expiry: soon})).Session("chat")
	outcome := f.call(s, "deploy", true)
	f.eventually("the expiry", func() bool { return must(s.Call(f.ctx, "c1")).Call.Hold.State == snapshot.HoldExpired })
	f.finish(outcome, "told denied done")
	f.awaitWorkflows()
}

func TestAScheduledInputStarts(t *testing.T) {
	t.Parallel()
	f := newFleet(t, steady)
	f.hire(1)
	at := time.Now().Add(soon)
	run := must(f.server().Session("chat").Submit(f.ctx, pawl.Input{Text: "use", NotBefore: at}))
	f.finish(run, "done")
	if started := must(run.Result(f.ctx)).Run.Started; started < snapshot.TimeOf(at) {
		t.Errorf("it started at %v, before %v", started.Time(), at)
	}
	f.awaitWorkflows()
}

func TestAWorkerRunsADetachedCallBesideTheChat(t *testing.T) {
	t.Parallel()
	f := newFleet(t, steady)
	f.hire(2)
	s := f.server(pawl.Detach("deploy", "charge")).Session("chat")
	outcome := f.call(s, "deploy", true)
	if _, err := outcome.Wait(f.ctx); !errors.Is(err, pawl.ErrHeld) {
		t.Fatalf("got %v", err)
	}
	f.awaitRest(s)
	must(s.Decide(f.ctx, pawl.Decision{Call: "c1", Choice: pawl.Approve}))
	deploy := f.expect("deploy")
	f.finish(f.submit(s, "use"), "done")
	deploy.answer <- "live"
	f.finish(outcome, "told success done")

	must(f.submit(s, "use charge").Wait(f.ctx))
	charge := f.expect("charge")
	check(s.Cancel(f.ctx, pawl.Cancellation{Call: "c2"}))
	receive(f, charge.cancelled, "the tool to be cancelled")
	f.finish(s.Outcome("c2"), "told unknown done")
	f.awaitWorkflows()
}

// The session has no run, so only its detached call says that it still has work.
func TestADetachedCallMovesToAnotherWorker(t *testing.T) {
	t.Parallel()
	f := newFleet(t, brisk)
	f.hire(2)
	outcome := f.call(f.server(pawl.Detach("lookup")).Session("chat"), "lookup", true)
	first := f.expect("lookup")
	first.worker.kill()
	second := f.expect("lookup")
	if second.answer <- "found"; second.key != first.key {
		t.Errorf("the key changed from %s to %s", first.key, second.key)
	}
	f.finish(outcome, "told success done")
	f.awaitWorkflows()
}

// A worker of another agent may keep a session's time, but must not lose the work that follows.
func TestATimerThatFallsDueOnAStrangerIsNotLost(t *testing.T) {
	t.Parallel()
	for name, detached := range map[string]bool{"attached": false, "detached": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFleet(t, steady)
			first := f.hire(1)[0]
			s, reply := f.server().Session("chat"), "up done"
			if detached {
				s, reply = f.server(pawl.Detach("glance")).Session("chat"), "told success done"
			}
			run := f.call(s, "glance", detached)
			token := f.expect("token")
			check(first.Process.Signal(syscall.SIGTERM))
			token.answer <- ""
			check(first.Wait())
			f.Stranger = true
			f.hire(1)
			f.eventually("the timer to fall due", func() bool { return must(s.Snapshot(f.ctx)).Session().WakeAt <= snapshot.TimeOf(time.Now()) })
			f.awaitStranded("chat")
			f.Stranger = false
			f.hire(1)
			f.wakesWith("expired")
			f.finish(run, reply)
			f.awaitWorkflows()
		})
	}
}
