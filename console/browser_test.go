// The browser is slow, and the server's own tests take these routes under the race detector.

//go:build !race

package console_test

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/console"
	"github.com/pawl/pawl/driver/script"
	"github.com/pawl/pawl/internal/browsertest"
	"github.com/pawl/pawl/internal/teststore"
	"github.com/pawl/pawl/server"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store"
	"github.com/pawl/pawl/store/inmem"
	"github.com/pawl/pawl/tool"
)

const (
	token  = "sesame"
	markup = `<img src=x onerror=alert(1)></pre><script>alert(2)</script>`
	rounds = 2500 // of the long session, with at least four steps each
)

// testdata/browse.mjs has the tests. Each asks for a site of its own, and steers it over HTTP.
func TestInABrowser(t *testing.T) {
	browsertest.Need(t)
	week, durable := weekOfUsage(t), teststore.New(t, "jsonl").Open(t)
	control := http.NewServeMux()
	control.HandleFunc("POST /sites/{name}", func(w http.ResponseWriter, r *http.Request) {
		backend := inmem.New()
		switch r.PathValue("name") {
		case "week":
			backend = week
		case "durable":
			backend = durable
		}
		s := newSite(t, backend)
		s.steer(control, "POST /sites/"+r.PathValue("name"))
		fmt.Fprint(w, s.web.URL+"/agent/")
	})
	web := httptest.NewServer(control)
	defer web.Close()
	browsertest.Run(t, "testdata/browse.mjs", map[string]any{"control": web.URL, "token": token, "markup": markup, "rounds": rounds})
}

// weekOfUsage returns a store in which n sessions ran n days ago, for n from 1 to 6.
func weekOfUsage(t *testing.T) store.Backend {
	backend, now := inmem.New(), time.Now()
	synctest.Test(t, func(t *testing.T) {
		agent := new(site).newAgent(backend)
		for ago := 6; ago > 0; ago-- {
			time.Sleep(time.Until(now.Add(time.Duration(-ago) * 24 * time.Hour)))
			for i := range ago {
				if err := say(t.Context(), agent, fmt.Sprintf("day%d-%d", ago, i), "hi"); err != nil {
					t.Error(err)
				}
			}
		}
		if err := agent.Close(t.Context()); err != nil {
			t.Error(err)
		}
	})
	return backend
}

func say(ctx context.Context, agent *pawl.Agent, session, text string) error {
	run, err := agent.Session(session).Submit(ctx, pawl.Input{Text: text, Principal: "bob"})
	if err == nil {
		_, err = run.Wait(ctx)
	}
	return err
}

// An actor is a model that does what the user's last words name. Each reply costs 0.003 USD.
type actor struct {
	name, currency string
	gate           chan struct{}
}

func (a actor) Describe() snapshot.Model {
	return snapshot.Model{Name: a.name, Prices: snapshot.Prices{Currency: cmp.Or(a.currency, "USD"), Input: 1e9, Output: 20e9}}
}

func (a actor) Stream(ctx context.Context, req snapshot.Request, emit func(snapshot.Delta)) (snapshot.Completion, error) {
	last := req.Turns.Last()
	reply, quoted := script.Say("You said "+last.Text()), func(key string) []byte {
		text, _ := json.Marshal(map[string]string{key: markup})
		return text
	}
	switch last.Text() {
	case "":
		reply.Text = "Result:"
		for block := range last.Blocks.All() {
			reply.Text += " " + block.Text
		}
		if req.Session == "long" && last.Depth < 2*rounds {
			reply = script.Use("look", `{}`)
		}
	case "pay":
		reply = script.Use("pay", `{"amount":5,"account":12345678901234567891}`)
		reply.Reasoning, reply.Text = "They want to pay.", "One moment."
	case "disguise":
		reply = script.Use("pay", "{\"to\":\"\u202eeve\u200b\u3164\"}")
	case "pay twice":
		reply.Calls = []script.Call{{Name: "pay", Input: []byte(`{"amount":1}`)}, {Name: "pay", Input: []byte(`{"amount":1000}`)}}
	case "locate":
		reply = script.Use("locate", `{}`)
	case "look":
		reply = script.Use("look", `{}`)
	case "ask":
		reply = script.Use("ask_user", `{"question":"Which city?"}`)
	case "delegate":
		reply = script.Use("clerk", `{"task":"pay"}`)
	case "who":
		reply.Text = fmt.Sprintf("I am %s, with %d tools. %s", a.name, req.Tools.Len(), req.System)
	case "fail":
		return snapshot.Completion{}, errors.New("out of credit " + markup)
	case markup:
		reply = script.Reply{Reasoning: markup, Text: markup, Calls: []script.Call{
			{Name: "look", Input: quoted(markup)}, {Name: "pay", Input: quoted(markup)}, {Name: "ask_user", Input: quoted("question")}, {Name: markup, Input: []byte(markup)},
		}}
	case "slow":
		emit(snapshot.Delta{Index: 1, Block: snapshot.Text("Half ")})
		select {
		case <-a.gate:
			reply.Text = "and whole."
		case <-ctx.Done():
			return snapshot.Completion{}, ctx.Err()
		}
	}
	reply.Usage.Input = snapshot.Figure{Value: 1000, Provenance: snapshot.Reported}
	reply.Usage.Output = snapshot.Figure{Value: 100, Provenance: snapshot.Reported}
	return script.New(reply).Stream(ctx, req, emit)
}

