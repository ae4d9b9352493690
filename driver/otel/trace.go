package otel

import (
	"context"
	"crypto/sha256"
	"fmt"
	"strings"

	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store"
)

// A stored trace context is a W3C traceparent, then a space and the tracestate if
// there is one. Baggage is never stored.

// maxStateBytes is as much of a tracestate as the W3C asks anyone to pass on.
const maxStateBytes = 512

func (*observer) Trace(ctx context.Context) string {
	headers := propagation.MapCarrier{}
	propagation.TraceContext{}.Inject(ctx, headers)
	if state := headers["tracestate"]; state != "" && len(state) <= maxStateBytes {
		return headers["traceparent"] + " " + state
	}
	return headers["traceparent"]
}

// restored returns the span of a stored context, which is not valid if there is none.
func restored(stored string) trace.SpanContext {
	parent, state, _ := strings.Cut(stored, " ")
	headers := propagation.MapCarrier{"traceparent": parent, "tracestate": state}
	return trace.SpanContextFromContext(propagation.TraceContext{}.Extract(context.Background(), headers))
}

// linkTo returns the option that links a span to a decision's, if that had one.
func linkTo(stored string) trace.SpanStartOption {
	if span := restored(stored); span.IsValid() {
		return trace.WithLinks(trace.Link{SpanContext: span})
	}
	return trace.WithLinks()
}

// inTraceOf returns the context in which to start a stretch of an input's run, or a call
// that the run has detached, such that all of those are in one trace.
func inTraceOf(ctx context.Context, ref store.Ref, s snapshot.Snapshot, input snapshot.Input) context.Context {
	if trace.SpanContextFromContext(ctx).IsValid() {
		return ctx
	}
	parent := restored(input.Trace)
	if !parent.IsValid() {
		// Nobody traced the submit, so each stretch is a root. Every process works out
		// the same id for their trace, which the SDK takes from a parent with no span id.
		sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %q %d", ref.Namespace, ref.Name, input.Run, s.Session().Created))
		parent = parent.WithTraceID(trace.TraceID(sum[:16]))
	}
	return trace.ContextWithSpanContext(ctx, parent)
}
