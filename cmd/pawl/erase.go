package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/cmd/pawl/internal/report"
)

func (a *app) eraseCommand() *cobra.Command {
	var e pawl.Erasure
	var yes bool
	cmd := &cobra.Command{
		Use:   "erase PRINCIPAL",
		Short: "Remove a principal's sessions and memory, for good",
		Long: `Remove the sessions that a principal began, with their sub-agents', and the
principal's memory and default mode. Runs that are not over are aborted. What they
spent stays in the namespace's totals, under no name. On a terminal it asks first.
If it is cut short, run it again.`,
		Example: "  pawl sessions --principal user-7\n  pawl erase user-7",
		Args:    between(1, 1),
		RunE: a.withRecords(func(ctx context.Context, r records, args []string) error {
			if e.Principal = args[0]; e.Principal == "" {
				return usagef("name the principal to erase")
			}
			if !yes && !a.confirm(fmt.Sprintf("Erase the sessions and memory of %q?", e.Principal)) {
				return errors.New("nothing was erased")
			}
			erased, err := r.agent.ErasePrincipal(ctx, e)
			if len(erased.Shared) > 0 {
				a.notef("Left the sessions that others began: %s. Erase those too with: %s",
					strings.Join(erased.Shared, ", "), a.hint("erase", "--shared", e.Principal))
			}
			if err != nil && len(erased.Sessions) == 0 {
				return err
			}
			if len(erased.Sessions)+len(erased.Shared) == 0 {
				a.notef("No session has an input from %q. If one should, check the name, --store and --namespace.", e.Principal)
			}
			result := map[string]any{"principal": e.Principal, "sessions": append([]string{}, erased.Sessions...), "shared": append([]string{}, erased.Shared...)}
			return cmp.Or(a.print(result, "erased %s, with %s", e.Principal, report.Count(len(erased.Sessions), "session")), err)
		}),
	}
	cmd.Flags().BoolVar(&e.Shared, "shared", false, "also remove the sessions that others began and this principal wrote in")
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask")
	return cmd
}
