package pawl_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/driver"
	"github.com/pawl/pawl/driver/script"
	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/internal/journal"
	"github.com/pawl/pawl/internal/journaltest"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store"
	"github.com/pawl/pawl/tool"
)

var quiet = pawl.Logger(slog.New(slog.DiscardHandler))

func rejection(t testing.TB, err error) effect.Reject {
	t.Helper()
	r, ok := errors.AsType[effect.Reject](err)
	if !ok {
		t.Fatalf("got the error %v, want a rejection", err)
	}
	return r
}

// tenant returns a model and a tool with the same names as every other tenant's.
// They note whose they are, and in which session they were used.
func tenant(log *notebook, name string) (driver.Model, []pawl.Option) {
	model := planner("model")
	answer := model.Answer
	model.Answer = func(ctx context.Context, req snapshot.Request) (script.Reply, error) {
		log.add(name, "answers", req.Session)
		return answer(ctx, req)
	}
	pay := tool.New("pay", "", func(ctx context.Context, _ struct{}) (string, error) {
		log.add(name, "pays", tool.Request(ctx).Caller.Session)
		return "paid", nil
	}, tool.Class(snapshot.ClassAct))
	return model, []pawl.Option{pawl.Tools(pay)}
}

// approveElsewhere holds a payment, and has a process with no agent approve it.
func approveElsewhere(t *testing.T, backend store.Backend, namespace string, s *pawl.Session, agent string) *pawl.Run {
	t.Helper()
	run := must(s.Submit(t.Context(), pawl.Input{Agent: agent, Text: plan(round{use("pay")})}))(t)
	is(t, errOf(run.Wait(t.Context())), pawl.ErrHeld)
	must(pawl.New(nil, pawl.Store(backend)).In(namespace).Session(s.ID()).Decide(t.Context(), approveC1))(t)
	return run
}

func TestEachNamedAgentServesOnlyItsOwnRuns(t *testing.T) {
	bubble(t, func(t *testing.T, backend store.Backend) {
		var log notebook
		ctx := t.Context()
		open := func(name string) *pawl.Agent {
			model, opts := tenant(&log, name)
			return pawl.New(model, append(opts, pawl.Store(backend), pawl.Name(name))...)
		}
		approveElsewhere(t, backend, "", open("a").Session("of-a"), "")
		run := approveElsewhere(t, backend, "", open("b").Session("of-b"), "")
		before := journaltest.Dump(t, backend, store.Ref{Name: "of-b"})

		serveFor(t, open(""), time.Minute)
		serveFor(t, open("a"), time.Minute)
		is(t, errOf(open("a").Session("of-b").Resume(ctx)), pawl.ErrStranded)
		is(t, errOf(open("a").Session("of-b").Drive(ctx)), pawl.ErrStranded)
		equal(t, collect(t, open("a").Stranded(ctx)), []pawl.Stranded{
			{Session: "of-b", Run: run.ID(), Agent: "b", Reason: `it belongs to the agent "b", which this process does not have`},
		})
		equal(t, journaltest.Dump(t, backend, store.Ref{Name: "of-b"}), before)

		serveFor(t, open("b"), time.Minute)
		equal(t, log.all()[2:], []string{"a pays of-a", "a answers of-a", "b pays of-b", "b answers of-b"})
	})
}

func TestOneServeGivesEachTenantItsOwnAgent(t *testing.T) {
	for name, agents := range map[string]func(*notebook) []pawl.Option{
		"named": func(log *notebook) (opts []pawl.Option) {
			for _, name := range []string{"a", "b"} {
				model, own := tenant(log, name)
				opts = append(opts, pawl.NamedAgent(name, model, own...))
			}
			return opts
		},
		"resolved": func(log *notebook) []pawl.Option {
			return []pawl.Option{pawl.Resolve(func(_ context.Context, id pawl.Identity) (driver.Model, []pawl.Option, error) {
				model, own := tenant(log, id.Namespace)
				return model, append(own, pawl.Name(id.Namespace)), nil
			})}
		},
	} {
		t.Run(name, func(t *testing.T) {
			bubble(t, func(t *testing.T, backend store.Backend) {
				var log notebook
				open := func() *pawl.Agent { return pawl.New(nil, append(agents(&log), pawl.Store(backend))...) }
				for _, name := range []string{"a", "b"} {
					approveElsewhere(t, backend, name, open().In(name).Session("of-"+name), name)
				}
				serveFor(t, open(), time.Minute)
				equal(t, slices.Sorted(slices.Values(log.all())), []string{
					"a answers of-a", "a answers of-a", "a pays of-a", "b answers of-b", "b answers of-b", "b pays of-b",
				})
			})
		})
	}
}

