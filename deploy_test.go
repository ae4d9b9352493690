package pawl_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/dispatch"
	"github.com/pawl/pawl/driver/script"
	"github.com/pawl/pawl/internal/journaltest"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store"
	"github.com/pawl/pawl/tool"
)

// A notebook is a list that many goroutines add to.
type notebook struct {
	mu    sync.Mutex
	lines []string
}

func (n *notebook) add(words ...string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.lines = append(n.lines, strings.Join(words, " "))
}

func (n *notebook) all() []string {
	n.mu.Lock()
	defer n.mu.Unlock()
	return slices.Clone(n.lines)
}

// hook returns a hook that judges calls by their arguments, and passes those to helpers.
func hook(judge func(input string) signal.Verdict) pawl.Option {
	return pawl.BeforeTool(func(_ context.Context, req dispatch.Request) (signal.Verdict, error) {
		if req.Call.Name == "helper" {
			return signal.Verdict{}, nil
		}
		return judge(req.Call.Input), nil
	})
}

func always(v signal.Verdict) pawl.Option { return hook(func(string) signal.Verdict { return v }) }

var deny = signal.Verdict{Action: signal.ActionDeny}

// serveFor has an agent serve for a while.
func serveFor(t *testing.T, agent *pawl.Agent, d time.Duration) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), d)
	defer cancel()
	is(t, agent.Serve(ctx), context.DeadlineExceeded)
}

func resume(t testing.TB, s *pawl.Session) (pawl.Result, error) {
	t.Helper()
	return must(s.Resume(t.Context()))(t).Wait(t.Context())
}

// dump returns all that is stored of the default namespace's sessions.
func dump(t *testing.T, backend store.Backend) (all []string) {
	t.Helper()
	for _, o := range collect(t, pawl.New(nil, pawl.Store(backend)).Sessions(t.Context(), "")) {
		all = append(all, journaltest.Dump(t, backend, store.Ref{Name: o.Session.ID}))
	}
	return all
}

func contains(t testing.TB, got any, want string) {
	t.Helper()
	if !strings.Contains(fmt.Sprint(got), want) {
		t.Fatalf("got %q, want it to say %q", fmt.Sprint(got), want)
	}
}

func TestTodaysHooksSeeEveryCallOfEarlierRunsAndInputs(t *testing.T) {
	atEachDepth(t, func(t *testing.T, backend store.Backend, depth int) {
		ctx, k, look := t.Context(), newTill(backend), newProbe("look")
		open := func(opts ...pawl.Option) *pawl.Session {
			opts = slices.Clip(append(opts, pawl.Tools(look)))
			return k.open(opts, opts...).Session("s")
		}
		s := open()
		hold(t, s, nested(depth, round{use("pay")}, round{use("look")}))
		queued := submit(t, s, nested(depth, round{use("look")}))

		var seen notebook
		s = open(hook(func(string) signal.Verdict {
			seen.add("call")
			return deny
		}))
		must(decide(t, s, pawl.Decision{Call: at(depth, "c1"), Choice: pawl.Approve}))(t)
		must(s.Run(queued.ID()).Wait(ctx))(t)
		equal(t, len(seen.all()), 3)

		again := pawl.Revision{Run: queued.ID()}
		if _, err := s.Revise(ctx, again); depth > 0 { // the sub-agent was called
			again.Confirm = rejection(t, err).Digest
			must(s.Revise(ctx, again))(t)
		}
		synctest.Wait()
		equal(t, len(seen.all()), 4)
		equal(t, len(k.pay.calls())+len(look.calls()), 0)
	})
}

func TestTodaysStopPredicateEndsAnEarlierRun(t *testing.T) {
	bubble(t, func(t *testing.T, backend store.Backend) {
		k := newTill(backend)
		hold(t, k.session(), plan(round{use("pay")}, round{use("pay")}))
		result := must(decide(t, k.session(pawl.StopWhen("closed", func(snapshot.Snapshot) bool { return true })), approveC1))(t)
		equal(t, result.Run.Detail, "closed")
	})
}

