package otel

import (
	"cmp"
	"context"
	"errors"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/metric/noop"
	semconv "go.opentelemetry.io/otel/semconv/v1.41.0"

	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store"
)

const currencyKey = attribute.Key("pawl.currency")

// totals are the instruments that the conventions have no name for.
type totals struct {
	commits metric.Float64Histogram
	ended   metric.Int64Counter
	used    metric.Int64Counter
	spent   metric.Float64Counter
}

func newTotals(s settings) totals {
	var meter metric.Meter = noop.Meter{}
	if s.counts {
		meter = s.meter()
	}
	return totals{
		commits: made(meter.Float64Histogram("pawl.commit.duration", metric.WithUnit("s"), buckets(0.0005, 2),
			metric.WithDescription("How long an attempt to append to a journal took."))),
		ended: made(meter.Int64Counter("pawl.runs.ended", metric.WithUnit("{run}"),
			metric.WithDescription("Runs that ended while this process drove them."))),
		used: made(meter.Int64Counter("pawl.tokens", metric.WithUnit("{token}"),
			metric.WithDescription("Tokens that runs used, with estimates and sub-agents."))),
		spent: made(meter.Float64Counter("pawl.cost", metric.WithUnit("{currency}"),
			metric.WithDescription("What runs cost, with estimates and sub-agents."))),
	}
}

func (t *totals) Commit(took time.Duration, err error) {
	var labels []attribute.KeyValue
	switch {
	case errors.Is(err, store.ErrFenced):
		labels = append(labels, semconv.ErrorTypeKey.String("fenced"))
	case errors.Is(err, store.ErrUnavailable):
		labels = append(labels, semconv.ErrorTypeKey.String("unavailable"))
	case err != nil:
		labels = append(labels, semconv.ErrorTypeOther)
	}
	t.commits.Record(context.Background(), took.Seconds(), metric.WithAttributes(labels...))
}

// A tally adds one stretch of a run to the totals as it goes.
type tally struct {
	*totals
	run, agent          string
	input, output, cost int64 // of the run's usage, what is not to be added again
}

// A tallyKey finds an observer's tally in the context of a stretch.
type tallyKey struct{ *totals }

// follow returns a context with the tally of a stretch. One that is not counted hides
// its parent's.
func (t *totals) follow(ctx context.Context, agent string, first *snapshot.Run, counted bool) context.Context {
	if !counted {
		return context.WithValue(ctx, tallyKey{t}, nil)
	}
	used := &first.Usage
	return context.WithValue(ctx, tallyKey{t}, &tally{t, first.ID, agent, used.Input.Value, used.Output.Value, used.Cost.Value})
}

func (t *totals) Progress(ctx context.Context, run snapshot.Run) {
	if c, ok := ctx.Value(tallyKey{t}).(*tally); ok && c.run == run.ID {
		c.add(ctx, &run.Usage)
	}
}

// finish counts the rest of a stretch, and the run if that is over and is no sub-agent's.
func (t *totals) finish(ctx context.Context, run *snapshot.Run, isChild bool) {
	if c, ok := ctx.Value(tallyKey{t}).(*tally); ok {
		if c.add(ctx, &run.Usage); !run.Phase.Active() && !isChild {
			t.ended.Add(ctx, 1, c.labelled(phaseKey.String(string(run.Phase)), reasonKey.String(cmp.Or(string(run.Error.Kind), string(run.Reason)))))
		}
	}
}

func (c *tally) add(ctx context.Context, now *snapshot.Usage) {
	gain := func(counted *int64, now snapshot.Figure) int64 {
		gained := max(now.Value-*counted, 0)
		*counted += gained
		return gained
	}
	c.used.Add(ctx, gain(&c.input, now.Input), c.labelled(semconv.GenAITokenTypeInput))
	c.used.Add(ctx, gain(&c.output, now.Output), c.labelled(semconv.GenAITokenTypeOutput))
	if now.Cost.Known() {
		c.spent.Add(ctx, float64(gain(&c.cost, now.Cost))/1e9, c.labelled(currencyKey.String(valid(now.Currency))))
	}
}

func (c *tally) labelled(labels ...attribute.KeyValue) metric.AddOption {
	if c.agent != "" {
		labels = append(labels, semconv.GenAIAgentName(c.agent))
	}
	return metric.WithAttributes(labels...)
}
