package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/cmd/pawl/internal/report"
	"github.com/pawl/pawl/store"
)

func (a *app) migrateCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "migrate",
		Short: "Create the store, or bring it to this release's format",
		Long: `Create the store, or bring it to this release's format, and index the sessions of
the first release in every namespace. Older releases cannot use the store afterwards.
Any first write migrates too, but on PostgreSQL only for a role that owns the tables.`,
		Example: "  pawl migrate --store postgres://owner@db.example/app",
		Args:    between(0, 0),
		RunE:    a.withRecords(a.migrate),
	}
}

func (a *app) migrate(ctx context.Context, r records, _ []string) error {
	// A lease is a write, and one with no commit leaves nothing behind.
	lease, err := r.backend.Acquire(ctx, store.AcquireRequest{Ref: store.Ref{Name: "migrate-" + rand.Text()}})
	if err == nil {
		err = r.backend.Release(ctx, store.ReleaseRequest{Lease: lease, Force: true})
	}
	if err != nil {
		return err
	}
	// Nothing is this old, so pruning only indexes.
	pruned, err := r.agent.Prune(ctx, pawl.Retention{Before: time.Unix(0, 0), AllNamespaces: true})
	text := fmt.Sprintf("the store has format %d", store.Format)
	if pruned.Busy > 0 {
		text += fmt.Sprintf("; left %s in use, to be indexed when next written", report.Count(pruned.Busy, "session"))
	}
	return cmp.Or(a.print(map[string]int{"format": store.Format, "busy": pruned.Busy}, "%s", text), err)
}
