package pawl_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/driver/script"
	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store"
	"github.com/pawl/pawl/tool"
)

// told returns the outcomes of detached calls in a session's transcript, such as "c1 success".
func told(t testing.TB, s *pawl.Session) (outcomes []string) {
	t.Helper()
	for _, turn := range collect(t, s.Transcript(t.Context(), 0)) {
		if b := turn.Blocks.At(0); turn.Status == snapshot.TurnRuntime && b.ID != "" {
			outcomes = append(outcomes, b.ID+" "+string(b.Outcome))
		}
	}
	return outcomes
}

// serve has an agent serve until the test ends.
func serve(t *testing.T, agent *pawl.Agent) *pawl.Agent {
	go agent.Serve(t.Context()) //nolint:errcheck // it ends with the test
	return agent
}

func TestTheChatGoesOnWhileADetachedCallWaits(t *testing.T) {
	bubble(t, func(t *testing.T, backend store.Backend) {
		ctx, pay := t.Context(), newPay()
		open := func() *pawl.Session {
			return pawl.New(echo(), pawl.Store(backend), pawl.Tools(pay), pawl.Detach("pay")).Session("s")
		}
		s := open()
		must(must(s.Submit(ctx, pawl.Input{Text: "use pay", Principal: "ann"}))(t).Wait(ctx))(t)
		must(must(s.Submit(ctx, pawl.Input{Text: "thanks", Principal: "bob", Busy: snapshot.BusySupersede}))(t).Wait(ctx))(t)
		waiting, err := s.Outcome("c1").Wait(ctx)
		is(t, err, pawl.ErrHeld)
		equal(t, waiting.Pending[0].ID, "c1")

		s = open()
		is(t, errOf(s.Decide(ctx, pawl.Decision{Call: "c1", Choice: pawl.Approve, Input: `{"cents":"many"}`})), effect.Invalid)
		result := must(decide(t, s, pawl.Decision{Call: "c1", Choice: pawl.Approve, By: "manager", Input: `{"cents":5}`}))(t)
		equal(t, pay.calls(), []string{`{"cents":5}`})
		equal(t, told(t, s), []string{"c1 success"})
		equal(t, strings.Contains(result.Text(), `changed its arguments to {"cents":5}`), true)
		equal(t, must(s.Snapshot(ctx))(t).Input().Principal, "ann")
		call := must(s.Call(ctx, "c1"))(t).Call
		equal(t, []string{call.Proposed, call.Input, call.Hold.DecidedBy, call.Result.Text}, []string{"{}", `{"cents":5}`, "manager", "done"})
		is(t, errOf(s.Decide(ctx, approveC1)), effect.Decided)
	})
}

func TestADetachedCallRunsBesideLaterRuns(t *testing.T) {
	bubble(t, func(t *testing.T, backend store.Backend) {
		slow := newProbe("slow", tool.Exclusive()).gated()
		s := pawl.New(echo(), pawl.Store(backend), pawl.Tools(slow, newProbe("quick")), pawl.Detach("slow"), pawl.MaxRuns(1)).Session("s")
		ask(t, s, "use slow")
		equal(t, ask(t, s, "use quick").Text(), "re done")
		equal(t, strings.Contains(ask(t, s, "use slow").Text(), "the same call, c1, is already under way"), true)
		close(slow.gate)
		must(s.Outcome("c1").Wait(t.Context()))(t)
		equal(t, told(t, s), []string{"c1 success"})
		equal(t, len(slow.calls()), 1)
	})
}

func TestADetachedCallLendsItsPlaceToARunThatItWaitsFor(t *testing.T) {
	bubble(t, func(t *testing.T, backend store.Backend) {
		var agent *pawl.Agent
		consult := tool.New("consult", "", func(ctx context.Context, _ struct{}) (string, error) { return agent.Text(ctx, "hi") })
		agent = pawl.New(echo(), pawl.Store(backend), pawl.Tools(consult), pawl.Detach("consult"), pawl.MaxRuns(1))
		s := agent.Session("s")
		ask(t, s, "use consult")
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		must(s.Outcome("c1").Wait(ctx))(t)
		equal(t, told(t, s), []string{"c1 success"})
	})
}

