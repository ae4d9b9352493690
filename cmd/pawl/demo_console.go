package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/cmd/pawl/internal/shop"
	"github.com/pawl/pawl/console"
	"github.com/pawl/pawl/server"
	"github.com/pawl/pawl/store/inmem"
)

// demoConsole serves the console over sample sessions. Any page in the user's browser can
// reach loopback, so the routes need a token. That is in the address's fragment, which no
// request carries.
func (a *app) demoConsole(ctx context.Context) error {
	if a.store != "" {
		return usagef("--console keeps its samples in memory; for the console of a --store, use pawl serve")
	}
	backend := inmem.New()
	defer backend.Close()
	hasty := shop.New(0, pawl.Store(backend), quiet())
	if err := cmp.Or(shop.Fill(ctx, hasty), hasty.Close(ctx)); err != nil {
		return err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	defer listener.Close()

	token, log := rand.Text(), slog.New(slog.NewTextHandler(a.stderr, &slog.HandlerOptions{Level: slog.LevelWarn}))
	agent := shop.New(35*time.Millisecond, pawl.Store(backend), quiet())
	api := server.New(agent, server.Options{
		Identify:   bearer(token, server.Caller{Principal: cmp.Or(a.principal, "you")}),
		Allow:      (&serveFlags{whatIf: true}).allow,
		AllowAgent: func(context.Context, server.Caller, string) bool { return true },
		Logger:     log,
	})
	mux := http.NewServeMux()
	mux.Handle("/v1/", api)
	mux.Handle("/console/", http.StripPrefix("/console", console.Handler()))
	mux.Handle("/{$}", http.RedirectHandler("/console/", http.StatusFound))
	return service{agent, api, mux, log, time.Second}.run(ctx, listener, func(url string) error {
		a.notef("The shop, its models and their prices are made up. Nothing is kept. Ctrl-C ends the demo.")
		url += "/console/#token=" + token
		return a.print(map[string]string{"url": url}, "Open %s", url)
	})
}