func TestAHookIsAskedOnceInAProcessAndRewritesOnce(t *testing.T) {
	for restart, asked := range map[bool][]string{false: {`{"n":1}`}, true: {`{"n":1}`, `{"n":10}`}} {
		bubble(t, func(t *testing.T, backend store.Backend) {
			var seen notebook
			k, tenfold := newTill(backend), hook(func(input string) signal.Verdict {
				seen.add(input)
				return signal.Verdict{Action: signal.ActionHold, Input: strings.Replace(input, "}", "0}", 1)}
			})
			s := k.session(tenfold)
			equal(t, hold(t, s, plan(round{use(`pay{"n":1}`)}))[0].Input, `{"n":10}`)
			if restart {
				s = k.session(tenfold)
			}
			must(decide(t, s, approveC1))(t)
			equal(t, k.pay.calls(), []string{`{"n":10}`})
			equal(t, seen.all(), asked)
		})
	}
}

func TestAnApprovedCallAfterADeploy(t *testing.T) {
	// The model may not name the account, which the hook adds.
	stamp := hook(func(input string) signal.Verdict {
		if strings.Contains(input, "account") {
			return deny
		}
		return signal.Verdict{Input: strings.Replace(input, "}", `,"account":7}`, 1)}
	})
	large := hook(func(input string) signal.Verdict {
		if strings.Contains(input, "500") {
			return deny
		}
		return signal.Verdict{}
	})
	for name, c := range map[string]struct {
		was, today []pawl.Option
		ran        []string
	}{
		"a hook that refuses its own rewrite": {[]pawl.Option{stamp}, []pawl.Option{stamp}, []string{`{"n":500,"account":7}`}},
		"and a new one that denies it":        {[]pawl.Option{stamp}, []pawl.Option{stamp, large}, nil},
		"a rewrite that would hide it":        {nil, []pawl.Option{always(signal.Verdict{Input: `{"n":5}`}), large}, nil},
		"a new hook that holds":               {nil, []pawl.Option{always(signal.Verdict{Action: signal.ActionHold})}, []string{`{"n":500}`}},
		"a new hook that panics":              {nil, []pawl.Option{hook(func(string) signal.Verdict { panic("oops") })}, nil},
	} {
		t.Run(name, func(t *testing.T) {
			bubble(t, func(t *testing.T, backend store.Backend) {
				k := newTill(backend)
				hold(t, k.session(c.was...), plan(round{use(`pay{"n":500}`)}))
				must(decide(t, k.session(c.today...), approveC1))(t)
				equal(t, k.pay.calls(), c.ran)
			})
		})
	}
}

func TestArgumentsThatNearlyFitAreShownAsRepaired(t *testing.T) {
	type tagged struct {
		Tags []string `json:"tags"`
	}
	const sloppy, repaired = `tag{"tags":"[\"x\"]"}`, `{"tags":["x"]}`
	for _, where := range []string{"before", "approver", "after"} {
		bubble(t, func(t *testing.T, backend store.Backend) {
			var seen notebook
			class, watch := snapshot.ClassFree, hook(func(input string) signal.Verdict {
				seen.add(input)
				return signal.Verdict{}
			})
			switch where {
			case "approver":
				class, watch = snapshot.ClassAct, pawl.MayDecide(func(_ context.Context, p pawl.Pending, _ pawl.Decision) error {
					seen.add(p.Call.Input)
					return nil
				})
			case "after":
				watch = pawl.AfterTool(func(_ context.Context, req dispatch.Request, r snapshot.Result) snapshot.Result {
					seen.add(req.Call.Input)
					return r
				})
			}
			tag := tool.New("tag", "", func(_ context.Context, in tagged) ([]string, error) { return in.Tags, nil }, tool.Class(class))
			s := pawl.New(planner("model"), pawl.Store(backend), pawl.Tools(tag), watch).Session("s")
			if result, err := submit(t, s, plan(round{use(sloppy)})).Wait(t.Context()); errors.Is(err, pawl.ErrHeld) {
				equal(t, result.Pending[0].Input, repaired)
				must(decide(t, s, approveC1))(t)
			}
			equal(t, append(seen.all(), transcript(t, s)[2], where), []string{repaired, `tool: ["x"]`, where})
		})
	}
}

