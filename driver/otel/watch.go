package otel

import (
	"context"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/metric"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/snapshot"
)

// loadTimeout keeps a store that hangs from holding up the other metrics.
const loadTimeout = 2 * time.Second

// WatchLoad reports [pawl.Agent.Load] each time that metrics are collected, until stop
// is called. That covers the agent's runs by phase, its queue, and the runs that wait
// for a person. Of the options, only [MeterProvider] applies.
func WatchLoad(agent *pawl.Agent, opts ...Option) (stop func()) {
	meter := settingsOf(opts).meter()
	count := func(name, description string) metric.Int64ObservableGauge {
		return made(meter.Int64ObservableGauge(name, metric.WithUnit("{run}"), metric.WithDescription(description)))
	}
	age := func(name, description string) metric.Float64ObservableGauge {
		return made(meter.Float64ObservableGauge(name, metric.WithUnit("s"), metric.WithDescription(description)))
	}
	var (
		runs       = count("pawl.runs", "Runs that this process is driving.")
		limit      = count("pawl.runs.limit", "The most runs that this process drives at once.")
		queued     = count("pawl.queue.length", "Runs that wait for their turn in this process.")
		queuedWait = age("pawl.queue.oldest_wait", "How long the oldest run in the queue has waited.")
		held       = count("pawl.held.runs", "Runs that wait for a person, in the whole store.")
		heldWait   = age("pawl.held.oldest_wait", "How long the oldest held call has waited.")
	)
	registration, err := meter.RegisterCallback(func(ctx context.Context, o metric.Observer) error {
		ctx, cancel := context.WithTimeout(ctx, loadTimeout)
		defer cancel()
		load, err := agent.Load(ctx)
		o.ObserveInt64(limit, int64(load.MaxRuns))
		o.ObserveInt64(queued, int64(load.Queued))
		o.ObserveFloat64(queuedWait, load.OldestWait.Seconds())
		for _, phase := range [...]snapshot.Phase{snapshot.Invoking, snapshot.Streaming, snapshot.Dispatching, snapshot.Compacting} {
			o.ObserveInt64(runs, int64(load.Phases[phase]), metric.WithAttributes(phaseKey.String(string(phase))))
		}
		if err != nil {
			otel.Handle(err) // returning it could lose the whole collection
			return nil
		}
		o.ObserveInt64(held, int64(load.Held))
		o.ObserveFloat64(heldWait, load.OldestHold.Seconds())
		return nil
	}, runs, limit, queued, queuedWait, held, heldWait)
	if err != nil {
		otel.Handle(err)
		return func() {}
	}
	return func() { _ = registration.Unregister() } // the SDK's never fails
}
