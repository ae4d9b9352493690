package main

import (
	"cmp"
	"context"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/pawl/pawl/internal/journal"
	"github.com/pawl/pawl/replay"
)

func (a *app) exportCommand() *cobra.Command {
	var redact bool
	cmd := &cobra.Command{
		Use:   "export SESSION",
		Short: "Write a session to standard output, as JSON Lines",
		Example: `  pawl export fix > fix.jsonl
  pawl export fix --redact > shareable.jsonl
  pawl export fix | pawl import - --store sqlite:pawl.db`,
		Args:              between(1, 1),
		ValidArgsFunction: a.completeSession,
		RunE: a.withRecords(func(ctx context.Context, r records, args []string) error {
			// A session of newer rules cannot be read, but it can be copied.
			session := r.agent.Session(args[0])
			if err := a.exists(ctx, session); err != nil && !journal.Newer(err) {
				return err
			}
			if redact {
				return replay.ExportRedacted(ctx, a.stdout, r.backend, a.ref(session.ID()))
			}
			return replay.Export(ctx, a.stdout, r.backend, a.ref(session.ID()))
		}),
	}
	cmd.Flags().BoolVar(&redact, "redact", false, "replace all content with stand-ins of the same length")
	return cmd
}

func (a *app) importCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "import FILE",
		Short: "Add an exported session to the store",
		Long: `Add an exported session to the store, under the id that it had. The file "-" is
standard input. An imported run does nothing until it is resumed by name. An import
that is stopped adds nothing, and can be run again.`,
		Example: "  pawl import fix.jsonl --store sqlite:pawl.db",
		Args:    between(1, 1),
		RunE: a.withRecords(func(ctx context.Context, r records, args []string) (err error) {
			file := a.stdin
			if args[0] != "-" {
				if file, err = os.Open(args[0]); err != nil {
					return fmt.Errorf("%w; give a file that pawl export wrote", err)
				}
				defer file.Close()
			}
			ctx, stop := interruptible(ctx)
			defer stop()
			ref, err := replay.Import(ctx, file, r.backend, a.namespace)
			if err != nil {
				return cmp.Or(context.Cause(ctx), err)
			}
			return a.print(map[string]any{"session": ref.Name}, "%s", ref.Name)
		}),
	}
}
