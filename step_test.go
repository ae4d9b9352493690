package pawl_test

import (
	"context"
	"errors"
	"fmt"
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

// flow returns the option that adds a tool with steps, named flow.
func flow(fn func(context.Context) (string, error)) pawl.Option {
	return pawl.Tools(tool.New("flow", "", func(ctx context.Context, _ struct{}) (string, error) { return fn(ctx) }, tool.Steps()))
}

func invoke(t testing.TB, s *pawl.Session) *pawl.Run {
	t.Helper()
	return must(s.Invoke(t.Context(), "flow", nil, pawl.Input{}))(t)
}

// note takes a step that adds its key to a list.
func note(ctx context.Context, name string, keys *[]string) error {
	_, err := tool.Step(ctx, name, func(ctx context.Context) (int, error) {
		key := tool.Request(ctx).Key()
		*keys = append(*keys, key[strings.LastIndex(key, "/")+1:])
		return len(*keys), nil
	})
	return err
}

func TestAWorkflowTakesEachStepOnceAcrossItsWaits(t *testing.T) {
	bubble(t, func(t *testing.T, backend store.Backend) {
		var done []string
		type kind struct{ Urgent bool }
		workflow := flow(func(ctx context.Context) (string, error) {
			k, err := tool.Delegate[kind](ctx, "classify", "classifier", "it is broken")
			var views [2]string
			ask := func(i int) func(context.Context) error {
				return func(ctx context.Context) (err error) {
					views[i], err = tool.Delegate[string](ctx, fmt.Sprint("view", i), "expert", fmt.Sprint("part ", i))
					return err
				}
			}
			// No error is looked at on the way, and still nothing runs ahead of a wait.
			err = errors.Join(err, tool.Parallel(ctx, ask(0), ask(1)), note(ctx, "quote", &done),
				tool.Approval(ctx, "sign", "Send it?"), tool.Sleep(ctx, "cool", time.Minute), note(ctx, "send", &done))
			return fmt.Sprint(k.Urgent, views), err
		})
		open := func() *pawl.Session {
			return pawl.New(nil, pawl.Store(backend), workflow,
				pawl.SubAgent("classifier", "", script.New(script.Say(`{"Urgent":true}`))), pawl.SubAgent("expert", "", echo())).Session("s")
		}
		held, err := invoke(t, open()).Wait(t.Context())
		is(t, err, pawl.ErrHeld)
		equal(t, []string{held.Pending[0].ID, held.Pending[0].Hold.Prompt}, []string{"c1:sign", "Send it?"})
		equal(t, done, []string{"c1:quote"})

		s := open()
		is(t, errOf(s.Decide(t.Context(), pawl.Decision{Call: "c1:sign", Choice: pawl.Approve, Input: "{}"})), effect.Invalid)
		result := must(decide(t, s, pawl.Decision{Call: "c1:sign", Choice: pawl.Approve}))(t)
		equal(t, result.Text(), "true [re part 0 re part 1]")
		equal(t, done, []string{"c1:quote", "c1:send"})
		equal(t, len(must(s.Call(t.Context(), "c1"))(t).Steps), 7)
		is(t, errOf(s.Decide(t.Context(), pawl.Decision{Call: "c1:sign", Choice: pawl.Deny})), effect.Decided)
	})
}

func TestATokenCompletesItsOwnStepOnce(t *testing.T) {
	for _, early := range []bool{false, true} {
		bubble(t, func(t *testing.T, backend store.Backend) {
			ctx, tokens := t.Context(), make(chan string, 2)
			other := pawl.New(nil, pawl.Store(backend))
			agent := pawl.New(echo(), pawl.Store(backend), pawl.Detach("flow"), flow(func(ctx context.Context) (string, error) {
				n, err := tool.Await[int](ctx, "hook", func(ctx context.Context, token string) error {
					if tokens <- token; early {
						return other.Complete(ctx, pawl.Completion{Token: token, Result: "7"})
					}
					return nil
				}, tool.Timeout(time.Minute))
				return fmt.Sprint("got ", n), err
			}))
			s := agent.In("acme").Session("s")
			ask(t, s, "use flow")
			token := <-tokens
			for _, wrong := range []string{"", token + "x", token[:len(token)-1], "pawl_!.x"} {
				is(t, agent.Complete(ctx, pawl.Completion{Token: wrong, Result: "1"}), effect.Unknown)
			}
			if synctest.Wait(); !early {
				is(t, agent.Complete(ctx, pawl.Completion{Token: token, Result: "{"}), effect.Invalid)
				ok(t, agent.Complete(ctx, pawl.Completion{Token: token, Result: "7"}))
			}
			equal(t, strings.HasSuffix(must(s.Outcome("c1").Wait(ctx))(t).Text(), "got 7"), true)
			ok(t, agent.Complete(ctx, pawl.Completion{Token: token, Result: "7"}))
			is(t, agent.Complete(ctx, pawl.Completion{Token: token, Error: "no"}), effect.Decided)
			equal(t, told(t, s), []string{"c1 success"})
			equal(t, len(tokens), 0)
		})
	}
}

func TestALateCompletionFindsItsStepExpired(t *testing.T) {
	bubble(t, func(t *testing.T, backend store.Backend) {
		var token string
		agent := pawl.New(nil, pawl.Store(backend), flow(func(ctx context.Context) (string, error) {
			_, err := tool.Await[string](ctx, "hook", func(_ context.Context, secret string) error { token = secret; return nil }, tool.Timeout(time.Second))
			return fmt.Sprint(errors.Is(err, effect.Expired)), nil
		}))
		equal(t, must(invoke(t, agent.Session("s")).Wait(t.Context()))(t).Text(), "true")
		is(t, agent.Complete(t.Context(), pawl.Completion{Token: token}), effect.Expired)
	})
}

func TestStepsThatDoNotMatchTheRecordFailByName(t *testing.T) {
	for name, c := range map[string]struct {
		after []string
		want  string
	}{
		"twice":   {[]string{"a", "a"}, `two steps of the call are named "a"`},
		"renamed": {[]string{"b"}, `the step "b" is where "a" was`},
		"invalid": {[]string{"a b"}, `the step "a b" is where "a" was`},
	} {
		t.Run(name, func(t *testing.T) {
			bubble(t, func(t *testing.T, backend store.Backend) {
				var done []string
				open := func(names ...string) *pawl.Session {
					return pawl.New(nil, pawl.Store(backend), flow(func(ctx context.Context) (string, error) {
						for _, name := range names {
							_ = note(ctx, name, &done) // the call fails even so
						}
						return "", tool.Approval(ctx, "sign", "")
					})).Session("s")
				}
				is(t, errOf(invoke(t, open("a")).Wait(t.Context())), pawl.ErrHeld)
				_, err := decide(t, open(c.after...), pawl.Decision{Call: "c1:sign", Choice: pawl.Approve})
				if is(t, err, snapshot.ToolFailed); !strings.Contains(err.Error(), c.want) {
					t.Errorf("got %v, want it to say %s", err, c.want)
				}
				equal(t, done, []string{"c1:a"})
			})
		})
	}
}

func TestAStepThatIsCutShortFollowsThePolicy(t *testing.T) {
	for name, c := range map[string]struct {
		policy snapshot.Indeterminate
		opts   []tool.Option
		want   error
		runs   int
	}{
		"fault":      {snapshot.IndeterminateFault, nil, snapshot.ToolIndeterminate, 1},
		"tell":       {snapshot.IndeterminateTell, nil, snapshot.ToolFailed, 1},
		"hold":       {snapshot.IndeterminateHold, nil, nil, 2},
		"idempotent": {snapshot.IndeterminateFault, []tool.Option{tool.Idempotent()}, nil, 2},
	} {
		t.Run(name, func(t *testing.T) {
			bubble(t, func(t *testing.T, backend store.Backend) {
				var done []string
				charges := make(chan bool, 2)
				open := func(hang bool, opts ...pawl.Option) *pawl.Session {
					return pawl.New(nil, pawl.Bundle(opts...), pawl.Store(backend), pawl.Indeterminate(c.policy), flow(func(ctx context.Context) (string, error) {
						if err := note(ctx, "quote", &done); err != nil {
							return "", err
						}
						return tool.Step(ctx, "charge", func(ctx context.Context) (string, error) {
							if charges <- true; hang {
								<-ctx.Done()
							}
							return "charged", ctx.Err()
						}, c.opts...)
					})).Session("s")
				}
				invoke(t, open(true, pawl.Handoff(func(context.Context, string, string) error { return nil })))
				cut, cancel := context.WithTimeout(t.Context(), time.Second)
				defer cancel()
				is(t, errOf(open(true).Drive(cut)), context.DeadlineExceeded)

				s := open(false)
				_, err := must(s.Resume(t.Context()))(t).Wait(t.Context())
				if c.policy == snapshot.IndeterminateHold {
					is(t, err, pawl.ErrHeld)
					_, err = decide(t, s, pawl.Decision{Call: "c1:charge", Choice: pawl.Rerun})
				}
				is(t, err, c.want)
				equal(t, []int{len(done), len(charges)}, []int{1, c.runs})
			})
		})
	}
}

func TestASubAgentsToolCanSleep(t *testing.T) {
	bubble(t, func(t *testing.T, backend store.Backend) {
		nap := flow(func(ctx context.Context) (string, error) { return "rested", tool.Sleep(ctx, "nap", time.Minute) })
		model := script.New(script.Use("helper", `{"task":"use flow"}`), script.Say("done"))
		s := pawl.New(model, pawl.Store(backend), pawl.SubAgent("helper", "", echo(), nap)).Session("s")
		run := ask(t, s, "go").Run
		equal(t, run.Ended.Time().Sub(run.Started.Time()).Truncate(time.Second), time.Minute)
		equal(t, must(s.Call(t.Context(), "c1"))(t).Call.Result.Text, "re rested")
	})
}

func TestAnInvokedToolMeetsTheSameApprovals(t *testing.T) {
	bubble(t, func(t *testing.T, backend store.Backend) {
		ctx, pay := t.Context(), newPay()
		s := pawl.New(nil, pawl.Store(backend), pawl.Tools(pay)).Session("s")
		is(t, errOf(s.Invoke(ctx, "pay", map[string]string{"cents": "many"}, pawl.Input{})), effect.Invalid)
		is(t, errOf(s.Invoke(ctx, "steal", nil, pawl.Input{})), effect.Invalid)
		is(t, errOf(s.Snapshot(ctx)), pawl.ErrNotFound)

		is(t, errOf(must(s.Invoke(ctx, "pay", map[string]int{"cents": 5}, pawl.Input{}))(t).Wait(ctx)), pawl.ErrHeld)
		equal(t, must(decide(t, s, approveC1))(t).Text(), "done")
		equal(t, pay.calls(), []string{`{"cents":5}`})
		equal(t, ask(t, pawl.New(echo(), pawl.Store(backend)).Session("s"), "hello").Text(), "re hello")
	})
}
