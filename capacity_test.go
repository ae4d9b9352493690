package pawl_test

import (
	"context"
	"crypto/rand"
	"errors"
	"runtime"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/driver"
	"github.com/pawl/pawl/driver/modelhttp"
	"github.com/pawl/pawl/driver/script"
	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store"
	"github.com/pawl/pawl/tool"
)

// A crowd is a model that takes a second over each call, and notes what it is asked.
type crowd struct {
	mu        sync.Mutex
	asked     []string
	now, most int
}

func (*crowd) Describe() snapshot.Model { return echo().Describe() }

func (c *crowd) Stream(ctx context.Context, req snapshot.Request, emit func(snapshot.Delta)) (snapshot.Completion, error) {
	c.mu.Lock()
	c.now++
	c.asked, c.most = append(c.asked, req.Turns.Last().Text()), max(c.most, c.now)
	c.mu.Unlock()
	defer func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.now--
	}()
	elapse(time.Second)
	return echo().Stream(ctx, req, emit)
}

// submitAll gives each text to a session of that name.
func submitAll(t *testing.T, agent *pawl.Agent, texts ...string) (runs []*pawl.Run) {
	for _, text := range texts {
		runs = append(runs, submit(t, agent.Session(text), text))
	}
	return runs
}

func numbers(n int) (texts []string) {
	for i := range n {
		texts = append(texts, strconv.Itoa(i))
	}
	return texts
}

func settle(t *testing.T, runs ...*pawl.Run) {
	t.Helper()
	for _, run := range runs {
		ok(t, errOf(run.Wait(t.Context())))
	}
}

func TestRunsBeyondTheBoundWaitWithoutAGoroutineOrALease(t *testing.T) {
	bubble(t, func(t *testing.T, backend store.Backend) {
		var model crowd
		agent, before := pawl.New(&model, pawl.Store(backend), pawl.MaxRuns(3)), runtime.NumGoroutine()
		runs := submitAll(t, agent, numbers(60)...)
		events := record(t, agent.Session("59"))
		elapse(time.Second / 2)
		equal(t, must(agent.Load(t.Context()))(t), pawl.Load{Running: 3, Phases: map[snapshot.Phase]int{snapshot.Invoking: 3}, MaxRuns: 3, Queued: 57, OldestWait: time.Second / 2})
		equal(t, runtime.NumGoroutine()-before < 20, true)
		lease := must(backend.Acquire(t.Context(), store.AcquireRequest{Ref: store.Ref{Name: "59"}}))(t)
		ok(t, backend.Release(t.Context(), store.ReleaseRequest{Lease: lease}))

		settle(t, runs...)
		equal(t, []int{model.most, len(model.asked)}, []int{3, 60})
		equal(t, events(), []string{"> re 59", "settled"})
		synctest.Wait()
		equal(t, must(agent.Load(t.Context()))(t), pawl.Load{MaxRuns: 3})
		ok(t, agent.Close(t.Context()))
	})
}

func TestAQuietTenantIsNotStarvedByABusyOne(t *testing.T) {
	bubble(t, func(t *testing.T, backend store.Backend) {
		agent := pawl.New(new(crowd), pawl.Store(backend), pawl.MaxRuns(2), pawl.MaxQueued(98))
		busy, began := submitAll(t, agent.In("busy"), numbers(100)...), time.Now()
		is(t, errOf(agent.In("busy").Text(t.Context(), "more")), pawl.ErrOverloaded)
		ok(t, errOf(agent.In("quiet").Text(t.Context(), "hi")))
		equal(t, time.Since(began), 2*time.Second) // one for a place, and one for its own call
		settle(t, busy...)
		ok(t, agent.Close(t.Context()))
	})
}

func TestASessionWithManyInputsDoesNotKeepItsPlace(t *testing.T) {
	bubble(t, func(t *testing.T, backend store.Backend) {
		var model crowd
		agent := pawl.New(&model, pawl.Store(backend), pawl.MaxRuns(1))
		a := agent.Session("a")
		settle(t, submit(t, a, "a1"), submit(t, a, "a2"), submit(t, a, "a3"), submit(t, agent.Session("b"), "b1"))
		equal(t, model.asked, []string{"a1", "b1", "a2", "a3"})
		ok(t, agent.Close(t.Context()))
	})
}

