package pawl_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/synctest"

	"pgregory.net/rapid"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/driver"
	"github.com/pawl/pawl/driver/script"
	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/replay"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store"
	"github.com/pawl/pawl/tool"
)

// clerk is a model that calls the first tool on offer until the conversation has a
// result from it, and then says who it is.
func clerk() *script.Model {
	return &script.Model{Answer: func(_ context.Context, req snapshot.Request) (script.Reply, error) {
		for t := range req.Tools.All() {
			if req.Turns.Last().Blocks.At(0).Name != t.Name {
				return script.Use(t.Name, "{}"), nil
			}
		}
		return script.Say("I am " + req.System), nil
	}}
}

func triage(more ...pawl.Option) pawl.Option {
	return pawl.NamedAgent("triage", clerk(), append(more, pawl.System("triage"), pawl.TransferTo("billing", ""))...)
}

func billing(more ...pawl.Option) pawl.Option {
	return pawl.NamedAgent("billing", clerk(), append(more, pawl.System("billing"))...)
}

func TestATransferMovesTheSession(t *testing.T) {
	bubble(t, func(t *testing.T, backend store.Backend) {
		var told []string
		watch := witness{tell: func(text string) { told = append(told, text) }}
		s := pawl.New(nil, pawl.Store(backend), triage(), billing(pawl.Observer(watch))).Session("s")
		first := ask(t, s, "hi")
		equal(t, []any{first.Text(), first.Run.Agent, first.Run.Steps, told[0]}, []any{"I am billing", "billing", 2, " begins billing"})
		equal(t, ask(t, s, "more").Run.Steps, 1)
		ok(t, replay.ExportRedacted(t.Context(), io.Discard, backend, store.Ref{Name: "s"}))

		// A regeneration starts with the agent that the input first went to.
		_, err := s.Revise(t.Context(), pawl.Revision{Run: first.Run.ID})
		digest := strings.Fields(err.Error())
		again := must(s.Revise(t.Context(), pawl.Revision{Run: first.Run.ID, Confirm: digest[len(digest)-1]}))(t)
		equal(t, must(again.Wait(t.Context()))(t).Run.Steps, 2)
	})
}

func TestAMessageDuringATransferIsAnsweredOnceByTheNextAgent(t *testing.T) {
	for busy, want := range map[snapshot.BusyPolicy][]string{
		snapshot.BusyQueue:  {"assistant: I am billing", "user: hello?", "assistant: I am billing"},
		snapshot.BusyInject: {"user: hello?", "assistant: I am billing"},
	} {
		bubble(t, func(t *testing.T, backend store.Backend) {
			gate := make(chan struct{})
			slow := pawl.AfterTool(func(_ context.Context, _ pawl.ToolCall, r snapshot.Result) snapshot.Result {
				<-gate
				return r
			})
			s := pawl.New(nil, pawl.Store(backend), triage(slow), billing()).Session("s")
			submit(t, s, "hi")
			synctest.Wait()
			second := must(s.Submit(t.Context(), pawl.Input{Text: "hello?", Busy: busy}))(t)
			close(gate)
			equal(t, must(second.Wait(t.Context()))(t).Run.Agent, "billing")
			equal(t, transcript(t, s)[3:], want)
		})
	}
}

func TestATransferWaitsForAProcessThatHasItsAgent(t *testing.T) {
	bubble(t, func(t *testing.T, backend store.Backend) {
		front := pawl.New(nil, pawl.Store(backend), triage())
		run := submit(t, front.Session("s"), "hi")
		is(t, errOf(run.Wait(t.Context())), pawl.ErrStranded)
		equal(t, collect(t, front.Stranded(t.Context()))[0].Agent, "billing")

		down := errors.New("the directory is down")
		back := pawl.New(nil, pawl.Store(backend), pawl.Resolve(func(_ context.Context, id pawl.Identity) (driver.Model, []pawl.Option, error) {
			return clerk(), []pawl.Option{pawl.Name(id.Agent), pawl.System(id.Agent)}, down
		}))
		is(t, errOf(back.Session("s").Resume(t.Context())), pawl.ErrStranded)
		down = nil
		equal(t, len(collect(t, back.Stranded(t.Context()))), 0)
		equal(t, must(must(back.Session("s").Resume(t.Context()))(t).Wait(t.Context()))(t).Text(), "I am billing")
	})
}

