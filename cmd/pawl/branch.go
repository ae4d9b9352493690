package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"

	"github.com/spf13/cobra"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/cmd/pawl/internal/report"
	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/snapshot"
)

func (a *app) forkCommand() *cobra.Command {
	var turn string
	cmd := &cobra.Command{
		Use:               "fork SESSION [NEW]",
		Short:             "Copy a branch into a new session, and print its id",
		Example:           "  pawl fork fix fix-2\n  pawl fork fix --turn 9f2c41",
		Args:              between(1, 2),
		ValidArgsFunction: a.completeSession,
		RunE: a.withSession(func(ctx context.Context, r records, session *pawl.Session, args []string) (err error) {
			into := r.agent.NewSession()
			if len(args) > 0 {
				into = r.agent.Session(args[0])
			}
			if turn != "" {
				if turn, err = a.findTurn(ctx, r, session, turn); err != nil {
					return err
				}
			}
			if err = session.Fork(ctx, turn, into); errors.Is(err, effect.Stale) {
				return fmt.Errorf("session %s already exists; choose another id", into.ID())
			} else if err != nil {
				return err
			}
			return a.print(map[string]any{"session": into.ID()}, "%s", into.ID())
		}),
	}
	cmd.Flags().StringVar(&turn, "turn", "", "the last `TURN` to copy (default: that of the live branch)")
	return cmd
}

func (a *app) branchCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "branch SESSION TURN",
		Short: "Make the next input follow another turn",
		Long: `Make the next input follow another turn. An earlier turn starts a new branch,
and one that pawl leaves lists returns to an old one. Nothing is lost.`,
		Example:           "  pawl branch fix 9f2c41",
		Args:              between(2, 2),
		ValidArgsFunction: a.completeSession,
		RunE: a.withSession(func(ctx context.Context, r records, session *pawl.Session, args []string) error {
			turn, err := a.findTurn(ctx, r, session, args[0])
			if err != nil {
				return err
			}
			if err := session.Branch(ctx, turn); err != nil {
				return err
			}
			return a.print(map[string]any{"session": session.ID(), "turn": turn}, "session %s is at turn %s", session.ID(), report.Short(turn))
		}),
	}
}

func (a *app) reviseCommand() *cobra.Command {
	var flags agentFlags
	var revision pawl.Revision
	cmd := &cobra.Command{
		Use:   "revise SESSION [PROMPT]",
		Short: "Replace a prompt, or ask it again, on a new branch",
		Long: `Replace a prompt and all that followed it, and run the replacement with the
original's model and settings. With another model, it has the settings of these
flags instead. Without PROMPT the same words are asked again. If tools were called
since, their effects stay, and you are asked to --confirm.

` + exitCodes,
		Example: `  pawl revise trip "Weather in Bergen?"
  pawl revise fix --run 2 --workspace . --confirm 3fa8c01d9b27e645`,
		Args:              between(1, 2),
		ValidArgsFunction: a.completeSession,
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if revision.Turn != "" && revision.Run != "" {
				return usagef("pass --turn or --run, not both")
			}
			if len(args) > 1 {
				if revision.Input.Text, err = a.prompt(args[1:]); err != nil {
					return err
				}
			}
			if !readsStdin(args) {
				a.warnOfUnread()
			}
			return a.inForeground(cmd.Context(), &flags, &args[0], func(ctx context.Context, f *foreground) error {
				original, err := f.revised(ctx, &revision)
				if err != nil {
					return err
				}
				return f.revise(ctx, revision, original)
			})
		},
	}
	flags.register(cmd)
	a.registerVerbose(cmd)
	cmd.Flags().StringVar(&revision.Turn, "turn", "", "the user's `TURN` to replace (default: the latest)")
	cmd.Flags().StringVar(&revision.Run, "run", "", "replace the prompt of this `RUN`: its id, or its number from 1")
	cmd.Flags().StringVar(&revision.Confirm, "confirm", "", "the `DIGEST` of the calls whose effects stay")
	return cmd
}

// revised resolves what a revision names, and returns the input that it
// replaces. A turn that came from another session has none.
func (f *foreground) revised(ctx context.Context, r *pawl.Revision) (input snapshot.Input, err error) {
	if f.before.Session().Version == 0 {
		return input, f.noSession(f.session.ID())
	}
	var run snapshot.Run
	var turn snapshot.Turn
	records := f.journal(f.records, f.session)
	switch {
	case r.Run != "":
		run, err = findRun(ctx, f.session, f.before, r.Run)
		r.Run, turn.Run = run.ID, run.ID
	case r.Turn != "":
		if r.Turn, err = f.findTurn(ctx, f.records, f.session, r.Turn); err == nil {
			turn, _, err = records.Turn(ctx, r.Turn)
		}
	default:
		for t, err := range f.session.Transcript(ctx, 0) {
			if err != nil {
				return input, err
			}
			if t.Role == snapshot.RoleUser && t.Status != snapshot.TurnRuntime {
				r.Turn, turn = t.ID, t
			}
		}
		if r.Turn == "" {
			return input, usagef("session %s has no prompt to revise", f.session.ID())
		}
	}
	if err == nil {
		input, _, err = records.Input(ctx, turn.Run)
	}
	return input, err
}

func (f *foreground) revise(ctx context.Context, r pawl.Revision, original snapshot.Input) error {
	f.grants, f.revising = f.flags.approve, true
	r.Input.Principal, r.Input.Attributes = f.principal, map[string]string{}
	anew := original.Run == "" || f.flags.replacesModelOf(original)
	if anew {
		if err := f.equipAnew(ctx, original); err != nil {
			return err
		}
	} else if err := f.checkPinned(f.flags.given, original); err != nil {
		return err
	} else if err := f.equipFor(ctx, original); err != nil {
		return err
	}
	for key, value := range f.withFilesGiven(original).Attributes.Map() {
		if !anew || !strings.HasPrefix(key, "cli.") || key == attrFolder { // the others describe the agent that is replaced
			r.Input.Attributes[key] = value
		}
	}
	maps.Copy(r.Input.Attributes, f.flags.attributes())
	err := f.start(ctx, func(ctx context.Context) (*pawl.Run, error) { return f.session.Revise(ctx, r) })
	if reject, ok := errors.AsType[effect.Reject](err); ok && reject.Code == effect.Unconfirmed {
		return fmt.Errorf("tools were called after that prompt, and their effects will stay; see them with: %s; then pass --confirm %s",
			f.hint("show", f.session.ID()), reject.Digest)
	}
	return err
}

// replacesModelOf reports whether the flags give an input's agent another model than it had.
func (f *agentFlags) replacesModelOf(input snapshot.Input) bool {
	today := *f // a copy, since recall may yet change what the files are loaded with
	if today.model = cmp.Or(f.model, storedModel(input)); today.load() != nil {
		return false // equipFor says what is wrong
	}
	was, now := input.Config.Model.Name, modelName(today.member(input.Config.Agent).model)
	moved := strings.HasPrefix(was, "script") && strings.HasPrefix(now, "script")
	return was != "" && was != now && !moved
}

// equipAnew readies the agent of the flags, to replace an input whose config it will not repeat.
func (f *foreground) equipAnew(ctx context.Context, original snapshot.Input) error {
	if original.Run != "" {
		if err := f.recall(original); err != nil {
			return err
		}
	}
	k, err := f.flags.open(ctx)
	if err != nil {
		return err
	}
	if err = f.equip(ctx, k); err == nil {
		f.warnOfMissing()
	}
	return err
}