func TestAFullQueueStillTakesWhatAddsNothingToIt(t *testing.T) {
	bubble(t, func(t *testing.T, backend store.Backend) {
		agent := pawl.New(new(crowd), pawl.Store(backend), pawl.MaxRuns(1), pawl.MaxQueued(1))
		keyed := pawl.Input{Text: "once", Key: "k"}
		first := must(agent.Session("keyed").Submit(t.Context(), keyed))(t)
		settle(t, first)
		runs := submitAll(t, agent, "runs", "waits")
		is(t, errOf(agent.Session("new").Submit(t.Context(), pawl.Input{Text: "hi"})), pawl.ErrOverloaded)
		is(t, errOf(agent.Session("new").Snapshot(t.Context())), pawl.ErrNotFound)
		equal(t, must(agent.Session("keyed").Submit(t.Context(), keyed))(t).ID(), first.ID())
		settle(t, append(runs, submitAll(t, agent, "runs", "waits")...)...)
		ok(t, agent.Close(t.Context()))
	})
}

func TestARunThatWaitsCanBeAborted(t *testing.T) {
	bubble(t, func(t *testing.T, backend store.Backend) {
		var model crowd
		agent := pawl.New(&model, pawl.Store(backend), pawl.MaxRuns(1))
		runs := submitAll(t, agent, "a", "b", "c")
		ok(t, runs[1].Abort(t.Context()))
		is(t, errOf(runs[1].Wait(t.Context())), snapshot.Aborted)
		synctest.Wait()
		equal(t, must(agent.Load(t.Context()))(t).Queued, 1)
		settle(t, runs[2])
		equal(t, model.asked, []string{"a", "c"})
		ok(t, agent.Close(t.Context()))
	})
}

func TestARunThatWaitedSeesTheValuesOfItsContext(t *testing.T) {
	type key struct{}
	bubble(t, func(t *testing.T, backend store.Backend) {
		model := &script.Model{Pace: time.Second, Answer: func(ctx context.Context, _ snapshot.Request) (script.Reply, error) {
			value, _ := ctx.Value(key{}).(string)
			return script.Say("<" + value + ">"), nil
		}}
		agent := pawl.New(model, pawl.Store(backend), pawl.MaxRuns(1))
		submitAll(t, agent, "first")
		equal(t, must(agent.Text(context.WithValue(t.Context(), key{}, "mine"), "hi"))(t), "<mine>")
		ok(t, agent.Close(t.Context()))
	})
}

func TestHeldRunsAndSubAgentsTakeNoPlace(t *testing.T) {
	bubble(t, func(t *testing.T, backend store.Backend) {
		model := script.New(script.Use("helper", `{"task":"hi"}`), script.Use("pay", "{}"), script.Say("end"))
		agent := pawl.New(model, pawl.Store(backend), pawl.MaxRuns(1), pawl.MaxQueued(1),
			pawl.Tools(newProbe("pay", tool.Class(snapshot.ClassAct))), pawl.SubAgent("helper", "", new(crowd)))
		runs := submitAll(t, agent, "a", "b")
		for _, run := range runs {
			is(t, errOf(run.Wait(t.Context())), pawl.ErrHeld)
		}
		for i, id := range []string{"a", "b"} {
			held, _ := runs[i].Wait(t.Context())
			must(agent.Session(id).Decide(t.Context(), pawl.Decision{Call: held.Pending[0].ID, Choice: signal.Approve}))(t)
		}
		settle(t, runs...)
		ok(t, agent.Close(t.Context()))
	})
}

