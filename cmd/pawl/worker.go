package main

import (
	"cmp"
	"context"
	"errors"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/pawl/pawl/driver/temporal"
	"github.com/pawl/pawl/store/postgres"
)

type workerFlags struct {
	agentFlags
	cluster          clusterFlags
	sessions         int
	maxRuns          int
	heartbeat, grace time.Duration
}

func (a *app) workerCommand() *cobra.Command {
	var f workerFlags
	cmd := &cobra.Command{
		Use:   "worker",
		Short: "Drive the sessions that servers hand to Temporal",
		Long: `Drive the sessions, of every namespace, that pawl serve --temporal hands off, as
docs/clusters.md describes. Give it the same store, name, model and tools as the servers.`,
		Example: "  pawl worker --store postgres://app@db.example/app --temporal temporal.example:7233 --model anthropic:claude-sonnet-5-5",
		Args:    between(0, 0),
		RunE:    func(cmd *cobra.Command, _ []string) error { return a.work(cmd.Context(), &f) },
	}
	f.register(cmd)
	f.cluster.register(cmd, "the `ADDRESS` of Temporal, as HOST:PORT (default: TEMPORAL_ADDRESS)")
	countVar(cmd, &f.sessions, "max-sessions", 200, 1, "drive up to N sessions at once")
	maxRunsVar(cmd, &f.maxRuns)
	cmd.Flags().DurationVar(&f.heartbeat, "heartbeat-timeout", 10*time.Second, "move a worker's sessions after this much silence from it")
	cmd.Flags().DurationVar(&f.grace, "grace", 25*time.Second, "on SIGTERM, wait this long for the model calls and tools under way")
	return cmd
}

func (a *app) work(ctx context.Context, f *workerFlags) error {
	f.cluster.address = cmp.Or(f.cluster.address, os.Getenv("TEMPORAL_ADDRESS"))
	switch {
	case f.cluster.address == "":
		return usagef("worker needs --temporal HOST:PORT")
	case f.heartbeat < time.Second:
		return usagef("--heartbeat-timeout must be 1s or more")
	case f.grace < 0:
		return usagef("--grace cannot be negative")
	}
	h, err := a.openHost(ctx, &f.agentFlags, f.cluster, postgres.LeaseTTL(f.heartbeat)) // a silent worker loses its leases as soon as its activities
	if err != nil {
		return err
	}
	defer h.close()
	agent, _, err := h.observedAgent(ctx, f.maxRuns)
	if err != nil {
		return err
	}

	running, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(running, stop) // a second signal ends the process at once
	if err := a.print(map[string]string{"temporal": f.cluster.address}, "Working for Temporal at %s", f.cluster.address); err != nil {
		return err
	}
	err = h.cluster.Work(running, agent, temporal.MaxSessions(f.sessions), temporal.HeartbeatTimeout(f.heartbeat), temporal.Grace(f.grace))
	if running.Err() != nil && errors.Is(err, context.DeadlineExceeded) {
		h.log.Warn("pawl: the grace period cut some runs short; other workers resume them")
		return nil
	}
	return err
}
