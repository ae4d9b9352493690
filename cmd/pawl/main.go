// Pawl runs LLM agents from the command line, and reads, replays and moves
// their sessions. Try it with no key and no network:
//
//	pawl demo
//
// The reference is docs/cli.md.
package main

import (
	"context"
	"os"
	"runtime/debug"

	"github.com/spf13/cobra"
)

func main() {
	a := newApp()
	os.Exit(a.report(a.root().ExecuteContext(context.Background())))
}

// root returns the command that holds all the others.
func (a *app) root() *cobra.Command {
	root := &cobra.Command{
		Use:   "pawl",
		Short: "Run LLM agents that survive a crash and replay exactly",
		Example: `  pawl demo
  pawl run --model anthropic:claude-sonnet-4-5 --workspace . "Why does the build fail?"
  pawl sessions`,
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	a.register(root)
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return usagef("%v; see %s --help", err, cmd.CommandPath())
	})

	group := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
		for _, cmd := range commands {
			cmd.GroupID = title
			root.AddCommand(cmd)
		}
	}
	group("Run")
	// serve and worker go in a group of their own:
	// group("Host", a.serveCommand(), a.workerCommand())
	return root
}

// version is the module's, which the Go toolchain records.
func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}
