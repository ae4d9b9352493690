package agent

import (
	"context"
	"slices"
	"time"

	"github.com/pawl/pawl/dispatch"
	"github.com/pawl/pawl/driver"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store"
)

// Observers are several observers as one. Each works in the context that the one
// before it returns, so they are told of an ending in reverse order.
type Observers []driver.Observer

// Run implements driver.Observer.
func (all Observers) Run(ctx context.Context, ref store.Ref, s snapshot.Snapshot) (context.Context, func(snapshot.Run)) {
	ends := make([]func(snapshot.Run), len(all))
	for i, o := range all {
		ctx, ends[i] = o.Run(ctx, ref, s)
	}
	return ctx, func(run snapshot.Run) {
		for _, end := range slices.Backward(ends) {
			end(run)
		}
	}
}

// Model implements driver.Observer.
func (all Observers) Model(ctx context.Context, req snapshot.Request) (context.Context, func(snapshot.Reply, snapshot.Completion, error)) {
	ends := make([]func(snapshot.Reply, snapshot.Completion, error), len(all))
	for i, o := range all {
		ctx, ends[i] = o.Model(ctx, req)
	}
	return ctx, func(reply snapshot.Reply, completion snapshot.Completion, err error) {
		for _, end := range slices.Backward(ends) {
			end(reply, completion, err)
		}
	}
}

// Tool implements driver.Observer.
func (all Observers) Tool(ctx context.Context, req dispatch.Request) (context.Context, func(dispatch.Response, error)) {
	ends := make([]func(dispatch.Response, error), len(all))
	for i, o := range all {
		ctx, ends[i] = o.Tool(ctx, req)
	}
	return ctx, func(res dispatch.Response, err error) {
		for _, end := range slices.Backward(ends) {
			end(res, err)
		}
	}
}

// Trace returns the trace context of the first observer that has one.
func (all Observers) Trace(ctx context.Context) string {
	for _, o := range all {
		if tracer, ok := o.(driver.TraceObserver); ok {
			if trace := tracer.Trace(ctx); trace != "" {
				return trace
			}
		}
	}
	return ""
}

// Commit implements driver.CommitObserver.
func (all Observers) Commit(took time.Duration, err error) {
	for _, o := range all {
		if watcher, ok := o.(driver.CommitObserver); ok {
			watcher.Commit(took, err)
		}
	}
}

// Progress implements driver.CommitObserver.
func (all Observers) Progress(ctx context.Context, run snapshot.Run) {
	for _, o := range all {
		if watcher, ok := o.(driver.CommitObserver); ok {
			watcher.Progress(ctx, run)
		}
	}
}
