package main

import (
	"context"
	"log/slog"
	"os"
	"slices"

	"github.com/pawl/pawl/driver/temporal"
	"github.com/pawl/pawl/store"
	"github.com/pawl/pawl/store/postgres"
)

// A host is what serve, worker and check open. They share it so that the same
// flags give each of them the same agent.
type host struct {
	kit     *kit
	backend store.Backend
	cluster *temporal.Cluster // nil without --temporal
	log     *slog.Logger

	closers []func()
}

func (a *app) openHost(ctx context.Context, flags *agentFlags, cluster clusterFlags, options ...postgres.Option) (_ *host, err error) {
	_ = os.Unsetenv(tokenVariable) // a tool that inherited it could approve its own calls
	h := &host{log: slog.New(slog.NewTextHandler(a.stderr, nil))}
	defer func() {
		if err != nil {
			h.close()
		}
	}()
	if h.kit, err = flags.open(ctx); err != nil {
		return nil, err
	}
	h.closers = append(h.closers, h.kit.close)
	if h.backend, err = a.openStore(ctx, options...); err != nil {
		return nil, err
	}
	h.closers = append(h.closers, func() { _ = h.backend.Close() }) // every commit is already durable
	if cluster.address != "" {
		var leave func()
		if h.cluster, leave, err = a.joinCluster(ctx, cluster, h.backend); err != nil {
			return nil, err
		}
		h.closers = append(h.closers, leave)
	}
	return h, nil
}

// close must follow the closing of the host's agent.
func (h *host) close() {
	for _, release := range slices.Backward(h.closers) {
		release()
	}
}
