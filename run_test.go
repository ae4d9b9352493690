package pawl_test

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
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

func TestAToolLoopRunsToItsEnd(t *testing.T) {
	bubble(t, func(t *testing.T, backend store.Backend) {
		s := pawl.New(echo(), pawl.Store(backend), pawl.Tools(newProbe("look"))).Session("s")
		events := record(t, s)
		result := ask(t, s, "use look")
		equal(t, result.Text(), "re done")
		equal(t, events(), []string{"tool_started", "tool_finished", "> re done", "settled"})
		equal(t, transcript(t, s), []string{"user: use look", "assistant: look{}", "tool: done", "assistant: re done"})

		other := pawl.New(nil, pawl.Store(backend)).Session("s")
		equal(t, must(other.Snapshot(t.Context()))(t), must(s.Snapshot(t.Context()))(t))
		equal(t, must(other.Run(result.Run.ID).Wait(t.Context()))(t), result)
	})
}

func TestBadInputIsRefusedAndStoresNothing(t *testing.T) {
	bubble(t, func(t *testing.T, backend store.Backend) {
		ctx, agent := t.Context(), pawl.New(echo(), pawl.Store(backend))
		for _, id := range []string{"", "../x", "a/b", "@memory", "a\x00", strings.Repeat("x", 129)} {
			is(t, errOf(agent.Session(id).Submit(ctx, pawl.Input{Text: "hi"})), effect.Invalid)
			is(t, errOf(agent.Session(id).Snapshot(ctx)), effect.Invalid)
		}
		s := agent.Session("s")
		is(t, errOf(s.Submit(ctx, pawl.Input{Text: " "})), effect.Invalid)
		is(t, errOf(s.Submit(ctx, pawl.Input{Text: "hi", Busy: "later"})), effect.Invalid)
		is(t, errOf(pawl.New(nil, pawl.Store(backend)).Session("s").Submit(ctx, pawl.Input{Text: "hi"})), effect.Invalid)
		is(t, errOf(s.Resume(ctx)), pawl.ErrNotFound)
		is(t, errOf(s.Run(strings.Repeat("\x00", 999)).Wait(ctx)), pawl.ErrNotFound)
		is(t, s.Run("r").Abort(ctx), effect.Unknown)
		equal(t, len(collect(t, agent.Sessions(ctx, ""))), 0)
	})
}

func TestAbortEndsARunWhoseToolIgnoresIt(t *testing.T) {
	bubble(t, func(t *testing.T, backend store.Backend) {
		slow := newProbe("slow").gated()
		s := pawl.New(echo(), pawl.Store(backend), pawl.Tools(slow)).Session("s")
		run := submit(t, s, "use slow")
		synctest.Wait()
		ok(t, run.Abort(t.Context()))
		is(t, errOf(run.Wait(t.Context())), snapshot.Aborted)
		ask(t, s, "next")

		close(slow.gate)
		synctest.Wait()
		equal(t, must(s.Call(t.Context(), "c1"))(t).Late.Result.Text, "done")
		equal(t, transcript(t, s), []string{"user: use slow", "assistant: slow{}", "tool: <unknown>", "user: next", "assistant: re next"})
	})
}

func TestAHandlerMaySendCommands(t *testing.T) {
	bubble(t, func(t *testing.T, backend store.Backend) {
		s := pawl.New(script.New(script.Say("one two three")), pawl.Store(backend)).Session("s")
		next := make(chan *pawl.Run, 1)
		defer s.Subscribe(func(event effect.Event) {
			switch e := event.(type) {
			case effect.TextDelta:
				if e.Text == "two " && len(next) == 0 {
					ok(t, s.Run(e.Run).Abort(t.Context()))
				}
			case effect.Faulted:
				next <- submit(t, s, "again")
			}
		})()
		submit(t, s, "count")
		synctest.Wait()
		equal(t, transcript(t, s), []string{"user: count", "assistant: one two ", "user: again", "assistant: one two three"})
	})
}

func TestFailuresAreRetriedAndThenFallBack(t *testing.T) {
	bubble(t, func(t *testing.T, backend store.Backend) {
		var tries atomic.Int32
		flaky := &script.Model{Name: "flaky", Answer: func(context.Context, snapshot.Request) (script.Reply, error) {
			if tries.Add(1) == 3 {
				panic("worse")
			}
			return script.Say("half"), snapshot.Failure{Kind: snapshot.FailureTransient, Message: "busy"}
		}}
		s := pawl.New(flaky, pawl.Store(backend), pawl.Fallbacks(echo())).Session("s")
		events := record(t, s)
		ask(t, s, "hi")
		equal(t, events(), []string{"> half", "reply_discarded", "> half", "reply_discarded", "reply_discarded", "> re hi", "settled"})
		equal(t, transcript(t, s), []string{"user: hi", "assistant: re hi"})
	})
}

type endless struct{ *script.Model }

func (endless) Stream(ctx context.Context, _ snapshot.Request, emit func(snapshot.Delta)) (snapshot.Completion, error) {
	for piece := snapshot.Text(strings.Repeat("x", 1<<20)); ctx.Err() == nil; {
		emit(snapshot.Delta{Block: piece})
	}
	return snapshot.Completion{}, ctx.Err()
}

func TestAModelThatNeverStopsIsCutOff(t *testing.T) {
	_, err := pawl.New(endless{echo()}).Text(t.Context(), "go")
	if !errors.Is(err, snapshot.ModelFailed) || !strings.Contains(err.Error(), "longer than") {
		t.Errorf("got %v", err)
	}
}

