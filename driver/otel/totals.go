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
	cost    metric.Float64Counter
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
		cost: made(meter.Float64Counter("pawl.cost", metric.WithUnit("{currency}"),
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

// count adds one stretch of a run to the totals.
func (t *totals) count(ctx context.Context, agent string, before, run *snapshot.Run) {
	labelled := func(labels ...attribute.KeyValue) metric.AddOption {
		if agent != "" {
			labels = append(labels, semconv.GenAIAgentName(agent))
		}
		return metric.WithAttributes(labels...)
	}
	gain := func(now, was snapshot.Figure) int64 { return max(now.Value-was.Value, 0) }
	now, was := &run.Usage, &before.Usage
	t.used.Add(ctx, gain(now.Input, was.Input), labelled(semconv.GenAITokenTypeInput))
	t.used.Add(ctx, gain(now.Output, was.Output), labelled(semconv.GenAITokenTypeOutput))
	if now.Cost.Known() {
		t.cost.Add(ctx, float64(gain(now.Cost, was.Cost))/1e9, labelled(currencyKey.String(valid(now.Currency))))
	}
	if !run.Phase.Active() {
		t.ended.Add(ctx, 1, labelled(phaseKey.String(string(run.Phase)), reasonKey.String(cmp.Or(string(run.Error.Kind), string(run.Reason)))))
	}
}
