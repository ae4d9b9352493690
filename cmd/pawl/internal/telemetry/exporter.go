package telemetry

import (
	"context"
	"fmt"
	"log/slog"
	"net/url"
	"os"
	"strings"
)

// exporter opens the exporter of TRACES or METRICS, and reports whether there is one.
func exporter[T, Option any](ctx context.Context, log *slog.Logger, signal string, open func(context.Context, ...Option) (T, error)) (opened T, ok bool) {
	ok, err := wanted(signal)
	if ok {
		opened, err = open(ctx)
	}
	if err != nil {
		log.Warn("pawl: "+strings.ToLower(signal)+" are not exported; check the OTEL_* variables", "error", err)
	}
	return opened, ok && err == nil
}

// wanted reports whether the variables ask for an exporter. Left to itself, the SDK
// sends to localhost if it has no endpoint, or one that it cannot read.
func wanted(signal string) (bool, error) {
	get := func(name string) string { return strings.TrimSpace(os.Getenv(name)) }
	kind, variable := get("OTEL_"+signal+"_EXPORTER"), "OTEL_EXPORTER_OTLP_"+signal+"_ENDPOINT"
	if get(variable) == "" {
		variable = "OTEL_EXPORTER_OTLP_ENDPOINT"
	}
	switch {
	case strings.EqualFold(get("OTEL_SDK_DISABLED"), "true"), strings.EqualFold(kind, "none"):
		return false, nil
	case get(variable) == "" || kind != "" && kind != "otlp":
		return kind != "", nil
	}
	if u, err := url.Parse(get(variable)); err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return false, fmt.Errorf("%s is not a URL such as http://collector:4318", variable) // the value may hold a password
	}
	return true, nil
}