func TestAToolThatWaitsForAnotherRunLendsItsPlace(t *testing.T) {
	bubble(t, func(t *testing.T, backend store.Backend) {
		var agent *pawl.Agent
		consult := tool.New("consult", "", func(ctx context.Context, _ struct{}) (string, error) { return agent.Text(ctx, "hi") })
		agent = pawl.New(echo(), pawl.Store(backend), pawl.MaxRuns(1), pawl.Tools(consult))
		equal(t, ask(t, agent.Session("s"), "use consult").Text(), "re re hi")
		synctest.Wait()
		equal(t, must(agent.Load(t.Context()))(t).Running, 0)
		ok(t, agent.Close(t.Context()))
	})
}

func TestClosingWithoutADurableStoreRunsTheQueueAndFaultsWhatIsLeft(t *testing.T) {
	bubble(t, func(t *testing.T, backend store.Backend) {
		agent := pawl.New(new(crowd), pawl.Store(backend), pawl.MaxRuns(1))
		runs := submitAll(t, agent, "a", "b", "wait", "c")
		is(t, closeWithin(t, agent, time.Minute), context.DeadlineExceeded)
		settle(t, runs[:2]...)
		is(t, errOf(runs[2].Wait(t.Context())), snapshot.Shutdown)
		is(t, errOf(runs[3].Wait(t.Context())), snapshot.Shutdown)
	})
}

// acquisitions is a durable store that counts the leases that it is asked for.
type acquisitions struct {
	durable
	store.LeaseReader
	n atomic.Int64
}

func (a *acquisitions) Acquire(ctx context.Context, req store.AcquireRequest) (store.Lease, error) {
	a.n.Add(1)
	return a.durable.Acquire(ctx, req)
}

func TestClosingLeavesTheQueueToTheNextProcess(t *testing.T) {
	bubble(t, func(t *testing.T, backend store.Backend) {
		agent := pawl.New(new(crowd), pawl.Store(durable{backend}), pawl.MaxRuns(1))
		runs := submitAll(t, agent, numbers(41)...)
		events := record(t, agent.Session("40"))
		ok(t, closeWithin(t, agent, time.Minute))
		is(t, errOf(runs[40].Wait(t.Context())), driver.ErrStopped)
		synctest.Wait()
		equal(t, events(), []string{"stopped"})

		var model crowd
		counted := &acquisitions{durable: durable{backend}, LeaseReader: backend.(store.LeaseReader)}
		next := pawl.New(&model, pawl.Store(counted), pawl.MaxRuns(2))
		go func() { _ = next.Serve(t.Context()) }()
		for i, run := range runs {
			settle(t, next.Session(strconv.Itoa(i)).Run(run.ID()))
		}
		equal(t, []int{model.most, len(model.asked)}, []int{2, 40})
		equal(t, counted.n.Load() <= 40+8, true) // those that were opened at once may have found no place
		ok(t, next.Close(t.Context()))
	})
}

func TestServeAsksForNoLeaseThatAnotherProcessHas(t *testing.T) {
	bubble(t, func(t *testing.T, backend store.Backend) {
		busy := pawl.New(echo(), pawl.Store(durable{backend}))
		submitAll(t, busy, "wait")
		counted := &acquisitions{durable: durable{backend}, LeaseReader: backend.(store.LeaseReader)}
		bystander := pawl.New(echo(), pawl.Store(counted))
		go func() { _ = bystander.Serve(t.Context()) }()
		elapse(time.Minute)
		equal(t, counted.n.Load(), 0)
		ok(t, bystander.Close(t.Context()))
		is(t, closeWithin(t, busy, time.Second), context.DeadlineExceeded)
	})
}

func TestDriveWaitsForItsTurn(t *testing.T) {
	bubble(t, func(t *testing.T, backend store.Backend) {
		front := pawl.New(echo(), pawl.Store(durable{backend}), pawl.Handoff(func(context.Context, string, string) error { return nil }))
		runs := submitAll(t, front, "a", "b")
		var model crowd
		worker := pawl.New(&model, pawl.Store(durable{backend}), pawl.MaxRuns(1))
		submitAll(t, worker, "first")

		impatient, cancel := context.WithTimeout(t.Context(), time.Second/2)
		defer cancel()
		is(t, errOf(worker.Session("a").Drive(impatient)), context.DeadlineExceeded)
		ok(t, errOf(worker.Session("b").Drive(t.Context())))
		equal(t, must(runs[1].Result(t.Context()))(t).Text(), "re b")
		equal(t, model.asked, []string{"first", "b"})
		ok(t, worker.Close(t.Context()))
		ok(t, front.Close(t.Context()))
	})
}

