package main

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/pawl/pawl/bench/internal/trial"
)

func TestMain(m *testing.M) {
	serveIfAsked()
	m.Run()
}

// contenders returns each client on each protocol, with a server for them.
func contenders(t testing.TB) (all []trial.Contender) {
	must := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	url, stop, err := startServer()
	must(err)
	t.Cleanup(func() { must(stop()) })
	sqlite, remove, err := onSQLite()
	must(err)
	t.Cleanup(func() { must(remove()) })
	for _, p := range protocols {
		all = append(all,
			timed("pawl/round/"+p.name, p.pawl(url)),
			timed("pawl/round_durable/"+p.name, p.pawl(url, sqlite)),
			timed("fantasy/round/"+p.name, p.fantasy(url)))
	}
	return all
}

func TestAllDoTheSameWork(t *testing.T) {
	for _, c := range contenders(t) {
		if sample, err := c.Sample(); err != nil || sample.Value <= 0 {
			t.Errorf("%s: %v, %v", c.Name, sample, err)
		}
	}
}

func TestSkippedWorkIsNoticed(t *testing.T) {
	idle := client{run: func() (seen, error) { return seen{results: rounds}, nil }, close: func() error { return nil }}
	if _, err := timed("idle", func() (client, error) { return idle, nil }).Sample(); err == nil {
		t.Error("a client that saw no text passed")
	}

	reply, handler := strings.Repeat(piece, deltas), protocols[0].handler()
	for name, c := range map[string]struct {
		body string
		want int
	}{
		"everything": {toolAbout + prompt + reply + result, http.StatusOK},
		"no tool":    {prompt + reply + result, http.StatusBadRequest},
		"no prompt":  {toolAbout + reply + result, http.StatusBadRequest},
		"no reply":   {toolAbout + prompt + result, http.StatusBadRequest},
		"cut result": {toolAbout + prompt + reply + result[1:], http.StatusBadRequest},
	} {
		w := httptest.NewRecorder()
		handler(w, httptest.NewRequest(http.MethodPost, "/", strings.NewReader(c.body)))
		if w.Code != c.want {
			t.Errorf("a request with %s got %d, not %d", name, w.Code, c.want)
		}
	}
}

// BenchmarkRound is for profiling one client on one row.
func BenchmarkRound(b *testing.B) {
	for _, c := range contenders(b) {
		b.Run(c.Name, func(b *testing.B) { trial.Report(b, c) })
	}
}
