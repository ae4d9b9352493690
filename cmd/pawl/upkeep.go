package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/cmd/pawl/internal/report"
	"github.com/pawl/pawl/cmd/pawl/internal/terminal"
	"github.com/pawl/pawl/internal/journal"
)

func (a *app) deleteCommand() *cobra.Command {
	var runs []string
	var yes, keepUsage bool
	cmd := &cobra.Command{
		Use:   "delete SESSION",
		Short: "Remove a session and those of its sub-agents, for good",
		Long: `Remove a session and those of its sub-agents, for good. On a terminal it asks
first. It refuses a session whose run is not over, unless it is damaged. What it
spent leaves the totals too, unless you give --keep-usage.`,
		Example:           "  pawl delete fix",
		Args:              between(1, 1),
		ValidArgsFunction: a.completeSession,
		RunE: a.withRecords(func(ctx context.Context, r records, args []string) error {
			session := r.agent.Session(args[0])
			if err := a.exists(ctx, session); err != nil && !journal.Damaged(err) {
				return err
			}
			if runs == nil {
				for run, err := range session.Runs(ctx, 0) {
					if journal.Damaged(err) {
						a.notef("%v", err)
						break
					} else if err != nil {
						return err
					}
					runs = append(runs, run.ID)
				}
			}
			what := fmt.Sprintf("session %s, with %s", session.ID(), report.Count(len(runs), "run"))
			if !yes && !a.confirm("Delete "+what+"?") {
				return errors.New("nothing was deleted")
			}
			var err error
			if keepUsage {
				err = session.Erase(ctx)
			} else {
				err = session.Delete(ctx, runs)
			}
			if err != nil {
				return err
			}
			return a.print(map[string]any{"session": session.ID(), "runs": append([]string{}, runs...)}, "deleted %s", what)
		}),
	}
	cmd.Flags().StringSliceVar(&runs, "runs", nil, "delete only if its runs are exactly these `IDS`, parted by commas")
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask")
	cmd.Flags().BoolVar(&keepUsage, "keep-usage", false, "keep what it spent in the namespace's totals")
	cmd.MarkFlagsMutuallyExclusive("runs", "keep-usage")
	return cmd
}

// confirm reports true unless there is a person to ask, who does not say yes.
func (a *app) confirm(question string) bool {
	if !terminal.IsTerminal(a.stdin) || !terminal.IsTerminal(a.stderr) {
		return true
	}
	fmt.Fprint(a.stderr, question+" [y/N] ")
	line, _ := bufio.NewReader(a.stdin).ReadString('\n') // no answer is a no
	line = strings.ToLower(strings.TrimSpace(line))
	return line == "y" || line == "yes"
}

func (a *app) gcCommand() *cobra.Command {
	var keep string
	var retention pawl.Retention
	cmd := &cobra.Command{
		Use:   "gc",
		Short: "Drop old signals and revised runs",
		Long: `Drop old signals, and the runs that a revision replaced. Transcripts stay whole,
and a replay starts where the signals do. Run it regularly, such as daily.`,
		Example: "  pawl gc\n  pawl gc --older-than 30d --all-namespaces",
		Args:    between(0, 0),
		RunE: a.withRecords(func(ctx context.Context, r records, _ []string) error {
			age, err := parseAge(keep)
			if err != nil || age < 0 {
				return usagef("--older-than cannot be %q; use an age such as 7d, 12h or 0", keep)
			}
			retention.Before = time.Now().Add(-age)
			p, err := r.agent.Prune(ctx, retention)
			if err != nil && p == (pawl.Pruned{}) {
				return err
			}
			text := fmt.Sprintf("dropped %s, %s and %s from %s",
				report.Count(p.Commits, "commit"), report.Count(p.Runs, "run"), report.Count(p.Turns, "turn"), report.Count(p.Sessions, "session"))
			if p.Busy+p.Unread > 0 {
				text += fmt.Sprintf("; left %d in use, and %d that a consumer has not read", p.Busy, p.Unread)
			}
			counts := map[string]int{"sessions": p.Sessions, "commits": p.Commits, "runs": p.Runs, "turns": p.Turns, "busy": p.Busy, "unread": p.Unread}
			return cmp.Or(a.print(counts, "%s", text), err)
		}),
	}
	cmd.Flags().StringVar(&keep, "older-than", "7d", "keep all that is younger than `AGE`, such as 7d or 12h")
	cmd.Flags().BoolVar(&retention.AllNamespaces, "all-namespaces", false, "cover every namespace")
	return cmd
}

// parseAge is time.ParseDuration that also takes whole days.
func parseAge(text string) (time.Duration, error) {
	if days, ok := strings.CutSuffix(text, "d"); ok {
		n, err := strconv.ParseUint(days, 10, 16)
		return time.Duration(n) * 24 * time.Hour, err
	}
	return time.ParseDuration(text)
}