func TestATransferDoesNotLoosenTheMode(t *testing.T) {
	bubble(t, func(t *testing.T, backend store.Backend) {
		refund := newProbe("refund", tool.Class(snapshot.ClassAct))
		hold := pawl.BeforeTool(func(context.Context, pawl.ToolCall) (pawl.Verdict, error) { return pawl.HoldCall("Sure?"), nil })
		s := pawl.New(nil, pawl.Store(backend), triage(hold), billing(pawl.Tools(refund), pawl.Approval(snapshot.Approval{Mode: snapshot.ModeAuto}))).Session("s")
		is(t, errOf(submit(t, s, "hi").Wait(t.Context())), pawl.ErrHeld)
		run := must(s.Decide(t.Context(), pawl.Decision{Call: "c1", Choice: pawl.Approve, Mode: snapshot.ModeAuto}))(t)
		result, err := run.Wait(t.Context())
		is(t, err, pawl.ErrHeld)
		equal(t, []any{result.Pending[0].Name, len(refund.calls())}, []any{"refund", 0})
	})
}

func TestStagesGiveOneStructuredAnswer(t *testing.T) {
	bubble(t, func(t *testing.T, backend store.Backend) {
		plan, build := tapped("a", script.New(script.Say("A plan."))), tapped("b", script.New(script.Say(`{"value": 7}`)))
		s := pawl.New(plan, pawl.Store(backend), pawl.Name("plan"), pawl.Then("build"), pawl.NamedAgent("build", build)).Session("s")
		equal(t, must(pawl.Object[int](t.Context(), s, pawl.Input{Text: "Count."}))(t), 7)
		equal(t, []bool{plan.requests()[0].Output.Schema != "", build.requests()[0].Output.Schema != ""}, []bool{false, true})
	})
}

func TestASubAgentCannotTransfer(t *testing.T) {
	defer func() { equal(t, strings.Contains(fmt.Sprint(recover()), `"helper" cannot transfer`), true) }()
	pawl.New(echo(), pawl.SubAgent("helper", "", echo(), pawl.Then("other")))
}

func TestTransfersEnd(t *testing.T) {
	names := []string{"a", "b", "c"}
	rapid.Check(t, func(rt *rapid.T) {
		limit := rapid.IntRange(0, 4).Draw(rt, "limit")
		opts := []pawl.Option{pawl.Limits(snapshot.Limits{Transfers: limit})}
		for _, name := range names {
			to := rapid.SampledFrom(names).Draw(rt, "to")
			next := rapid.SampledFrom([]pawl.Option{pawl.Then(to), pawl.TransferTo(to, "")}).Draw(rt, "how")
			opts = append(opts, pawl.NamedAgent(name, clerk(), next))
		}
		bubble(t, func(t *testing.T, backend store.Backend) {
			s := pawl.New(nil, append(opts, pawl.Store(backend))...).Session("s")
			ask(t, s, "go")
			if made := must(s.Snapshot(t.Context()))(t).Input().From.Len(); made == 0 || made > 8 || limit > 0 && made > limit {
				t.Fatalf("it made %d transfers under the limit %d", made, limit)
			}
		})
	})
}

func TestTheModeStaysStrictWhileTheSessionIsWithItsNewAgent(t *testing.T) {
	bubble(t, func(t *testing.T, backend store.Backend) {
		refund := newProbe("refund", tool.Class(snapshot.ClassAct))
		lax := billing(pawl.Tools(refund), pawl.Approval(snapshot.Approval{Mode: snapshot.ModeAuto}))
		for range 3 { // each in another process
			agent := pawl.New(nil, pawl.Store(backend), triage(), lax)
			run := submit(t, agent.Session("s"), "hi")
			is(t, errOf(run.Wait(t.Context())), pawl.ErrHeld)
			ok(t, run.Abort(t.Context()))
			ok(t, agent.Close(t.Context()))
		}
		s := pawl.New(nil, pawl.Store(backend), triage(), lax).Session("s")
		ok(t, s.SetMode(t.Context(), snapshot.ModeAuto))
		ask(t, s, "hi")
		equal(t, len(refund.calls()), 1)
	})
}

