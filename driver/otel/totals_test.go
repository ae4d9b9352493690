package otel_test

import (
	"context"
	"strings"
	"testing"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/driver/otel"
	"github.com/pawl/pawl/driver/script"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store/inmem"
	"github.com/pawl/pawl/tool"
)

// series returns the series of the metrics with a prefix, by their names and the
// values of their labels. A histogram gives its count.
func (c collector) series(t *testing.T, prefix string) map[string]float64 {
	var data metricdata.ResourceMetrics
	equal(t, nil, c.metrics.Collect(t.Context(), &data))
	series := map[string]float64{}
	for _, m := range data.ScopeMetrics[0].Metrics {
		put := func(labels attribute.Set, value float64) {
			name := m.Name
			for _, label := range labels.ToSlice() {
				name += " " + label.Value.String()
			}
			if strings.HasPrefix(name, prefix) {
				series[name] = value
			}
		}
		switch d := m.Data.(type) {
		case metricdata.Sum[int64]:
			for _, p := range d.DataPoints {
				put(p.Attributes, float64(p.Value))
			}
		case metricdata.Sum[float64]:
			for _, p := range d.DataPoints {
				put(p.Attributes, p.Value)
			}
		case metricdata.Gauge[int64]:
			for _, p := range d.DataPoints {
				put(p.Attributes, float64(p.Value))
			}
		case metricdata.Gauge[float64]:
			for _, p := range d.DataPoints {
				put(p.Attributes, p.Value)
			}
		case metricdata.Histogram[float64]:
			for _, p := range d.DataPoints {
				put(p.Attributes, float64(p.Count))
			}
		}
	}
	return series
}

func TestTotalsCountASubAgentOnceThroughAnApproval(t *testing.T) {
	c, backend := collect(otel.PawlMetrics()), inmem.New()
	paid := func(reply script.Reply) script.Reply {
		reply.Usage.Cost, reply.Usage.Currency = snapshot.Figure{Value: 250_000_000, Provenance: snapshot.Reported}, "USD"
		return costing(reply, 100, 10)
	}
	lead := func() *pawl.Agent {
		return pawl.New(script.New(paid(script.Use("helper", `{"task": "Help."}`)), paid(script.Say("Done."))), c.option, pawl.Name("lead"), pawl.Store(backend),
			pawl.SubAgent("helper", "Helps.", script.New(paid(script.Use("weather", `{}`)), paid(script.Say("Sun."))), weather(sunny, tool.Class(snapshot.ClassAct))))
	}
	hold(t.Context(), t, lead())
	equal(t, map[string]float64{"pawl.held.runs": 1}, watch(t, lead()).series(t, "pawl.held.runs"))
	decide(t.Context(), t, lead(), pawl.Decision{Call: "c1.c1", Choice: pawl.Approve})

	got := c.series(t, "pawl.")
	equal(t, true, got["pawl.commit.duration"] >= 8)
	delete(got, "pawl.commit.duration")
	equal(t, map[string]float64{
		"pawl.tokens lead input": 400, "pawl.tokens lead output": 40, "pawl.cost lead USD": 1, "pawl.runs.ended lead settled stop": 1,
	}, got)
}

func TestTotalsGrowWhileARunGoesOn(t *testing.T) {
	c, second := collect(otel.PawlMetrics()), collect()
	var during []map[string]float64
	look := weather(func(context.Context) (string, error) {
		during = append(during, c.series(t, "pawl.tokens"), second.series(t, "pawl.tokens"))
		return "Sun.", nil
	}, tool.Class(snapshot.ClassAct))
	observer := otel.New(otel.PawlMetrics(), otel.MeterProvider(second.meters))
	model := script.New(costing(script.Use("weather", `{}`), 100, 10), costing(script.Say("Done."), 200, 20))
	_, err := pawl.New(model, look, pawl.Approval(snapshot.Approval{Mode: snapshot.ModeAuto}), c.option, pawl.AddObserver(observer)).Text(t.Context(), "Hi.")
	equal(t, nil, err)
	half := map[string]float64{"pawl.tokens input": 100, "pawl.tokens output": 10}
	equal(t, []map[string]float64{half, half}, during)
	equal(t, map[string]float64{"pawl.tokens input": 300, "pawl.tokens output": 30}, c.series(t, "pawl.tokens"))
}

func TestATransferBeginsASpanAndCountsNothingTwice(t *testing.T) {
	c := collect(otel.PawlMetrics())
	says := func(name string, reply script.Reply, tokens int64) *script.Model {
		model := script.New(costing(reply, tokens, tokens))
		model.Name = "vendor:" + name
		return model
	}
	agent := pawl.New(says("small", script.Use("transfer_to_billing", `{}`), 1), c.option, pawl.Name("triage"), pawl.TransferTo("billing", "Bills."),
		pawl.NamedAgent("billing", says("large", script.Say("Paid."), 10), pawl.Then("review")),
		pawl.NamedAgent("review", says("careful", script.Say("Fine."), 100)))
	_, err := agent.Text(t.Context(), "Hi.")
	equal(t, nil, err)
	equal(t, nil, agent.Close(t.Context()))

	var stretches []string
	for _, span := range c.GetSpans() {
		equal(t, c.GetSpans()[0].SpanContext.TraceID(), span.SpanContext.TraceID())
		if a := attributes(span); a["gen_ai.operation.name"] == "invoke_agent" {
			stretches = append(stretches, strings.Join([]string{span.Name, a["gen_ai.provider.name"], a["gen_ai.request.model"], a["gen_ai.usage.input_tokens"]}, " "))
		}
	}
	equal(t, []string{"invoke_agent triage vendor small 1", "invoke_agent billing vendor large 10", "invoke_agent review vendor careful 100"}, stretches)
	equal(t, map[string]float64{
		"pawl.tokens triage input": 1, "pawl.tokens billing input": 10, "pawl.tokens review input": 100,
		"pawl.tokens triage output": 1, "pawl.tokens billing output": 10, "pawl.tokens review output": 100,
	}, c.series(t, "pawl.tokens"))
	equal(t, map[string]float64{"pawl.runs.ended review settled stop": 1}, c.series(t, "pawl.runs"))
}