func TestNoPlaceIsLostInACrush(t *testing.T) {
	var now, excess atomic.Int64
	model := &script.Model{Answer: func(context.Context, snapshot.Request) (script.Reply, error) {
		defer now.Add(-1)
		if now.Add(1) > 3 {
			excess.Add(1)
		}
		runtime.Gosched()
		return script.Say("Hi"), nil
	}}
	bubble(t, func(t *testing.T, backend store.Backend) {
		agent := pawl.New(model, pawl.Store(durable{backend}), pawl.MaxRuns(3))
		var all sync.WaitGroup
		for i := range 200 {
			all.Go(func() {
				s := agent.Session(strconv.Itoa(i % 40))
				run := submit(t, s, "hi")
				if i%3 == 0 {
					_ = run.Withdraw(t.Context()) // it may have begun
				}
				ok(t, s.SetMetadata(t.Context(), map[string]string{"n": strconv.Itoa(i)}))
				if _, err := run.Wait(t.Context()); !errors.Is(err, pawl.ErrWithdrawn) {
					ok(t, err)
				}
			})
		}
		all.Wait()
		synctest.Wait()
		equal(t, []any{must(agent.Load(t.Context()))(t), excess.Load()}, []any{pawl.Load{MaxRuns: 3}, int64(0)})
		ok(t, agent.Close(t.Context()))
	})
}

func TestWaitingForAPlaceIsNoCrash(t *testing.T) {
	bubble(t, func(t *testing.T, backend store.Backend) {
		once := pawl.Limits(snapshot.Limits{Recoveries: 1})
		agent := pawl.New(new(crowd), pawl.Store(durable{backend}), pawl.MaxRuns(1), once)
		runs := submitAll(t, agent, "first", "wait")
		ok(t, agent.Session("wait").SetMetadata(t.Context(), map[string]string{"opened": "meanwhile"}))
		elapse(time.Minute)
		equal(t, must(agent.Session("wait").Snapshot(t.Context()))(t).Run().Work.Recoveries, 0)
		is(t, closeWithin(t, agent, time.Second), context.DeadlineExceeded)

		// A call that was cut short does count, though its run then has to wait too.
		next := pawl.New(new(crowd), pawl.Store(durable{backend}), pawl.MaxRuns(1), once)
		submitAll(t, next, "ahead")
		ok(t, errOf(next.Session("wait").Resume(t.Context())))
		elapse(time.Minute)
		run := must(next.Session("wait").Snapshot(t.Context()))(t).Run()
		equal(t, []any{run.ID, run.Phase, run.Work.Recoveries}, []any{runs[1].ID(), snapshot.Invoking, 1})
		is(t, closeWithin(t, next, time.Second), context.DeadlineExceeded)
	})
}

func TestAQuietTenantIsNotStarvedAtAModelsGate(t *testing.T) {
	bubble(t, func(t *testing.T, backend store.Backend) {
		agent := pawl.New(modelhttp.Gated(new(crowd), rand.Text(), 2), pawl.Store(backend))
		busy, began := submitAll(t, agent.In("busy"), numbers(100)...), time.Now()
		synctest.Wait()
		ok(t, errOf(agent.In("quiet").Text(t.Context(), "hi")))
		equal(t, time.Since(began), 2*time.Second) // one at the gate, and one for its own call
		settle(t, busy...)
		ok(t, agent.Close(t.Context()))
	})
}

