package pawl_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store"
	"github.com/pawl/pawl/tool"
)

// A part is a piece of a workflow.
type part = func(context.Context) error

func noted(name string, done *[]string) part {
	return func(ctx context.Context) error { return note(ctx, name, done) }
}

func together(parts ...part) part {
	return func(ctx context.Context) error { return tool.Parallel(ctx, parts...) }
}

func sign(ctx context.Context) error { return tool.Approval(ctx, "sign", "") }

// careless returns a workflow that overlooks the errors of its parts.
func careless(parts ...part) pawl.Option {
	return flow(func(ctx context.Context) (string, error) {
		for _, p := range parts {
			_ = p(ctx)
		}
		return "done", nil
	})
}

var approveSign = pawl.Decision{Call: "c1:sign", Choice: pawl.Approve}

func failsWith(t *testing.T, err error, text string) {
	t.Helper()
	if is(t, err, snapshot.ToolFailed); !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want it to say %s", err, text)
	}
}

func TestAStepByTheContextOfAnOuterFunctionFailsItsCall(t *testing.T) {
	for name, around := range map[string]func(context.Context, func() error) error{
		"Parallel": func(ctx context.Context, inner func() error) error {
			return tool.Parallel(ctx, func(context.Context) error { return inner() })
		},
		"Step": func(ctx context.Context, inner func() error) error {
			return errOf(tool.Step(ctx, "outer", func(context.Context) (int, error) { return 0, inner() }))
		},
	} {
		t.Run(name, func(t *testing.T) {
			bubble(t, func(t *testing.T, backend store.Backend) {
				var done []string
				wrong := func(ctx context.Context) error {
					return around(ctx, func() error { return note(ctx, "inner", &done) })
				}
				s := pawl.New(nil, pawl.Store(backend), careless(wrong, noted("later", &done))).Session("s")
				failsWith(t, errOf(invoke(t, s).Wait(t.Context())), `the step "inner" began during another`)
				equal(t, done, nil)
			})
		})
	}
}

func TestAStepWithinAStepFailsItsCall(t *testing.T) {
	bubble(t, func(t *testing.T, backend store.Backend) {
		var done []string
		nested := func(ctx context.Context) error {
			return errOf(tool.Step(ctx, "outer", func(ctx context.Context) (int, error) { return 0, sign(ctx) }))
		}
		s := pawl.New(nil, pawl.Store(backend), careless(nested, noted("send", &done))).Session("s")
		failsWith(t, errOf(invoke(t, s).Wait(t.Context())), `the step "sign" began during another`)
		equal(t, done, nil)
	})
}

func TestADeployThatMovesStepsAroundParallelRunsNoMoreOfThem(t *testing.T) {
	var done []string
	a, b := noted("a", &done), noted("b", &done)
	later := func(ctx context.Context) error { elapse(time.Second); return note(ctx, "later", &done) }
	nothing := func(context.Context) error { return nil }
	for name, c := range map[string]struct{ before, after part }{
		"into it":          {a, together(b)},
		"out of it":        {together(a), b},
		"beside a sibling": {together(a, nothing), together(b, later)},
	} {
		t.Run(name, func(t *testing.T) {
			bubble(t, func(t *testing.T, backend store.Backend) {
				done = nil
				open := func(first part) *pawl.Session {
					return pawl.New(nil, pawl.Store(backend), careless(first, sign)).Session("s")
				}
				is(t, errOf(invoke(t, open(c.before)).Wait(t.Context())), pawl.ErrHeld)
				failsWith(t, errOf(decide(t, open(c.after), approveSign)), `the step "b" is where "a" was`)
				equal(t, done, []string{"c1:a"})
			})
		})
	}
}

func TestAWorkflowWhoseToolHasChangedSaysThatItHadBegun(t *testing.T) {
	again := func(context.Context, struct{}) (string, error) { return "all over again", nil }
	for name, today := range map[string]tool.Tool{
		"no steps":       tool.New("flow", "", again, tool.Idempotent()),
		"another schema": tool.New("flow", "", func(context.Context, struct{ N int }) (string, error) { return "", nil }, tool.Steps()),
	} {
		t.Run(name, func(t *testing.T) {
			bubble(t, func(t *testing.T, backend store.Backend) {
				s := pawl.New(nil, pawl.Store(backend), careless(noted("charge", new([]string)), sign)).Session("s")
				is(t, errOf(invoke(t, s).Wait(t.Context())), pawl.ErrHeld)
				s = pawl.New(nil, pawl.Store(backend), pawl.Tools(today)).Session("s")
				failsWith(t, errOf(decide(t, s, approveSign)), "error: Not finished, but what it had done stays done: the tool has changed")
			})
		})
	}
}

