package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/tool"
)

var names = []string{"acme", "globex"}

func keyOf(tenant string) string { return "sk-" + tenant + "-secret" }

// tenantsAt returns tenants whose model and tool have the same names. Both are
// served by the vendor at a URL.
func tenantsAt(url string) map[string]Tenant {
	tenants := map[string]Tenant{}
	for _, name := range names {
		track := tool.New("track", "Say where an order is", func(ctx context.Context, o Order) (string, error) {
			req, _ := http.NewRequestWithContext(ctx, http.MethodPost, url+"/track", strings.NewReader(o.ID+" for "+tool.Request(ctx).Namespace))
			req.Header.Set("Authorization", "Bearer "+keyOf(name))
			resp, err := http.DefaultClient.Do(req)
			if err != nil {
				return "", err
			}
			return "Tracked by " + name, resp.Body.Close()
		}, tool.Idempotent())
		tenants[name] = Tenant{url + "/v1", keyOf(name), "You work for " + name, []tool.Tool{track}}
	}
	return tenants
}

// A vendor serves the model and the tool. It fails the test if a request has one
// tenant's key and anything of another's.
type vendor struct {
	t   *testing.T
	url string

	mu       sync.Mutex
	requests map[string]int // by tenant and path
	left     int            // how many more it answers; negative for all
	stalled  chan struct{}  // receives when it has left one unanswered
}

func newVendor(t *testing.T) *vendor {
	v := &vendor{t: t, requests: map[string]int{}, left: -1}
	web := httptest.NewServer(v)
	t.Cleanup(web.Close)
	v.url = web.URL
	return v
}

// stallAfter has the vendor answer only n more requests.
func (v *vendor) stallAfter(n int) <-chan struct{} {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.left, v.stalled = n, make(chan struct{}, 1)
	return v.stalled
}

func (v *vendor) admit(r *http.Request, body string) bool {
	v.mu.Lock()
	defer v.mu.Unlock()
	for _, name := range names {
		own := r.Header.Get("Authorization") == "Bearer "+keyOf(name)
		if own != strings.Contains(body, name) {
			v.t.Errorf("%s came with %q: %s", r.URL.Path, r.Header.Get("Authorization"), body)
		}
		if own {
			v.requests[name+r.URL.Path]++
		}
	}
	if v.left != 0 {
		v.left--
		return true
	}
	select {
	case v.stalled <- struct{}{}:
	default:
	}
	return false
}

// ServeHTTP has the model call the tool twice, and then answer.
func (v *vendor) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	data, err := io.ReadAll(r.Body)
	if err != nil {
		return // its sender was killed
	}
	if !v.admit(r, string(data)) {
		<-r.Context().Done()
		return
	}
	choice := `{"delta": {"content": "Found."}, "finish_reason": "stop"}`
	if results := strings.Count(string(data), "Tracked by"); results < 2 {
		call := fmt.Sprintf(`{"index": 0, "id": "x%d", "function": {"name": "track", "arguments": "{\"id\": \"A%[1]d\"}"}}`, results)
		choice = `{"delta": {"tool_calls": [` + call + `]}, "finish_reason": "tool_calls"}`
	}
	w.Header().Set("Content-Type", "text/event-stream")
	fmt.Fprintf(w, "data: {\"choices\": [%s]}\n\ndata: [DONE]\n\n", choice)
}

// served checks that each tenant's key was used for at least so many whole runs.
func (v *vendor) served(runs int) {
	v.mu.Lock()
	defer v.mu.Unlock()
	for _, name := range names {
		if v.requests[name+"/v1/chat/completions"] < 3*runs || v.requests[name+"/track"] < 2*runs {
			v.t.Errorf("too few requests for %d runs of %s: %v", runs, name, v.requests)
		}
	}
}

type answer struct{ Run, Agent, Phase string }

func ask(t *testing.T, handler http.Handler, tenant, route, body string, status int) (a answer) {
	t.Helper()
	method, path, _ := strings.Cut(route, " ")
	req, w := httptest.NewRequestWithContext(t.Context(), method, path, strings.NewReader(body)), httptest.NewRecorder()
	req.SetBasicAuth(tenant, "")
	req.Header.Set("Content-Type", "application/json")
	if handler.ServeHTTP(w, req); w.Code != status || json.Unmarshal(w.Body.Bytes(), &a) != nil {
		t.Fatalf("%s as %s: %d %s, want %d", route, tenant, w.Code, w.Body, status)
	}
	return a
}

func submit(t *testing.T, handler http.Handler, tenant, session string) (run string) {
	t.Helper()
	return ask(t, handler, tenant, "POST /v1/sessions/"+session+"/runs", `{"text": "I buy from `+tenant+`."}`, http.StatusAccepted).Run
}

func TestEachTenantHasItsOwnKeyPromptAndTools(t *testing.T) {
	v := newVendor(t)
	agent, handler := newService(tenantsAt(v.url), pawl.System("Shared, and replaced by each tenant's."))
	defer agent.Close(t.Context())
	for _, name := range names {
		got := ask(t, handler, name, "GET /v1/sessions/1/runs/"+submit(t, handler, name, "1")+"?wait=60", "", http.StatusOK)
		if got.Phase != "settled" || got.Agent != name {
			t.Errorf("%s got %+v", name, got)
		}
	}
	v.served(1)
	ask(t, handler, "initech", "POST /v1/sessions/1/runs", `{"text": "Hi"}`, http.StatusForbidden)
	ask(t, handler, "globex", "POST /v1/sessions/1/runs", `{"text": "Hi", "agent": "acme"}`, http.StatusForbidden)
}
