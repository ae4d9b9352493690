package pawl_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/driver"
	"github.com/pawl/pawl/driver/script"
	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store"
	"github.com/pawl/pawl/tool"
)

func TestCallsThatFollowAnOutcomeHaveKeysOfTheirOwn(t *testing.T) {
	bubble(t, func(t *testing.T, backend store.Backend) {
		var keys, prompts notebook
		charge := func(ctx context.Context, _ struct{}) (string, error) {
			keys.add(tool.Request(ctx).Key())
			return "", nil
		}
		tools := pawl.Tools(newProbe("job").gated(), tool.New("charge", "", charge), tool.New("later", "", charge))
		model := &script.Model{Answer: func(_ context.Context, req snapshot.Request) (script.Reply, error) {
			switch text := req.Turns.Last().Text(); {
			case text == "go":
				return script.Use("job", "{}"), nil
			case strings.Contains(text, "to job has ended"):
				return script.Reply{Calls: []script.Call{use("charge"), use("later"), use(`helper{"task":"use charge"}`)}}, nil
			default:
				return script.Say("OK."), nil
			}
		}}
		agent := pawl.New(model, pawl.Store(backend), tools, pawl.Detach("job", "later"), pawl.SubAgent("helper", "", echo(), tools),
			pawl.BeforeTool(func(_ context.Context, c pawl.ToolCall) (pawl.Verdict, error) {
				if c.Call.Name == "job" {
					return pawl.HoldCall(""), nil
				}
				return pawl.Verdict{}, nil
			}),
			pawl.BeforeModel(func(_ context.Context, c *pawl.ModelCall) error {
				prompts.add(c.Prompt)
				return nil
			}))
		for _, namespace := range []string{"acme", "globex", "acme"} {
			s := agent.In(namespace).Session("chat")
			ask(t, s, "go")
			must(decide(t, s, pawl.Decision{Call: "c1", Choice: pawl.Deny}))(t)
			synctest.Wait()
			ok(t, s.Erase(t.Context()))
		}
		equal(t, len(slices.Compact(slices.Sorted(slices.Values(keys.all())))), 9)
		equal(t, slices.Compact(prompts.all()), []string{"go"})
	})
}

func TestAResolverCanSayThatItHasNoSuchAgent(t *testing.T) {
	bubble(t, func(t *testing.T, backend store.Backend) {
		build := func(names ...string) *pawl.Agent {
			synctest.Wait()
			return pawl.New(nil, pawl.Store(backend), pawl.Resolve(func(_ context.Context, id pawl.Identity) (driver.Model, []pawl.Option, error) {
				switch {
				case id.Namespace == "" && id.Agent == "":
					return echo(), []pawl.Option{pawl.Name(names[0])}, nil
				case id.Namespace == "" && slices.Contains(names, id.Agent):
					return echo(), []pawl.Option{pawl.Name(id.Agent)}, nil
				default:
					return nil, nil, fmt.Errorf("%w: %q", pawl.ErrNoAgent, id.Agent)
				}
			}))
		}
		ctx, toBilling := t.Context(), pawl.Input{Text: "hi", Agent: "billing"}
		must(must(build("triage", "billing").Session("s").Submit(ctx, toBilling))(t).Wait(ctx))(t)
		agent := build("triage")
		equal(t, ask(t, agent.Session("s"), "hi").Run.Agent, "triage")
		is(t, errOf(agent.Session("s").Submit(ctx, toBilling)), effect.Invalid)
		is(t, errOf(agent.In("nobody").Session("s").Submit(ctx, pawl.Input{Text: "hi"})), effect.Invalid)
	})
}

func TestAResolverCannotGiveANamedAgent(t *testing.T) {
	agent := pawl.New(nil, pawl.Resolve(func(context.Context, pawl.Identity) (driver.Model, []pawl.Option, error) {
		return echo(), []pawl.Option{pawl.NamedAgent("billing", nil)}, nil
	}))
	defer agent.Close(t.Context())
	contains(t, errOf(agent.Session("s").Submit(t.Context(), pawl.Input{Text: "hi"})), "the resolver gave a NamedAgent")
}

