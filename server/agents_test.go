package server_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/driver"
	"github.com/pawl/pawl/driver/script"
	"github.com/pawl/pawl/server"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store/inmem"
	"github.com/pawl/pawl/tool"
)

// hosting serves an agent of the test's own making.
func hosting(t *testing.T, opts server.Options, model driver.Model, options ...pawl.Option) site {
	silent := slog.New(slog.DiscardHandler)
	opts.Identify, opts.Allow, opts.Logger = identify, allow, silent
	s := site{t: t, token: "acme/ann", agent: pawl.New(model, append(options, pawl.Logger(silent))...)}
	s.handler = server.New(s.agent, opts)
	web := httptest.NewServer(s.handler)
	s.url = web.URL
	t.Cleanup(func() {
		s.handler.Drain()
		web.Close()
		_ = s.agent.Close(t.Context())
	})
	return s
}

func withAgent(body, agent string) string { return `{"agent":` + agent + "," + body[1:] }

func TestAnInputNamesItsAgentOnlyWhereTheHostAllows(t *testing.T) {
	agents := []pawl.Option{pawl.Name("triage"), pawl.NamedAgent("billing", script.New(script.Say("Billing here."))), pawl.NamedAgent("admin", nil)}

	closed := hosting(t, server.Options{}, actor{}, agents...)
	closed.do(403, "POST /v1/sessions/s/runs", `{"text":"Hi","agent":"billing"}`)
	closed.do(403, "POST /v1/sessions/s/revise", `{"run":"`+closed.say("s", "Hi").at("id")+`","agent":"billing"}`)
	closed.do(200, "POST /v1/chat", withAgent(chatBody("c", "Hi"), `"billing"`))
	closed.do(200, "POST /v1/chat", withAgent(chatBody("d", "Hi"), `{"of":"the client's own"}`))
	closed.want(closed.get("/v1/sessions"), "sessions.*.agent", "triage,triage,triage")

	s := hosting(t, server.Options{AllowAgent: func(_ context.Context, _ server.Caller, agent string) bool { return agent != "admin" }}, actor{}, agents...)
	s.do(403, "POST /v1/sessions/s/runs", `{"text":"Hi","agent":"admin"}`)
	s.do(403, "POST /v1/chat", withAgent(chatBody("c", "Hi"), `"admin"`))
	s.do(400, "POST /v1/chat", withAgent(chatBody("c", "Hi"), `7`))
	s.do(400, "POST /v1/sessions/s/runs", `{"text":"Hi","agent":"nobody"}`)
	run := s.do(202, "POST /v1/sessions/s/runs", `{"text":"Hi","agent":"billing"}`).at("run")
	s.want(s.wait("s", run), "agent", "billing", "reply.blocks.0.text", "Billing here.")
	run = s.do(202, "POST /v1/sessions/s/revise", `{"run":"`+run+`","agent":"triage"}`).at("run")
	s.want(s.wait("s", run), "agent", "triage", "reply.blocks.0.text", "You said Hi")
	s.want(s.get("/v1/sessions/s/runs"), "runs.*.agent", "billing,triage")
	s.want(s.get("/v1/sessions/s"), "agent", "triage")
	s.do(200, "POST /v1/chat", withAgent(chatBody("c", "Hi"), `"billing"`))
	s.want(s.get("/v1/sessions/c"), "agent", "billing")

	stream := s.events("/v1/sessions/s/events")
	for _, want := range []string{"billing", "triage"} {
		s.want(nextEvent(t, stream, "run"), "agent", want)
	}
}

func nextEvent(t *testing.T, stream *events, name string) doc {
	t.Helper()
	for {
		if e, err := readEvent(stream.lines); err != nil {
			t.Fatal(err)
		} else if e.name == name {
			return e.data
		}
	}
}

func TestAClientIsToldOfAStrandedRun(t *testing.T) {
	t.Parallel()
	backend := inmem.New()
	own, other := siteOn(t, backend, pawl.Name("billing")), siteOn(t, backend, pawl.Name("triage"))
	run := own.say("s", "pay").at("id")
	own.want(own.get("/v1/pending"), "pending.0.agent", "billing", "pending.0.blocked", "")
	other.want(other.get("/v1/pending"), "pending.0.blocked", `it belongs to the agent "billing", which this process does not have`)
	other.want(other.do(409, "POST /v1/sessions/s/calls/c2/decide", `{"choice":"approve"}`), "error.kind", "stranded")

	// An agent with no model records the approval, and leaves the run to one that never comes.
	early := other.events("/v1/sessions/s/events")
	early.until("held")
	hosting(t, server.Options{}, nil, pawl.Store(backend)).do(202, "POST /v1/sessions/s/calls/c2/decide", `{"choice":"approve"}`)
	other.want(other.do(409, "GET /v1/sessions/s/runs/"+run+"?wait=60", ""), "error.kind", "stranded")
	early.until("stranded")
	other.want(nextEvent(t, other.events("/v1/sessions/s/events"), "stranded"), "run", run)
	if stream := other.get("/v1/chat/s/stream"); !strings.Contains(string(stream), `"errorText":"stranded: `) {
		t.Errorf("the chat was not told:\n%s", stream)
	}

	if _, err := own.agent.In("acme").Session("s").Resume(t.Context()); err != nil {
		t.Fatal(err)
	}
	early.until("run")
	other.want(other.wait("s", run), "phase", "settled")
	if own.paid.Load() != 1 || other.paid.Load() != 0 {
		t.Errorf("its own agent paid %d times, and the other %d", own.paid.Load(), other.paid.Load())
	}
}