// A site is a store, and a host that can be stopped and started again on the same port.
type site struct {
	backend store.Backend
	web     *httptest.Server
	gate    chan struct{}
	host    atomic.Pointer[host] // nil while it is down

	mu   sync.Mutex
	paid []string // the arguments of each payment
}

type host struct {
	agent *pawl.Agent
	api   *server.Handler
	mux   http.ServeMux
}

func newSite(t *testing.T, backend store.Backend) *site {
	s := &site{backend: backend, gate: make(chan struct{})}
	s.web = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.Contains(r.RequestURI+r.Referer(), token) {
			t.Errorf("the token is in the address or the referrer of %s", r.RequestURI)
		}
		h := s.host.Load()
		if h == nil {
			panic(http.ErrAbortHandler)
		}
		h.mux.ServeHTTP(w, r)
	}))
	s.start()
	t.Cleanup(func() {
		s.stop()
		s.web.Close()
	})
	return s
}

func (s *site) newAgent(backend store.Backend) *pawl.Agent {
	tools := pawl.Tools(
		tool.AskUser(),
		tool.Client[struct{}]("locate", "Locate"),
		tool.New("look", "Look", func(ctx context.Context, _ map[string]any) (string, error) {
			return "seen " + tool.Request(ctx).Call.Input, nil
		}),
		tool.New("pay", "Pay", func(ctx context.Context, _ map[string]any) (string, error) {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.paid = append(s.paid, strings.Join(strings.Fields(tool.Request(ctx).Call.Input), ""))
			return "paid", nil
		}, tool.Class(snapshot.ClassAct)),
	)
	return pawl.New(actor{name: "large", gate: s.gate}, pawl.Name("desk"), pawl.System("Be kind."), pawl.ExtraModels(actor{name: "small"}), tools,
		pawl.SubAgent("clerk", "Pays", actor{name: "small"}, tools), pawl.Limits(snapshot.Limits{Steps: 2 * rounds}),
		pawl.Store(backend), pawl.Logger(slog.New(slog.DiscardHandler)))
}

// identify takes a token or a cookie. After the secret come the principal and the actions that are refused, joined by "|".
// The principal "stranger" is of another tenant.
func identify(r *http.Request) (server.Caller, error) {
	given := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
	if cookie, err := r.Cookie("user"); err == nil && given == "" {
		given = cookie.Value
	}
	if fields := strings.SplitN(given, "|", 3); len(fields) == 3 && fields[0] == token {
		caller := server.Caller{Principal: fields[1], Attributes: map[string]string{"refused": fields[2]}}
		if caller.Principal == "stranger" {
			caller.Namespace = "elsewhere"
		}
		return caller, nil
	}
	return server.Caller{}, errors.New("wrong token")
}

func allow(_ context.Context, caller server.Caller, action server.Action, _ string) bool {
	return !slices.Contains(strings.Split(caller.Attributes["refused"]+"|unknown", "|"), string(action))
}

func (s *site) start() {
	h := &host{agent: s.newAgent(s.backend)}
	h.api = server.New(h.agent, server.Options{Identify: identify, Allow: allow})
	h.mux.Handle("/agent/", http.StripPrefix("/agent", h.api))
	h.mux.Handle("/agent/console/", http.StripPrefix("/agent/console", console.Handler()))
	go h.agent.Serve(context.Background()) //nolint:errcheck // it ends when the agent is closed
	s.host.Store(h)
}

// stop cuts every connection and model call short.
func (s *site) stop() {
	if h := s.host.Swap(nil); h != nil {
		s.web.CloseClientConnections()
		now, cancel := context.WithCancel(context.Background())
		cancel()
		_ = h.agent.Close(now)
		h.api.Drain()
	}
}

// steer adds the routes by which a test controls the site. Each answers with the payments so far.
func (s *site) steer(control *http.ServeMux, prefix string) {
	control.HandleFunc(prefix+"/{command}", func(w http.ResponseWriter, r *http.Request) {
		var err error
		switch ctx := r.Context(); r.PathValue("command") {
		case "stop":
			s.stop()
		case "start":
			s.start()
		case "release":
			select {
			case s.gate <- struct{}{}:
			case <-ctx.Done():
			}
		case "many":
			for i := 0; i < 10_000 && err == nil; i++ {
				err = say(ctx, s.host.Load().agent, fmt.Sprintf("s%04d", i), "hi")
			}
		case "euros":
			agent := pawl.New(actor{name: "abroad", currency: "EUR"}, pawl.Store(s.backend))
			err = cmp.Or(say(ctx, agent, "s", "hi"), agent.Close(ctx))
		case "long":
			err = say(ctx, s.host.Load().agent, "long", "look")
		}
		if err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		_ = json.NewEncoder(w).Encode(append([]string{}, s.paid...))
	})
}
