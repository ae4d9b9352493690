package otel_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/driver/otel"
	"github.com/pawl/pawl/driver/script"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store/inmem"
	"github.com/pawl/pawl/tool"
)

type collector struct {
	*tracetest.InMemoryExporter
	tracers *sdktrace.TracerProvider
	meters  *sdkmetric.MeterProvider
	metrics *sdkmetric.ManualReader
	option  pawl.Option
}

func collect(opts ...otel.Option) collector {
	c := collector{InMemoryExporter: tracetest.NewInMemoryExporter(), metrics: sdkmetric.NewManualReader()}
	c.tracers = sdktrace.NewTracerProvider(sdktrace.WithSyncer(c))
	c.meters = sdkmetric.NewMeterProvider(sdkmetric.WithReader(c.metrics))
	c.option = pawl.Observer(otel.New(append(opts, otel.TracerProvider(c.tracers), otel.MeterProvider(c.meters))...))
	return c
}

// paths returns each span's name after those of its ancestors, in order of ending.
func (c collector) paths() (paths []string) {
	spans := map[trace.SpanID]tracetest.SpanStub{}
	for _, span := range c.GetSpans() {
		spans[span.SpanContext.SpanID()] = span
	}
	for _, span := range c.GetSpans() {
		path := span.Name
		for span.Parent.IsValid() {
			span = spans[span.Parent.SpanID()]
			path = span.Name + " > " + path
		}
		paths = append(paths, path)
	}
	return paths
}

func attributes(span tracetest.SpanStub) map[string]string {
	m := map[string]string{}
	for _, kv := range span.Attributes {
		m[string(kv.Key)] = kv.Value.String()
	}
	return m
}