func TestARegenerationRunsOnTodaysModelsIfOneIsGone(t *testing.T) {
	broken := &script.Model{Name: "broken", Answer: func(context.Context, snapshot.Request) (script.Reply, error) {
		return script.Reply{}, errors.New("no")
	}}
	for name, build := range map[string]func(store.Backend, string) *pawl.Agent{
		"the main one": func(backend store.Backend, model string) *pawl.Agent {
			return pawl.New(planner(model), pawl.Store(backend))
		},
		"a fallback": func(backend store.Backend, model string) *pawl.Agent {
			return pawl.New(broken, pawl.Store(backend), pawl.Fallbacks(planner(model)))
		},
	} {
		t.Run(name, func(t *testing.T) {
			bubble(t, func(t *testing.T, backend store.Backend) {
				first := ask(t, build(backend, "old").Session("s"), "hi")
				run := must(build(backend, "new").Session("s").Revise(t.Context(), pawl.Revision{Run: first.Run.ID}))(t)
				equal(t, must(run.Wait(t.Context()))(t).Text(), "new")
			})
		})
	}
}

func TestModelsOfOneNameAreToldApart(t *testing.T) {
	bubble(t, func(t *testing.T, backend store.Backend) {
		var asked notebook
		host := func(url string, err error) *script.Model {
			return &script.Model{Name: "same", Answer: func(context.Context, snapshot.Request) (script.Reply, error) {
				asked.add(url)
				return script.Say("Fine."), err
			}}
		}
		down := errors.New("down")
		s := pawl.New(host("primary", down), pawl.Store(backend), pawl.Fallbacks(host("second", down), host("third", nil)),
			pawl.Summariser(host("summariser", nil)), pawl.Compaction(snapshot.Compaction{KeepTurns: 1})).Session("s")
		ask(t, s, "one")
		ask(t, s, "two")
		must(must(s.Compact(t.Context()))(t).Wait(t.Context()))(t)
		equal(t, asked.all(), []string{"primary", "second", "third", "primary", "second", "third", "summariser"})
	})
}

func TestFormerNamesStrandNothing(t *testing.T) {
	bubble(t, func(t *testing.T, backend store.Backend) {
		ctx := t.Context()
		old := pawl.New(planner("model-1"), pawl.Store(backend), pawl.Name("billing"), pawl.Tools(newPay()))
		hold(t, old.Session("s"), plan(round{use("pay")}, round{use("pay")}))

		var seen notebook
		model, charge := planner("model-2"), newProbe("charge", tool.Class(snapshot.ClassAct))
		opts := []pawl.Option{
			pawl.Store(backend), pawl.Name("payments"), pawl.Tools(charge),
			pawl.BeforeTool(func(_ context.Context, req dispatch.Request) (signal.Verdict, error) {
				seen.add("hook", req.Call.Name)
				return signal.Verdict{}, nil
			}),
			pawl.MayDecide(func(_ context.Context, p pawl.Pending, _ pawl.Decision) error {
				seen.add("decide", p.Call.Name)
				return nil
			}),
		}
		for _, step := range []struct {
			why   string
			mends pawl.Option
		}{
			{`belongs to the agent "billing"`, pawl.Name("payments", "billing")},
			{`needs the model "model-1"`, pawl.FormerModel("model-1", model)},
			{"no longer available", pawl.FormerTool("pay", "charge")},
		} {
			agent := pawl.New(model, opts...)
			contains(t, collect(t, agent.Stranded(ctx)), step.why)
			contains(t, collect(t, agent.Pending(ctx, ""))[0].Blocked, step.why)
			opts = append(opts, step.mends)
		}
		today := pawl.New(model, opts...)
		equal(t, collect(t, today.Stranded(ctx)), nil)
		equal(t, collect(t, today.Pending(ctx, ""))[0].Blocked, "")
		equal(t, must(decide(t, today.Session("s"), loosen("c1", "ann")))(t).Text(), "model-2")
		equal(t, len(charge.calls()), 2)
		equal(t, seen.all(), []string{"decide charge", "hook charge", "hook charge", "decide charge"})
	})
}

