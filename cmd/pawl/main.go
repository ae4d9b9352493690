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
	cobra.EnableCommandSorting = false //nolint:reassign // cobra has no other way to say so
	a := newApp()
	os.Exit(a.report(a.root().ExecuteContext(context.Background())))
}

// root returns the command that holds all the others.
func (a *app) root() *cobra.Command {
	root := &cobra.Command{
		Use:   "pawl",
		Short: "Run LLM agents that survive a crash and replay exactly",
		Example: `  pawl demo
  pawl run --model anthropic:claude-sonnet-5-5 --workspace . "Why does the build fail?"
  pawl sessions`,
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
		Args:          knownCommand,
		RunE:          func(cmd *cobra.Command, _ []string) error { return cmd.Help() },

		SuggestionsMinimumDistance: 2,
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
	group("Run", a.demoCommand(), a.runCommand(), a.chatCommand(), a.invokeCommand(), a.resumeCommand(), a.abortCommand())
	group("Decide", a.pendingCommand(), a.approveCommand(), a.denyCommand(), a.answerCommand(), a.rerunCommand(), a.cancelCommand(), a.completeCommand())
	group("Read", a.sessionsCommand(), a.showCommand(), a.detachedCommand(), a.approvalsCommand(), a.usageCommand(), a.replayCommand(), a.whatIfCommand(), a.modelsCommand())
	group("Branch", a.reviseCommand(), a.forkCommand(), a.leavesCommand(), a.branchCommand())
	group("Keep", a.exportCommand(), a.importCommand(), a.deleteCommand(), a.eraseCommand(), a.gcCommand(), a.migrateCommand())
	group("Host", a.serveCommand(), a.acpCommand(), a.workerCommand(), a.checkCommand())

	// By default, a shell that cobra does not know gets the help as its script.
	root.InitDefaultCompletionCmd()
	if completion, _, err := root.Find([]string{"completion"}); err == nil {
		completion.Example = "  source <(pawl completion bash)"
		completion.Args = cobra.ArbitraryArgs
		completion.RunE = func(*cobra.Command, []string) error {
			return usagef("name a shell: pawl completion bash, zsh, fish or powershell")
		}
	}
	return root
}

func knownCommand(root *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	if near := root.SuggestionsFor(args[0]); len(near) > 0 {
		return usagef("unknown command %q; did you mean %s?", args[0], near[0])
	}
	return usagef("unknown command %q; see pawl --help", args[0])
}

// version is the module's, which the Go toolchain records.
func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}
