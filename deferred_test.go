package pawl_test

import (
	"context"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/dispatch"
	"github.com/pawl/pawl/driver/script"
	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store"
	"github.com/pawl/pawl/tool"
)

const searchRefund = `search_tools {"query": "refunds"}`

func offered(t testing.TB, s *pawl.Session) string { return ask(t, s, "Which tools?").Text() }

func TestADeferredToolRunsOnlyOnceItIsLoaded(t *testing.T) {
	bubble(t, func(t *testing.T, backend store.Backend) {
		refund, hooked := newProbe("refund", tool.Class(snapshot.ClassAct)), 0
		agent := pawl.New(caller(), pawl.Store(backend), pawl.DeferTools(refund, newProbe("lookup")),
			pawl.BeforeTool(func(_ context.Context, req dispatch.Request) (v signal.Verdict, _ error) {
				if req.Tool.Name == "refund" {
					hooked, v.Input = hooked+1, `{"cents":5}`
				}
				return v, nil
			}))
		s := agent.Session("s")
		events := record(t, s)
		equal(t, offered(t, s), "search_tools")
		says(t, s, `refund {}`, "use search_tools")
		says(t, s, `search_tools {"query": "weather"}`, "No tool matches")
		unloaded := must(s.Snapshot(t.Context()))(t).Session().Head
		says(t, s, searchRefund, "- refund")
		equal(t, offered(t, s), "search_tools refund")
		equal(t, offered(t, agent.Session("other")), "search_tools")

		run := submit(t, s, `refund {"cents": 500}`)
		synctest.Wait()
		equal(t, len(refund.calls()), 0)
		equal(t, len(collect(t, agent.Stranded(t.Context()))), 0)
		must(s.Decide(t.Context(), pawl.Decision{Call: "c4", Choice: signal.Approve}))(t)
		equal(t, must(run.Wait(t.Context()))(t).Text(), "done")
		equal(t, refund.calls(), []string{`{"cents":5}`})
		equal(t, hooked, 1)
		equal(t, strings.Contains(strings.Join(events(), " "), "compacted"), false)

		// A fork or a branch has what was loaded on it.
		ok(t, s.Fork(t.Context(), "", agent.Session("fork")))
		equal(t, offered(t, agent.Session("fork")), "search_tools refund")
		ok(t, s.Branch(t.Context(), unloaded))
		equal(t, offered(t, s), "search_tools")
	})
}

func TestAForkHasAllThatSearchesLoadedAtOneInstant(t *testing.T) {
	bubble(t, func(t *testing.T, backend store.Backend) {
		var tools []tool.Tool
		var searches script.Reply
		for _, name := range strings.Fields("one two three four five six seven eight") {
			tools = append(tools, newProbe(name))
			searches.Calls = append(searches.Calls, script.Use("search_tools", `{"query": "`+name+`"}`).Calls...)
		}
		agent := pawl.New(script.New(searches, script.Say("Found.")), pawl.Store(backend), pawl.DeferTools(tools...))
		s, fork := agent.Session("s"), agent.Session("fork")
		ask(t, s, "Search")
		ok(t, s.Fork(t.Context(), "", fork))
		equal(t, must(fork.Snapshot(t.Context()))(t).Checkpoint().Loaded.Tools.Len(), len(tools))
	})
}

func TestADeployThatChangesALoadedTool(t *testing.T) {
	bubble(t, func(t *testing.T, backend store.Backend) {
		deploy := func(tools ...tool.Tool) *pawl.Agent {
			agent := pawl.New(caller(), pawl.Store(backend), pawl.DeferTools(tools...))
			t.Cleanup(func() { ok(t, agent.Close(context.Background())) })
			return agent
		}
		old, lookup := newProbe("refund", tool.Class(snapshot.ClassAct)), newProbe("lookup")
		says(t, deploy(old, lookup).Session("s"), searchRefund, "- refund")
		s := deploy(lookup, old).Session("s") // the order is no change
		submit(t, s, `refund {}`)
		synctest.Wait()

		changed := newProbe("refund", tool.Class(snapshot.ClassEdit))
		agent := deploy(changed, lookup)
		stranded := collect(t, agent.Stranded(t.Context()))
		equal(t, len(stranded), 1)
		equal(t, stranded[0].Reason, "the tool has changed since the call was made")
		s = agent.Session("s")
		run := must(s.Decide(t.Context(), pawl.Decision{Call: "c2", Choice: signal.Approve}))(t)
		equal(t, must(run.Wait(t.Context()))(t).Text(), "Not run: the tool has changed since the call was made.")
		equal(t, len(old.calls())+len(changed.calls()), 0)

		equal(t, offered(t, s), "search_tools")
		says(t, s, searchRefund, "- refund")
		equal(t, must(s.Snapshot(t.Context()))(t).Checkpoint().Loaded.Tools.Slice(), []snapshot.Tool{changed.Describe()})
	})
}

func TestWhatOneAgentLoadedIsNotAnothers(t *testing.T) {
	bubble(t, func(t *testing.T, backend store.Backend) {
		refund := newProbe("refund")
		triage := script.New(script.Use("search_tools", `{"query": "refund"}`), script.Use("transfer_to_billing", `{}`))
		billing := caller()
		billing.Name = "billing"
		s := pawl.New(triage, pawl.Store(backend), pawl.Name("triage"), pawl.DeferTools(refund),
			pawl.TransferTo("billing", ""), pawl.NamedAgent("billing", billing),
			pawl.SubAgent("helper", "", caller(), pawl.DeferTools(newProbe("lookup")))).Session("s")
		equal(t, ask(t, s, "Hello").Run.Agent, "billing")
		says(t, s, `refund {}`, "use search_tools")
		equal(t, len(refund.calls()), 0)
		says(t, s, `helper {"task": "search_tools {\"query\": \"lookup\"}"}`, "- lookup")
		says(t, s, `lookup {}`, "use search_tools")
	})
}

func TestADeferredToolNeedsANameOfItsOwn(t *testing.T) {
	for name, opts := range map[string][]pawl.Option{
		"refund":       {pawl.Tools(newProbe("refund")), pawl.DeferTools(newProbe("refund"))},
		"lookup":       {pawl.DeferTools(newProbe("lookup"), newProbe("lookup"))},
		"search_tools": {pawl.DeferTools(newProbe("search_tools"))},
	} {
		_, err := pawl.New(caller(), opts...).NewSession().Submit(t.Context(), pawl.Input{Text: "Hello"})
		is(t, err, effect.Invalid)
		equal(t, strings.Contains(err.Error(), `two tools are named "`+name), true)
	}
}