func TestAnInputChoosesItsAgentAndTheSessionKeepsIt(t *testing.T) {
	bubble(t, func(t *testing.T, backend store.Backend) {
		ctx := t.Context()
		s := pawl.New(planner("front"), pawl.Store(backend), pawl.Name("front", "sales"),
			pawl.NamedAgent("sales", planner("sales")), pawl.NamedAgent("legal", planner("legal"), pawl.Name("legal", "law"))).Session("s")
		var answers []string
		for _, agent := range []string{"", "sales", "", "law", "", "front"} {
			answers = append(answers, must(must(s.Submit(ctx, pawl.Input{Agent: agent, Text: "hi"}))(t).Wait(ctx))(t).Text())
		}
		equal(t, answers, []string{"front", "sales", "sales", "legal", "legal", "front"})
		for _, unknown := range []string{"nobody", strings.Repeat("x", 1<<20)} {
			contains(t, rejection(t, errOf(s.Submit(ctx, pawl.Input{Agent: unknown, Text: "hi"}))), "there is no agent named")
		}
		long := pawl.New(planner("model"), pawl.Store(backend), pawl.Name(strings.Repeat("x", 129)))
		is(t, errOf(long.Text(ctx, "hi")), effect.Invalid)
	})
}

func TestAnAgentDecidesNoCallOfAnother(t *testing.T) {
	bubble(t, func(t *testing.T, backend store.Backend) {
		k := newTill(backend)
		hold(t, k.session(pawl.Name("strict"), refundsNeedAManager), plan(round{use("refund")}))
		for _, other := range []pawl.Option{{}, pawl.Name("lax")} {
			is(t, errOf(k.session(other).Decide(t.Context(), pawl.Decision{Call: "c1", Choice: pawl.Approve})), pawl.ErrStranded)
		}
	})
}

func TestANamedAgentTakesUnnamedRunsOnlyIfItSaysSo(t *testing.T) {
	bubble(t, func(t *testing.T, backend store.Backend) {
		importReleased(t, backend, "held-2")
		k, approve := newTill(backend), pawl.Decision{Call: "c1.c1.c1", Choice: pawl.Approve}
		contains(t, errOf(k.session(pawl.Name("till")).Decide(t.Context(), approve)), "former names")
		must(decide(t, k.session(pawl.Name("till", "")), approve))(t)
		equal(t, k.counts(), []int{1, 0})
	})
}

func TestAnInputThatWaitsBehindAnotherAgentsRunIsDrivenByItsOwn(t *testing.T) {
	bubble(t, func(t *testing.T, backend store.Backend) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		slow := planner("a")
		slow.Pace = time.Minute
		a := pawl.New(slow, pawl.Store(backend), pawl.Name("a")).Session("s")
		first := submit(t, a, "hi")
		second := must(pawl.New(planner("b"), pawl.Store(backend), pawl.Name("b")).Session("s").Submit(ctx, pawl.Input{Text: "hi", Busy: snapshot.BusyInject}))(t)
		equal(t, must(second.Wait(ctx))(t).Text(), "b")
		equal(t, must(first.Wait(ctx))(t).Text(), "a")
	})
}

