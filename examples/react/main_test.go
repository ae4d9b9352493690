// The browser is slow, and the server's own tests take these routes under the race detector.

//go:build !race

package main

import (
	"context"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/pawl/pawl/driver/script"
	"github.com/pawl/pawl/internal/testenv"
	"github.com/pawl/pawl/snapshot"
)

// A gated model waits in the middle of its story.
type gated struct {
	*script.Model
	wait func(context.Context)
}

func (m gated) Stream(ctx context.Context, req snapshot.Request, emit func(snapshot.Delta)) (snapshot.Completion, error) {
	return m.Model.Stream(ctx, req, func(d snapshot.Delta) {
		if emit(d); strings.TrimSpace(d.Block.Text) == "upon" {
			m.wait(ctx)
		}
	})
}

// testdata/browse.mjs drives the built page in Chromium, from another origin than the server's.
func TestThePageInABrowser(t *testing.T) {
	testenv.Need(t, "PAWL_TEST_REACT")
	testenv.Need(t, "PAWL_TEST_NODE")
	testenv.Need(t, "PAWL_TEST_CHROMIUM")
	gate := make(chan struct{})
	wait := func(ctx context.Context) {
		select {
		case <-gate:
		case <-ctx.Done():
		}
	}
	built, mux := t.TempDir(), http.NewServeMux()
	mux.Handle("/", http.FileServer(http.Dir(built)))
	mux.HandleFunc("/go-on", func(_ http.ResponseWriter, r *http.Request) {
		select {
		case gate <- struct{}{}:
		case <-r.Context().Done():
		}
	})
	page := httptest.NewServer(mux)
	defer page.Close()
	agent := newAgent(gated{&script.Model{Answer: answer}, wait}, wait)
	handler := newHandler(agent, page.URL)
	api := httptest.NewServer(handler)
	t.Cleanup(func() {
		handler.Drain()
		api.Close()
		_ = agent.Close(t.Context())
	})
	for _, args := range [][]string{{"node_modules/vite/bin/vite.js", "build", "--outDir", built}, {"testdata/browse.mjs", page.URL}} {
		cmd := exec.CommandContext(t.Context(), "node", args...)
		cmd.Env = append(os.Environ(), "VITE_PAWL_URL="+api.URL)
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%s: %v\n%s", args[0], err, out)
		}
	}
}
