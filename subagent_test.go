package pawl_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/dispatch"
	"github.com/pawl/pawl/driver/script"
	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store"
)

// delegating returns an agent that hands a task down through depth sub-agents,
// the last of which is an echo with the given options.
func delegating(backend store.Backend, depth int, task string, opts ...pawl.Option) *pawl.Agent {
	manager := func() *script.Model {
		return script.New(script.Use("helper", `{"task": "`+task+`"}`), script.Say("relayed"))
	}
	child := pawl.SubAgent("helper", "", echo(), opts...)
	for range depth - 1 {
		child = pawl.SubAgent("helper", "", manager(), child)
	}
	return pawl.New(manager(), pawl.Store(backend), child)
}

func TestASubAgentsWorkShowsOnItsParent(t *testing.T) {
	bubble(t, func(t *testing.T, backend store.Backend) {
		ctx, agent := t.Context(), delegating(backend, 1, "use look", pawl.Tools(newProbe("look")))
		s := agent.Session("s")
		events := record(t, s)
		result := ask(t, s, "go")
		equal(t, transcript(t, s)[2], "tool: re done")
		equal(t, events(), []string{
			"tool_started", "progress look: running", "progress look: success", "progress re done", "tool_finished", "> relayed", "settled",
		})

		child := collect(t, agent.Sessions(ctx, "s"))[0]
		alone := ask(t, pawl.New(script.New(script.Use("helper", `{"task": "use look"}`), script.Say("relayed"))).Session("s"), "go")
		equal(t, child.Session.Parent, snapshot.Parent{Session: "s", Call: "c1", Nesting: 1})
		equal(t, result.Run.Usage.Output.Value, alone.Run.Usage.Output.Value+child.Run.Usage.Output.Value)

		is(t, agent.Session(child.Session.ID).Delete(ctx, []string{child.Run.ID}), effect.Invalid)
		ok(t, s.Delete(ctx, []string{result.Run.ID}))
		equal(t, len(collect(t, agent.Sessions(ctx, ""))), 0)
	})
}

func TestANestedApprovalIsDecidedOnTheParentAcrossARestart(t *testing.T) {
	bubble(t, func(t *testing.T, backend store.Backend) {
		ctx, pay := t.Context(), newPay()
		open := func() *pawl.Agent { return delegating(backend, 2, "use pay", pawl.Tools(pay)) }
		equal(t, hold(t, open().Session("s"), "go")[0].ID, "c1.c1.c1")
		equal(t, len(collect(t, open().Pending(ctx, ""))), 1)

		s, approve := open().Session("s"), pawl.Decision{Call: "c1.c1.c1", Choice: pawl.Approve}
		equal(t, must(decide(t, s, approve))(t).Text(), "relayed")
		is(t, errOf(s.Decide(ctx, approve)), effect.Decided)
		equal(t, len(pay.calls()), 1)
		equal(t, len(collect(t, open().Active(ctx, ""))), 0)
	})
}

func TestASubAgentInheritsTheMode(t *testing.T) {
	bubble(t, func(t *testing.T, backend store.Backend) {
		pay := newPay()
		s := delegating(backend, 1, "use pay", pawl.Tools(pay)).Session("s")
		ok(t, s.SetMode(t.Context(), snapshot.ModeAuto))
		ask(t, s, "go")
		equal(t, len(pay.calls()), 1)
	})
}

func TestANestedHoldExpires(t *testing.T) {
	bubble(t, func(t *testing.T, backend store.Backend) {
		s := delegating(backend, 1, "use pay", pawl.Tools(newPay())).Session("s")
		hold(t, s, "go")
		elapse(8 * 24 * time.Hour)
		must(must(s.Resume(t.Context()))(t).Wait(t.Context()))(t)
		equal(t, transcript(t, s)[2], "tool: re Expired: nobody decided in time.")
	})
}

func TestAnAbortReachesEveryChild(t *testing.T) {
	for _, task := range []string{"wait", "use pay"} {
		bubble(t, func(t *testing.T, backend store.Backend) {
			agent := delegating(backend, 2, task, pawl.Tools(newPay()))
			run := submit(t, agent.Session("s"), "go")
			synctest.Wait()
			ok(t, run.Abort(t.Context()))
			elapse(time.Second)
			var kinds []snapshot.ErrorKind
			for _, o := range collect(t, agent.Sessions(t.Context(), "")) {
				kinds = append(kinds, o.Run.Error.Kind)
			}
			equal(t, kinds, []snapshot.ErrorKind{snapshot.Aborted, snapshot.Aborted, snapshot.Aborted})
		})
	}
}

func TestNestingIsBounded(t *testing.T) {
	bubble(t, func(t *testing.T, backend store.Backend) {
		agent := delegating(backend, 12, "hi")
		ask(t, agent.Session("s"), "go")
		var all []string
		for _, o := range collect(t, agent.Sessions(t.Context(), "")) {
			all = append(all, transcript(t, agent.Session(o.Session.ID))...)
		}
		equal(t, len(all), 9*4)
		equal(t, strings.Count(strings.Join(all, ""), "<error>"), 1)
	})
}

