package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/snapshot"
)

const afterDecision = "\n\nThis only records the decision. The session's owner, or the next resume, acts on it."

func (a *app) approveCommand() *cobra.Command {
	cmd, decision := a.decisionCommand(pawl.Decision{Choice: pawl.Approve}, snapshot.HoldApproved)
	cmd.Use, cmd.Short = "approve SESSION CALL", "Let a held call run"
	cmd.Long, cmd.Example = cmd.Short+"."+afterDecision, `  pawl approve fix c1 --as maria
  pawl approve support c1 --input '{"order": "A7", "amount": 20}'`
	cmd.Flags().Func("input", "run the call with this `JSON` object as all its arguments", func(text string) error {
		if decision.Input = text; !json.Valid([]byte(text)) { // an empty one would approve the call as it is
			return errors.New("give the call's arguments as a JSON object")
		}
		return nil
	})
	return cmd
}

func (a *app) rerunCommand() *cobra.Command {
	cmd, _ := a.decisionCommand(pawl.Decision{Choice: pawl.Rerun}, snapshot.HoldApproved)
	cmd.Use, cmd.Short = "rerun SESSION CALL", "Let a call whose outcome is unknown run again"
	cmd.Long, cmd.Example = cmd.Short+"."+afterDecision, "  pawl rerun fix c1"
	return cmd
}

func (a *app) denyCommand() *cobra.Command {
	cmd, decision := a.decisionCommand(pawl.Decision{Choice: pawl.Deny}, snapshot.HoldDenied)
	cmd.Use, cmd.Short = "deny SESSION CALL", "Refuse a held call, or decline a question"
	cmd.Long, cmd.Example = cmd.Short+"."+afterDecision, `  pawl deny fix c1 --reason "Do not touch the tests."`
	cmd.Flags().StringVar(&decision.Text, "reason", "", "`TEXT` that tells the model why")
	return cmd
}

func (a *app) answerCommand() *cobra.Command {
	cmd, _ := a.decisionCommand(pawl.Decision{Choice: pawl.Answer}, snapshot.HoldAnswered)
	cmd.Use, cmd.Short = "answer SESSION CALL TEXT", "Answer a question, or give the result of a call whose outcome is unknown"
	cmd.Long, cmd.Example = cmd.Short+"."+afterDecision, `  pawl answer trip c1 "Oslo"`
	cmd.Args = between(3, 3)
	return cmd
}

// decisionCommand also returns the decision, for flags to fill in.
func (a *app) decisionCommand(d pawl.Decision, state snapshot.HoldState) (*cobra.Command, *pawl.Decision) {
	return &cobra.Command{
		Args:              between(2, 2),
		ValidArgsFunction: a.completeCall,
		RunE: a.withSession(func(ctx context.Context, _ records, session *pawl.Session, args []string) error {
			if d.Call, d.By = args[0], a.principal; len(args) > 1 {
				if d.Text = args[1]; strings.TrimSpace(d.Text) == "" {
					return usagef("the answer is empty; give one, or decline with pawl deny")
				}
			}
			run, err := session.Decide(ctx, d)
			if err != nil {
				return fmt.Errorf("%w; see: %s", err, a.hint("pending", session.ID()))
			}
			return a.print(map[string]any{"session": session.ID(), "run": run.ID(), "call": d.Call, "state": state}, "%s %s", state, d.Call)
		}),
	}, &d
}

func (a *app) abortCommand() *cobra.Command {
	var id string
	var opts pawl.AbortOptions
	cmd := &cobra.Command{
		Use:   "abort SESSION",
		Short: "End a session's run, in whichever process it is",
		Example: `  pawl abort fix
  pawl abort fix --all --reason "wrong branch"`,
		Args:              between(1, 1),
		ValidArgsFunction: a.completeSession,
		RunE: a.withSession(func(ctx context.Context, _ records, session *pawl.Session, _ []string) error {
			snap, err := session.Snapshot(ctx)
			if err != nil {
				return err
			}
			switch inputs, left := unfinished(snap), later(snap); {
			case len(inputs) > 0:
				id = cmp.Or(id, inputs[0].Run)
			case len(left) == 0:
				return fmt.Errorf("session %s has no run under way", session.ID())
			case id == "":
				return fmt.Errorf("session %s has no run under way; end what it has left with: %s", session.ID(), a.endHint(session.ID(), left[0]))
			}
			if err := session.Run(id).AbortWith(ctx, opts); err != nil {
				return err
			}
			return a.print(map[string]any{"session": session.ID(), "run": id}, "aborted %s", id)
		}),
	}
	cmd.Flags().StringVar(&id, "run", "", "the `ID` of the run, or of a waiting or scheduled input (default: the one under way)")
	cmd.Flags().BoolVar(&opts.All, "all", false, "also withdraw every waiting input")
	cmd.Flags().StringVar(&opts.Reason, "reason", "", "`TEXT` that says why, for the run's error")
	return cmd
}