func TestAFunctionForQuotasThatHangsIsGivenUp(t *testing.T) {
	bubble(t, func(t *testing.T, backend store.Backend) {
		var hangs atomic.Bool
		agent := pawl.New(new(crowd), pawl.Store(backend), pawl.MaxRuns(1),
			pawl.Quotas(func(ctx context.Context, namespace, _ string) (ofNamespace, ofPrincipal pawl.Quota, err error) {
				if namespace == "lost" && hangs.Load() {
					<-ctx.Done()
				}
				return ofNamespace, ofPrincipal, ctx.Err()
			}))
		submitAll(t, agent, "first")
		lost, last := submitAll(t, agent.In("lost"), "a"), submitAll(t, agent, "last")
		hangs.Store(true)
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		ok(t, errOf(last[0].Wait(ctx)))
		is(t, errOf(lost[0].Wait(ctx)), pawl.ErrStranded)
		ok(t, agent.Close(t.Context()))
	})
}

func TestAFullQueueRefusesNoRunThatHasAPlace(t *testing.T) {
	bubble(t, func(t *testing.T, backend store.Backend) {
		agent := pawl.New(new(crowd), pawl.Store(backend), pawl.MaxRuns(2), pawl.MaxQueued(1),
			pawl.Quotas(func(context.Context, string, string) (ofNamespace, ofPrincipal pawl.Quota, err error) {
				return pawl.Quota{Runs: 1}, pawl.Quota{}, nil
			}))
		busy := submitAll(t, agent.In("busy"), "runs", "waits")
		ok(t, errOf(agent.In("quiet").Text(t.Context(), "hi")))
		settle(t, busy...)
		ok(t, agent.Close(t.Context()))
	})
}

func TestARunThatWaitsOutlastsAnotherUseOfItsLease(t *testing.T) {
	bubble(t, func(t *testing.T, backend store.Backend) {
		agent := pawl.New(new(crowd), pawl.Store(durable{backend}), pawl.MaxRuns(1))
		runs := submitAll(t, agent, "a", "b", "c")
		synctest.Wait()
		lease := must(backend.Acquire(t.Context(), store.AcquireRequest{Ref: store.Ref{Name: "b"}}))(t)
		settle(t, runs[2])
		ok(t, backend.Release(t.Context(), store.ReleaseRequest{Lease: lease}))
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		ok(t, errOf(runs[1].Wait(ctx)))
		ok(t, agent.Close(t.Context()))
	})
}

func TestARunThatWaitsCanBeDeletedByAnotherProcess(t *testing.T) {
	bubble(t, func(t *testing.T, backend store.Backend) {
		var model crowd
		agent := pawl.New(&model, pawl.Store(durable{backend}), pawl.MaxRuns(1))
		other := pawl.New(nil, pawl.Store(durable{backend}))
		runs := submitAll(t, agent, "a", "b", "c")
		is(t, other.Session("b").Erase(t.Context()), effect.Busy)
		ok(t, other.Session("b").Run(runs[1].ID()).Abort(t.Context()))
		ok(t, other.Session("b").Erase(t.Context()))
		settle(t, runs[2])
		is(t, errOf(runs[1].Wait(t.Context())), pawl.ErrNotFound)
		is(t, errOf(other.Session("b").Snapshot(t.Context())), pawl.ErrNotFound)
		synctest.Wait()
		equal(t, []any{model.asked, must(agent.Load(t.Context()))(t).Running}, []any{[]string{"a", "c"}, 0})
		ok(t, errors.Join(agent.Close(t.Context()), other.Close(t.Context())))
	})
}

func TestAPlaceIsLentThroughAnotherAgent(t *testing.T) {
	bubble(t, func(t *testing.T, backend store.Backend) {
		var front, back *pawl.Agent
		out := tool.New("out", "", func(ctx context.Context, _ struct{}) (string, error) { return back.Text(ctx, "use in") })
		in := tool.New("in", "", func(ctx context.Context, _ struct{}) (string, error) { return front.Text(ctx, "hi") })
		front = pawl.New(echo(), pawl.Store(backend), pawl.MaxRuns(1), pawl.Tools(out))
		back = pawl.New(echo(), pawl.Tools(in))
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		equal(t, must(front.Text(ctx, "use out"))(t), "re re re hi")
		ok(t, errors.Join(front.Close(t.Context()), back.Close(t.Context())))
	})
}