func TestAChangedToolRunsOnlyIfItKeepsApprovalsAndTheArgumentsFit(t *testing.T) {
	act, wider := tool.Class(snapshot.ClassAct), tool.Schema(`{"type": "object"}`)
	for name, c := range map[string]struct {
		today   []tool.Option
		blocked string
	}{
		"unchanged":     {[]tool.Option{act}, ""},
		"a new schema":  {[]tool.Option{act, wider}, "has changed"},
		"kept":          {[]tool.Option{act, wider, tool.KeepsApprovals()}, ""},
		"no longer fit": {[]tool.Option{act, tool.Schema(`{"type": "object", "maxProperties": 0}`), tool.KeepsApprovals()}, "no longer fit"},
		"a new class":   {[]tool.Option{tool.Class(snapshot.ClassEdit), tool.KeepsApprovals()}, "has changed"},
	} {
		t.Run(name, func(t *testing.T) {
			atEachDepth(t, func(t *testing.T, backend store.Backend, depth int) {
				ctx, k, id := t.Context(), newTill(backend), at(depth, "c1")
				run := hold(t, k.session(), nested(depth, round{use(`pay{"n":1}`)}))[0].Run
				k.pay = newProbe("pay", c.today...)
				agent, before := k.open(nil), dump(t, backend)
				blocked, stranded := collect(t, agent.Pending(ctx, ""))[0].Blocked, collect(t, agent.Stranded(ctx))
				equal(t, dump(t, backend), before)
				must(decide(t, agent.Session("s"), pawl.Decision{Call: id, Choice: pawl.Approve}))(t)
				if c.blocked == "" {
					equal(t, []any{blocked, len(stranded), len(k.pay.calls())}, []any{"", 0, 1})
					return
				}
				contains(t, blocked, c.blocked)
				equal(t, stranded, []pawl.Stranded{{Session: "s", Run: run, Call: id, Reason: blocked}})
				equal(t, len(k.pay.calls()), 0)
			})
		})
	}
}

func TestACallIsBlockedIfItsSubAgentHasChanged(t *testing.T) {
	tools := pawl.Tools(newPay(), tool.AskUser())
	for why, today := range map[string]pawl.Option{
		"no longer available":     {},
		`needs the model "model"`: pawl.SubAgent("helper", "", planner("another"), tools),
	} {
		for _, call := range []string{"pay", `ask_user{"question":"Which?"}`} {
			bubble(t, func(t *testing.T, backend store.Backend) {
				open := func(helper pawl.Option) *pawl.Agent {
					return pawl.New(planner("top"), pawl.Store(backend), pawl.Name("a"), helper)
				}
				hold(t, open(helpers(tools)).Session("s"), nested(1, round{use(call)}))
				contains(t, collect(t, open(today).Pending(t.Context(), ""))[0].Blocked, why)
				contains(t, collect(t, open(today).Stranded(t.Context())), why)
			})
		}
	}
}

func TestServePassesByAnUnnamedRunWhoseToolsItLacks(t *testing.T) {
	atEachDepth(t, func(t *testing.T, backend store.Backend, depth int) {
		ctx, k := t.Context(), newTill(backend)
		hold(t, k.session(), nested(depth, round{use("pay")}))
		must(pawl.New(nil, pawl.Store(backend)).Session("s").Decide(ctx, pawl.Decision{Call: at(depth, "c1"), Choice: pawl.Approve}))(t)

		before, other := dump(t, backend), pawl.New(planner("model"), pawl.Store(backend), helpers())
		serveFor(t, other, time.Minute)
		contains(t, collect(t, other.Stranded(ctx)), `needs the tool "pay"`)
		equal(t, dump(t, backend), before)

		serveFor(t, k.open(nil), 5*time.Second)
		equal(t, k.counts(), []int{1, 0})
		equal(t, collect(t, other.Active(ctx, "")), nil)
	})
}
