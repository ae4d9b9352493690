package main

import (
	"context"
	"encoding/json"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/internal/token"
)

// This file has the commands for workflows: one calls a tool, and one ends a step.

func (a *app) invokeCommand() *cobra.Command {
	var flags agentFlags
	var session sessionFlags
	var input pawl.Input
	cmd := &cobra.Command{
		Use:   "invoke TOOL [JSON]",
		Short: "Call one of the agent's tools, and print its result",
		Long: `Start a run that calls one tool with a JSON object as its arguments. The call is held
and recorded as a model's would be. The flags describe the agent, whose model is not called.

` + exitCodes,
		Example:           `  pawl invoke refund '{"order": "A7"}' --agent support.md --session ann`,
		Args:              between(1, 2),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			arguments := json.RawMessage("{}")
			if len(args) > 1 {
				if err := json.Unmarshal([]byte(args[1]), &arguments); err != nil {
					return usagef("the arguments are not JSON: %v", err)
				}
			}
			if err := session.choose(a, cmd, &flags); err != nil {
				return err
			}
			return a.inForeground(cmd.Context(), &flags, session.id, func(ctx context.Context, f *foreground) error {
				return f.run(ctx, input, nil, func(s *pawl.Session, ctx context.Context, input pawl.Input) (*pawl.Run, error) {
					return s.Invoke(ctx, args[0], arguments, input)
				})
			})
		},
	}
	flags.register(cmd)
	a.registerVerbose(cmd)
	session.register(a, cmd)
	cmd.Flags().StringVar(&input.Key, "key", "", "an idempotency `KEY`: the same call under it, in one session, runs once")
	return cmd
}

func (a *app) completeCommand() *cobra.Command {
	const maxTokenBytes = 4 << 10
	var c pawl.Completion
	cmd := &cobra.Command{
		Use:   "complete TOKEN {RESULT | --error TEXT}",
		Short: "End a step that waits for the outside",
		Long: `Give a step that waits for the outside its result, which is JSON unless the step waits
for a string. With - as TOKEN, the token is read from standard input, where other users
cannot see it. This only records the result, and the hooks of the run's agent do not see
it. The session's owner, or the next to take it up, acts on it.`,
		Example:           "  pawl complete - '{\"paid\": true}' < token\n  pawl complete - --error \"The card was declined.\" < token",
		Args:              between(1, 2),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: a.withRecords(func(ctx context.Context, r records, args []string) error {
			if hasResult := len(args) == 2; hasResult == (c.Error != "") {
				return usagef("give either a RESULT or --error TEXT")
			} else if hasResult {
				c.Result = args[1]
			}
			if c.Token = args[0]; c.Token == "-" {
				text, err := io.ReadAll(io.LimitReader(a.stdin, maxTokenBytes))
				if c.Token = strings.TrimSpace(string(text)); err != nil {
					return err
				}
			}
			if err := r.agent.Complete(ctx, c); err != nil {
				return err
			}
			place, _ := token.Parse(c.Token)
			return a.print(map[string]any{"session": place.Session, "call": place.Step}, "completed %s in session %s", place.Step, place.Session)
		}),
	}
	cmd.Flags().StringVar(&c.Error, "error", "", "make the step fail with this `TEXT`")
	return cmd
}
