// Tenants is one HTTP service for many tenants, each with its own key, prompt and
// tools. They share a store, and any copy of the service can go on with any run.
//
//	ACME_KEY=… GLOBEX_KEY=… go run ./examples/tenants sessions
//
//	curl -u acme: --json '{"text": "Where is A17?"}' localhost:8080/v1/sessions/1/runs
//	curl -u acme: -N localhost:8080/v1/sessions/1/events
//
// The keys are OpenAI's, or those of the server at MODEL_URL. It believes whatever
// tenant a caller names.
package main

import (
	"context"
	"errors"
	"log"
	"net/http"
	"os"
	"time"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/driver"
	"github.com/pawl/pawl/driver/openai"
	"github.com/pawl/pawl/driver/provider"
	"github.com/pawl/pawl/server"
	"github.com/pawl/pawl/store/jsonl"
	"github.com/pawl/pawl/tool"
)

type Tenant struct {
	URL, Key, Prompt string
	Tools            []tool.Tool
}

func newService(tenants map[string]Tenant, shared ...pawl.Option) (*pawl.Agent, http.Handler) {
	resolve := pawl.Resolve(func(_ context.Context, id pawl.Identity) (driver.Model, []pawl.Option, error) {
		t, ok := tenants[id.Namespace]
		if !ok {
			return nil, nil, pawl.ErrNoAgent
		}
		model := openai.NewChat("gpt-6.1-sol", provider.BaseURL(t.URL), provider.APIKey(t.Key))
		return model, []pawl.Option{pawl.Name(id.Namespace), pawl.System(t.Prompt), pawl.Tools(t.Tools...)}, nil
	})
	agent := pawl.New(nil, append(shared, resolve)...)
	return agent, server.New(agent, server.Options{
		Identify: signedIn, // gives each caller their tenant's namespace
		Allow: func(_ context.Context, c server.Caller, action server.Action, _ string) bool {
			_, known := tenants[c.Namespace]
			return known && action != server.Inspect
		},
	})
}

// signedIn is where a real service checks a password, a cookie or a token.
func signedIn(r *http.Request) (server.Caller, error) {
	tenant, _, _ := r.BasicAuth()
	if tenant == "" {
		return server.Caller{}, errors.New("not signed in")
	}
	return server.Caller{Namespace: tenant}, nil
}

type Order struct {
	ID string `json:"id"`
}

// track returns a tool that knows only one tenant's orders.
func track(carrier string) []tool.Tool {
	return []tool.Tool{tool.New("track", "Say where an order is", func(_ context.Context, o Order) (string, error) {
		return o.ID + " is with " + carrier + ".", nil
	})}
}

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: tenants FOLDER")
	}
	backend, err := jsonl.Open(os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	url := os.Getenv("MODEL_URL")
	agent, handler := newService(map[string]Tenant{
		"acme":   {url, os.Getenv("ACME_KEY"), "You help Acme's customers.", track("the post")},
		"globex": {url, os.Getenv("GLOBEX_KEY"), "You help Globex's customers.", track("a courier")},
	}, pawl.Store(backend))

	go func() { log.Fatal(agent.Serve(context.Background())) }() // crashed runs and timers, of every tenant
	web := &http.Server{Addr: "127.0.0.1:8080", Handler: handler, ReadHeaderTimeout: 10 * time.Second}
	log.Fatal(web.ListenAndServe())
}
