package pawl_test

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/dispatch"
	"github.com/pawl/pawl/driver/script"
	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store"
	"github.com/pawl/pawl/tool"
)

var approveC1 = pawl.Decision{Call: "c1", Choice: pawl.Approve, By: "manager"}

func newPay() *probe { return newProbe("pay", tool.Class(snapshot.ClassAct)) }

// hold submits text and waits until its run is held.
func hold(t testing.TB, s *pawl.Session, text string) []snapshot.Call {
	t.Helper()
	result, err := submit(t, s, text).Wait(t.Context())
	is(t, err, pawl.ErrHeld)
	return result.Pending
}

func decide(t testing.TB, s *pawl.Session, d pawl.Decision) (pawl.Result, error) {
	t.Helper()
	return must(s.Decide(t.Context(), d))(t).Wait(t.Context())
}

func TestAnApprovedCallRunsOnceHoweverOftenItIsApproved(t *testing.T) {
	bubble(t, func(t *testing.T, backend store.Backend) {
		pay := newPay()
		open := func() *pawl.Session { return pawl.New(echo(), pawl.Store(backend), pawl.Tools(pay)).Session("s") }
		equal(t, hold(t, open(), "use pay")[0].ID, "c1")
		errs := make(chan error, 8)
		var all sync.WaitGroup
		for range cap(errs) {
			all.Go(func() {
				if _, err := open().Decide(t.Context(), approveC1); err != nil {
					errs <- err
				}
			})
		}
		all.Wait()
		synctest.Wait()
		equal(t, len(errs), cap(errs)-1)
		for len(errs) > 0 {
			is(t, <-errs, effect.Decided)
		}
		equal(t, len(pay.calls()), 1)
		equal(t, must(open().Call(t.Context(), "c1"))(t).Call.Hold.DecidedBy, "manager")
	})
}

func TestADecisionThatDoesNotApplyChangesNothing(t *testing.T) {
	bubble(t, func(t *testing.T, backend store.Backend) {
		ctx, pay := t.Context(), newPay()
		agent := pawl.New(echo(), pawl.Store(backend), pawl.Tools(pay), pawl.MayDecide(func(_ context.Context, p pawl.Pending, d pawl.Decision) error {
			if d.By != "manager" {
				return errors.New("only a manager may decide " + p.Call.Name)
			}
			return nil
		}))
		s := agent.Session("s")
		hold(t, s, "use pay")
		before := must(s.Snapshot(ctx))(t)
		is(t, errOf(s.Decide(ctx, pawl.Decision{Call: "c1", Choice: pawl.Approve, By: "intern"})), effect.Forbidden)
		is(t, errOf(s.Decide(ctx, pawl.Decision{Call: "c9", Choice: pawl.Approve, By: "manager"})), effect.Unknown)
		is(t, errOf(s.Decide(ctx, pawl.Decision{Call: "c1", Choice: pawl.Answer, By: "manager"})), effect.Invalid)
		is(t, errOf(agent.In("other").Session("s").Decide(ctx, approveC1)), pawl.ErrNotFound)
		elapse(8 * 24 * time.Hour)
		is(t, errOf(s.Decide(ctx, approveC1)), effect.Expired)
		equal(t, must(s.Snapshot(ctx))(t), before)

		must(must(s.Resume(ctx))(t).Wait(ctx))(t)
		is(t, errOf(s.Decide(ctx, approveC1)), effect.Expired)
		equal(t, transcript(t, s)[2], "tool: <denied>")
		equal(t, len(pay.calls()), 0)
	})
}

func TestServeExpiresAHoldAndActsOnARecordedDecision(t *testing.T) {
	bubble(t, func(t *testing.T, backend store.Backend) {
		agent := pawl.New(echo(), pawl.Store(backend), pawl.Tools(newPay()), pawl.Approval(snapshot.Approval{Expiry: time.Minute}))
		left, approved := agent.In("a").Session("s"), agent.In("b").Session("s")
		hold(t, left, "use pay")
		hold(t, approved, "use pay")
		must(pawl.New(nil, pawl.Store(backend)).In("b").Session("s").Decide(t.Context(), approveC1))(t)
		elapse(2 * time.Minute) // the decision counts from when it was stored
		equal(t, len(transcript(t, approved)), 2)

		ctx, cancel := context.WithTimeout(t.Context(), 5*time.Second)
		defer cancel()
		is(t, agent.Serve(ctx), context.DeadlineExceeded)
		equal(t, transcript(t, left)[2], "tool: <denied>")
		equal(t, transcript(t, approved)[2], "tool: done")
	})
}

