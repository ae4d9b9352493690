package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/pawl/pawl/tool"
	"github.com/pawl/pawl/tool/mcp"
	"github.com/pawl/pawl/tool/workspace"
)

// toolFlags say which tools an agent has.
type toolFlags struct {
	mcp, workspace string
	askUser        bool
}

func (f *toolFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.mcp, "mcp", "", "take tools from the MCP servers in `FILE`")
	flags.StringVar(&f.workspace, "workspace", "", "add file tools confined to `DIR`, and a shell that starts there")
	flags.BoolVar(&f.askUser, "ask-user", false, "add the tool ask_user, by which the model asks you a question")
	_ = cmd.MarkFlagDirname("workspace")
}

func (f *toolFlags) openTools(ctx context.Context, k *kit) error {
	if f.askUser {
		k.tools = append(k.tools, tool.AskUser())
	}
	if f.workspace != "" {
		ws, err := workspace.Open(f.workspace)
		if err != nil {
			return usagef("--workspace: %v", err)
		}
		k.closers = append(k.closers, ws)
		k.tools = append(append(k.tools, ws.Tools()...), ws.Shell(0))
	}
	if f.mcp == "" {
		return nil
	}
	servers, err := mcp.ReadFile(f.mcp)
	if err != nil {
		return usagef("--mcp: %v", err)
	}
	client, err := mcp.Connect(ctx, servers)
	if err != nil {
		return fmt.Errorf("%s: %w", f.mcp, err)
	}
	k.closers = append(k.closers, client)
	k.tools = append(k.tools, client.Tools(k.tools...)...)
	return nil
}
