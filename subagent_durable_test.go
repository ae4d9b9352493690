package pawl_test

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store"
	"github.com/pawl/pawl/tool"
)

// napper is a tool that takes a minute, and may be run again.
var napper = pawl.Tools(tool.New("nap", "", func(ctx context.Context, _ map[string]int) (string, error) {
	select {
	case <-time.After(time.Minute):
		return "rested", nil
	case <-ctx.Done():
		return "", ctx.Err()
	}
}, tool.Idempotent()))

func naps(n int) []round { return slices.Repeat([]round{{use("nap")}}, n) }

// endings lists how the latest run of each session ended, or else its phase.
func endings(t *testing.T, backend store.Backend) (all []string) {
	t.Helper()
	for _, o := range collect(t, pawl.New(nil, pawl.Store(backend)).Sessions(t.Context(), "")) {
		all = append(all, cmp.Or(string(o.Run.Error.Kind), o.Run.Detail, string(o.Run.Phase)))
	}
	return all
}

func TestRestartsDoNotCountAgainstAParentWhoseSubAgentGetsOn(t *testing.T) {
	for _, grace := range []time.Duration{0, time.Hour} {
		atEachDepth(t, func(t *testing.T, backend store.Backend, depth int) {
			open := func() *pawl.Agent {
				return pawl.New(planner("model"), pawl.Store(durable{backend}), napper, helpers(napper))
			}
			agent := open()
			run := submit(t, agent.Session("s"), nested(depth, naps(20)...))
			for range 8 {
				elapse(90 * time.Second)
				_ = closeWithin(t, agent, grace) // with no grace, it cuts the nap short
				agent = open()
				must(agent.Session("s").Resume(t.Context()))(t)
			}
			result := must(agent.Session("s").Run(run.ID()).Wait(t.Context()))(t)
			equal(t, result.Run.Usage.Cost.Value, int64(21+2*depth)*1000)
			equal(t, endings(t, backend), slices.Repeat([]string{"settled"}, depth+1))
		})
	}
}

func TestASubAgentThatGetsNowhereIsAbandoned(t *testing.T) {
	bubble(t, func(t *testing.T, backend store.Backend) {
		open := func() *pawl.Agent { return pawl.New(planner("model"), pawl.Store(durable{backend}), helpers(napper)) }
		agent := open()
		submit(t, agent.Session("s"), nested(1, naps(1)...))
		for range 6 {
			elapse(time.Second)
			_ = closeWithin(t, agent, 0)
			agent = open()
			must(agent.Session("s").Resume(t.Context()))(t)
		}
		synctest.Wait()
		equal(t, endings(t, backend), []string{"settled", "abandoned"})
	})
}

func TestAbortWaitAndCloseEndEverySubAgent(t *testing.T) {
	for _, call := range []string{"nap", "pay"} {
		atEachDepth(t, func(t *testing.T, backend store.Backend, depth int) {
			tools := pawl.Tools(newPay())
			agent := pawl.New(planner("model"), pawl.Store(durable{backend}), tools, napper, helpers(tools, napper))
			run := submit(t, agent.Session("s"), nested(depth, round{use(call)}))
			synctest.Wait()
			ok(t, run.Abort(t.Context()))
			result, err := run.Wait(t.Context())
			is(t, err, snapshot.Aborted)
			ok(t, agent.Close(t.Context()))
			equal(t, endings(t, backend), slices.Repeat([]string{"aborted"}, depth+1))
			equal(t, result.Run.Usage.Cost.Value, int64(depth+1)*1000)
		})
	}
}

// A lopsided store takes a second over each append to the session "s", and longer
// for any other, whether or not the writer still waits.
type lopsided struct {
	durable
	others time.Duration
}

func (l lopsided) Append(ctx context.Context, req store.AppendRequest) error {
	if elapse(time.Second); req.Lease.Ref.Name != "s" {
		elapse(l.others)
	}
	return l.Backend.Append(context.WithoutCancel(ctx), req)
}

func (l lopsided) Release(ctx context.Context, req store.ReleaseRequest) error {
	if req.Lease.Ref.Name != "s" {
		elapse(l.others)
	}
	return l.Backend.Release(ctx, req)
}

func TestAnAbortAtAnyMomentEndsEverySubAgent(t *testing.T) {
	for _, others := range []time.Duration{0, 3 * time.Second} {
		for moment := 500 * time.Millisecond; moment < 12*(time.Second+others); moment += time.Second {
			t.Run(fmt.Sprint(others, moment), func(t *testing.T) {
				bubble(t, func(t *testing.T, backend store.Backend) {
					agent := pawl.New(planner("model"), pawl.Store(lopsided{durable{backend}, others}), helpers(napper))
					run := submit(t, agent.Session("s"), nested(2, naps(30)...))
					elapse(moment)
					ok(t, run.Abort(t.Context()))
					ok(t, agent.Close(t.Context()))
					elapse(time.Minute)
					equal(t, len(collect(t, agent.Active(t.Context(), ""))), 0)
				})
			})
		}
	}
}

func TestSubAgentsThatTheFirstReleaseBeganCanBeAborted(t *testing.T) {
	for _, name := range []string{"running-2", "held-2"} {
		bubble(t, func(t *testing.T, backend store.Backend) {
			importReleased(t, backend, name)
			ctx, admin := t.Context(), pawl.New(nil, pawl.Store(durable{backend}))
			s := admin.Session("s")
			ok(t, s.Run(must(s.Snapshot(ctx))(t).Run().ID).Abort(ctx))
			ok(t, admin.Close(ctx))
			equal(t, endings(t, backend), []string{"aborted", "aborted", "aborted"})
		})
	}
}