func equal[T any](t *testing.T, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func costing(reply script.Reply, input, output int64) script.Reply {
	reply.Usage.Input = snapshot.Figure{Value: input, Provenance: snapshot.Reported}
	reply.Usage.Output = snapshot.Figure{Value: output, Provenance: snapshot.Reported}
	return reply
}

func weather(do func(context.Context) (string, error), opts ...tool.Option) pawl.Option {
	return pawl.Tools(tool.New("weather", "A secret tool.", func(ctx context.Context, _ struct {
		City string `json:"city,omitempty"`
	}) (string, error) {
		return do(ctx)
	}, opts...))
}

func sunny(context.Context) (string, error) { return "secret sun\xff", nil }

func forecaster() *script.Model {
	model := script.New(costing(script.Use("weather", `{"city": "secret"}`), 10, 2), costing(script.Say("A secret reply."), 20, 3))
	model.Name = "openai-chat:small:1b"
	return model
}

func ask(ctx context.Context, t *testing.T, agent *pawl.Agent) (*pawl.Run, error) {
	t.Helper()
	run, err := agent.In("acme").Session("s1").Submit(ctx, pawl.Input{Text: "A secret prompt."})
	if err != nil {
		t.Fatal(err)
	}
	_, err = run.Wait(ctx)
	return run, err
}

func TestSpansAndMetrics(t *testing.T) {
	c := collect(otel.AgentName("forecaster"))
	tracer := c.tracers.Tracer("host")
	agent := pawl.New(forecaster(), c.option, pawl.System("A secret rule."), weather(func(ctx context.Context) (string, error) {
		_, span := tracer.Start(ctx, "query")
		span.End()
		return sunny(ctx)
	}))
	ctx, request := tracer.Start(t.Context(), "request")
	run, err := ask(ctx, t, agent)
	request.End()
	equal(t, nil, err)
	equal(t, []string{
		"request > invoke_agent forecaster > chat small:1b",
		"request > invoke_agent forecaster > execute_tool weather > query",
		"request > invoke_agent forecaster > execute_tool weather",
		"request > invoke_agent forecaster > chat small:1b",
		"request > invoke_agent forecaster",
		"request",
	}, c.paths())

	spans := c.GetSpans()
	equal(t, trace.SpanKindClient, spans[0].SpanKind)
	equal(t, map[string]string{
		"gen_ai.operation.name": "chat", "gen_ai.provider.name": "openai", "gen_ai.request.model": "small:1b",
		"gen_ai.conversation.id": "s1", "gen_ai.request.stream": "true", "gen_ai.response.finish_reasons": `["tool_calls"]`,
		"gen_ai.usage.input_tokens": "10", "gen_ai.usage.output_tokens": "2",
	}, attributes(spans[0]))
	equal(t, map[string]string{
		"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "weather", "gen_ai.tool.call.id": "c1",
		"gen_ai.tool.type": "function", "gen_ai.conversation.id": "s1", "pawl.call.outcome": "success",
	}, attributes(spans[2]))
	equal(t, map[string]string{
		"gen_ai.operation.name": "invoke_agent", "gen_ai.provider.name": "openai", "gen_ai.request.model": "small:1b",
		"gen_ai.agent.name": "forecaster", "gen_ai.conversation.id": "s1", "gen_ai.usage.input_tokens": "30", "gen_ai.usage.output_tokens": "5",
		"pawl.namespace": "acme", "pawl.run.id": run.ID(), "pawl.run.phase": "settled", "pawl.run.reason": "stop",
	}, attributes(spans[4]))

	var data metricdata.ResourceMetrics
	equal(t, nil, c.metrics.Collect(ctx, &data))
	got := map[string]int64{}
	label := func(set attribute.Set, key attribute.Key) string {
		if set.HasValue("gen_ai.conversation.id") {
			t.Error("a metric has a series for each session")
		}
		v, _ := set.Value(key)
		return " " + v.AsString()
	}
	for _, m := range data.ScopeMetrics[0].Metrics {
		switch h := m.Data.(type) {
		case metricdata.Histogram[int64]:
			for _, p := range h.DataPoints {
				got[m.Name+label(p.Attributes, "gen_ai.token.type")] = p.Sum
			}
		case metricdata.Histogram[float64]:
			for _, p := range h.DataPoints {
				got[m.Name+label(p.Attributes, "gen_ai.operation.name")] = int64(p.Count)
			}
		}
	}
	equal(t, map[string]int64{
		"gen_ai.client.token.usage input": 30, "gen_ai.client.token.usage output": 5, "gen_ai.client.operation.duration chat": 2,
		"gen_ai.client.operation.duration execute_tool": 1, "gen_ai.client.operation.duration invoke_agent": 1,
	}, got)
}

func TestContentIsOptIn(t *testing.T) {
	c := collect(otel.Content())
	_, err := ask(t.Context(), t, pawl.New(forecaster(), c.option, pawl.System("A secret rule."), weather(sunny)))
	equal(t, nil, err)
	spans := c.GetSpans()
	call, chat := attributes(spans[1]), attributes(spans[2])
	equal(t, `{"city": "secret"}`, call["gen_ai.tool.call.arguments"])
	equal(t, "secret sun\uFFFD", call["gen_ai.tool.call.result"])
	equal(t, `[{"type":"text","content":"A secret rule."}]`, chat["gen_ai.system_instructions"])
	equal(t, `[{"role":"user","parts":[{"type":"text","content":"A secret prompt."}]},`+
		`{"role":"assistant","parts":[{"type":"tool_call","id":"c1","name":"weather","arguments":{"city":"secret"}}]},`+
		`{"role":"tool","parts":[{"type":"tool_call_response","id":"c1","response":"secret sun\ufffd"}]}]`, strings.ReplaceAll(chat["gen_ai.input.messages"], "\uFFFD", `\ufffd`))
	equal(t, `[{"role":"assistant","parts":[{"type":"text","content":"A secret reply."}],"finish_reason":"stop"}]`, chat["gen_ai.output.messages"])
}

func TestFailures(t *testing.T) {
	failing := &script.Model{Answer: func(context.Context, snapshot.Request) (script.Reply, error) {
		return script.Reply{}, snapshot.Failure{Kind: snapshot.FailureTransient, Status: 529, Message: "secret\xff"}
	}}
	for name, c := range map[string]struct {
		model *script.Model
		tool  func(context.Context) (string, error)
		want  []string
	}{
		"model":   {failing, sunny, []string{"529", "529", "model_failed"}},
		"error":   {forecaster(), func(context.Context) (string, error) { return "", errors.New("secret\xff") }, []string{"", "tool_error", "", ""}},
		"panic":   {forecaster(), func(context.Context) (string, error) { panic("secret") }, []string{"", "tool_error", "", ""}},
		"unknown": {forecaster(), func(context.Context) (string, error) { return "", tool.ErrOutcomeUnknown }, []string{"", "outcome_unknown", "tool_indeterminate"}},
	} {
		t.Run(name, func(t *testing.T) {
			for _, opts := range [][]otel.Option{nil, {otel.Content()}} {
				spans := collect(opts...)
				_, _ = ask(t.Context(), t, pawl.New(c.model, spans.option, weather(c.tool), pawl.Retry(snapshot.Retry{Max: 1, Delay: time.Millisecond})))
				var got []string
				for _, span := range spans.GetSpans() {
					kind := attributes(span)["error.type"]
					got = append(got, kind)
					equal(t, kind != "", span.Status.Code == codes.Error)
					if all := fmt.Sprint(attributes(span), span.Status, span.Events); !utf8.ValidString(all) || opts == nil && strings.Contains(all, "secret") {
						t.Errorf("%s has %q", span.Name, all)
					}
				}
				equal(t, c.want, got)
			}
		})
	}
}

func TestAHeldRunIsTwoSpansThatAddUp(t *testing.T) {
	c := collect()
	opts := []pawl.Option{c.option, pawl.Store(inmem.New()), weather(sunny, tool.Class(snapshot.ClassAct))}
	agent := pawl.New(forecaster(), opts...)
	_, err := ask(t.Context(), t, agent)
	equal(t, true, errors.Is(err, pawl.ErrHeld))
	equal(t, nil, agent.Close(t.Context()))

	run, err := pawl.New(forecaster(), opts...).In("acme").Session("s1").Decide(t.Context(), pawl.Decision{Call: "c1", Choice: pawl.Approve})
	equal(t, nil, err)
	_, err = run.Wait(t.Context())
	equal(t, nil, err)
	var got []string
	for _, span := range c.GetSpans() {
		if a := attributes(span); a["pawl.run.id"] == run.ID() {
			got = append(got, a["pawl.run.phase"]+" "+a["gen_ai.usage.input_tokens"])
		}
	}
	equal(t, []string{"dispatching 10", "settled 20"}, got)
}

func TestSubAgentsNest(t *testing.T) {
	c := collect(otel.AgentName("lead"))
	lead := script.New(script.Use("helper", `{"task": "Help."}`), script.Say("Done."))
	_, err := ask(t.Context(), t, pawl.New(lead, c.option, pawl.SubAgent("helper", "Helps.", script.New(script.Say("Helped.")))))
	equal(t, nil, err)
	equal(t, []string{
		"invoke_agent lead > chat script",
		"invoke_agent lead > execute_tool helper > invoke_agent helper > chat script",
		"invoke_agent lead > execute_tool helper > invoke_agent helper",
		"invoke_agent lead > execute_tool helper",
		"invoke_agent lead > chat script",
		"invoke_agent lead",
	}, c.paths())
}