func TestADeniedCallIsNotAskedAgainUntilAPersonSpeaks(t *testing.T) {
	bubble(t, func(t *testing.T, backend store.Backend) {
		again := script.Use("pay", `{ }`)
		model := script.New(script.Use("pay", `{}`), script.Say("asked"), again, script.Say("denied"), again, script.Say("asked again"))
		agent := pawl.New(model, pawl.Store(backend), pawl.Tools(newPay()), pawl.Detach("pay"))
		s := agent.Session("s")
		ask(t, s, "pay")
		equal(t, must(decide(t, s, pawl.Decision{Call: "c1", Choice: pawl.Deny}))(t).Text(), "denied")
		equal(t, len(collect(t, agent.Pending(t.Context(), ""))), 0)
		ask(t, s, "please")
		equal(t, collect(t, agent.Pending(t.Context(), ""))[0].Call.ID, "c3")
	})
}

func TestWhatEndsADetachedCall(t *testing.T) {
	for name, c := range map[string]struct {
		end  func(*testing.T, *pawl.Session, *pawl.Run)
		told []string
	}{
		"cancelling": {func(t *testing.T, s *pawl.Session, _ *pawl.Run) {
			ok(t, s.Cancel(t.Context(), pawl.Cancellation{Call: "c1", By: "ann"}))
			is(t, s.Cancel(t.Context(), pawl.Cancellation{Call: "c1"}), effect.Decided)
			is(t, s.Cancel(t.Context(), pawl.Cancellation{Call: "c9"}), effect.Unknown)
		}, []string{"c1 not_run"}},
		"expiry": {func(*testing.T, *pawl.Session, *pawl.Run) { elapse(time.Minute + 2*time.Second) }, []string{"c1 denied"}},
		"a revision": {func(t *testing.T, s *pawl.Session, run *pawl.Run) {
			revision := pawl.Revision{Run: run.ID(), Input: pawl.Input{Text: "hello"}}
			refusal, _ := errors.AsType[effect.Reject](errOf(s.Revise(t.Context(), revision)))
			revision.Confirm = refusal.Digest
			must(s.Revise(t.Context(), revision))(t)
			is(t, errOf(s.Outcome("c1").Wait(t.Context())), pawl.ErrWithdrawn)
		}, nil},
	} {
		t.Run(name, func(t *testing.T) {
			bubble(t, func(t *testing.T, backend store.Backend) {
				pay, policy := newPay(), snapshot.Approval{Expiry: time.Minute}
				agent := serve(t, pawl.New(echo(), pawl.Store(backend), pawl.Tools(pay), pawl.Detach("pay"), pawl.Approval(policy)))
				s := agent.Session("s")
				run := submit(t, s, "use pay")
				must(run.Wait(t.Context()))(t)
				c.end(t, s, run)
				synctest.Wait()
				equal(t, told(t, s), c.told)
				equal(t, len(collect(t, agent.Pending(t.Context(), "")))+len(pay.calls()), 0)
				equal(t, must(s.Snapshot(t.Context()))(t).Session().WakeAt, 0)
			})
		})
	}
}

func TestOnlyItsOwnAgentRunsADetachedCall(t *testing.T) {
	bubble(t, func(t *testing.T, backend store.Backend) {
		ctx, ours, theirs := t.Context(), newPay(), newPay()
		open := func(name string, pay tool.Tool) *pawl.Agent {
			return pawl.New(echo(), pawl.Name(name), pawl.Store(backend), pawl.Tools(pay), pawl.Detach("pay"))
		}
		ask(t, open("billing", ours).Session("s"), "use pay")
		must(pawl.New(nil, pawl.Store(backend)).Session("s").Decide(ctx, approveC1))(t)

		other := open("sales", theirs)
		equal(t, ask(t, other.Session("s"), "hello").Text(), "re hello")
		equal(t, collect(t, other.Stranded(ctx))[0].Call, "c1")
		s := serve(t, open("billing", ours)).Session("s")
		equal(t, must(s.Outcome("c1").Wait(ctx))(t).Run.Agent, "billing")
		equal(t, []int{len(ours.calls()), len(theirs.calls())}, []int{1, 0})
	})
}

