package otel_test

import (
	"context"
	"slices"
	"testing"
	"time"

	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/driver/otel"
	"github.com/pawl/pawl/driver/script"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store/inmem"
	"github.com/pawl/pawl/tool"
)

func TestADetachedCallStaysInItsRunsTrace(t *testing.T) {
	for _, traced := range []bool{true, false} {
		c, backend, ctx := collect(), inmem.New(), t.Context()
		open := func() *pawl.Agent {
			model := script.New(script.Use("weather", `{}`), script.Say("Asked."), script.Say("Told."))
			return pawl.New(model, c.option, pawl.Store(backend), pawl.Detach("weather"), weather(sunny, tool.Class(snapshot.ClassAct)))
		}
		if traced {
			ctx = c.request(t, "submit")
		}
		first, second := open(), open()
		run, err := ask(ctx, t, first)
		equal(t, nil, err)
		equal(t, nil, first.Close(t.Context()))
		decide(c.request(t, "decide"), t, second, pawl.Decision{Call: "c1", Choice: pawl.Approve})
		equal(t, nil, second.Close(t.Context()))

		spans := c.GetSpans()
		call := spans[slices.IndexFunc(spans, func(s tracetest.SpanStub) bool { return s.Name == "execute_tool weather" })]
		equal(t, spans[0].SpanContext.TraceID(), call.SpanContext.TraceID())
		got := attributes(call)
		equal(t, []string{"true", run.ID(), "acme"}, []string{got["pawl.call.detached"], got["pawl.run.id"], got["pawl.namespace"]})
		equal(t, true, slices.Contains(c.links(), "execute_tool weather -> decide"))
	}
}

func TestAToolThatWaitsHasNotFailed(t *testing.T) {
	c := collect()
	agent := pawl.New(nil, c.option, weather(func(ctx context.Context) (string, error) {
		return "sunny", tool.Sleep(ctx, "nap", 20*time.Millisecond)
	}, tool.Steps()))
	run, err := agent.Session("s").Invoke(t.Context(), "weather", nil, pawl.Input{})
	equal(t, nil, err)
	_, err = run.Wait(t.Context())
	equal(t, nil, err)
	equal(t, nil, agent.Close(t.Context()))
	var outcomes []string
	for _, span := range c.GetSpans() {
		if equal(t, codes.Unset, span.Status.Code); span.Name == "execute_tool weather" {
			outcomes = append(outcomes, attributes(span)["pawl.call.outcome"])
		}
		equal(t, c.GetSpans()[0].SpanContext.TraceID(), span.SpanContext.TraceID())
	}
	equal(t, []string{"waiting", "success"}, outcomes)
}

func TestADetachedSubAgentIsCountedOnce(t *testing.T) {
	c := collect(otel.PawlMetrics())
	delegating := func(to string, input int64) *script.Model {
		return script.New(costing(script.Use(to, `{"task":"Look"}`), input, 0), costing(script.Say("Done."), 0, 0), costing(script.Say("Told."), 0, 0))
	}
	agent := pawl.New(delegating("clerk", 1), c.option, pawl.Detach("clerk"),
		pawl.SubAgent("clerk", "", delegating("intern", 10), pawl.SubAgent("intern", "", script.New(costing(script.Say("Found."), 100, 0)))))
	_, err := ask(t.Context(), t, agent)
	equal(t, nil, err)
	_, err = agent.In("acme").Session("s1").Outcome("c1").Wait(t.Context())
	equal(t, nil, err)
	equal(t, nil, agent.Close(t.Context()))
	got := c.series(t, "pawl.")
	equal(t, []float64{1, 110, 0}, []float64{got["pawl.tokens input"], got["pawl.tokens clerk input"], got["pawl.runs.ended clerk settled stop"]})
	equal(t, true, slices.Contains(c.paths(), "execute_tool clerk > invoke_agent clerk > execute_tool intern > invoke_agent intern"))
}