func TestAResolversErrorReachesNoClient(t *testing.T) {
	t.Parallel()
	var down atomic.Bool
	backend := inmem.New()
	s := siteOn(t, backend, pawl.ResolveCache(0, 0), pawl.Resolve(func(context.Context, pawl.Identity) (driver.Model, []pawl.Option, error) {
		if down.Load() {
			return nil, nil, fmt.Errorf("vault token SECRET-token: %w", pawl.ErrNotFound)
		}
		return nil, nil, nil
	}))
	run := s.say("s", "pay").at("id")
	down.Store(true)

	pending := s.get("/v1/pending")
	s.want(pending, "pending.0.blocked", "cannot resolve the agent")
	refusals := []doc{
		s.do(503, "POST /v1/sessions/new/runs", `{"text":"Hi"}`),
		s.do(503, "POST /v1/chat", chatBody("new", "Hi")),
		s.do(503, "POST /v1/sessions/s/revise", `{"run":"`+run+`"}`),
		s.do(503, "POST /v1/sessions/s/calls/c2/decide", `{"choice":"approve"}`),
	}
	hosting(t, server.Options{}, nil, pawl.Store(backend)).do(202, "POST /v1/sessions/s/calls/c2/decide", `{"choice":"approve"}`)
	refusals = append(refusals, s.do(503, "GET /v1/sessions/s/runs/"+run+"?wait=60", ""))
	for _, refusal := range refusals {
		s.want(refusal, "error.kind", "unresolved")
	}
	for _, text := range append(refusals, pending, s.get("/v1/chat/s/stream"), nextEvent(t, s.events("/v1/sessions/s/events"), "stranded")) {
		if strings.Contains(string(text), "SECRET") {
			t.Errorf("the resolver's error is in %s", text)
		}
	}

	down.Store(false)
	if _, err := s.agent.In("acme").Session("s").Resume(t.Context()); err != nil {
		t.Fatal(err)
	}
	s.want(s.wait("s", run), "phase", "settled")
}

func TestALoosenedModeReleasesNoCallThatItsAuthorMayNotDecide(t *testing.T) {
	var notes, refunds atomic.Int32
	counting := func(name string, n *atomic.Int32) tool.Tool {
		return tool.New(name, name, func(context.Context, struct{}) (int32, error) { return n.Add(1), nil }, tool.Class(snapshot.ClassAct))
	}
	both := script.Reply{Calls: []script.Call{{Name: "note", Input: []byte(`{}`)}, {Name: "refund", Input: []byte(`{}`)}}}
	s := hosting(t, server.Options{}, script.New(both, both, script.Say("Done.")),
		pawl.Tools(counting("note", &notes), counting("refund", &refunds)),
		pawl.MayDecide(func(_ context.Context, p pawl.Pending, d pawl.Decision) error {
			if p.Call.Name == "refund" && d.By != "manager" {
				return errors.New("only a manager may")
			}
			return nil
		}))
	run := s.say("s", "Go").at("id")
	s.do(202, "POST /v1/sessions/s/calls/c1/decide", `{"choice":"approve","mode":"auto"}`)
	for round, refund := range []string{"c2", "c4"} {
		s.want(s.wait("s", run), "held", "true", "pending.*.id", refund)
		s.do(403, "POST /v1/sessions/s/calls/"+refund+"/decide", `{"choice":"approve","mode":"auto"}`)
		if int(refunds.Load()) != round {
			t.Fatalf("%d refunds ran after %d approvals", refunds.Load(), round)
		}
		s.as("acme/manager").do(202, "POST /v1/sessions/s/calls/"+refund+"/decide", `{"choice":"approve"}`)
	}
	if s.want(s.wait("s", run), "phase", "settled"); notes.Load() != 2 || refunds.Load() != 2 {
		t.Errorf("%d notes and %d refunds, want 2 of each", notes.Load(), refunds.Load())
	}
}