func TestAWaiterIsToldOfAStrandedRun(t *testing.T) {
	bubble(t, func(t *testing.T, backend store.Backend) {
		ctx, k := t.Context(), newTill(backend)
		run := approveElsewhere(t, backend, "", k.session(pawl.Name("a")), "")
		before, s := dump(t, backend), k.session(pawl.Name("b"))
		for range 2 {
			_, err := s.Run(run.ID()).Wait(ctx)
			is(t, err, pawl.ErrStranded)
			is(t, err, driver.ErrStopped)
			contains(t, err, `the agent "a"`)
		}
		equal(t, dump(t, backend), before)

		is(t, errOf(submit(t, s, "behind it").Wait(ctx)), pawl.ErrStranded)
		must(k.session(pawl.Name("a")).Resume(ctx))(t)
		equal(t, must(s.Run(run.ID()).Wait(ctx))(t).Text(), "model")
	})
}

func TestAWaiterWaitsForARunThatAnotherProcessDrives(t *testing.T) {
	bubble(t, func(t *testing.T, backend store.Backend) {
		k := newTill(backend)
		k.pay.gated()
		time.AfterFunc(time.Minute, func() { close(k.pay.gate) })
		run := submit(t, k.session(pawl.Name("a"), pawl.Approval(snapshot.Approval{Mode: snapshot.ModeAuto})), plan(round{use("pay")}))
		equal(t, must(k.session(pawl.Name("b")).Run(run.ID()).Wait(t.Context()))(t).Text(), "model")
	})
}

func TestAFollowerAndAWaiterAreToldOfNewerRules(t *testing.T) {
	bubble(t, func(t *testing.T, backend store.Backend) {
		ctx, k := t.Context(), newTill(backend)
		run := approveElsewhere(t, backend, "next", k.open(nil).In("next").Session("s"), "")
		s := k.open(nil).In("next").Session("s")
		events := make(chan string, 1)
		defer s.Subscribe(func(event effect.Event) {
			if stopped, ok := event.(effect.Stopped); ok {
				events <- stopped.Message
			}
		})()
		time.AfterFunc(time.Second, func() { journaltest.StepUnderNewerRules(t, backend, store.Ref{Namespace: "next", Name: "s"}) })
		_, err := s.Run(run.ID()).Wait(ctx)
		if !journal.Newer(err) || journal.Damaged(err) {
			t.Fatalf("got the error %v, want one that names the newer rules", err)
		}
		equal(t, <-events, err.Error())
		for _, unreadable := range k.open(nil).Stranded(ctx) {
			err = unreadable
		}
		equal(t, journal.Newer(err) && !errors.Is(err, driver.ErrStopped), true)
	})
}

func TestTheResolverIsAskedAgainWhenARunIsTakenUp(t *testing.T) {
	bubble(t, func(t *testing.T, backend store.Backend) {
		var log notebook
		var asked []pawl.Identity
		ctx, key := t.Context(), "secret-1"
		s := pawl.New(nil, pawl.Store(backend), pawl.Resolve(func(_ context.Context, id pawl.Identity) (driver.Model, []pawl.Option, error) {
			asked = append(asked, id)
			model, opts := tenant(&log, key)
			return model, opts, nil
		})).In("acme").Session("s")
		plus := map[string]string{"plan": "plus"}
		is(t, errOf(must(s.Submit(ctx, pawl.Input{Text: plan(round{use("pay")}), Principal: "ann", Attributes: plus}))(t).Wait(ctx)), pawl.ErrHeld)
		equal(t, asked, []pawl.Identity{{Namespace: "acme", Principal: "ann", Attributes: plus}})

		key = "secret-2"
		must(decide(t, s, approveC1))(t)
		equal(t, asked[len(asked)-1], pawl.Identity{Namespace: "acme", Agent: "default", Principal: "ann", Attributes: plus})
		equal(t, log.all(), []string{"secret-1 answers s", "secret-2 pays s", "secret-2 answers s"})
		stored := journaltest.Dump(t, backend, store.Ref{Namespace: "acme", Name: "s"})
		equal(t, []bool{strings.Contains(stored, "plus"), strings.Contains(stored, "secret")}, []bool{true, false})
	})
}

