package server_test

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/server"
)

// direct is a handler that is called without a network.
type direct struct {
	t *testing.T
	*server.Handler
}

func newDirect(t *testing.T, opts server.Options) direct {
	agent := pawl.New(actor{})
	opts.Identify, opts.Allow = identify, allow
	t.Cleanup(func() { _ = agent.Close(t.Context()) })
	return direct{t, server.New(agent, opts)}
}

func (d direct) serve(w http.ResponseWriter, route string, body io.Reader) {
	method, path, _ := strings.Cut(route, " ")
	r := httptest.NewRequestWithContext(d.t.Context(), method, path, body)
	r.Header.Set("Authorization", "Bearer acme/ann")
	r.Header.Set("Content-Type", "application/json")
	d.ServeHTTP(w, r)
}

// want checks a response's status, a part of its body, and that it says when to retry.
func (d direct) want(status int, part, route, body string) doc {
	d.t.Helper()
	w := httptest.NewRecorder()
	d.serve(w, route, strings.NewReader(body))
	if w.Code != status || !strings.Contains(w.Body.String(), part) || (w.Header().Get("Retry-After") != "") != (status == 429 || status == 503) {
		d.t.Fatalf("%s: %d %v %.300s, want %d and %q", route, w.Code, w.Header(), w.Body, status, part)
	}
	return doc(w.Body.String())
}

func textOf(size int) string { return `{"text":"` + strings.Repeat("a", size) + `"}` }

func TestABodyOfManyElementsIsRefusedInLittleMemory(t *testing.T) {
	d, many := newDirect(t, server.Options{}), strings.Repeat("{},", 2_600_000)+"{}"
	for _, c := range [][2]string{
		{"/v1/sessions/s/runs", `{"files":[` + many + `]}`},
		{"/v1/sessions/s/runs", `{"metadata":{` + strings.Repeat(`"k":"",`, 1_000_000) + `"k":""}}`},
		{"/v1/sessions/s/runs", `{"text":"Hi.","schema":{"a":{"b":{"c":{"enum":[` + many + `]}}}}}`},
		{"/v1/sessions/s/revise", `{"files":[` + many + `]}`},
		{"/v1/chat", `{"id":"s","messages":[` + many + `]}`},
		{"/v1/chat", `{"id":"s","messages":[{"id":"m","role":"user","parts":[` + many + `]}]}`},
		{"/v1/chat", `{"id":"s","agent":[[[[[` + many + `]]]]]}`},
	} {
		var before, after runtime.MemStats
		w := httptest.NewRecorder()
		runtime.ReadMemStats(&before)
		d.serve(w, "POST "+c[0], strings.NewReader(c[1]))
		runtime.ReadMemStats(&after)
		if used := after.TotalAlloc - before.TotalAlloc; w.Code/100 != 4 || used > 8*uint64(len(c[1])) {
			t.Errorf("%.60s: %d %s after %d bytes", c[1], w.Code, w.Body, used)
		}
	}
}

func TestAChatsToolResultsAndTextAreNotCountedAsElements(t *testing.T) {
	many := strings.Repeat("{},", 200_000) + "{}"
	newDirect(t, server.Options{}).want(200, "You said", "POST /v1/chat", `{"id":"s","messages":[
		{"id":"a","role":"assistant","parts":[{"type":"tool-query","output":[`+many+`]},{"type":"text","text":"\"`+many+`"}]},
		{"id":"b","role":"user","parts":[{"type":"text","text":"Hi."}]}]}`)
}

func TestAFullQueueIs429(t *testing.T) {
	d := newDirect(t, server.Options{})
	run := d.want(202, "", "POST /v1/sessions/s/runs", `{"text":"slow"}`).at("run")
	for range 9 {
		d.want(202, "", "POST /v1/sessions/s/runs", textOf(7_000_000))
	}
	d.want(429, "the limit is 67108864", "POST /v1/sessions/s/runs", textOf(7_000_000))
	d.want(429, `"kind":"busy"`, "POST /v1/sessions/s/runs", textOf(7_000_000))
	d.want(202, "", "POST /v1/sessions/s/runs", textOf(10))
	d.want(409, "busy", "POST /v1/sessions/s/runs", `{"text":"Hi.","busy":"reject"}`)
	d.want(202, "", "POST /v1/sessions/s/runs/"+run+"/abort", `{"withdraw":true,"reason":"too slow"}`)
	d.want(200, "stopped before it finished: too slow", "GET /v1/sessions/s/runs/"+run, "")
}

func TestAnInputOfTooManyFilesIsRefused(t *testing.T) {
	const file = `{"media_type":"image/png","data":"AA=="}`
	newDirect(t, server.Options{}).want(400, "the limit is 16384", "POST /v1/sessions/s/runs", `{"files":[`+strings.Repeat(file+",", 16384)+file+`]}`)
}

func TestStreamsAreBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := newDirect(t, server.Options{MaxStreams: 2})
		run := d.want(202, "", "POST /v1/sessions/s/runs", `{"text":"slow"}`).at("run")
		go d.serve(httptest.NewRecorder(), "GET /v1/sessions/s/events", nil)
		go d.serve(httptest.NewRecorder(), "GET /v1/sessions/s/runs/"+run+"?wait=60", nil)
		synctest.Wait()
		d.want(503, "limit of 2 streams", "GET /v1/sessions/s/events", "")
		d.want(503, "limit of 2 streams", "POST /v1/chat", `{}`)
		d.want(202, "", "POST /v1/sessions/s/runs/"+run+"/abort", "")
		synctest.Wait()
		d.want(200, "aborted", "GET /v1/sessions/s/runs/"+run, "")
	})
}

// A stalled is the response of a client that has stopped reading.
type stalled struct {
	*httptest.ResponseRecorder
	pipe io.Writer
}

func (s stalled) Write(data []byte) (int, error) { return s.pipe.Write(data) }

func TestSlowClientsHoldBoundedMemory(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := newDirect(t, server.Options{MaxBufferBytes: 300_000})
		run := d.want(202, "", "POST /v1/sessions/s/runs", textOf(200_000)).at("run") // a page has at least this turn
		d.want(200, "settled", "GET /v1/sessions/s/runs/"+run+"?wait=60", "")
		refusedUntil := func(hangUp io.Closer) {
			t.Helper()
			synctest.Wait()
			d.want(503, "limit of 300000 bytes", "POST /v1/sessions/other/runs", textOf(200_000))
			d.want(503, "limit of 300000 bytes", "GET /v1/sessions/s/turns", "")
			d.want(202, "", "POST /v1/sessions/other/runs", textOf(100))
			_ = hangUp.Close()
			synctest.Wait()
			d.want(202, "", "POST /v1/sessions/other/runs", textOf(200_000))
		}

		body, sender := io.Pipe()
		go d.serve(httptest.NewRecorder(), "POST /v1/sessions/s/runs", bufio.NewReader(body))
		fmt.Fprint(sender, textOf(100_000)[:90_000])
		refusedUntil(sender)

		receiver, response := io.Pipe()
		go d.serve(stalled{httptest.NewRecorder(), response}, "GET /v1/sessions/s/turns", nil)
		refusedUntil(receiver)
	})
}
