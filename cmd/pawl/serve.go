package main

import (
	"cmp"
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/cmd/pawl/internal/telemetry"
	"github.com/pawl/pawl/console"
	"github.com/pawl/pawl/internal/cors"
	"github.com/pawl/pawl/internal/textfile"
	"github.com/pawl/pawl/server"
	"github.com/pawl/pawl/server/agui"
)

const tokenVariable = "PAWL_TOKEN" //nolint:gosec // the variable's name

type serveFlags struct {
	agentFlags
	cluster           clusterFlags
	listen, tokenFile string
	grace             time.Duration
	maxRuns           int
	invoke, whatIf    bool
	providerErrors    bool
	origins           []string
}

func (a *app) serveCommand() *cobra.Command {
	var f serveFlags
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Serve the agent over HTTP",
		Long: `Serve the agent over HTTP, as docs/serving.md describes. Each request needs the bearer token
from ` + tokenVariable + ` or --token-file, and acts in --namespace as --as. GET /healthz needs none,
and a completion has its call's own. The console, at /console/, asks for the token.`,
		Example: "  " + tokenVariable + "=$(openssl rand -hex 16) pawl serve --model anthropic:claude-sonnet-5-5",
		Args:    between(0, 0),
		RunE:    func(cmd *cobra.Command, _ []string) error { return a.serve(cmd.Context(), &f) },
	}
	f.register(cmd)
	f.cluster.register(cmd, "hand the work to pawl worker, through the Temporal at `ADDRESS`")
	cmd.Flags().StringVar(&f.listen, "listen", "127.0.0.1:8080", "the `ADDRESS` to listen on; port 0 picks a free one")
	cmd.Flags().StringVar(&f.tokenFile, "token-file", "", "read the bearer token from `FILE` (default: "+tokenVariable+")")
	cmd.Flags().BoolVar(&f.invoke, "allow-invoke", false, "let whoever has the token invoke any of the tools, with no model")
	cmd.Flags().BoolVar(&f.whatIf, "allow-whatif", false, "let whoever has the token try other prompts on recorded runs, which spends tokens")
	cmd.Flags().StringArrayVar(&f.origins, "cors", nil, "let pages from `ORIGIN`, such as http://localhost:5173, use the server; may be repeated")
	cmd.Flags().BoolVar(&f.providerErrors, "provider-errors", false, "show front ends what a provider said when a model call failed")
	maxRunsVar(cmd, &f.maxRuns)
	cmd.Flags().DurationVar(&f.grace, "grace", 25*time.Second, "on SIGTERM, wait this long for the model calls and tools under way")
	return cmd
}

func maxRunsVar(cmd *cobra.Command, n *int) {
	countVar(cmd, n, "max-runs", 0, 1, "drive up to N runs at once, and queue the rest (default: what the limit on open files can bear)")
}

func (f *serveFlags) token() (string, error) {
	token := os.Getenv(tokenVariable)
	if f.tokenFile != "" {
		text, err := textfile.Read(f.tokenFile)
		if err != nil {
			return "", usagef("%v; check --token-file", err)
		}
		token = string(text)
	}
	if token = strings.TrimSpace(token); token == "" {
		return "", usagef("serve needs a bearer token; put a long random one in %s or in a --token-file", tokenVariable)
	}
	return token, nil
}

// allow says what the bearer of the token may do.
func (f *serveFlags) allow(_ context.Context, _ server.Caller, action server.Action, _ string) bool {
	switch action {
	case server.List, server.Read, server.Inspect, server.Submit, server.Abort, server.Decide, server.Revise,
		server.Usage, server.Delete, server.Cancel, server.Schedule, server.Edit:
		return true
	default:
		return action == server.Invoke && f.invoke || action == server.WhatIf && f.whatIf
	}
}

