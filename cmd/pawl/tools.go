package main

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/pawl/pawl/tool"
	"github.com/pawl/pawl/tool/mcp"
	"github.com/pawl/pawl/tool/workspace"
)

// toolFlags say which tools an agent has.
type toolFlags struct {
	mcp       []string
	workspace string
	askUser   bool
}

func (f *toolFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringArrayVar(&f.mcp, "mcp", nil, "take tools from the MCP servers in `FILE`; may be repeated")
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
	servers, err := f.servers()
	if err != nil || len(servers) == 0 {
		return err
	}
	client, err := mcp.Connect(ctx, servers)
	if err != nil {
		return fmt.Errorf("%s: %w", strings.Join(f.mcp, ", "), err)
	}
	k.closers = append(k.closers, client)
	k.tools = append(k.tools, client.Tools(k.tools...)...)
	return nil
}

// mcpFiles leaves out an empty --mcp, which a script's unset variable gives.
func (f *toolFlags) mcpFiles() []string {
	return slices.DeleteFunc(slices.Clone(f.mcp), func(path string) bool { return path == "" })
}

// servers reads the MCP files. Of two servers with one name, the later is used.
func (f *toolFlags) servers() (map[string]mcp.Server, error) {
	servers := map[string]mcp.Server{}
	for _, path := range f.mcpFiles() {
		read, err := mcp.ReadFile(path)
		if err != nil {
			return nil, usagef("--mcp: %v", err)
		}
		maps.Copy(servers, read)
	}
	return servers, nil
}
