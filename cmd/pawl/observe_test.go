package main

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"syscall"
	"testing"

	metrics "go.opentelemetry.io/proto/otlp/collector/metrics/v1"
	traces "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"github.com/pawl/pawl/internal/testenv"
	"github.com/pawl/pawl/internal/teststore"
)

const (
	askersTrace    = "0af7651916cd43dd8448eb211c80319c"
	approversTrace = "4bf92f3577b34da6a3ce929d0e0e4736"
)

// A collector takes OTLP, and writes a line for each span and metric.
type collector struct {
	traces.UnimplementedTraceServiceServer
	*output
}

func (c collector) Export(_ context.Context, req *traces.ExportTraceServiceRequest) (*traces.ExportTraceServiceResponse, error) {
	for _, process := range req.GetResourceSpans() {
		for _, attribute := range process.GetResource().GetAttributes() {
			fmt.Fprintf(c, "%s=%s\n", attribute.GetKey(), attribute.GetValue().GetStringValue())
		}
		for _, span := range process.GetScopeSpans()[0].GetSpans() {
			line := fmt.Sprintf("%s in %x", span.GetName(), span.GetTraceId())
			for _, link := range span.GetLinks() {
				line += fmt.Sprintf(" from %x", link.GetTraceId())
			}
			fmt.Fprintln(c, line)
		}
	}
	return &traces.ExportTraceServiceResponse{}, nil
}

func (c collector) ServeHTTP(_ http.ResponseWriter, r *http.Request) {
	var spans traces.ExportTraceServiceRequest
	var figures metrics.ExportMetricsServiceRequest
	body, _ := io.ReadAll(r.Body)
	if r.URL.Path == "/v1/traces" && proto.Unmarshal(body, &spans) == nil {
		_, _ = c.Export(r.Context(), &spans)
	} else if proto.Unmarshal(body, &figures) == nil {
		for _, scope := range figures.GetResourceMetrics()[0].GetScopeMetrics() {
			for _, metric := range scope.GetMetrics() {
				fmt.Fprintln(c, metric.GetName())
			}
		}
	}
}

// collect has the user's commands export to a new collector, over HTTP.
func (u *user) collect(more ...string) collector {
	c := collector{output: newOutput()}
	server := httptest.NewServer(c)
	u.t.Cleanup(server.Close)
	u.env = append([]string{"PAWL_TOKEN=t", "OTEL_EXPORTER_OTLP_ENDPOINT=" + server.URL}, more...)
	return c
}

// send posts a command for session s, from a trace.
func (s served) send(trace, path, body string) {
	s.t.Helper()
	req, _ := http.NewRequestWithContext(s.t.Context(), http.MethodPost, s.url+"/v1/sessions/s"+path, strings.NewReader(body))
	req.Header = http.Header{"Authorization": {"Bearer t"}, "Content-Type": {"application/json"}, "Traceparent": {"00-" + trace + "-b7ad6b7169203331-01"}}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		s.t.Fatal(err)
	}
	defer resp.Body.Close()
	equal(s.t, path, resp.StatusCode, http.StatusAccepted)
}

func (s served) await(event string) {
	s.t.Helper()
	events, _ := s.ask(200, "t", "GET /v1/sessions/s/events", "")
	events.await(s.t, event)
}

func (p *process) terminate() {
	p.t.Helper()
	_ = p.cmd.Process.Signal(syscall.SIGTERM)
	p.exits(0)
}

// greet runs a prompt to its end on a new server.
func (u *user) greet() served {
	s := u.served("serve", u.script(`{"text": "Hello."}`))
	s.send(askersTrace, "/runs", `{"text": "Hi"}`)
	s.await(`"phase":"settled"`)
	return s
}

func TestATraceOutlastsAKillAndAnApproval(t *testing.T) {
	needUnix(t)
	u, model := newUser(t), newChatServer(t)
	c := u.collect("OTEL_SERVICE_NAME=billing")
	s := u.served(model.with("serve", "--workspace=.")...)
	s.send(askersTrace, "/runs", `{"text": "Ship it."}`)
	model.next().use("shell", `{"command": "true"}`)
	s.await(`"held":true`)
	s.kill()

	s = u.served(model.with("serve", "--workspace=.")...)
	s.send(approversTrace, "/calls/c1/decide", `{"choice": "approve"}`)
	model.next().say("Done.").finish("stop")
	s.await(`"phase":"settled"`)
	s.terminate()
	linked := " in " + askersTrace + " from " + approversTrace
	contains(t, c.String(), "service.name=billing", "execute_tool shell"+linked, "invoke_agent"+linked, "pawl.commit.duration", "gen_ai.client.operation.duration")
}