func TestACallIsNotRunIfItsToolHasChanged(t *testing.T) {
	bubble(t, func(t *testing.T, backend store.Backend) {
		hold(t, pawl.New(echo(), pawl.Store(backend), pawl.Tools(newPay())).Session("s"), "use pay")
		changed := newProbe("pay", tool.Class(snapshot.ClassAct), tool.Schema(`{"type": "object"}`))
		s := pawl.New(echo(), pawl.Store(backend), pawl.Tools(changed)).Session("s")
		must(decide(t, s, approveC1))(t)
		equal(t, transcript(t, s)[2], "tool: <not_run>")
	})
}

func TestModesOverrideOneAnother(t *testing.T) {
	bubble(t, func(t *testing.T, backend store.Backend) {
		ctx, agent := t.Context(), pawl.New(echo(), pawl.Store(backend), pawl.Tools(newPay()))
		pay := func(s *pawl.Session, who string) error {
			return errOf(must(s.Submit(ctx, pawl.Input{Text: "use pay", Principal: who}))(t).Wait(ctx))
		}
		is(t, agent.SetDefaultMode(ctx, "trusted", "reckless"), effect.Invalid)
		ok(t, agent.SetDefaultMode(ctx, "trusted", snapshot.ModeAuto))
		ok(t, pay(agent.NewSession(), "trusted"))
		is(t, pay(agent.NewSession(), "other"), pawl.ErrHeld)
		is(t, pay(agent.In("elsewhere").NewSession(), "trusted"), pawl.ErrHeld)

		strict := agent.NewSession()
		ok(t, strict.SetMode(ctx, snapshot.ModeManual))
		is(t, pay(strict, "trusted"), pawl.ErrHeld)
		ok(t, agent.SetDefaultMode(ctx, "trusted", ""))
		is(t, pay(agent.NewSession(), "trusted"), pawl.ErrHeld)
	})
}

func TestHooks(t *testing.T) {
	for name, c := range map[string]struct {
		input   string
		verdict signal.Verdict
		ran     []string
		result  string
		err     error
	}{
		"allow":           {input: `{"n":1}`, ran: []string{`{"n":1}`}, result: "tool: done!"},
		"rewrite":         {input: `{"n":1}`, verdict: signal.Verdict{Input: `{"n":2}`}, ran: []string{`{"n":2}`}, result: "tool: done!"},
		"invalid rewrite": {input: `{"n":1}`, verdict: signal.Verdict{Input: `{"n":"x"}`}, result: "tool: <error>"},
		"invalid call":    {input: `{"n":"x"}`, verdict: signal.Verdict{Action: signal.ActionHold}, result: "tool: <error>"},
		"deny":            {input: `{}`, verdict: signal.Verdict{Action: signal.ActionDeny}, result: "tool: <denied>"},
		"panic":           {input: `{}`, verdict: signal.Verdict{Reason: "panic"}, result: "tool: <error>"},
		"hold in auto":    {input: `{}`, verdict: signal.Verdict{Action: signal.ActionHold}, result: "assistant: pay{}", err: pawl.ErrHeld},
	} {
		t.Run(name, func(t *testing.T) {
			bubble(t, func(t *testing.T, backend store.Backend) {
				pay := newPay()
				s := pawl.New(script.New(script.Use("pay", c.input), script.Say("ok")), pawl.Store(backend), pawl.Tools(pay),
					pawl.Approval(snapshot.Approval{Mode: snapshot.ModeAuto}),
					pawl.BeforeTool(func(context.Context, dispatch.Request) (signal.Verdict, error) {
						if c.verdict.Reason == "panic" {
							panic("oops")
						}
						return c.verdict, nil
					}),
					pawl.AfterTool(func(_ context.Context, _ dispatch.Request, r snapshot.Result) snapshot.Result {
						r.Text += "!"
						return r
					}),
				).Session("s")
				is(t, errOf(submit(t, s, "go").Wait(t.Context())), c.err)
				lines := transcript(t, s)
				equal(t, lines[min(2, len(lines)-1)], c.result)
				equal(t, pay.calls(), c.ran)
			})
		})
	}
}

func TestAnAnswerIsAQuestionsResult(t *testing.T) {
	bubble(t, func(t *testing.T, backend store.Backend) {
		model := script.New(script.Use("ask_user", `{"question": "Which?"}`), script.Say("ok"))
		s := pawl.New(model, pawl.Store(backend), pawl.Tools(tool.AskUser())).Session("s")
		equal(t, hold(t, s, "go")[0].Hold.Prompt, "Which?")
		must(decide(t, s, pawl.Decision{Call: "c1", Choice: pawl.Answer, Text: "The red one"}))(t)
		equal(t, transcript(t, s)[2], "tool: The red one")
	})
}

