package main

import (
	"context"
	"iter"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/cmd/pawl/internal/plain"
	"github.com/pawl/pawl/cmd/pawl/internal/report"
	"github.com/pawl/pawl/internal/journal"
	"github.com/pawl/pawl/snapshot"
)

// summaryWidth is how much of a text a list shows.
const summaryWidth = 80

// The columns with these headings are left out of a table in which they are empty.
const agentHeading, namespaceHeading = "AGENT", "NAMESPACE"

// printList writes a JSON array, or a table under a heading. What could be read
// before an error is still printed.
func printList[T any](a *app, items iter.Seq2[T, error], none string, heading []string, describe func(T) (any, []string)) error {
	values, rows := []any{}, [][]string{heading}
	var failure error
	for item, err := range items {
		if failure = err; err != nil {
			break
		}
		if value, row := describe(item); value != nil {
			values, rows = append(values, value), append(rows, row)
		}
	}
	var err error
	switch {
	case len(values) == 0 && failure != nil:
	case a.json:
		err = a.printJSON(values)
	case len(values) == 0:
		a.notef("%s", none)
	default:
		err = report.Table(a.stdout, withoutUnused(withoutUnused(rows, agentHeading), namespaceHeading))
	}
	if failure != nil {
		return failure
	}
	return err
}

// withoutUnused removes the column under a heading, if nothing is in it.
func withoutUnused(rows [][]string, heading string) [][]string {
	column := slices.Index(rows[0], heading)
	if column < 0 || slices.ContainsFunc(rows[1:], func(row []string) bool { return row[column] != "" }) {
		return rows
	}
	for i, row := range rows {
		rows[i] = slices.Delete(row, column, column+1)
	}
	return rows
}

func (a *app) sessionsCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "sessions",
		Short:   "List the sessions",
		Example: "  pawl sessions --store sqlite:pawl.db",
		Args:    between(0, 0),
		RunE: a.withRecords(func(ctx context.Context, r records, _ []string) error {
			held := map[string][]snapshot.Call{}
			for p, err := range r.agent.Pending(ctx, "") {
				if journal.Unreadable(err) {
					break // the list of sessions reports it, after those that are whole
				} else if err != nil {
					return err
				}
				held[p.Session] = append(held[p.Session], p.Call)
			}
			heading := []string{"SESSION", "PHASE", "UPDATED", "TURNS", agentHeading}
			return printList(a, r.agent.Sessions(ctx, ""), "There are no sessions.", heading, func(o pawl.Overview) (any, []string) {
				s := o.Session
				state := report.StateOf(s.ID, o.Run, held[s.ID])
				return struct {
					report.State
					Parent  string    `json:"parent,omitzero"`
					Created time.Time `json:"created"`
					Updated time.Time `json:"updated"`
				}{state, s.Parent.Session, s.Created.Time(), s.Now.Time()}, []string{s.ID, state.Status(), report.When(s.Now.Time()), strconv.Itoa(s.Depth), state.Agent}
			})
		}),
	}
}

func (a *app) pendingCommand() *cobra.Command {
	list := func(ctx context.Context, r records, only string) error {
		heading := []string{"SESSION", "CALL", agentHeading, "KIND", "EXPIRES", "WHAT"}
		return printList(a, r.agent.Pending(ctx, ""), "No call is waiting.", heading, func(p pawl.Pending) (any, []string) {
			if only != "" && p.Session != only {
				return nil, nil
			}
			call := report.PendingOf(p.Session, p.Call)
			call.Agent = p.Agent
			return call, []string{p.Session, call.ID, call.Agent, string(call.Kind), report.When(call.Expires), plain.Clip(call.Summary(), summaryWidth)}
		})
	}
	return &cobra.Command{
		Use:               "pending [SESSION]",
		Short:             "List the calls that wait for a person",
		Example:           "  pawl pending\n  pawl pending fix --json",
		Args:              between(0, 1),
		ValidArgsFunction: a.completeSession,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return a.withRecords(func(ctx context.Context, r records, _ []string) error { return list(ctx, r, "") })(cmd, args)
			}
			return a.withSession(func(ctx context.Context, r records, s *pawl.Session, _ []string) error { return list(ctx, r, s.ID()) })(cmd, args)
		},
	}
}

func (a *app) leavesCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "leaves SESSION",
		Short:             "List the last turn of each branch",
		Example:           "  pawl leaves fix",
		Args:              between(1, 1),
		ValidArgsFunction: a.completeSession,
		RunE: a.withSession(func(ctx context.Context, _ records, session *pawl.Session, _ []string) error {
			snap, err := session.Snapshot(ctx)
			if err != nil {
				return err
			}
			heading := []string{"TURN", "LIVE", "DEPTH", "TIME", "TEXT"}
			return printList(a, session.Leaves(ctx), "The session has no turns.", heading, func(t snapshot.Turn) (any, []string) {
				live, mark := t.ID == snap.Session().Head, ""
				if live {
					mark = "yes"
				}
				return struct {
					report.Turn
					Depth int  `json:"depth"`
					Live  bool `json:"live"`
				}{report.TurnOf(t), t.Depth, live}, []string{report.Short(t.ID), mark, strconv.Itoa(t.Depth), report.When(t.At.Time()), plain.Clip(t.Text(), summaryWidth)}
			})
		}),
	}
}