func TestAVariantOfAnAgentKeepsItsNamespace(t *testing.T) {
	variant := pawl.New(nil, pawl.New(echo()).In("acme").Options())
	_, ref := variant.Session("s").Store()
	equal(t, ref, store.Ref{Namespace: "acme", Name: "s"})
}

func TestAHookCannotBeLeftToPickBetweenModelsOfOneName(t *testing.T) {
	model, router := echo(), pawl.BeforeModel(func(context.Context, *pawl.ModelCall) error { return nil })
	pawl.New(model, router, pawl.ExtraModels(model), pawl.Fallbacks(echo()))
	defer func() { contains(t, recover(), `two models named "script"`) }()
	pawl.New(model, router, pawl.ExtraModels(echo()))
}

func TestACompletionThatDoesNotFitLeavesItsStepWaiting(t *testing.T) {
	type review struct {
		Passed bool
		Note   string `json:"note"`
		Next   []review
	}
	bubble(t, func(t *testing.T, backend store.Backend) {
		var token string
		var kinds notebook
		verify := tool.New("verify", "", func(ctx context.Context, _ struct{}) (review, error) {
			return tool.Await[review](ctx, "review", func(_ context.Context, secret string) error {
				token = secret
				return nil
			})
		}, tool.Steps())
		agent := pawl.New(echo(), pawl.Store(backend), pawl.Tools(verify), pawl.BeforeInput(func(_ context.Context, m *pawl.InputTurn) error {
			kinds.add(m.Kind)
			m.Text = strings.ReplaceAll(m.Text, "555", "[phone]")
			return nil
		}))
		run := submit(t, agent.Session("s"), "use verify")
		synctest.Wait()
		for result, want := range map[string]string{
			`{"Passed":"yes"}`: "does not fit step c1:review", `{"passed":1}`: "does not fit", `[]`: "does not fit", `{"created":555}`: "hook has rewritten it",
		} {
			err := agent.Complete(t.Context(), pawl.Completion{Token: token, Result: result})
			is(t, err, effect.Invalid)
			contains(t, err, want)
			t.Log(err)
		}
		ok(t, agent.Complete(t.Context(), pawl.Completion{Token: token, Result: `{"passed":true,"Next":null,"created":1}`}))
		contains(t, must(run.Wait(t.Context()))(t).Text(), `"Passed":true`)
		equal(t, slices.Compact(kinds.all()), []string{"message", "result"})
	})
}

func TestADecisionOnAStepIsExplainedAndAPanicRefusesIt(t *testing.T) {
	bubble(t, func(t *testing.T, backend store.Backend) {
		sign := tool.New("ship", "", func(ctx context.Context, _ struct{}) (string, error) { return "", tool.Approval(ctx, "sign", "") }, tool.Steps())
		s := pawl.New(echo(), pawl.Name("shop"), pawl.Store(backend), pawl.Tools(sign),
			pawl.MayDecide(func(_ context.Context, p pawl.Pending, _ pawl.Decision) error { panic("no rule for " + p.Agent) })).Session("s")
		hold(t, s, "use ship")
		contains(t, errOf(s.Decide(t.Context(), approveC1)), "but its step c1:sign is")
		_, err := s.Decide(t.Context(), pawl.Decision{Call: "c1:sign", Choice: pawl.Approve})
		is(t, err, effect.Forbidden)
		contains(t, err, "no rule for shop")
	})
}

func TestATransferToAnAgentWithNoModelWaitsForABuildThatHasOne(t *testing.T) {
	bubble(t, func(t *testing.T, backend store.Backend) {
		agent := pawl.New(nil, pawl.Store(backend), pawl.NamedAgent("triage", echo(), pawl.TransferTo("billing", "")), pawl.NamedAgent("billing", nil))
		contains(t, errOf(submit(t, agent.Session("s"), "use transfer_to_billing").Wait(t.Context())), `the agent "billing" has no model`)
		synctest.Wait()
		equal(t, must(resume(t, pawl.New(echo(), pawl.Store(backend), pawl.Name("billing")).Session("s")))(t).Run.Agent, "billing")
	})
}
