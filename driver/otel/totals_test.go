package otel_test

import (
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
	c, backend := collect(otel.Totals()), inmem.New()
	paid := func(reply script.Reply) script.Reply {
		reply.Usage.Cost, reply.Usage.Currency = snapshot.Figure{Value: 250_000_000, Provenance: snapshot.Reported}, "USD"
		return costing(reply, 100, 10)
	}
	lead := func() *pawl.Agent {
		return pawl.New(script.New(paid(script.Use("helper", `{"task": "Help."}`)), paid(script.Say("Done."))), c.option, pawl.Name("lead"), pawl.Store(backend),
			pawl.SubAgent("helper", "Helps.", script.New(paid(script.Use("weather", `{}`)), paid(script.Say("Sun."))), weather(sunny, tool.Class(snapshot.ClassAct))))
	}
	hold(t.Context(), t, lead())
	decide(t.Context(), t, lead(), pawl.Decision{Call: "c1.c1", Choice: pawl.Approve})

	got := c.series(t, "pawl.")
	equal(t, true, got["pawl.commit.duration"] >= 8)
	delete(got, "pawl.commit.duration")
	equal(t, map[string]float64{
		"pawl.tokens lead input": 400, "pawl.tokens lead output": 40, "pawl.cost lead USD": 1, "pawl.runs.ended lead settled stop": 1,
	}, got)
}
