package otel_test

import (
	"context"
	"fmt"
	"log"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/driver/otel"
	"github.com/pawl/pawl/driver/script"
	"github.com/pawl/pawl/tool"
)

func Example() {
	exporter := tracetest.NewInMemoryExporter()
	tracers := sdktrace.NewTracerProvider(sdktrace.WithSyncer(exporter))
	model := script.New(script.Use("weather", `{}`), script.Say("It is sunny."))
	weather := tool.New("weather", "Current weather", func(context.Context, struct{}) (string, error) { return "sunny", nil })

	observer := otel.New(otel.TracerProvider(tracers), otel.AgentName("forecaster"))
	agent := pawl.New(model, pawl.Tools(weather), pawl.Observer(observer))

	if _, err := agent.Text(context.Background(), "How is the weather?"); err != nil {
		log.Fatal(err)
	}
	for _, span := range exporter.GetSpans() {
		fmt.Println(span.Name)
	}
	// Output:
	// chat script
	// execute_tool weather
	// chat script
	// invoke_agent forecaster
}

func ExampleWatchLoad() {
	model := script.New(script.Say("Hello."))

	agent := pawl.New(model, pawl.Observer(otel.New(otel.PawlMetrics())))
	stop := otel.WatchLoad(agent)
	defer stop()
}