func TestSubAgentsThatTheFirstReleaseBeganFinishAndCountOnce(t *testing.T) {
	for _, name := range []string{"running-2", "held-2"} {
		bubble(t, func(t *testing.T, backend store.Backend) {
			importReleased(t, backend, name)
			s := newTill(backend).session()
			result, err := resume(t, s)
			if len(result.Pending) > 0 {
				result, err = decide(t, s, pawl.Decision{Call: result.Pending[0].ID, Choice: pawl.Approve})
			}
			ok(t, err)
			equal(t, result.Run.Usage.Cost.Value, 6000)
			equal(t, endings(t, backend), []string{"settled", "settled", "settled"})
		})
	}
}

func TestSubAgentsEndIfTodaysAgentNoLongerHasThem(t *testing.T) {
	for name, begin := range map[string]func(*testing.T, store.Backend){
		"begun today":            func(t *testing.T, b store.Backend) { hold(t, newTill(b).session(), nested(2, round{use("pay")})) },
		"held by the release":    func(t *testing.T, b store.Backend) { importReleased(t, b, "held-2") },
		"running in the release": func(t *testing.T, b store.Backend) { importReleased(t, b, "running-2") },
	} {
		t.Run(name, func(t *testing.T) {
			bubble(t, func(t *testing.T, backend store.Backend) {
				begin(t, backend)
				s := pawl.New(planner("model"), pawl.Store(backend)).Session("s")
				if result, _ := resume(t, s); len(result.Pending) > 0 {
					must(decide(t, s, pawl.Decision{Call: "c1.c1.c1", Choice: pawl.Approve}))(t)
				}
				synctest.Wait()
				equal(t, endings(t, backend), []string{"settled", "aborted", "aborted"})
			})
		})
	}
}

func TestSubAgentsShareTheLimitsOfTheirParent(t *testing.T) {
	long := delegate(naps(20)...)
	for detail, limits := range map[string]snapshot.Limits{"max_tokens": {Tokens: 5000}, "max_cost": {Cost: 5000}} {
		for name, c := range map[string]struct {
			plan        string
			concurrency int
			most        int64 // each sub-agent that is at work may have a reply under way
		}{
			"a child":        {plan(round{long}), 8, 5000},
			"a grandchild":   {nested(2, naps(20)...), 8, 5000},
			"side by side":   {plan(round{long, long, long}), 8, 7000},
			"one by one":     {plan(slices.Repeat(round{long}, 10)), 1, 5000},
			"short, in turn": {plan(slices.Repeat(round{delegate()}, 10)), 1, 5000},
		} {
			t.Run(detail+" with "+name, func(t *testing.T) {
				bubble(t, func(t *testing.T, backend store.Backend) {
					agent := pawl.New(planner("model"), pawl.Store(backend), pawl.Limits(limits), pawl.Concurrency(c.concurrency), helpers(napper))
					run, replies := ask(t, agent.Session("s"), c.plan).Run, 0
					for _, o := range collect(t, agent.Sessions(t.Context(), "")) {
						replies += o.Run.Steps
					}
					equal(t, []any{run.Detail, run.Usage.Cost.Value}, []any{detail, int64(replies) * 1000})
					if spent := run.Usage.Input.Value + run.Usage.Output.Value; spent < 5000 || spent > c.most {
						t.Errorf("%d tokens were spent, want 5000 to %d", spent, c.most)
					}
				})
			})
		}
	}
}

func TestANestedDecisionCountsFromWhenItWasStored(t *testing.T) {
	atEachDepth(t, func(t *testing.T, backend store.Backend, depth int) {
		ctx, k := t.Context(), newTill(backend)
		hourly := []pawl.Option{pawl.Approval(snapshot.Approval{Expiry: time.Hour})}
		hold(t, k.session(hourly...), nested(depth, round{use("pay"), use("refund")}))
		elapse(59 * time.Minute)
		recorder := pawl.New(nil, pawl.Store(backend)).Session("s")
		must(recorder.Decide(ctx, pawl.Decision{Call: at(depth, "c1"), Choice: pawl.Approve}))(t)
		elapse(24 * time.Hour)
		late := pawl.Decision{Call: at(depth, "c2"), Choice: pawl.Approve}
		is(t, errOf(recorder.Decide(ctx, late)), effect.Expired)

		serveFor(t, k.open(hourly), 5*time.Second)
		equal(t, k.counts(), []int{1, 0})
		equal(t, endings(t, backend), slices.Repeat([]string{"settled"}, depth+1))
		is(t, errOf(recorder.Decide(ctx, late)), effect.Expired)
	})
}

func TestANestedHoldExpiresOnTime(t *testing.T) {
	for name, begin := range map[string]func(*testing.T, till){
		"begun today":         func(t *testing.T, k till) { hold(t, k.session(), nested(2, round{use("pay")})) },
		"held by the release": func(t *testing.T, k till) { importReleased(t, k.backend, "held-2") },
	} {
		t.Run(name, func(t *testing.T) {
			bubble(t, func(t *testing.T, backend store.Backend) {
				k := newTill(backend)
				begin(t, k)
				elapse(7*24*time.Hour - time.Minute)
				is(t, errOf(resume(t, k.session())), pawl.ErrHeld)
				elapse(time.Minute)
				must(resume(t, k.session()))(t)
				equal(t, endings(t, backend), []string{"settled", "settled", "settled"})
				equal(t, k.counts(), []int{0, 0})
			})
		})
	}
}