func TestAnAnswerForAStepInDoubtMustBeJSON(t *testing.T) {
	bubble(t, func(t *testing.T, backend store.Backend) {
		s := pawl.New(nil, pawl.Store(backend), pawl.Indeterminate(snapshot.IndeterminateHold), flow(func(ctx context.Context) (string, error) {
			receipt, err := tool.Step(ctx, "charge", func(context.Context) (r struct{ ID string }, _ error) { return r, tool.ErrOutcomeUnknown })
			return receipt.ID, err
		})).Session("s")
		is(t, errOf(invoke(t, s).Wait(t.Context())), pawl.ErrHeld)
		answer := pawl.Decision{Call: "c1:charge", Choice: pawl.Answer, Text: "it went through"}
		is(t, errOf(s.Decide(t.Context(), answer)), effect.Invalid)
		answer.Text = `{"ID":"r7"}`
		equal(t, must(decide(t, s, answer))(t).Text(), "r7")
	})
}

func TestAPanicDoesNotStoreAToken(t *testing.T) {
	bubble(t, func(t *testing.T, backend store.Backend) {
		s := pawl.New(nil, pawl.Store(backend), flow(func(ctx context.Context) (string, error) {
			return tool.Await[string](ctx, "hook", func(_ context.Context, token string) error {
				panic(errors.New("cannot post " + token))
			}, tool.Idempotent())
		})).Session("s")
		failsWith(t, errOf(invoke(t, s).Wait(t.Context())), "cannot post [token]")
	})
}

func TestTextLeavesADetachedCallToGoOn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pay := newPay()
		agent := pawl.New(echo(), pawl.Tools(pay), pawl.Detach("pay"))
		must(agent.Text(t.Context(), "use pay"))(t)
		pending := collect(t, agent.Pending(t.Context(), ""))
		equal(t, len(pending), 1)
		must(decide(t, agent.Session(pending[0].Session), approveC1))(t)
		equal(t, len(pay.calls()), 1)
	})
}

func TestAStreamHasNoEventOfAnEarlierRunsDetachedCall(t *testing.T) {
	bubble(t, func(t *testing.T, backend store.Backend) {
		var s *pawl.Session
		cancel := tool.New("cancel", "", func(ctx context.Context, _ struct{}) (string, error) {
			return "", s.Cancel(ctx, pawl.Cancellation{Call: "c1"})
		})
		s = pawl.New(echo(), pawl.Store(backend), pawl.Tools(newPay(), cancel), pawl.Detach("pay")).Session("s")
		changes := func(text string) (n int) {
			for _, event := range collect(t, s.Stream(t.Context(), pawl.Input{Text: text})) {
				if _, changed := event.(effect.CallChanged); changed {
					n++
				}
			}
			return n
		}
		equal(t, []int{changes("use pay"), changes("use cancel")}, []int{1, 0})
	})
}

func TestHooksJudgeADelegatedTask(t *testing.T) {
	for want, verdict := range map[string]pawl.Verdict{
		"re clean": {Input: `{"task":"clean"}`},
		"denied":   pawl.HoldCall("ask first"),
	} {
		bubble(t, func(t *testing.T, backend store.Backend) {
			hook := pawl.BeforeTool(func(_ context.Context, c pawl.ToolCall) (pawl.Verdict, error) {
				return map[string]pawl.Verdict{"expert": verdict}[c.Call.Name], nil
			})
			s := pawl.New(nil, pawl.Store(backend), hook, pawl.SubAgent("expert", "", echo()), flow(func(ctx context.Context) (string, error) {
				reply, err := tool.Delegate[string](ctx, "ask", "expert", "secret")
				if errors.Is(err, tool.ErrDenied) {
					return "denied", nil
				}
				return reply, err
			})).Session("s")
			equal(t, must(invoke(t, s).Wait(t.Context()))(t).Text(), want)
		})
	}
}

func invokedAs[T any](t *testing.T, want T) {
	t.Helper()
	agent := pawl.New(nil, pawl.Tools(tool.New("flow", "", func(context.Context, struct{}) (T, error) { return want, nil })))
	equal(t, must(pawl.WaitObject[T](t.Context(), invoke(t, agent.NewSession())))(t), want)
}

func TestWaitObjectReadsWhateverAnInvokedToolReturns(t *testing.T) {
	invokedAs(t, struct{ Unset map[string]int }{})
	invokedAs(t, []int{1, 2})
	invokedAs(t, "plain")
}

func TestAWaitGoesOnAfterACompletionByAProcessThatLacksTheTool(t *testing.T) {
	for _, detached := range []string{"", "flow"} {
		bubble(t, func(t *testing.T, backend store.Backend) {
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			tokens := make(chan string, 1)
			s := pawl.New(echo(), pawl.Store(backend), pawl.Detach(strings.Fields(detached)...), flow(func(ctx context.Context) (string, error) {
				return tool.Await[string](ctx, "hook", func(_ context.Context, token string) error { tokens <- token; return nil })
			})).Session("s")
			run := submit(t, s, "use flow")
			if synctest.Wait(); detached != "" {
				run = s.Outcome("c1")
			}
			ok(t, pawl.New(nil, pawl.Store(backend)).Complete(ctx, pawl.Completion{Token: <-tokens, Result: "paid"}))
			equal(t, strings.HasSuffix(must(run.Wait(ctx))(t).Text(), "paid"), true)
		})
	}
}
