// Package otel reports an agent's work to OpenTelemetry, by version 1.41.0 of
// the conventions for generative AI.
//
//	agent := pawl.New(model, pawl.Observer(otel.New()))
//
// A run is an invoke_agent span, with a chat span for each model call and an
// execute_tool span for each tool call. The contexts that models and tools get
// hold their spans. A run stays in one trace through crashes, approvals and moves
// to another process. No prompt, reply, argument, result or error message is
// recorded unless [Content] is given.
package otel

import (
	"context"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/metric"
	semconv "go.opentelemetry.io/otel/semconv/v1.41.0"
	"go.opentelemetry.io/otel/semconv/v1.41.0/genaiconv"
	"go.opentelemetry.io/otel/trace"

	"github.com/pawl/pawl/driver"
)

const scope = "github.com/pawl/pawl/driver/otel"

// An Option configures an observer.
type Option struct{ apply func(*settings) }

type settings struct {
	tracers trace.TracerProvider
	meters  metric.MeterProvider
	name    string
	content bool
	counts  bool
}

// TracerProvider sends spans to a provider other than the global one.
func TracerProvider(p trace.TracerProvider) Option {
	return Option{func(s *settings) { s.tracers = p }}
}

// MeterProvider sends metrics to a provider other than the global one.
func MeterProvider(p metric.MeterProvider) Option { return Option{func(s *settings) { s.meters = p }} }

// AgentName names an agent that has no name of its own. A sub-agent has the name
// of its tool.
func AgentName(name string) Option { return Option{func(s *settings) { s.name = name }} }

// Content puts system prompts, messages, arguments, results and error messages
// on spans. They may be private, and each chat span repeats the whole context.
// The bytes of files and a provider's own data are never recorded.
func Content() Option { return Option{func(s *settings) { s.content = true }} }

// PawlMetrics adds Pawl's own metrics to those of the conventions: tokens, cost, runs
// that have ended, and how long commits take.
func PawlMetrics() Option { return Option{func(s *settings) { s.counts = true }} }

type observer struct {
	settings
	tracer   trace.Tracer
	tokens   genaiconv.ClientTokenUsage
	duration genaiconv.ClientOperationDuration
	totals
}

var (
	_ driver.TraceObserver    = (*observer)(nil)
	_ driver.DetachedObserver = (*observer)(nil)
	_ driver.CommitObserver   = (*observer)(nil)
)

func settingsOf(opts []Option) settings {
	var s settings
	for _, opt := range opts {
		opt.apply(&s)
	}
	if s.tracers == nil {
		s.tracers = otel.GetTracerProvider()
	}
	if s.meters == nil {
		s.meters = otel.GetMeterProvider()
	}
	return s
}

func (s settings) meter() metric.Meter {
	return s.meters.Meter(scope, metric.WithSchemaURL(semconv.SchemaURL))
}

// made returns an instrument, which does no harm even if making it failed.
func made[T any](instrument T, err error) T {
	if err != nil {
		otel.Handle(err)
	}
	return instrument
}

// New returns an observer for pawl.Observer. If an instrument cannot be made,
// that goes to OpenTelemetry's error handler and the rest still works.
func New(opts ...Option) driver.Observer {
	s := settingsOf(opts)
	meter := s.meter()
	return &observer{
		settings: s,
		tracer:   s.tracers.Tracer(scope, trace.WithSchemaURL(semconv.SchemaURL)),
		tokens:   made(genaiconv.NewClientTokenUsage(meter, buckets(1, 4))),
		duration: made(genaiconv.NewClientOperationDuration(meter, buckets(0.01, 2))),
		totals:   newTotals(s),
	}
}

// buckets returns 14 boundaries, as the conventions advise for their histograms.
func buckets(first, factor float64) metric.HistogramOption {
	bounds := make([]float64, 14)
	for i := range bounds {
		bounds[i], first = first, first*factor
	}
	return metric.WithExplicitBucketBoundaries(bounds...)
}

// An operation is a span that is also timed in the duration metric.
type operation struct {
	trace.Span
	observer *observer
	began    time.Time
	labels   []attribute.KeyValue // have few values, so they go on metrics too
}

// begin starts an operation. The first label is its name.
func (o *observer) begin(ctx context.Context, subject string, labels []attribute.KeyValue, opts ...trace.SpanStartOption) (context.Context, *operation) {
	name := labels[0].Value.AsString()
	if subject != "" {
		name += " " + subject
	}
	op := &operation{observer: o, began: time.Now(), labels: labels}
	ctx, op.Span = o.tracer.Start(ctx, name, append(opts, trace.WithAttributes(labels...))...)
	return ctx, op
}

func (op *operation) wantsContent() bool { return op.observer.content && op.IsRecording() }

// fail marks the operation as failed. A message can quote a prompt or a result,
// so it counts as content.
func (op *operation) fail(kind, message string) {
	label := semconv.ErrorTypeKey.String(kind)
	op.labels = append(op.labels, label)
	op.SetAttributes(label)
	if !op.observer.content {
		message = kind
	}
	op.SetStatus(codes.Error, valid(message))
}

func (op *operation) end(ctx context.Context) {
	op.observer.duration.RecordSet(ctx, time.Since(op.began).Seconds(), attribute.NewSet(op.labels...))
	op.End()
}