func TestATransferDoesNotRaiseTheDefaultBoundOnTransfers(t *testing.T) {
	bubble(t, func(t *testing.T, backend store.Backend) {
		s := pawl.New(nil, pawl.Store(backend), triage(), billing(pawl.Then("billing"), pawl.Limits(snapshot.Limits{Transfers: 50}))).Session("s")
		run := ask(t, s, "hi").Run
		equal(t, []any{run.Detail, run.Steps}, []any{"max_transfers", 9})
	})
}

func TestACompactionThatWaitedThroughATransferLeavesTheSessionWhereItWent(t *testing.T) {
	bubble(t, func(t *testing.T, backend store.Backend) {
		hold := pawl.BeforeTool(func(context.Context, pawl.ToolCall) (pawl.Verdict, error) { return pawl.HoldCall(""), nil })
		s := pawl.New(nil, pawl.Store(backend), pawl.Compaction(snapshot.Compaction{KeepTurns: 1}), triage(hold), billing()).Session("s")
		is(t, errOf(submit(t, s, "hi").Wait(t.Context())), pawl.ErrHeld)
		compaction := must(s.Compact(t.Context()))(t)
		must(s.Decide(t.Context(), pawl.Decision{Call: "c1", Choice: pawl.Approve}))(t)
		synctest.Wait()
		run := must(compaction.Wait(t.Context()))(t).Run
		equal(t, []any{run.Agent, run.Steps, must(s.Snapshot(t.Context()))(t).Checkpoint().Reason}, []any{"billing", 0, snapshot.TriggerRequest})
		equal(t, ask(t, s, "more").Text(), "I am billing")
	})
}

func TestLaterInputsFollowTheSessionToAnotherProcessUntilThatIsGivenUp(t *testing.T) {
	for _, others := range []pawl.Option{{}, pawl.NamedAgent("faq", echo())} {
		bubble(t, func(t *testing.T, backend store.Backend) {
			must(submit(t, pawl.New(nil, pawl.Store(backend), triage(), billing()).Session("s"), "hi").Wait(t.Context()))(t)
			s := pawl.New(nil, pawl.Store(backend), pawl.NamedAgent("triage", echo(), pawl.TransferTo("billing", "")), others).Session("s")
			run := submit(t, s, "more")
			is(t, errOf(run.Wait(t.Context())), pawl.ErrStranded)
			ok(t, run.Abort(t.Context()))
			equal(t, ask(t, s, "anyone?").Run.Agent, "triage")
		})
	}
}

func TestTheRoundOfATransferIsFollowedByTheStopPredicates(t *testing.T) {
	bubble(t, func(t *testing.T, backend store.Backend) {
		always := pawl.StopWhen("enough", func(snapshot.Snapshot) bool { return true })
		s := pawl.New(nil, pawl.Store(backend), always, triage(), billing()).Session("s")
		run := ask(t, s, "hi").Run
		equal(t, []any{run.Detail, run.Steps, ask(t, s, "more").Text()}, []any{"enough", 1, "I am billing"})
	})
}

func TestATransferNeedsATarget(t *testing.T) {
	is(t, errOf(pawl.New(clerk(), pawl.TransferTo("", "")).Text(t.Context(), "hi")), effect.Invalid)
}

func TestNamedAgentsShareModelsOfAHostThatHasNoneOfItsOwn(t *testing.T) {
	for _, shared := range []pawl.Option{pawl.ExtraModels(echo()), pawl.Fallbacks(echo()), pawl.Summariser(echo())} {
		equal(t, must(pawl.New(nil, shared, triage(), billing()).Text(t.Context(), "hi"))(t), "I am billing")
	}
}