func TestAChildSessionTakesNoInputOfItsOwn(t *testing.T) {
	bubble(t, func(t *testing.T, backend store.Backend) {
		ctx, agent := t.Context(), delegating(backend, 1, "use pay", pawl.Tools(newPay()))
		s := agent.Session("s")
		hold(t, s, "go")
		child := agent.Session(collect(t, agent.Sessions(ctx, "s"))[0].Session.ID)
		is(t, errOf(child.Submit(ctx, pawl.Input{Text: "hi"})), effect.Invalid)
		is(t, errOf(child.Revise(ctx, pawl.Revision{Run: "task"})), effect.Invalid)
		is(t, child.SetMode(ctx, snapshot.ModeAuto), effect.Invalid)
		equal(t, must(decide(t, child, approveC1))(t).Text(), "relayed")
		equal(t, ask(t, pawl.New(echo(), pawl.Store(backend)).Session("sub_marine"), "hi").Text(), "re hi")
	})
}

func TestASubAgentSaysWhoMayDecideItsCalls(t *testing.T) {
	bubble(t, func(t *testing.T, backend store.Backend) {
		onlyOwner := pawl.MayDecide(func(_ context.Context, _ pawl.Pending, d pawl.Decision) error {
			if d.By != "owner" {
				return errors.New("only the owner pays")
			}
			return nil
		})
		s := delegating(backend, 2, "use pay", pawl.Tools(newPay()), onlyOwner).Session("s")
		d := pawl.Decision{Call: hold(t, s, "go")[0].ID, Choice: pawl.Approve, By: "guest"}
		is(t, errOf(s.Decide(t.Context(), d)), effect.Forbidden)
		d.By = "owner"
		equal(t, must(decide(t, s, d))(t).Text(), "relayed")
	})
}

func TestAnAbortByAnAgentWithoutTheSubAgentsReachesThem(t *testing.T) {
	bubble(t, func(t *testing.T, backend store.Backend) {
		ctx := t.Context()
		run := submit(t, delegating(backend, 2, "use pay", pawl.Tools(newPay())).Session("s"), "go")
		synctest.Wait()
		admin := pawl.New(nil, pawl.Store(backend))
		ok(t, admin.Session("s").Run(run.ID()).Abort(ctx))
		ok(t, admin.Close(ctx))
		equal(t, len(collect(t, admin.Active(ctx, ""))), 0)
	})
}

// lateCancel has each tool hear of its cancellation a second late.
type lateCancel struct{}

func (lateCancel) Run(ctx context.Context, _ store.Ref, _ snapshot.Snapshot) (context.Context, func(snapshot.Run)) {
	return ctx, func(snapshot.Run) {}
}

func (lateCancel) Model(ctx context.Context, _ snapshot.Request) (context.Context, func(snapshot.Reply, snapshot.Completion, error)) {
	return ctx, func(snapshot.Reply, snapshot.Completion, error) {}
}

func (lateCancel) Tool(ctx context.Context, _ dispatch.Request) (context.Context, func(dispatch.Response, error)) {
	late, cancel := context.WithCancel(context.WithoutCancel(ctx))
	context.AfterFunc(ctx, func() { time.AfterFunc(time.Second, cancel) })
	return late, func(dispatch.Response, error) { cancel() }
}

func TestAChildIsAbortedThoughItsCallStopsItDuringThatCommit(t *testing.T) {
	bubble(t, func(t *testing.T, backend store.Backend) {
		agent := pawl.New(script.New(script.Use("helper", `{"task": "wait"}`)),
			pawl.Store(slowDisk{durable{backend}}), pawl.Observer(lateCancel{}), pawl.SubAgent("helper", "", echo()))
		run := submit(t, agent.Session("s"), "go")
		elapse(time.Hour)
		ok(t, run.Abort(t.Context()))
		elapse(time.Hour)
		equal(t, len(collect(t, agent.Active(t.Context(), ""))), 0)
	})
}

func TestLooseningTheModeDoesNotOverruleADenialInASubAgent(t *testing.T) {
	bubble(t, func(t *testing.T, backend store.Backend) {
		ctx, pay := t.Context(), newPay()
		both := script.Use("pay", `{"n":1}`)
		both.Calls = append(both.Calls, script.Use("pay", `{"n":2}`).Calls...)
		child := pawl.SubAgent("helper", "", script.New(both, script.Use("pay", `{"n":3}`), script.Say("paid")), pawl.Tools(pay))
		s := pawl.New(script.New(script.Use("helper", `{"task": "pay"}`), script.Say("relayed")), pawl.Store(backend), child).Session("s")
		hold(t, s, "go")

		recorder := pawl.New(nil, pawl.Store(backend)).Session("s")
		must(recorder.Decide(ctx, pawl.Decision{Call: "c1.c2", Choice: pawl.Deny}))(t)
		must(recorder.Decide(ctx, pawl.Decision{Call: "c1.c1", Choice: pawl.Approve, Mode: snapshot.ModeAuto}))(t)
		must(must(s.Resume(ctx))(t).Wait(ctx))(t)
		equal(t, pay.calls(), []string{`{"n":1}`, `{"n":3}`})
	})
}
