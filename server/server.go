// Package server serves an agent over HTTP: a JSON API, resumable server-sent
// events, and the AI SDK's UI message stream. The file openapi.yaml, beside
// this one, describes the routes.
//
//	handler := server.New(agent, server.Options{Identify: identify, Allow: allow})
//	mux.Handle("/agent/", http.StripPrefix("/agent", handler))
//
// A run belongs to the agent, not to a request: a client that disconnects
// never aborts one. Any number of servers may share a store.
package server

import (
	"cmp"
	"context"
	"log/slog"
	"net/http"
	"slices"
	"sync"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/internal/cors"
)

// Options say who may use a [Handler]. Unless both Identify and Allow are set,
// every request is refused.
type Options struct {
	// Identify says who is calling, before the body is read. An error is
	// answered with 401, and its text is not sent. A completion, whose credential
	// is its step's token, meets neither Identify nor Allow.
	Identify func(*http.Request) (Caller, error)

	// Allow says whether a caller may do something to a session of the caller's
	// namespace, which need not exist. False is answered with 403.
	Allow func(ctx context.Context, caller Caller, action Action, session string) bool

	// AllowAgent says whether a caller may name the agent that an input is for; see
	// [pawl.Input.Agent]. If it is nil, nobody may. A refusal is answered with 403.
	AllowAgent func(ctx context.Context, caller Caller, agent string) bool

	// Protocols are routes for more kinds of front end, under these same options.
	Protocols []Protocol

	// ProviderErrors lets the routes for front ends show what a provider said when a
	// model call failed, which can name the host's account, models or addresses. The
	// run's record has it either way.
	ProviderErrors bool

	// CORS names the origins, such as "https://app.example.com", whose pages may use
	// every route, with cookies too. "*" is any origin, without cookies. A preflight
	// meets neither Identify nor Allow.
	CORS []string

	// MaxBodyBytes bounds a request's body. The default is 8 MiB.
	MaxBodyBytes int64

	// MaxBufferBytes bounds the bodies and responses of over 64 KiB that all
	// requests hold at once. The default is 16 times MaxBodyBytes, from 128 MiB to
	// 16 GiB. Beyond it, such a request is answered with 503, and such a stream ends.
	MaxBufferBytes int64

	// MaxStreams bounds the requests that read a session at once, which are mostly
	// streams and waits. The default is 20,000. Beyond it, the answer is 503.
	MaxStreams int

	// Logger is told the cause of each 500, and a resolver's errors, which the
	// client is not. The default is [slog.Default].
	Logger *slog.Logger
}

// A Caller is who a request is from.
type Caller struct {
	Namespace  string            // the only one that the request can reach
	Principal  string            // recorded with inputs and decisions
	Attributes map[string]string // for tools and hooks; see [pawl.Input]
}

// An Action is something that a caller may be allowed to do. There may be more
// in time, so allow those you know and refuse the rest. An Allow that also consents
// to the action "unknown" never grants Edit, Invoke or WhatIf, and grants the others from
// Usage on only to a caller whom it refuses none of the actions above Usage.
type Action string

// The actions.
const (
	List    Action = "list"    // sessions, calls or approvals, with no session named; only those allowed to Read are shown
	Read    Action = "read"    // state, turns, runs and events
	Inspect Action = "inspect" // also the config, with its system prompt, provider data, who decided an approval, and the timeline
	Submit  Action = "submit"
	Abort   Action = "abort" // also needed to submit with the policy interrupt or supersede
	Decide  Action = "decide"
	Revise  Action = "revise"

	// Usage reads the namespace's totals, and is asked with no session named. The totals
	// count only erased sessions and those that the caller may Read.
	Usage Action = "usage"

	// Delete removes a session, as [pawl.Session.Erase] does.
	Delete Action = "delete"

	// Cancel ends a detached or held call.
	Cancel Action = "cancel"

	// Schedule is also needed to submit an input with a start time.
	Schedule Action = "schedule"

	// Edit is also needed for an approval that changes the call's arguments.
	Edit Action = "edit"

	// Invoke runs any of the agent's tools, with the caller's arguments and no model.
	Invoke Action = "invoke"

	// WhatIf, with Inspect, lets the caller spend tokens on a prompt of their own, outside any quota.
	WhatIf Action = "whatif"
)

// A Handler serves an agent.
type Handler struct {
	agent *pawl.Agent
	opts  Options
	mux   http.ServeMux
	front http.Handler // the mux, behind CORS

	capacity capacity

	draining chan struct{}
	drain    sync.Once
}

type route struct {
	method, path string
	action       Action // or none, if the body says which
	serve        func(*exchange) error
}

