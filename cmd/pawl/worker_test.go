package main

import (
	"encoding/json"
	"io"
	"net"
	"net/http"
	"strings"
	"syscall"
	"testing"

	"github.com/pawl/pawl/internal/testenv"
	"github.com/pawl/pawl/internal/teststore"
)

// A front is a pawl serve that hands its work off.
type front struct {
	*process
	url string
}

func (f front) request(method, path, body string) *http.Response {
	f.t.Helper()
	req, _ := http.NewRequestWithContext(f.t.Context(), method, f.url+"/v1/sessions/s1"+path, strings.NewReader(body))
	req.Header.Set("Authorization", "Bearer secret")
	req.Header.Set("Content-Type", "application/json")
	res, err := http.DefaultClient.Do(req)
	if err != nil {
		f.t.Fatal(err)
	}
	return res
}

// post returns the id of the run that a command is for.
func (f front) post(path, body string) string {
	f.t.Helper()
	res := f.request(http.MethodPost, path, body)
	defer res.Body.Close()
	var accepted struct{ Run string }
	if text, _ := io.ReadAll(res.Body); json.Unmarshal(text, &accepted) != nil || res.StatusCode != http.StatusAccepted {
		f.t.Fatalf("%s: %s %s", path, res.Status, text)
	}
	return accepted.Run
}

func (f front) events() *output {
	res, events := f.request(http.MethodGet, "/events", ""), newOutput() //nolint:bodyclose // it ends with the test
	go io.Copy(events, res.Body)                                         //nolint:errcheck // and so does this
	return events
}

func TestTwoServersAndTwoWorkers(t *testing.T) {
	needUnix(t)
	address := testenv.Need(t, "PAWL_TEST_TEMPORAL")
	u, model := newUser(t), newChatServer(t)
	u.store, u.env = teststore.New(t, "postgres").Location, []string{tokenVariable + "=secret"}
	start := func(args ...string) *process {
		p := u.start(model.with(append(args, "--temporal="+address, "--workspace=.")...)...)
		t.Cleanup(p.kill)
		p.stdout.await(t, "\n")
		return p
	}
	serve := func() front {
		p := start("serve", "--listen=127.0.0.1:0")
		return front{p, strings.TrimSpace(strings.TrimPrefix(p.stdout.String(), "Serving on "))}
	}
	a, b, first := serve(), serve(), start("worker", "--heartbeat-timeout=3s")

	a.post("/runs", `{"text": "Ship it."}`)
	events := b.events()
	model.next().use("shell", `{"command": "echo shipped$PAWL_TOKEN >> log"}`)
	events.await(t, `"held":true`)
	b.post("/calls/c1/decide", `{"choice": "approve"}`)
	model.next().say("Half a rep")
	events.await(t, "Half a rep")

	second := start("worker")
	first.kill()
	model.next().say("It has shipped.").finish("stop")
	events.await(t, `"phase":"settled"`)
	equal(t, "the tool's work", u.read("log"), "shipped\n")

	run := b.post("/runs", `{"text": "Again."}`)
	model.next().say("Starting")
	events.await(t, "Starting")
	a.post("/runs/"+run+"/abort", "")
	events.await(t, `"phase":"faulted"`)

	for _, p := range []*process{second, a.process, b.process} {
		_ = p.cmd.Process.Signal(syscall.SIGTERM)
		p.exits(0)
	}
	show := u.json(0, "show", "s1")
	equal(t, "the reply", show("turns", 3, "blocks", 0, "text"), "It has shipped.")
	equal(t, "the ending", show("error", "kind"), "aborted")
	u.pawl(0, "replay", "s1")
}

func TestWorkerUsage(t *testing.T) {
	u := newUser(t)
	model := u.script(`{"text": "Hello."}`)
	u.pawl(2, "worker", model).said("--temporal HOST:PORT")
	u.pawl(2, "worker", model, "--temporal=temporal.invalid:7233").said("--store postgres://")
	u.pawl(2, "worker", model, "--temporal=temporal.invalid:7233", "--heartbeat-timeout=10ms").said("1s or more")
}

func TestWorkerWithoutItsTemporal(t *testing.T) {
	address := testenv.Need(t, "PAWL_TEST_TEMPORAL")
	u := newUser(t)
	u.store = teststore.New(t, "postgres").Location
	model := u.script(`{"text": "Hello."}`)
	u.pawl(1, "worker", model, "--temporal="+address, "--temporal-namespace=absent").said("check --temporal-namespace")

	closed, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	closed.Close()
	u.pawl(1, "worker", model, "--temporal="+closed.Addr().String()).said("cannot reach Temporal")
}
