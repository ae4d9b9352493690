package otel_test

import (
	"bytes"
	"context"
	"errors"
	"strings"
	"testing"

	"go.opentelemetry.io/otel/trace"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/driver/script"
	"github.com/pawl/pawl/replay"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store"
	"github.com/pawl/pawl/store/inmem"
	"github.com/pawl/pawl/tool"
)

// request returns the context of a request whose span has already ended.
func (c collector) request(t *testing.T, name string) context.Context {
	ctx, span := c.tracers.Tracer("host").Start(t.Context(), name)
	span.End()
	return ctx
}

// links returns each link, as the names of its two spans.
func (c collector) links() (links []string) {
	for _, span := range c.GetSpans() {
		for _, link := range span.Links {
			for _, to := range c.GetSpans() {
				if to.SpanContext.SpanID() == link.SpanContext.SpanID() {
					links = append(links, span.Name+" -> "+to.Name)
				}
			}
		}
	}
	return links
}

func decide(ctx context.Context, t *testing.T, agent *pawl.Agent, d pawl.Decision) {
	t.Helper()
	run, err := agent.In("acme").Session("s1").Decide(ctx, d)
	if err == nil {
		_, err = run.Wait(ctx)
	}
	if err != nil {
		t.Fatal(err)
	}
}

// hold runs an agent until it waits for a person, and closes it.
func hold(ctx context.Context, t *testing.T, agent *pawl.Agent) {
	t.Helper()
	_, err := ask(ctx, t, agent)
	equal(t, true, errors.Is(err, pawl.ErrHeld))
	equal(t, nil, agent.Close(t.Context()))
}

func guarded(c collector, backend store.Backend) *pawl.Agent {
	return pawl.New(forecaster(), c.option, pawl.Store(backend), weather(sunny, tool.Class(snapshot.ClassAct)))
}

func TestARunStaysInItsTraceThroughADecision(t *testing.T) {
	for decision, links := range map[pawl.Decision][]string{
		{Call: "c1", Choice: pawl.Approve}: {"execute_tool weather -> decide", "invoke_agent -> decide"},
		{Call: "c1", Choice: pawl.Deny}:    {"invoke_agent -> decide"},
	} {
		c, backend := collect(), inmem.New()
		hold(c.request(t, "submit"), t, guarded(c, backend))
		decide(c.request(t, "decide"), t, guarded(c, backend), decision)
		paths := c.paths()
		equal(t, []string{"submit > invoke_agent > chat small:1b", "submit > invoke_agent"}, paths[len(paths)-2:])
		equal(t, links, c.links())
	}
}

func TestAnUntracedSubmitStillHasOneTraceToItself(t *testing.T) {
	c, backend := collect(), inmem.New()
	hold(t.Context(), t, guarded(c, backend))
	decide(t.Context(), t, guarded(c, backend), pawl.Decision{Call: "c1", Choice: pawl.Approve})
	hold(t.Context(), t, guarded(c, inmem.New()))
	spans := map[trace.TraceID]int{}
	for _, span := range c.GetSpans() {
		spans[span.SpanContext.TraceID()]++
	}
	equal(t, 2, len(spans))
	equal(t, 5, spans[c.GetSpans()[0].SpanContext.TraceID()])
	equal(t, nil, c.links())
}

func TestAWorkerGoesOnWithTheTraceAndItsState(t *testing.T) {
	for state, kept := range map[string]bool{"vendor=a b,other=c": true, "a=" + strings.Repeat("x", 256) + ",b=" + strings.Repeat("x", 256): false} {
		c, backend := collect(), inmem.New()
		parsed, err := trace.ParseTraceState(state)
		equal(t, nil, err)
		sent := trace.SpanContextFromContext(c.request(t, "submit")).WithTraceState(parsed)
		front := pawl.New(forecaster(), c.option, pawl.Store(backend), pawl.Handoff(func(context.Context, string, string) error { return nil }))
		_, err = front.Session("s1").Submit(trace.ContextWithSpanContext(t.Context(), sent), pawl.Input{Text: "Hi."})
		equal(t, nil, err)
		_, err = pawl.New(forecaster(), c.option, pawl.Store(backend)).Session("s1").Drive(t.Context())
		equal(t, nil, err)
		last := c.GetSpans()[len(c.GetSpans())-1]
		equal(t, sent.SpanID(), last.Parent.SpanID())
		equal(t, kept, last.SpanContext.TraceState().String() == state)
	}
}

func TestAResumedSubAgentNestsAndLinks(t *testing.T) {
	c, backend := collect(), inmem.New()
	lead := func() *pawl.Agent {
		return pawl.New(script.New(script.Use("helper", `{"task": "Help."}`), script.Say("Done.")), c.option, pawl.Name("lead"), pawl.Store(backend),
			pawl.SubAgent("helper", "Helps.", forecaster(), weather(sunny, tool.Class(snapshot.ClassAct))))
	}
	hold(c.request(t, "submit"), t, lead())
	held := len(c.GetSpans())
	decide(c.request(t, "decide"), t, lead(), pawl.Decision{Call: "c1.c1", Choice: pawl.Approve})
	equal(t, "submit > invoke_agent lead > execute_tool helper > invoke_agent helper > execute_tool weather", c.paths()[held+1])
	equal(t, []string{"execute_tool weather -> decide", "invoke_agent helper -> decide", "invoke_agent lead -> decide"}, c.links())
}

func TestARetryInAnotherTraceIsTheSameInput(t *testing.T) {
	c := collect()
	session := guarded(c, inmem.New()).Session("s1")
	first, err := session.Submit(c.request(t, "first"), pawl.Input{Text: "Hi.", Key: "k"})
	equal(t, nil, err)
	second, err := session.Submit(c.request(t, "second"), pawl.Input{Text: "Hi.", Key: "k"})
	equal(t, nil, err)
	equal(t, first.ID(), second.ID())
}

func TestRedactionDropsTraces(t *testing.T) {
	c, backend := collect(), inmem.New()
	hold(c.request(t, "submit"), t, guarded(c, backend))
	decide(c.request(t, "decide"), t, guarded(c, backend), pawl.Decision{Call: "c1", Choice: pawl.Approve})
	ref := store.Ref{Namespace: "acme", Name: "s1"}
	var whole, redacted bytes.Buffer
	equal(t, nil, replay.Export(t.Context(), &whole, backend, ref))
	equal(t, nil, replay.ExportRedacted(t.Context(), &redacted, backend, ref))
	equal(t, true, strings.Contains(whole.String(), `"trace":`))
	equal(t, false, strings.Contains(redacted.String(), `"trace":`))
}