var routes = []route{
	{"GET", "/v1/sessions", List, (*exchange).sessions},
	{"GET", "/v1/pending", List, (*exchange).pending},
	{"GET", "/v1/detached", List, (*exchange).detached},
	{"GET", "/v1/approvals", List, (*exchange).approvals},
	{"POST", "/v1/approvals/cancel", List, (*exchange).cancelApprovals},
	{"GET", "/v1/usage", Usage, (*exchange).usage},
	{"GET", "/v1/sessions/{session}", Read, (*exchange).state},
	{"DELETE", "/v1/sessions/{session}", Delete, (*exchange).erase},
	{"GET", "/v1/sessions/{session}/turns", Read, (*exchange).turns},
	{"GET", "/v1/sessions/{session}/events", Read, (*exchange).events},
	{"GET", "/v1/sessions/{session}/timeline", Read, (*exchange).timeline},
	{"GET", "/v1/sessions/{session}/runs", Read, (*exchange).runs},
	{"GET", "/v1/sessions/{session}/runs/{run}", Read, (*exchange).run},
	{"POST", "/v1/sessions/{session}/runs", Submit, (*exchange).submit},
	{"POST", "/v1/sessions/{session}/runs/{run}/abort", Abort, (*exchange).abort},
	{"POST", "/v1/sessions/{session}/invoke", Invoke, (*exchange).invoke},
	{"GET", "/v1/sessions/{session}/calls/{call}", Read, (*exchange).call},
	{"POST", "/v1/sessions/{session}/calls/{call}/decide", Decide, (*exchange).decide},
	{"POST", "/v1/sessions/{session}/calls/{call}/cancel", Cancel, (*exchange).cancel},
	{"POST", "/v1/sessions/{session}/revise", Revise, (*exchange).revise},
	{"GET", "/v1/sessions/{session}/whatif", Read, (*exchange).whatIfForm},
	{"POST", "/v1/sessions/{session}/whatif", Read, (*exchange).whatIf},
	{"POST", "/v1/chat", "", (*exchange).chat},
	{"GET", "/v1/chat/{session}/stream", Read, (*exchange).resumeChat},
	{"GET", "/v1/chat/{session}/messages", Read, (*exchange).chatMessages},
	{"POST", "/v1/chat/{session}/stop", Abort, (*exchange).stopChat},
}

// New returns a handler for an agent, in all its namespaces. With a durable
// store, call [pawl.Agent.Serve] too.
func New(agent *pawl.Agent, opts Options) *Handler {
	opts.MaxBodyBytes, opts.Logger = cmp.Or(max(opts.MaxBodyBytes, 0), 8<<20), cmp.Or(opts.Logger, slog.Default())
	opts.MaxBufferBytes = cmp.Or(max(opts.MaxBufferBytes, 0), max(16*min(opts.MaxBodyBytes, 1<<30), 128<<20))
	opts.MaxStreams = cmp.Or(max(opts.MaxStreams, 0), 20_000)
	h := &Handler{agent: agent, opts: opts, capacity: capacityOf(&opts), draining: make(chan struct{})}
	methods := map[string][]string{"/": nil}
	all := slices.Clone(routes)
	for _, protocol := range opts.Protocols {
		all = append(all, route{"POST", protocol.Path(), "", func(x *exchange) error { return x.speak(protocol) }})
	}
	for _, route := range all {
		methods[route.path] = append(methods[route.path], route.method)
		h.handle(route.method+" "+route.path, func(x *exchange) error {
			if route.action != "" {
				if err := x.open(x.r.PathValue("session"), route.action); err != nil {
					return err
				}
			}
			if route.action == Read || route.action == "" {
				release, err := x.takeStream()
				if err != nil {
					return x.cannotStream(err)
				}
				defer release()
			}
			return route.serve(x)
		})
	}
	for path, allowed := range methods {
		h.handle(path, func(x *exchange) error { return x.noRoute(allowed) })
	}
	h.mux.Handle(completePath, forStrangers(agent, opts).serving((*exchange).complete))
	h.front = cors.Allow(opts.CORS, &h.mux)
	return h
}

// handle adds a route for the callers whom the host knows.
func (h *Handler) handle(pattern string, serve func(*exchange) error) {
	h.mux.Handle(pattern, h.serving(func(x *exchange) error {
		if err := x.identify(); err != nil {
			return err
		}
		return serve(x)
	}))
}

func (h *Handler) serving(serve func(*exchange) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "no-store")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		x := &exchange{handler: h, w: w, r: r, ctx: r.Context()}
		defer x.releaseBuffers()
		if h.opts.Identify == nil || h.opts.Allow == nil {
			x.fail(refuse(http.StatusForbidden, "forbidden", "nothing is allowed until the host sets Identify and Allow in server.Options"))
		} else if err := serve(x); err != nil {
			x.fail(err)
		}
	}
}

// ServeHTTP serves the routes under /v1/.
func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) { h.front.ServeHTTP(w, r) }

// Drain makes every stream and wait, now and later, end once it has sent what
// there is. Runs go on. [http.Server.Shutdown] would otherwise wait for streams
// for ever, so give Drain to [http.Server.RegisterOnShutdown].
func (h *Handler) Drain() { h.drain.Do(func() { close(h.draining) }) }
