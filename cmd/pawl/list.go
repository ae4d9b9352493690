package main

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/cmd/pawl/internal/plain"
	"github.com/pawl/pawl/cmd/pawl/internal/report"
	"github.com/pawl/pawl/internal/view"
	"github.com/pawl/pawl/snapshot"
)

// summaryWidth is how much of a text a list shows.
const summaryWidth = 80

// The columns with these headings are left out of a table in which they are empty.
const (
	agentHeading     = "AGENT"
	namespaceHeading = "NAMESPACE"
	principalHeading = "PRINCIPAL"
	statusHeading    = "STATUS"
	totalHeading     = "TOTAL"
	laterHeading     = "LATER"
	detachedHeading  = "DETACHED"
	requesterHeading = "REQUESTER"
	deciderHeading   = "DECIDER"
)

var optionalHeadings = []string{
	agentHeading, namespaceHeading, principalHeading, statusHeading, totalHeading, laterHeading, detachedHeading, requesterHeading, deciderHeading,
}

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
		for _, optional := range optionalHeadings {
			rows = withoutUnused(rows, optional)
		}
		err = report.Table(a.stdout, rows)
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
	var q pawl.SessionQuery
	var limit int
	cmd := &cobra.Command{
		Use:   "sessions",
		Short: "List the sessions",
		Long: `List the sessions, in order of id. STATUS says what an unfinished one waits for, and
TOTAL is the cost of all its runs. To see which runs an agent would strand, use pawl check.`,
		Example: "  pawl sessions --store sqlite:pawl.db\n  pawl sessions --phase faulted --newest --limit 20",
		Args:    between(0, 0),
		RunE: a.withRecords(func(ctx context.Context, r records, _ []string) error {
			none := "There are no sessions."
			if q != (pawl.SessionQuery{Newest: q.Newest}) {
				none = "No session matches."
			}
			heading := []string{"SESSION", "PHASE", "UPDATED", "TURNS", agentHeading, principalHeading, statusHeading, laterHeading, totalHeading}
			var unread error
			err := printList(a, a.page(r.agent.FindSessions(ctx, q), limit), none, heading, func(f pawl.SessionInfo) (any, []string) {
				var snap snapshot.Snapshot
				if f.Status != "" { // or it has nothing to do later
					var err error
					snap, err = a.journal(r, r.agent.Session(f.Session.ID)).Glance(ctx)
					unread = errors.Join(unread, err)
				}
				return describeSession(f, report.LaterOf(snap))
			})
			return cmp.Or(err, unread)
		}),
	}
	choiceVar(cmd, &q.Phase, "phase", "only those whose latest run is", snapshot.Idle, snapshot.Invoking, snapshot.Streaming,
		snapshot.Dispatching, snapshot.Compacting, snapshot.Settled, snapshot.Faulted)
	withoutDefault(cmd, "phase", &q.Phase)
	cmd.Flags().StringVar(&q.Principal, "principal", "", "only those with an input from this `PRINCIPAL`")
	cmd.Flags().StringVar(&q.Agent, "agent", "", "only those whose latest run is that of the agent with this `NAME`")
	cmd.Flags().StringVar(&q.Prefix, "prefix", "", "only those whose id starts with `TEXT`")
	cmd.Flags().BoolVar(&q.Newest, "newest", false, "list the latest to be created first")
	countVar(cmd, &limit, "limit", 0, 1, "list at most N")
	cmd.Flags().StringVar(&q.After, "after", "", "go on after the session with this `CURSOR`")
	return cmd
}

// page ends a list after limit sessions, unless that is zero, and says how to go on.
// Sessions that cannot be read are left out, and named in an error at the end.
func (a *app) page(sessions iter.Seq2[pawl.SessionInfo, error], limit int) iter.Seq2[pawl.SessionInfo, error] {
	return func(yield func(pawl.SessionInfo, error) bool) {
		var unreadable []error
		count, cursor := 0, ""
		for f, err := range sessions {
			if f.Status == pawl.StatusUnreadable {
				unreadable = append(unreadable, errors.New(f.Reason))
				continue
			}
			if count == limit && limit > 0 && err == nil {
				a.notef("There are more; add --after %s", cursor)
				break
			}
			if count, cursor = count+1, f.Cursor; !yield(f, err) || err != nil {
				return
			}
		}
		if len(unreadable) > 0 {
			yield(pawl.SessionInfo{}, errors.Join(unreadable...))
		}
	}
}

func describeSession(f pawl.SessionInfo, later report.Later) (any, []string) {
	s := f.Session
	state := report.StateOf(s.ID, f.Run, f.Pending)
	state.Later = later
	status, total := string(f.Status), ""
	if f.Reason != "" {
		status += ": " + f.Reason
	}
	if f.TotalUsage.Cost.Known() {
		total = view.CostText(f.TotalUsage.Cost, f.TotalUsage.Currency)
	}
	return struct {
			report.State
			Total     snapshot.Usage     `json:"total_usage"`
			Principal string             `json:"principal,omitzero"`
			Status    pawl.SessionStatus `json:"status,omitzero"`
			Stranded  string             `json:"stranded,omitzero"`
			Parent    string             `json:"parent,omitzero"`
			Created   time.Time          `json:"created"`
			Updated   time.Time          `json:"updated"`
			Cursor    string             `json:"cursor"`
		}{state, f.TotalUsage, f.Principal, f.Status, f.Reason, s.Parent.Session, s.Created.Time(), s.Now.Time(), f.Cursor},
		[]string{s.ID, state.Status(), report.When(s.Now.Time()), strconv.Itoa(s.Depth), state.Agent, f.Principal, status, later.Summary(), total}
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
				live := t.ID == snap.Session().Head
				return struct {
					report.Turn
					Depth int  `json:"depth"`
					Live  bool `json:"live"`
				}{report.TurnOf(t), t.Depth, live}, []string{report.Short(t.ID), yesIf(live), strconv.Itoa(t.Depth), report.When(t.At.Time()), plain.Clip(t.Text(), summaryWidth)}
			})
		}),
	}
}

// withoutDefault leaves a choice empty unless its flag is given.
func withoutDefault[T ~string](cmd *cobra.Command, name string, value *T) {
	*value, cmd.Flags().Lookup(name).DefValue = "", ""
}