func TestATraceReachesAWorker(t *testing.T) {
	needUnix(t)
	cluster := "--temporal=" + testenv.Need(t, "PAWL_TEST_TEMPORAL")
	u := newUser(t)
	c, model := u.collect(), u.script(`{"text": "Hello."}`)
	u.store = teststore.New(t, "postgres").Location
	worker := u.start("worker", model, cluster)
	t.Cleanup(worker.kill)
	u.env = []string{"PAWL_TOKEN=t"} // the server itself exports nothing
	s := u.served("serve", model, cluster)
	s.send(askersTrace, "/runs", `{"text": "Hi"}`)
	s.await(`"phase":"settled"`)
	worker.terminate()
	contains(t, c.String(), "invoke_agent in "+askersTrace, "pawl.tokens")
}

func TestExportOverGRPC(t *testing.T) {
	needUnix(t)
	u, c, server := newUser(t), collector{output: newOutput()}, grpc.NewServer()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	traces.RegisterTraceServiceServer(server, c)
	go server.Serve(listener) //nolint:errcheck // it ends with the test
	defer server.Stop()
	u.env = []string{"PAWL_TOKEN=t", "OTEL_EXPORTER_OTLP_PROTOCOL=grpc", "OTEL_EXPORTER_OTLP_ENDPOINT=http://" + listener.Addr().String()}
	u.greet().terminate()
	contains(t, c.String(), "service.name=pawl", "invoke_agent in "+askersTrace)
}

func TestMetricsAreServedWithExportOff(t *testing.T) {
	needUnix(t)
	u := newUser(t)
	c := u.collect("OTEL_SDK_DISABLED=true")
	s := u.greet()
	_, refusal := s.ask(401, "wrong", "GET /metrics", "")
	contains(t, refusal(), "unauthenticated")
	_, text := s.ask(200, "t", "GET /metrics", "")
	contains(t, text(), `pawl_runs_ended_total{pawl_run_phase="settled",pawl_run_reason="stop"} 1`,
		`pawl_tokens_total{gen_ai_token_type="output"} `, "pawl_commit_duration_seconds_count ",
		`pawl_runs{pawl_run_phase="streaming"} 0`, "pawl_queue_length 0", "pawl_queue_oldest_wait_seconds 0")
	s.terminate()
	equal(t, "what was exported", c.String(), "")
}

func TestAnExporterThatCannotBeHadStopsNothing(t *testing.T) {
	needUnix(t)
	u := newUser(t)
	u.collect("OTEL_EXPORTER_OTLP_PROTOCOL=smoke")
	s := u.greet()
	s.terminate()
	contains(t, s.stderr.String(), "traces are not exported", "metrics are not exported")
}

func TestABadHeaderIsLoggedWithoutItsValue(t *testing.T) {
	needUnix(t)
	u := newUser(t)
	u.collect("OTEL_EXPORTER_OTLP_HEADERS=Authorization: Bearer sesame")
	s := u.greet()
	s.terminate()
	contains(t, s.stderr.String(), `level=ERROR msg="parse headers"`)
	equal(t, "the secret is logged", strings.Contains(s.stderr.String(), "sesame"), false)
}

func TestASilentCollectorStopsNeitherRunNorExit(t *testing.T) {
	needUnix(t)
	u := newUser(t)
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer silent.Close()
	u.env = []string{"PAWL_TOKEN=t", "OTEL_EXPORTER_OTLP_ENDPOINT=http://" + silent.Addr().String(), "OTEL_BSP_SCHEDULE_DELAY=1", "OTEL_METRIC_EXPORT_INTERVAL=1",
		"OTEL_EXPORTER_OTLP_TIMEOUT=600000", "OTEL_BSP_EXPORT_TIMEOUT=600000", "OTEL_METRIC_EXPORT_TIMEOUT=600000"}
	s := u.greet()
	s.terminate()
	contains(t, s.stderr.String(), "the last of the telemetry was not exported")
}