func TestResolvedAgentsAreCachedWithinBounds(t *testing.T) {
	for size, want := range map[int]string{0: "a a a a b b a a c c a a b b b b", 1: "a b a c a b b", 2: "a b c b b", 3: "a b c b"} {
		bubble(t, func(t *testing.T, backend store.Backend) {
			var asked notebook
			agent := pawl.New(planner("model"), pawl.Store(backend), pawl.ResolveCache(size, time.Hour),
				pawl.Resolve(func(_ context.Context, id pawl.Identity) (driver.Model, []pawl.Option, error) {
					asked.add(id.Namespace)
					return nil, nil, nil
				}))
			for _, namespace := range []string{"a", "a", "b", "a", "c", "a", "b"} {
				must(agent.In(namespace).Text(t.Context(), "hi"))(t)
			}
			elapse(time.Hour)
			must(agent.In("b").Text(t.Context(), "hi"))(t)
			equal(t, fmt.Sprint(size, ": ", strings.Join(asked.all(), " ")), fmt.Sprint(size, ": ", want))
		})
	}
}

func TestAResolverThatFailsLeavesTheRunResumable(t *testing.T) {
	for why, failure := range map[string]func(context.Context) error{
		"the vault is sealed": func(context.Context) error { return errors.New("the vault is sealed") },
		"panicked: oops":      func(context.Context) error { panic("oops") },
		"gave no model":       func(context.Context) error { return nil },
		"deadline exceeded": func(ctx context.Context) error {
			<-ctx.Done()
			return ctx.Err()
		},
	} {
		t.Run(why, func(t *testing.T) {
			bubble(t, func(t *testing.T, backend store.Backend) {
				var failing atomic.Bool
				ctx, pay := t.Context(), newPay()
				agent := pawl.New(nil, pawl.Store(backend), quiet, pawl.Resolve(func(ctx context.Context, _ pawl.Identity) (driver.Model, []pawl.Option, error) {
					if failing.Load() {
						return nil, nil, failure(ctx)
					}
					return planner("model"), []pawl.Option{pawl.Tools(pay)}, nil
				}))
				s := agent.Session("s")
				run := approveElsewhere(t, backend, "", s, "")
				before := dump(t, backend)

				failing.Store(true)
				for _, err := range []error{errOf(s.Resume(ctx)), errOf(run.Wait(ctx))} {
					is(t, err, pawl.ErrStranded)
					contains(t, err, why)
				}
				contains(t, errOf(agent.Text(ctx, "hi")), why)
				contains(t, collect(t, agent.Stranded(ctx)), why)
				serveFor(t, agent, time.Minute)
				elapse(time.Minute)
				equal(t, dump(t, backend), before)

				failing.Store(false)
				serveFor(t, agent, time.Minute)
				equal(t, must(run.Wait(ctx))(t).Text(), "model")
				equal(t, len(pay.calls()), 1)
			})
		})
	}
}

func TestARevisionForAnotherCallerHasThatCallersAgent(t *testing.T) {
	for _, caller := range []pawl.Input{{Principal: "bob"}, {Principal: "ann", Attributes: map[string]string{"team": "red"}}} {
		bubble(t, func(t *testing.T, backend store.Backend) {
			ctx := t.Context()
			model := &script.Model{Answer: func(_ context.Context, req snapshot.Request) (script.Reply, error) {
				return script.Say(req.System), nil
			}}
			s := pawl.New(model, pawl.Store(backend), pawl.Resolve(func(_ context.Context, id pawl.Identity) (driver.Model, []pawl.Option, error) {
				return nil, []pawl.Option{pawl.System(id.Principal + id.Attributes["team"])}, nil
			})).Session("s")
			first := must(s.Submit(ctx, pawl.Input{Text: "hi", Principal: "ann"}))(t)
			synctest.Wait()
			result := must(must(s.Revise(ctx, pawl.Revision{Run: first.ID(), Input: caller}))(t).Wait(ctx))(t)
			equal(t, result.Text(), caller.Principal+caller.Attributes["team"])
		})
	}
}
