package pawl_test

import (
	"errors"
	"testing"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/driver/script"
	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store"
	"github.com/pawl/pawl/tool"
)

func TestAClientsToolIsValidatedApprovedAndAnswered(t *testing.T) {
	bubble(t, func(t *testing.T, backend store.Backend) {
		type place struct{ Zoom int }
		model := script.New(script.Use("show", `{"Zoom":"far"}`), script.Use("show", `{"Zoom":3}`), script.Say("done"))
		s := pawl.New(model, pawl.Store(backend), pawl.Tools(tool.Client[place]("show", "", tool.Class(snapshot.ClassAct)))).Session("s")
		equal(t, hold(t, s, "go")[0].Hold.Kind, snapshot.HoldApproval)
		approval := pawl.Decision{Call: "c2", Choice: pawl.Approve}
		held, err := decide(t, s, approval)
		is(t, err, pawl.ErrHeld)
		equal(t, held.Pending[0].Hold.Kind, snapshot.HoldClient)
		is(t, errOf(s.Decide(t.Context(), approval)), effect.Invalid)
		must(decide(t, s, pawl.Decision{Call: "c2", Choice: pawl.Answer, Text: "shown"}))(t)
		equal(t, transcript(t, s)[2:], []string{"tool: <error>", `assistant: show{"Zoom":3}`, "tool: shown", "assistant: done"})
	})
}

func TestAnInputBringsToolsForItsOwnRun(t *testing.T) {
	bubble(t, func(t *testing.T, backend store.Backend) {
		ctx := t.Context()
		agent := pawl.New(echo(), pawl.Store(backend), pawl.Tools(newPay()))
		s := agent.Session("s")
		for _, unfit := range []snapshot.Tool{{Name: "pay"}, {Name: "a b"}, {Name: "a", Schema: "{"}, {Name: "a", Schema: `{"type":"string"}`}} {
			is(t, errOf(s.Submit(ctx, pawl.Input{Text: "hi", ClientTools: []snapshot.Tool{unfit}})), effect.Invalid)
		}
		run := must(s.Submit(ctx, pawl.Input{Text: "use locate", ClientTools: []snapshot.Tool{{Name: "locate"}}}))(t)
		is(t, errOf(run.Wait(ctx)), pawl.ErrHeld)
		equal(t, len(collect(t, agent.Stranded(ctx))), 0)
		equal(t, must(decide(t, s, pawl.Decision{Call: "c1", Choice: pawl.Deny, Text: "no signal"}))(t).Text(), "re no signal")
		equal(t, must(s.Call(ctx, "c1"))(t).Call.Result.Outcome, snapshot.OutcomeError)
		ask(t, s, "use locate")
		equal(t, must(s.Call(ctx, "c2"))(t).Call.Started, 0)
	})
}

func TestOnlyHarmlessCallsAreRevisedAwayUnasked(t *testing.T) {
	bubble(t, func(t *testing.T, backend store.Backend) {
		agent := pawl.New(echo(), pawl.Store(backend), pawl.Tools(newProbe("read", tool.Idempotent()), newProbe("count")))
		for name, asks := range map[string]bool{"read": false, "missing": false, "count": true} {
			s := agent.Session(name)
			run := ask(t, s, "use "+name).Run.ID
			is(t, errOf(s.Revise(t.Context(), pawl.Revision{Run: run})), effect.Unconfirmed)
			equal(t, errors.Is(errOf(s.Revise(t.Context(), pawl.Revision{Run: run, SkipHarmless: true})), effect.Unconfirmed), asks)
		}
	})
}