func TestLimitsEndARun(t *testing.T) {
	for want, limit := range map[string]pawl.Option{
		"max_steps":  pawl.Limits(snapshot.Limits{Steps: 3}),
		"max_tokens": pawl.Limits(snapshot.Limits{Tokens: 50}),
		"tool:look":  pawl.Limits(snapshot.Limits{StopOnTools: snapshot.ListOf("look")}),
		"enough":     pawl.StopWhen("enough", func(s snapshot.Snapshot) bool { return s.Run().Steps == 2 }),
		"broken":     pawl.StopWhen("broken", func(snapshot.Snapshot) bool { panic("oops") }),
	} {
		bubble(t, func(t *testing.T, backend store.Backend) {
			agent := pawl.New(script.New(script.Use("look", "{}")), pawl.Store(backend), pawl.Tools(newProbe("look")), limit)
			equal(t, ask(t, agent.Session("s"), "go").Run.Detail, want)
		})
	}
	bubble(t, func(t *testing.T, backend store.Backend) {
		agent := pawl.New(echo(), pawl.Store(backend), pawl.Limits(snapshot.Limits{Timeout: time.Minute}))
		is(t, errOf(agent.Text(t.Context(), "wait")), snapshot.Timeout)
	})
}

func TestOneCallConveniencesAbortWithTheirContext(t *testing.T) {
	bubble(t, func(t *testing.T, backend store.Backend) {
		agent := pawl.New(echo(), pawl.Store(backend))
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		_, err := agent.Text(ctx, "wait")
		is(t, err, context.DeadlineExceeded)
		is(t, err, snapshot.Timeout)

		slow := script.New(script.Say("a b c"))
		slow.Pace = time.Second
		for range pawl.New(slow, pawl.Store(backend)).StreamText(t.Context(), "hi") {
			break
		}
		equal(t, len(collect(t, agent.Active(t.Context(), ""))), 0)
	})
}

func TestASubmitsContextBoundsOnlyItsAcceptance(t *testing.T) {
	type key struct{}
	bubble(t, func(t *testing.T, backend store.Backend) {
		who := tool.New("who", "", func(ctx context.Context, _ struct{}) ([]any, error) {
			req := tool.Request(ctx)
			elapse(time.Second)
			return []any{req.Namespace, req.Caller.Principal, req.Caller.Attributes.Get("plan"), ctx.Value(key{})}, ctx.Err()
		})
		s := pawl.New(echo(), pawl.Store(backend), pawl.Tools(who)).In("acme").Session("s")
		ctx, cancel := context.WithCancel(context.WithValue(t.Context(), key{}, 7))
		run := must(s.Submit(ctx, pawl.Input{Text: "use who", Principal: "p", Attributes: map[string]string{"plan": "gold"}}))(t)
		cancel()
		equal(t, must(run.Wait(t.Context()))(t).Text(), `re ["acme","p","gold",7]`)
	})
}

func TestStreamYieldsOnlyItsOwnRun(t *testing.T) {
	bubble(t, func(t *testing.T, backend store.Backend) {
		model := echo()
		model.Pace = time.Second
		s := pawl.New(model, pawl.Store(backend)).Session("s")
		submit(t, s, "first")
		var text string
		events := collect(t, s.Stream(t.Context(), pawl.Input{Text: "second"}))
		for _, event := range events {
			if delta, ok := event.(effect.TextDelta); ok {
				text += delta.Text
			}
		}
		equal(t, text+" "+effect.Name(events[len(events)-1]), "re second settled")
	})
}

func TestObjectIsValidatedAndRepaired(t *testing.T) {
	type city struct {
		Name string `json:"name"`
	}
	bubble(t, func(t *testing.T, backend store.Backend) {
		ctx, input := t.Context(), pawl.Input{Text: "a city"}
		session := func(replies ...script.Reply) *pawl.Session {
			return pawl.New(script.New(replies...), pawl.Store(backend)).NewSession()
		}
		s := session(script.Say(`{"name": 1}`), script.Say("```json\n{\"name\": \"Oslo\"}\n```"))
		equal(t, must(pawl.Object[city](ctx, s, input))(t), city{"Oslo"})
		equal(t, must(pawl.Object[[]int](ctx, session(script.Say(`{"value": [1, 2]}`)), input))(t), []int{1, 2})

		s = session(script.Say("Oslo"))
		is(t, errOf(pawl.Object[city](ctx, s, input)), snapshot.ModelFailed)
		equal(t, must(s.Snapshot(ctx))(t).Run().Steps, 3)
		if _, err := pawl.Object[city](ctx, session(script.Reply{Text: `{"na`, Finish: snapshot.FinishLength}), input); err == nil {
			t.Error("a reply that was cut off gave no error")
		}
	})
}

func TestTextThatWasStoppedShortComesWithAnError(t *testing.T) {
	agent := pawl.New(script.New(script.Reply{Text: "Half", Finish: snapshot.FinishLength}), pawl.Option{})
	text, err := agent.Text(t.Context(), "go")
	is(t, err, pawl.ErrIncomplete)
	for piece, last := range agent.StreamText(t.Context(), "go") {
		text, err = text+piece, last
	}
	is(t, err, pawl.ErrIncomplete)
	equal(t, text, "HalfHalf")
}
