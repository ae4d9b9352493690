package main

import (
	"cmp"
	"context"
	"log/slog"
	"maps"

	"github.com/spf13/cobra"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/acp"
	"github.com/pawl/pawl/store"
	"github.com/pawl/pawl/store/postgres"
)

func (a *app) acpCommand() *cobra.Command {
	var flags agentFlags
	cmd := &cobra.Command{
		Use:   "acp",
		Short: "Serve the agent to an editor, on standard input and output",
		Long: `Speak the Agent Client Protocol on standard input and output, as docs/editors.md
describes. An editor starts this command. Each session has the editor's MCP servers, and
its working folder as the workspace, unless --workspace names another.`,
		Example: "  pawl acp --model anthropic:claude-sonnet-5-5 --indeterminate hold",
		Args:    between(0, 0),
		RunE:    func(cmd *cobra.Command, _ []string) error { return a.acp(cmd.Context(), &flags) },
	}
	flags.register(cmd)
	return cmd
}

func (a *app) acp(ctx context.Context, flags *agentFlags) error {
	checked := *flags // a copy, since each session loads the agent files for its own folder
	if err := checked.load(); err != nil {
		return err
	}
	ctx, stop := interruptible(ctx)
	defer stop()
	backend, err := a.openStore(ctx, postgres.LeaseTTL(leaseTTL))
	if err != nil {
		return err
	}
	defer backend.Close() // every commit is already durable
	err = acp.Serve(ctx, a.stdin, a.stdout, func(ctx context.Context, project acp.Project) (acp.Setup, error) {
		return a.setUp(ctx, *flags, backend, project)
	})
	return cmp.Or(err, context.Cause(ctx))
}

// setUp makes the agent for one of an editor's sessions.
func (a *app) setUp(ctx context.Context, flags agentFlags, backend store.Backend, project acp.Project) (acp.Setup, error) {
	flags.workspace, flags.editors = absolute(cmp.Or(flags.workspace, project.Dir)), maps.Clone(project.MCP)
	for name, server := range flags.editors {
		server.Optional, server.Elicit, server.Timeout = true, true, flags.mcpTimeout
		flags.editors[name] = server
	}
	k, err := flags.open(ctx)
	if err != nil {
		return acp.Setup{}, err
	}
	agent := k.agent(backend, pawl.Logger(slog.New(slog.NewTextHandler(a.stderr, nil)))).In(a.namespace)
	return acp.Setup{
		Agent:     agent,
		Workspace: flags.workspace,
		Input:     pawl.Input{Agent: flags.name, Principal: a.principal, Attributes: flags.attributes()},
		Close: func() {
			closing, cancel := context.WithTimeout(context.WithoutCancel(ctx), toolGrace)
			defer cancel()
			_ = agent.Close(closing) // what it cuts short stays resumable
			k.close()
		},
	}, nil
}
