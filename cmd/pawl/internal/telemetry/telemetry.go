// Package telemetry sets OpenTelemetry up for the commands that keep running, from
// the standard OTEL_* variables.
package telemetry

import (
	"context"
	"crypto/rand"
	"log/slog"
	"net/http"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"go.opentelemetry.io/contrib/exporters/autoexport"
	"go.opentelemetry.io/otel"
	promexporter "go.opentelemetry.io/otel/exporters/prometheus"
	"go.opentelemetry.io/otel/propagation"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	semconv "go.opentelemetry.io/otel/semconv/v1.41.0"
	"golang.org/x/time/rate"
)

// flushTimeout is how long a collector can delay the end of the process.
const flushTimeout = 3 * time.Second

// Telemetry is a process's providers of spans and metrics.
type Telemetry struct {
	// Metrics serves the metrics as Prometheus text, whatever is exported.
	Metrics http.Handler

	log       *slog.Logger
	shutdowns []func(context.Context) error
}

// Start sets OpenTelemetry's global providers. It dials nothing unless a variable
// asks for that. A bad setting is only logged, since telemetry
// should not keep a service from starting.
func Start(ctx context.Context, log *slog.Logger, version string) (*Telemetry, error) {
	rarely := &rate.Sometimes{Interval: time.Minute} // a collector that is down fails every batch
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) {
		rarely.Do(func() { log.Warn("pawl: telemetry failed", "error", err) })
	}))
	otel.SetLogger(logr.FromSlogHandler(log.Handler())) // where the SDK reports a variable that it cannot read
	// Without an id of its own, each process would overwrite the others' counters.
	process, err := resource.New(ctx,
		resource.WithAttributes(semconv.ServiceName("pawl"), semconv.ServiceVersion(version), semconv.ServiceInstanceID(rand.Text())),
		resource.WithTelemetrySDK(), resource.WithFromEnv())
	if err != nil {
		log.Warn("pawl: some of OTEL_RESOURCE_ATTRIBUTES is left out", "error", err)
	}

	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	scraped, err := promexporter.New(promexporter.WithRegisterer(registry), promexporter.WithoutScopeInfo())
	if err != nil {
		return nil, err
	}
	options := []sdkmetric.Option{sdkmetric.WithResource(process), sdkmetric.WithReader(scraped)}
	if reader, ok := exporter(ctx, log, "METRICS", autoexport.NewMetricReader); ok {
		options = append(options, sdkmetric.WithReader(reader))
	}
	meters := sdkmetric.NewMeterProvider(options...)
	otel.SetMeterProvider(meters)

	t := &Telemetry{Metrics: promhttp.HandlerFor(registry, promhttp.HandlerOpts{}), log: log}
	t.shutdowns = append(t.shutdowns, meters.Shutdown)
	if spans, ok := exporter(ctx, log, "TRACES", autoexport.NewSpanExporter); ok {
		tracers := sdktrace.NewTracerProvider(sdktrace.WithResource(process), sdktrace.WithBatcher(spans))
		otel.SetTracerProvider(tracers)
		t.shutdowns = append(t.shutdowns, tracers.Shutdown)
	}
	return t, nil
}

// Close exports what is left, or gives up after a few seconds.
func (t *Telemetry) Close() {
	ctx, cancel := context.WithTimeout(context.Background(), flushTimeout)
	defer cancel()
	var all sync.WaitGroup
	for _, shutdown := range t.shutdowns {
		all.Go(func() {
			if err := shutdown(ctx); err != nil {
				t.log.Warn("pawl: the last of the telemetry was not exported", "error", err)
			}
		})
	}
	all.Wait()
}

// Traced puts the trace context of each request's headers in its context, unless
// OTEL_PROPAGATORS leaves that out.
func Traced(next http.Handler) http.Handler {
	if names := os.Getenv("OTEL_PROPAGATORS"); names != "" && !strings.Contains(names, "tracecontext") {
		return next
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		next.ServeHTTP(w, r.WithContext(propagation.TraceContext{}.Extract(r.Context(), propagation.HeaderCarrier(r.Header))))
	})
}