func (a *app) serve(ctx context.Context, f *serveFlags) error {
	token, err := f.token()
	if err != nil {
		return err
	}
	for _, origin := range f.origins {
		if err := cors.Check(origin); err != nil {
			return usagef("--cors: %v", err)
		}
	}
	h, err := a.openHost(ctx, &f.agentFlags, f.cluster)
	if err != nil {
		return err
	}
	defer h.close()
	if h.cluster != nil {
		h.kit.options = append(h.kit.options, pawl.Handoff(h.cluster.Wake))
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", f.listen)
	if err != nil {
		return fmt.Errorf("%w; check --listen", err)
	}
	defer listener.Close()

	log := h.log
	agent, observed, err := h.observedAgent(ctx, f.maxRuns)
	if err != nil {
		return err
	}
	// With no attributes at all, a revision would inherit the original's workspace.
	caller := server.Caller{Namespace: a.namespace, Principal: a.principal, Attributes: map[string]string{}}
	identify := bearer(token, caller)
	handler := server.New(agent, server.Options{
		Identify:   identify,
		Allow:      f.allow,
		AllowAgent: func(context.Context, server.Caller, string) bool { return true },
		Protocols:  []server.Protocol{agui.New(agui.Options{ClientTools: true})},
		Logger:     log,

		ProviderErrors: f.providerErrors,
	})
	mux := http.NewServeMux()
	mux.Handle("/", telemetry.Traced(handler))
	mux.HandleFunc("GET /metrics", func(w http.ResponseWriter, r *http.Request) {
		if _, err := identify(r); err != nil {
			handler.ServeHTTP(w, r) // which refuses it as it does any other
			return
		}
		observed.Metrics.ServeHTTP(w, r)
	})
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.Handle("/console/", http.StripPrefix("/console", console.Handler()))
	return service{agent, handler, cors.Allow(f.origins, mux), log, f.grace}.run(ctx, listener, func(url string) error {
		return a.print(map[string]string{"url": url}, "Serving on %s", url)
	})
}

// A service is an agent behind HTTP.
type service struct {
	agent *pawl.Agent
	api   *server.Handler
	root  http.Handler // the API, and what is served beside it
	log   *slog.Logger
	grace time.Duration
}

// run announces its URL, serves until a signal comes, and then drains.
func (s service) run(ctx context.Context, listener net.Listener, announce func(url string) error) error {
	web := &http.Server{
		Handler: s.root, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 64 << 10,
		ErrorLog: slog.NewLogLogger(s.log.Handler(), slog.LevelWarn),
	}

	running, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer stop()
	ended := make(chan error, 2)
	go func() { ended <- web.Serve(listener) }()
	go func() { ended <- s.agent.Serve(running) }()
	err := announce("http://" + listener.Addr().String())
	if err == nil {
		if err = <-ended; running.Err() != nil {
			err = nil
		}
	}
	stop() // a second signal ends the process at once
	s.log.Info("pawl: draining", "grace", s.grace)
	return cmp.Or(err, s.drain(ctx, web))
}

// drain takes no more connections, lets the work under way finish, and ends the
// streams once they have told of it.
func (s service) drain(ctx context.Context, web *http.Server) error {
	const lastWrites = 2 * time.Second
	serving, hangUp := context.WithCancel(ctx)
	defer hangUp()
	served := make(chan error, 1)
	go func() { served <- web.Shutdown(serving) }()

	working, cancel := context.WithTimeout(ctx, s.grace)
	defer cancel()
	err := s.agent.Close(working)
	if errors.Is(err, context.DeadlineExceeded) {
		s.log.Warn("pawl: the grace period cut some runs short; they resume at the next start")
		err = nil
	}
	s.api.Drain()
	defer time.AfterFunc(lastWrites, hangUp).Stop()
	if <-served != nil {
		_ = web.Close() // the clients that are left have stopped reading
	}
	return err
}

// bearer knows one caller, by a token.
func bearer(token string, caller server.Caller) func(*http.Request) (server.Caller, error) {
	want := sha256.Sum256([]byte(token))
	return func(r *http.Request) (server.Caller, error) {
		scheme, given, _ := strings.Cut(r.Header.Get("Authorization"), " ")
		if got := sha256.Sum256([]byte(given)); !strings.EqualFold(scheme, "Bearer") || subtle.ConstantTimeCompare(got[:], want[:]) != 1 {
			return server.Caller{}, errors.New("wrong token")
		}
		return caller, nil
	}
}