func TestListsArePagedAndResumable(t *testing.T) {
	bubble(t, func(t *testing.T, backend store.Backend) {
		ctx, agent := t.Context(), pawl.New(echo(), pawl.Store(backend), pawl.Tools(newPay()))
		const n = 140
		for i := range n {
			hold(t, agent.Session(fmt.Sprintf("s%03d", i)), "use pay")
		}
		must(decide(t, agent.Session("s001"), approveC1))(t)
		pending := collect(t, agent.Pending(ctx, ""))
		equal(t, len(pending), n-1)
		equal(t, collect(t, agent.Pending(ctx, pending[4].Cursor)), pending[5:])
		equal(t, len(collect(t, agent.Sessions(ctx, "s000"))), n-1)
		equal(t, len(collect(t, agent.Active(ctx, "s000"))), n-2)
		equal(t, len(collect(t, agent.In("other").Pending(ctx, pending[4].Cursor))), 0)
		for _, err := range agent.Pending(ctx, "nonsense") {
			is(t, err, effect.Invalid)
		}
	})
}

func TestARevisionDoesNotTakeOverAnotherPrincipalsMode(t *testing.T) {
	bubble(t, func(t *testing.T, backend store.Backend) {
		ctx, pay := t.Context(), newPay()
		agent := pawl.New(echo(), pawl.Store(backend), pawl.Tools(pay))
		ok(t, agent.SetDefaultMode(ctx, "owner", snapshot.ModeAuto))
		s := agent.Session("s")
		run := must(s.Submit(ctx, pawl.Input{Text: "hi", Principal: "owner"}))(t)
		must(run.Wait(ctx))(t)
		run = must(s.Revise(ctx, pawl.Revision{Run: run.ID(), Input: pawl.Input{Text: "use pay", Principal: "guest"}}))(t)
		is(t, errOf(run.Wait(ctx)), pawl.ErrHeld)
		equal(t, len(pay.calls()), 0)
	})
}

func TestAnErrorThatComesAfterAnAbortGoesThroughTheHooks(t *testing.T) {
	bubble(t, func(t *testing.T, backend store.Backend) {
		leak := tool.New("leak", "", func(ctx context.Context, _ struct{}) (string, error) {
			<-ctx.Done()
			return "", errors.New("secret")
		})
		redact := pawl.AfterTool(func(_ context.Context, _ dispatch.Request, r snapshot.Result) snapshot.Result {
			r.Text = "redacted"
			return r
		})
		s := pawl.New(echo(), pawl.Store(backend), pawl.Tools(leak), redact).Session("s")
		run := submit(t, s, "use leak")
		synctest.Wait()
		ok(t, run.Abort(t.Context()))
		elapse(time.Second)
		equal(t, must(s.Call(t.Context(), "c1"))(t).Late.Result.Text, "redacted")
	})
}

func TestARepeatedApprovalDoesNotRerunACallOfUnknownOutcome(t *testing.T) {
	for _, id := range []string{"c1", "c1.c1"} {
		bubble(t, func(t *testing.T, backend store.Backend) {
			runs := 0
			pay := tool.New("pay", "", func(context.Context, struct{}) (string, error) {
				if runs++; runs == 1 {
					return "", tool.ErrOutcomeUnknown
				}
				return "paid", nil
			}, tool.Class(snapshot.ClassAct))
			opts := []pawl.Option{pawl.Store(backend), pawl.Tools(pay), pawl.Indeterminate(snapshot.IndeterminateHold)}
			s := pawl.New(echo(), opts...).Session("s")
			if id != "c1" {
				s = delegating(backend, 1, "use pay", opts...).Session("s")
			}
			hold(t, s, "use pay")
			approve, rerun := pawl.Decision{Call: id, Choice: pawl.Approve}, pawl.Decision{Call: id, Choice: pawl.Rerun}
			is(t, errOf(s.Decide(t.Context(), rerun)), effect.Invalid)
			is(t, errOf(decide(t, s, approve)), pawl.ErrHeld)
			is(t, errOf(s.Decide(t.Context(), approve)), effect.Invalid)
			equal(t, runs, 1)
			must(decide(t, s, rerun))(t)
			equal(t, runs, 2)
		})
	}
}
