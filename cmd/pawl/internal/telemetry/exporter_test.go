package telemetry

import (
	"strings"
	"testing"
)

func TestOnlyAVariableAsksForAnExporter(t *testing.T) {
	const endpoint = "OTEL_EXPORTER_OTLP_ENDPOINT=http://127.0.0.1:1 "
	for variables, want := range map[string]string{
		"":                                 "no",
		"OTEL_SERVICE_NAME=billing":        "no",
		"OTEL_EXPORTER_OTLP_PROTOCOL=grpc": "no",
		"OTEL_METRICS_EXPORTER=prometheus": "no",
		"OTEL_TRACES_EXPORTER=console":     "yes",
		endpoint:                           "yes",

		endpoint + "OTEL_SDK_DISABLED=TRUE":     "no",
		endpoint + "OTEL_SDK_DISABLED=false":    "yes",
		endpoint + "OTEL_TRACES_EXPORTER=none":  "no",
		endpoint + "OTEL_METRICS_EXPORTER=none": "yes",

		"OTEL_EXPORTER_OTLP_TRACES_ENDPOINT=http://127.0.0.1:1/v1/traces":   "yes",
		"OTEL_EXPORTER_OTLP_METRICS_ENDPOINT=http://127.0.0.1:1/v1/metrics": "no",
		"OTEL_EXPORTER_OTLP_ENDPOINT=127.0.0.1:1":                           "error",
		endpoint + "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT=localhost:1":         "error",
	} {
		for name := range strings.FieldsSeq("SDK_DISABLED TRACES_EXPORTER EXPORTER_OTLP_ENDPOINT EXPORTER_OTLP_TRACES_ENDPOINT") {
			t.Setenv("OTEL_"+name, "")
		}
		for variable := range strings.FieldsSeq(variables) {
			name, value, _ := strings.Cut(variable, "=")
			t.Setenv(name, value)
		}
		if ok, err := wanted("TRACES"); ok != (want == "yes") || (err != nil) != (want == "error") {
			t.Errorf("%q gives %v and the error %v; want %s", variables, ok, err, want)
		}
	}
}
