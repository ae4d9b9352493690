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

// durable passes a store off as one that outlives the process.
type durable struct{ store.Backend }

func (d durable) Info() store.Info { return store.Info{ID: d.Backend.Info().ID, Durable: true} }

func closeWithin(t *testing.T, agent *pawl.Agent, grace time.Duration) error {
	ctx, cancel := context.WithTimeout(t.Context(), grace)
	defer cancel()
	return agent.Close(ctx)
}

func TestClosingWithoutADurableStoreFaultsWhatIsLeft(t *testing.T) {
	bubble(t, func(t *testing.T, backend store.Backend) {
		model := echo()
		model.Pace = time.Second
		agent := pawl.New(model, pawl.Store(backend))
		quick, stuck := submit(t, agent.Session("a"), "hi"), submit(t, agent.Session("b"), "wait")
		is(t, closeWithin(t, agent, time.Minute), context.DeadlineExceeded)
		ok(t, errOf(quick.Wait(t.Context())))
		is(t, errOf(stuck.Wait(t.Context())), snapshot.Shutdown)
		is(t, errOf(agent.Text(t.Context(), "more")), driver.ErrClosed)
		ok(t, closeWithin(t, agent, time.Minute))
	})
}

func TestClosingLetsARunningToolFinishAndStartsNoOther(t *testing.T) {
	bubble(t, func(t *testing.T, backend store.Backend) {
		slow := newProbe("slow").gated()
		open := func() *pawl.Agent {
			model := script.New(script.Use("slow", `{"n":1}`), script.Use("slow", `{"n":2}`), script.Say("end"))
			return pawl.New(model, pawl.Store(durable{backend}), pawl.Tools(slow))
		}
		agent := open()
		run := submit(t, agent.Session("s"), "go")
		time.AfterFunc(time.Second, func() { close(slow.gate) })
		synctest.Wait()
		ok(t, closeWithin(t, agent, time.Minute))
		is(t, errOf(run.Wait(t.Context())), driver.ErrStopped)
		equal(t, slow.calls(), []string{`{"n":1}`})

		equal(t, must(must(open().Session("s").Resume(t.Context()))(t).Wait(t.Context()))(t).Text(), "end")
		equal(t, slow.calls(), []string{`{"n":1}`, `{"n":2}`})
	})
}

func TestARunCutShortByClosingResumesOnlyWithItsModel(t *testing.T) {
	bubble(t, func(t *testing.T, backend store.Backend) {
		ctx, backend := t.Context(), durable{backend}
		model := script.New(script.Say("one two three four"))
		model.Pace = time.Second
		agent := pawl.New(model, pawl.Store(backend))
		submit(t, agent.Session("s"), "count")
		is(t, closeWithin(t, agent, 3500*time.Millisecond), context.DeadlineExceeded)

		wrong := pawl.New(&script.Model{Name: "other"}, pawl.Store(backend)).Session("s")
		before := must(wrong.Snapshot(ctx))(t)
		equal(t, before.Phase(), snapshot.Streaming)
		is(t, errOf(wrong.Resume(ctx)), driver.ErrStopped)
		equal(t, must(wrong.Snapshot(ctx))(t), before)

		s := pawl.New(model, pawl.Store(backend)).Session("s")
		must(must(s.Resume(ctx))(t).Wait(ctx))(t)
		equal(t, transcript(t, s), []string{"user: count", "assistant: one two three four"})
	})
}

func TestAHandoffLeavesTheWorkToWhoeverDrives(t *testing.T) {
	bubble(t, func(t *testing.T, backend store.Backend) {
		ctx, pay := t.Context(), newPay()
		worker := pawl.New(echo(), pawl.Store(backend), pawl.Tools(pay))
		wakes := make(chan time.Time, 2)
		s := pawl.New(echo(), pawl.Store(backend), pawl.Tools(newPay()), pawl.Handoff(func(ctx context.Context, namespace, id string) error {
			wake, err := worker.In(namespace).Session(id).Drive(ctx)
			wakes <- wake
			return err
		})).Session("s")
		equal(t, hold(t, s, "use pay")[0].Hold.ExpiresAt.Time(), <-wakes)
		must(must(s.Decide(ctx, approveC1))(t).Wait(ctx))(t)
		equal(t, <-wakes, time.Time{})
		equal(t, len(pay.calls()), 1)
	})
}

func TestClosingDrainsASubAgentLikeItsParent(t *testing.T) {
	bubble(t, func(t *testing.T, backend store.Backend) {
		inner, outer := newProbe("slow").gated(), newProbe("slower").gated()
		open := func() *pawl.Agent {
			child := script.New(script.Use("slow", `{"n":1}`), script.Use("slow", `{"n":2}`), script.Say("end"))
			both := script.Reply{Calls: append(script.Use("helper", `{"task":"go"}`).Calls, script.Use("slower", "{}").Calls...)}
			return pawl.New(script.New(both, script.Say("relayed")), pawl.Store(durable{backend}),
				pawl.Tools(outer), pawl.SubAgent("helper", "", child, pawl.Tools(inner)))
		}
		agent := open()
		submit(t, agent.Session("s"), "go")
		time.AfterFunc(time.Second, func() { close(inner.gate) })
		time.AfterFunc(10*time.Second, func() { close(outer.gate) })
		synctest.Wait()
		ok(t, closeWithin(t, agent, time.Minute))
		equal(t, len(inner.calls()), 1)

		s := open().Session("s")
		must(must(s.Resume(t.Context()))(t).Wait(t.Context()))(t)
		equal(t, transcript(t, s)[2], "tool: end | done")
		equal(t, []int{len(inner.calls()), len(outer.calls())}, []int{2, 1})
	})
}
