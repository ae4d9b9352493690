package main

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/internal/view"
)

func (a *app) usageCommand() *cobra.Command {
	var q pawl.UsageQuery
	var since, until string
	cmd := &cobra.Command{
		Use:   "usage",
		Short: "Add up tokens and cost",
		Long: `Add up the tokens and cost of the namespace. Each model call counts once, those of
sub-agents and revised runs too. Days are in UTC, and ~ marks an estimate.`,
		Example: "  pawl usage --by model\n  pawl usage --by principal --since 2026-12-01 --json",
		Args:    between(0, 0),
		RunE: a.withRecords(func(ctx context.Context, r records, _ []string) (err error) {
			if q.Since, err = parseDay("since", since); err != nil {
				return err
			}
			if q.Until, err = parseDay("until", until); err != nil {
				return err
			}
			totals, err := r.agent.Usage(ctx, q)
			items := func(yield func(pawl.UsageTotal, error) bool) {
				for _, total := range totals {
					if !yield(total, nil) {
						return
					}
				}
				if err != nil {
					yield(pawl.UsageTotal{}, err)
				}
			}
			heading := []string{strings.ToUpper(string(q.By)), "INPUT", "CACHED", "OUTPUT", "COST"}
			none := "Nothing has been spent."
			if q.Principal+since+until != "" {
				none = "No spending matches."
			}
			return printList(a, items, none, heading, func(t pawl.UsageTotal) (any, []string) {
				u := t.Usage
				return t, []string{cmp.Or(t.Key, "(none)"), u.Input.String(), u.CacheRead.String(), u.Output.String(), costsOf(t)}
			})
		}),
	}
	choiceVar(cmd, &q.By, "by", "give a total for each", pawl.BySession, pawl.ByPrincipal, pawl.ByAgent, pawl.ByModel, pawl.ByDay)
	withoutDefault(cmd, "by", &q.By)
	cmd.Flags().StringVar(&q.Principal, "principal", "", "only what this `PRINCIPAL` spent")
	cmd.Flags().StringVar(&since, "since", "", "the first `DAY` that counts, such as 2026-12-01")
	cmd.Flags().StringVar(&until, "until", "", "the last `DAY` that counts")
	return cmd
}

func parseDay(flag, text string) (time.Time, error) {
	day, err := time.Parse(time.DateOnly, text)
	if err != nil && text != "" {
		return day, usagef("--%s cannot be %q; give a day such as 2026-12-01", flag, text)
	}
	return day, nil
}

// costsOf returns a total's cost in each of its currencies.
func costsOf(t pawl.UsageTotal) string {
	if t.Costs == nil {
		return view.CostText(t.Usage.Cost, t.Usage.Currency)
	}
	var costs []string
	for _, currency := range slices.Sorted(maps.Keys(t.Costs)) {
		costs = append(costs, view.CostText(t.Costs[currency], currency))
	}
	return strings.Join(costs, " + ")
}
