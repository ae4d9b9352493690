// Chat is an HTTP service on PostgreSQL, whose refunds need a manager's
// approval. Any number of copies may share the database:
//
//	go run ./examples/chat postgres://localhost/chat
//
//	curl -u ann: --json '{"text": "A17 is broken."}' localhost:8080/v1/sessions/ann:1/runs
//	curl -u manager: localhost:8080/v1/pending
//	curl -u manager: --json '{"choice": "approve"}' localhost:8080/v1/sessions/ann:1/calls/c1/decide
//	curl -u ann: -N localhost:8080/v1/sessions/ann:1/events
//
// Its model is scripted, so it needs no key, and it believes whatever name a
// caller gives.
package main

import (
	"context"
	"errors"
	"log"
	"net"
	"net/http"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/driver/script"
	"github.com/pawl/pawl/server"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store"
	"github.com/pawl/pawl/store/postgres"
	"github.com/pawl/pawl/tool"
)

type Refund struct {
	Order string `json:"order"`
}

func newAgent(backend store.Backend) *pawl.Agent {
	refund := tool.New("refund", "Refund an order", func(ctx context.Context, r Refund) (string, error) {
		return "Refunded " + r.Order + " to " + tool.Request(ctx).Caller.Principal + ".", nil
	}, tool.Class(snapshot.ClassAct))
	model := script.New(script.Use("refund", `{"order": "A17"}`), script.Say("Your refund is on its way."))
	return pawl.New(model, pawl.Store(backend), pawl.Tools(refund))
}

// identify is where a real service checks a password, a cookie or a token.
func identify(r *http.Request) (server.Caller, error) {
	user, _, _ := r.BasicAuth()
	if user == "" {
		return server.Caller{}, errors.New("not signed in")
	}
	return server.Caller{Principal: user}, nil
}

// allow gives users the sessions that start with their name, and leaves
// decisions to the manager.
func allow(_ context.Context, c server.Caller, action server.Action, session string) bool {
	owner, manager := strings.HasPrefix(session, c.Principal+":"), c.Principal == "manager"
	switch action {
	case server.List:
		return true
	case server.Read:
		return owner || manager
	case server.Submit, server.Abort:
		return owner
	case server.Decide:
		return manager
	default:
		return false
	}
}

// serve serves until ctx ends. What is unfinished then resumes at the next start.
func serve(ctx context.Context, backend store.Backend, listener net.Listener) error {
	agent := newAgent(backend)
	handler := server.New(agent, server.Options{Identify: identify, Allow: allow})
	web := &http.Server{Handler: handler, ReadHeaderTimeout: 10 * time.Second}

	failed := make(chan error, 2)
	go func() { failed <- web.Serve(listener) }()
	go func() { failed <- agent.Serve(context.WithoutCancel(ctx)) }() // crashed runs and timers
	var err error
	select {
	case err = <-failed:
	case <-ctx.Done():
	}

	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), 25*time.Second)
	defer cancel()
	err = errors.Join(err, agent.Close(grace))
	handler.Drain()
	return errors.Join(err, web.Shutdown(grace))
}

func run(url string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	backend, err := postgres.Open(ctx, url)
	if err != nil {
		return err
	}
	defer backend.Close()
	listener, err := net.Listen("tcp", "127.0.0.1:8080")
	if err != nil {
		return err
	}
	return serve(ctx, backend, listener)
}

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: chat POSTGRES_URL")
	}
	if err := run(os.Args[1]); err != nil {
		log.Fatal(err)
	}
}
