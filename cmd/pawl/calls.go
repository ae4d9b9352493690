package main

import (
	"context"
	"fmt"
	"iter"

	"github.com/spf13/cobra"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/cmd/pawl/internal/plain"
	"github.com/pawl/pawl/cmd/pawl/internal/report"
	"github.com/pawl/pawl/internal/view"
	"github.com/pawl/pawl/snapshot"
)

// This file has the commands that list and cancel calls.

// listCommand makes a command that lists the calls of all sessions, or only of one.
func (a *app) listCommand(cmd *cobra.Command, list func(ctx context.Context, r records, only string) error) *cobra.Command {
	cmd.Args, cmd.ValidArgsFunction = between(0, 1), a.completeSession
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 {
			return a.withRecords(func(ctx context.Context, r records, _ []string) error { return list(ctx, r, "") })(cmd, args)
		}
		return a.withSession(func(ctx context.Context, r records, s *pawl.Session, _ []string) error { return list(ctx, r, s.ID()) })(cmd, args)
	}
	return cmd
}

// A callTable says how to print a list of calls. Its columns come between the agent and the call itself.
type callTable struct {
	none    string
	view    func(snapshot.Call) view.Call
	heading []string
	cells   func(report.Call) []string
}

func (t callTable) print(a *app, calls iter.Seq2[pawl.Pending, error], only string) error {
	heading := append(append([]string{"SESSION", "CALL", agentHeading}, t.heading...), "WHAT")
	return printList(a, calls, t.none, heading, func(p pawl.Pending) (any, []string) {
		if only != "" && p.Session != only {
			return nil, nil
		}
		call := report.Call(t.view(p.Call))
		call.Session, call.Run, call.Agent = p.Session, p.Call.Run, p.Agent
		return call, append(append([]string{p.Session, call.ID, call.Agent}, t.cells(call)...), plain.Clip(call.Summary(), summaryWidth))
	})
}

func (a *app) pendingCommand() *cobra.Command {
	table := callTable{"No call is waiting.", view.CallOf, []string{"KIND", detachedHeading, "EXPIRES"}, func(c report.Call) []string {
		return []string{string(c.Kind), yesIf(c.Detached), report.When(c.Expires)}
	}}
	return a.listCommand(&cobra.Command{
		Use:     "pending [SESSION]",
		Short:   "List the calls that wait for a person",
		Example: "  pawl pending\n  pawl pending fix --json",
	}, func(ctx context.Context, r records, only string) error {
		return table.print(a, r.agent.Pending(ctx, ""), only)
	})
}

func (a *app) detachedCommand() *cobra.Command {
	table := callTable{"No detached call is unfinished.", view.CallOf, []string{"STANDS"}, func(c report.Call) []string { return []string{c.Stands()} }}
	return a.listCommand(&cobra.Command{
		Use:     "detached [SESSION]",
		Short:   "List the detached calls that have not ended",
		Example: "  pawl detached\n  pawl detached support --json",
	}, func(ctx context.Context, r records, only string) error {
		return table.print(a, r.agent.Detached(ctx, ""), only)
	})
}

func (a *app) approvalsCommand() *cobra.Command {
	var q pawl.ApprovalQuery
	table := callTable{"No approval matches.", view.ApprovalOf, []string{"STATE", requesterHeading, deciderHeading}, func(c report.Call) []string {
		return []string{string(c.State), c.AskedBy, c.DecidedBy}
	}}
	cmd := a.listCommand(&cobra.Command{
		Use:     "approvals [SESSION]",
		Short:   "List approvals by state, requester and run",
		Example: "  pawl approvals --requester ann\n  pawl approvals support --state approved --json",
	}, func(ctx context.Context, r records, only string) error {
		if q.Session = only; only != "" && q.Run != "" {
			session := r.agent.Session(only)
			snap, err := session.Snapshot(ctx)
			if err != nil {
				return err
			}
			run, err := findRun(ctx, session, snap, q.Run)
			if q.Run = run.ID; err != nil {
				return err
			}
		}
		return table.print(a, r.agent.Approvals(ctx, q), only)
	})
	choiceVar(cmd, &q.State, "state", "only those that are", snapshot.HoldPending, snapshot.HoldApproved, snapshot.HoldDenied,
		snapshot.HoldExpired, snapshot.HoldCancelled, snapshot.HoldSuperseded)
	cmd.Flags().StringVar(&q.Requester, "requester", "", "only those that a run of this `PRINCIPAL` asked for")
	cmd.Flags().StringVar(&q.Run, "run", "", "only those of this `RUN`: its id, or with a session its number from 1")
	return cmd
}

func (a *app) cancelCommand() *cobra.Command {
	var requester, reason string
	one := a.withSession(func(ctx context.Context, _ records, session *pawl.Session, args []string) error {
		if err := session.Cancel(ctx, pawl.Cancellation{Call: args[0], By: a.principal, Reason: reason}); err != nil {
			return fmt.Errorf("%w; see: %s", err, a.hint("show", session.ID()))
		}
		return a.print(map[string]any{"session": session.ID(), "call": args[0], "state": snapshot.HoldCancelled}, "cancelled %s", args[0])
	})
	all := a.withRecords(func(ctx context.Context, r records, _ []string) error {
		n, err := r.agent.CancelApprovals(ctx, requester, pawl.Cancellation{By: a.principal, Reason: reason})
		if err != nil {
			return fmt.Errorf("cancelled only %s: %w", report.Count(n, "call"), err)
		}
		return a.print(map[string]any{"requester": requester, "cancelled": n}, "cancelled %s", report.Count(n, "call"))
	})
	cmd := &cobra.Command{
		Use:   "cancel SESSION CALL",
		Short: "End a detached or held call, or all that wait for approvals which someone asked for",
		Long: `End a detached call, even one that is running, or a call that holds up its run. The
session's owner, or the next resume, tells the model.`,
		Example:           "  pawl cancel support c1 --reason \"The order was found.\"\n  pawl cancel --requester ann",
		Args:              between(0, 2),
		ValidArgsFunction: a.completeCall,
		RunE: func(cmd *cobra.Command, args []string) error {
			switch byRequester := cmd.Flags().Changed("requester"); {
			case !byRequester && len(args) == 2:
				return one(cmd, args)
			case requester != "" && len(args) == 0:
				return all(cmd, args)
			default:
				return usagef("use: pawl cancel SESSION CALL, or: pawl cancel --requester PRINCIPAL")
			}
		},
	}
	cmd.Flags().StringVar(&requester, "requester", "", "cancel every call that waits for an approval which a run of this `PRINCIPAL` asked for")
	cmd.Flags().StringVar(&reason, "reason", "", "`TEXT` that tells the model why")
	return cmd
}

func yesIf(so bool) string {
	if so {
		return "yes"
	}
	return ""
}