func TestAHookDetachesOneCallAndSeesItsEditedArguments(t *testing.T) {
	bubble(t, func(t *testing.T, backend store.Backend) {
		pay := newPay()
		s := pawl.New(echo(), pawl.Store(backend), pawl.Tools(pay), pawl.BeforeTool(func(_ context.Context, c pawl.ToolCall) (pawl.Verdict, error) {
			if strings.Contains(c.Call.Input, "999") {
				return pawl.DenyCall("too much"), nil
			}
			return pawl.Verdict{Detach: true}, nil
		})).Session("s")
		ask(t, s, "use pay")
		greedy := pawl.Decision{Call: "c1", Choice: pawl.Approve, Input: `{"cents":999}`}
		is(t, errOf(s.Decide(t.Context(), greedy)), effect.Forbidden)

		// A process without the hooks cannot get the arguments past them.
		must(pawl.New(nil, pawl.Store(backend)).Session("s").Decide(t.Context(), greedy))(t)
		must(s.Resume(t.Context()))(t)
		must(s.Outcome("c1").Wait(t.Context()))(t)
		equal(t, told(t, s), []string{"c1 denied"})
		equal(t, len(pay.calls()), 0)
	})
}

func TestADetachedSubAgentCountsInTheSessionsUsage(t *testing.T) {
	bubble(t, func(t *testing.T, backend store.Backend) {
		ctx := t.Context()
		model := script.New(script.Use("research", `{"task":"use pay"}`), script.Say("started"), script.Say("found"))
		agent := pawl.New(model, pawl.Store(backend), pawl.Detach("research"), pawl.SubAgent("research", "", echo(), pawl.Tools(newPay())))
		s := agent.Session("s")
		equal(t, ask(t, s, "go").Text(), "started")
		held, err := s.Outcome("c1").Wait(ctx)
		is(t, err, pawl.ErrHeld)
		equal(t, must(decide(t, s, pawl.Decision{Call: held.Pending[0].ID, Choice: pawl.Approve, Input: `{"n":1}`}))(t).Text(), "found")

		var runs snapshot.Usage
		for _, run := range collect(t, s.Runs(ctx, 0)) {
			runs = runs.Add(run.Usage)
		}
		child := must(s.Call(ctx, "c1"))(t).Call.Child
		equal(t, must(agent.Session(child.Session).Call(ctx, "c1"))(t).Call.Input, `{"n":1}`)
		found := collect(t, agent.FindSessions(ctx, pawl.SessionQuery{Prefix: "s"}))[0]
		equal(t, found.TotalUsage.Input.Value, runs.Input.Value+child.Usage.At(0).Input.Value)
	})
}

func TestAnInputWaitsForItsStartTime(t *testing.T) {
	bubble(t, func(t *testing.T, backend store.Backend) {
		ctx, began := t.Context(), time.Now()
		s := pawl.New(echo(), pawl.Store(backend)).Session("s")
		reminder := must(s.Submit(ctx, pawl.Input{Text: "remind", NotBefore: began.Add(time.Minute)}))(t)
		dropped := must(s.Submit(ctx, pawl.Input{Text: "never", NotBefore: began.Add(time.Second)}))(t)
		ok(t, dropped.Withdraw(ctx))
		ask(t, s, "now")
		started := must(reminder.Wait(ctx))(t).Run.Started
		equal(t, started.Time().Sub(began).Truncate(time.Second), time.Minute)
		equal(t, transcript(t, s), []string{"user: now", "assistant: re now", "user: remind", "assistant: re remind"})
		is(t, errOf(s.Submit(ctx, pawl.Input{Text: "x", NotBefore: began, Busy: snapshot.BusyInterrupt})), effect.Invalid)
	})
}
