package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/pawl/pawl/cmd/pawl/internal/plain"
	"github.com/pawl/pawl/tool"
	"github.com/pawl/pawl/tool/mcp"
	"github.com/pawl/pawl/tool/workspace"
)

const aYear = 365 * 24 * time.Hour // the shell always has a limit

// toolFlags say which tools an agent has.
type toolFlags struct {
	mcp       []string
	workspace string
	askUser   bool
	lean      contextFlags

	editors map[string]mcp.Server // the servers that an editor has asked for

	mcpTimeout, shellTimeout time.Duration // zero is none for MCP, and the default for the shell

	stderr func() io.Writer
}

func (f *toolFlags) register(cmd *cobra.Command) {
	f.stderr = cmd.ErrOrStderr
	flags := cmd.Flags()
	flags.StringArrayVar(&f.mcp, "mcp", nil, "take tools from the MCP servers in `FILE`; may be repeated")
	flags.StringVar(&f.workspace, "workspace", "", "add file tools confined to `DIR`, and a shell that starts there")
	flags.Func("tool-timeout", "end a call to an MCP tool or the shell after this `duration`; 0 waits for ever (default 0 for MCP, and 2m for the shell)", f.setTimeout)
	flags.BoolVar(&f.askUser, "ask-user", false, "add the tool ask_user, by which the model asks you a question")
	f.lean.register(cmd)
	_ = cmd.MarkFlagDirname("workspace")
}

func (f *toolFlags) setTimeout(text string) error {
	d, err := time.ParseDuration(text)
	if err != nil || d < 0 {
		return errors.New("give a duration such as 30s or 5m, or 0 for no limit")
	}
	f.mcpTimeout, f.shellTimeout = d, cmp.Or(d, aYear)
	return nil
}

func (f *toolFlags) openTools(ctx context.Context, k *kit, models []string) error {
	if f.askUser {
		k.tools = append(k.tools, tool.AskUser())
	}
	if f.workspace != "" {
		ws, err := workspace.Open(f.workspace)
		if err != nil {
			return usagef("--workspace: %v", err)
		}
		k.closers = append(k.closers, ws)
		k.tools = append(append(k.tools, ws.Tools()...), ws.Shell(f.shellTimeout))
		text, err := ws.Instructions()
		if k.instructions = append(k.instructions, text); err != nil {
			f.warn("going on without " + err.Error())
		}
	}
	servers, err := f.servers()
	if err != nil || len(servers) == 0 {
		return err
	}
	client, err := mcp.Connect(ctx, servers)
	if err != nil {
		return fmt.Errorf("%s: %w", strings.Join(f.mcpFiles(), ", "), err)
	}
	for _, err := range client.Skipped() {
		f.warn("going on without " + err.Error())
	}
	k.closers = append(k.closers, client)
	k.addMCP(client, f.lean, models)
	k.instructions = append(k.instructions, client.Instructions())
	return nil
}

func (f *toolFlags) warn(line string) { fmt.Fprintln(f.stderr(), plain.Line(line)) }

// instructionsStart finds the first paragraph that tools or skills add to a system prompt.
var instructionsStart = regexp.MustCompile(`(^|\n\n)(The MCP server "|The workspace's AGENTS\.md says:|These skills hold instructions)`)

// withoutInstructions returns the part of a system prompt that the user gave.
func withoutInstructions(prompt string) string {
	if at := instructionsStart.FindStringIndex(prompt); at != nil {
		return prompt[:at[0]]
	}
	return prompt
}

// mcpFiles leaves out an empty --mcp, which a script's unset variable gives.
func (f *toolFlags) mcpFiles() []string {
	return slices.DeleteFunc(slices.Clone(f.mcp), func(path string) bool { return path == "" })
}

// servers reads the MCP files. Of two servers with one name, the later is used.
func (f *toolFlags) servers() (map[string]mcp.Server, error) {
	servers := map[string]mcp.Server{}
	maps.Copy(servers, f.editors)
	for _, path := range f.mcpFiles() {
		read, err := mcp.Defaults{Workspace: string(folderAt(f.workspace)), Elicit: true}.ReadFile(path)
		if err != nil {
			return nil, usagef("--mcp: %v", err)
		}
		for name, server := range read {
			server.Timeout = f.mcpTimeout
			servers[name] = server
		}
	}
	return servers, nil
}
