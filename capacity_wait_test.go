package pawl_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/driver"
	"github.com/pawl/pawl/driver/script"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store"
)

// laterFor makes the runs whose prompt is "later" wait until a time.
func laterFor(opens time.Time) pawl.Option {
	return pawl.BeforeModel(func(_ context.Context, call *pawl.ModelCall) error {
		if call.Prompt == "later" && time.Now().Before(opens) {
			call.Until = opens
		}
		return nil
	})
}

func TestARunThatWaitsForATimeGivesUpItsPlace(t *testing.T) {
	for name, wrap := range map[string]func(store.Backend) store.Backend{
		"in memory": func(b store.Backend) store.Backend { return b },
		"durable":   func(b store.Backend) store.Backend { return durable{b} },
	} {
		t.Run(name, func(t *testing.T) {
			bubble(t, func(t *testing.T, backend store.Backend) {
				var model crowd
				agent := pawl.New(&model, pawl.Store(wrap(backend)), pawl.MaxRuns(1), laterFor(time.Now().Add(time.Hour)))
				var runs []*pawl.Run
				for _, id := range numbers(3) {
					runs = append(runs, submit(t, agent.Session(id), "later"))
				}
				ok(t, errOf(agent.In("other").Text(t.Context(), "hi")))
				synctest.Wait()
				equal(t, must(agent.Load(t.Context()))(t), pawl.Load{MaxRuns: 1})

				elapse(time.Hour + time.Minute) // with nobody in Wait or Serve
				equal(t, []any{model.asked, model.most}, []any{[]string{"hi", "later", "later", "later"}, 1})
				settle(t, runs...)
				equal(t, must(agent.Load(t.Context()))(t), pawl.Load{MaxRuns: 1})
				ok(t, agent.Close(t.Context()))
			})
		})
	}
}

func TestARetryKeepsItsContextAndTakesItsTurn(t *testing.T) {
	type key struct{}
	for name, busyFor := range map[string]time.Duration{"a place is free": time.Second, "none is": 10 * time.Minute} {
		t.Run(name, func(t *testing.T) {
			bubble(t, func(t *testing.T, backend store.Backend) {
				var asked []string
				var agent *pawl.Agent
				model := &script.Model{Answer: func(ctx context.Context, _ snapshot.Request) (script.Reply, error) {
					value, _ := ctx.Value(key{}).(string)
					if asked = append(asked, value); len(asked) == 1 {
						return script.Reply{}, snapshot.Failure{Kind: snapshot.FailureTransient, Status: 503, RetryAfter: 5 * time.Minute}
					}
					equal(t, must(agent.Session(value).Snapshot(ctx))(t).Run().Work.Recoveries, 0)
					elapse(busyFor)
					return script.Say("Hi"), nil
				}}
				agent = pawl.New(model, pawl.Store(durable{backend}), pawl.MaxRuns(1))
				var runs []*pawl.Run
				for _, id := range []string{"mine", "a", "b"} {
					runs = append(runs, must(agent.Session(id).Submit(context.WithValue(t.Context(), key{}, id), pawl.Input{Text: "hi"}))(t))
				}
				settle(t, runs...)
				equal(t, asked, []string{"mine", "a", "b", "mine"})
				ok(t, agent.Close(t.Context()))
			})
		})
	}
}

func TestDriveGoesOnThroughAWaitAndTheQueue(t *testing.T) {
	bubble(t, func(t *testing.T, backend store.Backend) {
		wait := laterFor(time.Now().Add(time.Hour))
		front := pawl.New(echo(), pawl.Store(durable{backend}), wait, pawl.Handoff(func(context.Context, string, string) error { return nil }))
		run := submit(t, front.Session("s"), "later")
		var model crowd
		worker := pawl.New(&model, pawl.Store(durable{backend}), pawl.MaxRuns(1), wait)
		time.AfterFunc(time.Hour-time.Second/2, func() { submitAll(t, worker, "ahead") })
		ok(t, errOf(worker.Session("s").Drive(t.Context())))
		equal(t, must(run.Result(t.Context()))(t).Text(), "re later")
		equal(t, []any{model.asked, model.most}, []any{[]string{"ahead", "later"}, 1})
		ok(t, worker.Close(t.Context()))
		ok(t, front.Close(t.Context()))
	})
}

func TestASubAgentGoesOnAfterAWait(t *testing.T) {
	bubble(t, func(t *testing.T, backend store.Backend) {
		var helper crowd
		agent := pawl.New(script.New(script.Use("helper", `{"task":"later"}`), script.Say("end")), pawl.Store(backend), pawl.MaxRuns(1),
			pawl.SubAgent("helper", "", &helper, laterFor(time.Now().Add(time.Minute))))
		equal(t, ask(t, agent.Session("s"), "hi").Text(), "end")
		equal(t, helper.asked, []string{"later"})
		ok(t, agent.Close(t.Context()))
	})
}

func TestClosingDuringAWait(t *testing.T) {
	bubble(t, func(t *testing.T, backend store.Backend) {
		opens := time.Now().Add(time.Hour)
		start := func(b store.Backend, id string) (*pawl.Agent, *pawl.Run) {
			agent := pawl.New(echo(), pawl.Store(b), pawl.MaxRuns(1), laterFor(opens))
			run := submit(t, agent.Session(id), "later")
			synctest.Wait()
			return agent, run
		}
		agent, left := start(durable{backend}, "left")
		ok(t, agent.Close(t.Context()))
		is(t, errOf(left.Wait(t.Context())), driver.ErrStopped)

		agent, cut := start(backend, "cut")
		is(t, closeWithin(t, agent, time.Minute), context.DeadlineExceeded)
		is(t, errOf(cut.Wait(t.Context())), snapshot.Shutdown)

		agent, finished := start(backend, "finished")
		ok(t, agent.Close(t.Context()))
		settle(t, finished)

		next := pawl.New(echo(), pawl.Store(durable{backend}), laterFor(opens))
		go func() { _ = next.Serve(t.Context()) }()
		settle(t, next.Session("left").Run(left.ID()))
		ok(t, next.Close(t.Context()))
	})
}
