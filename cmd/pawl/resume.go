package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/internal/jsonvalue"
	"github.com/pawl/pawl/internal/owner"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store"
)

// leaseWait outlasts the lease that a dead process left on PostgreSQL.
const leaseWait = 16 * time.Second

func (a *app) resumeCommand() *cobra.Command {
	var flags agentFlags
	var rebind bool
	cmd := &cobra.Command{
		Use:   "resume SESSION",
		Short: "Continue a session after a crash, a shutdown or a decision",
		Long: `Continue a session's run, any inputs that wait behind it, and the detached calls and
scheduled inputs that are due. Of those that are not, it says what they wait for. A run keeps
the agent's name, the model and the settings that it began with. Pass its --base-url,
--header, --agent, --skills, --mcp and --workspace again; another workspace needs
--rebind. A looser --approve approves the calls that it would not hold.

` + exitCodes,
		Example: `  pawl resume fix --workspace .
  pawl resume fix --workspace . --approve auto
  pawl resume fix --workspace ../copy --rebind`,
		Args:              between(1, 1),
		ValidArgsFunction: a.completeSession,
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.inForeground(cmd.Context(), &flags, &args[0], func(ctx context.Context, f *foreground) error {
				return f.resume(ctx, cmd.Flags(), rebind)
			})
		},
	}
	flags.register(cmd)
	a.registerVerbose(cmd)
	cmd.Flags().BoolVar(&rebind, "rebind", false, "move the run to --workspace, from the folder that it began in")
	return cmd
}

func (f *foreground) resume(ctx context.Context, given *pflag.FlagSet, rebind bool) error {
	snap, ready := f.before, due(f.before)
	inputs := append(unfinished(snap), ready...)
	f.grants = f.flags.approve
	pending, idle := owner.Blocking(snap, snap.Run().ID), !rebind && len(ready) == 0 && resting(snap)
	switch {
	case rebind && f.flags.workspace == "":
		return usagef("--rebind needs the --workspace to go on in")
	case snap.Session().Version == 0:
		return f.noSession(f.session.ID())
	case len(inputs) == 0 && len(later(snap)) > 0, idle && len(pending) == 0:
		return f.rest(ctx, snap.Run())
	case len(inputs) == 0 && snap.Run().ID == "":
		given := snapshot.Input{Attributes: snapshot.MetadataOf(f.flags.attributes())}
		given.Config.Model.Name = "MODEL" // which stands in for one that was not given
		given.Config.Agent, given.Config.System = f.flags.name, f.flags.system
		hint := f.hint(append([]string{"run", "--session", f.session.ID(), "TEXT"}, repeated(snap.Session(), given)...)...)
		return fmt.Errorf("session %s has had no run; start one with: %s", f.session.ID(), hint)
	case len(inputs) == 0:
		result, err := f.session.Run(snap.Run().ID).Wait(ctx)
		return f.conclude(ctx, result, err)
	case !rebind && f.flags.workspace != "" && f.inPlace(snap.Session(), inputs[0]) != nil:
		return f.inPlace(snap.Session(), inputs[0])
	case idle && f.keys == nil && !slices.ContainsFunc(pending, func(c snapshot.Call) bool { return granted(f.grants, snap, c) }):
		return f.conclude(ctx, pawl.Result{Run: snap.Run(), Pending: pending}, pawl.ErrHeld)
	}

	if err := f.checkPinned(given, inputs[0]); err != nil {
		return err
	}
	if err := f.equipFor(ctx, inputs[0]); err != nil {
		return err
	}
	session := snap.Session()
	if rebind {
		session.Metadata = rebound(session, slices.Concat(inputs, later(snap), origins(snap)), folderAt(f.flags.workspace))
	}
	if err := cmp.Or(f.fitsQueue(session, inputs), f.fitsDue(session, ready)); err != nil {
		return err
	}
	if rebind {
		if err := f.rebind(ctx, session.Metadata); err != nil {
			return err
		}
	}
	if err := f.takeOver(ctx, f.session); err != nil {
		return err
	}
	result, err := f.follow(ctx, f.session.Run(inputs[0].Run))
	for _, input := range inputs[1:] {
		if _, faulted := errors.AsType[snapshot.Error](err); err != nil && !faulted {
			break
		}
		if input.State == "" {
			continue // seeThrough waits for detached calls
		}
		if next, end := f.follow(ctx, f.session.Run(input.Run)); !errors.Is(end, pawl.ErrWithdrawn) {
			if err != nil {
				f.view.Note(fmt.Sprintf("run %s faulted: %v", result.Run.ID, err))
			}
			result, err = next, end
		}
	}
	result, err = f.seeThrough(ctx, result, err)
	return f.conclude(ctx, result, err)
}

// takeOver resumes the session, unless a live process is driving it.
func (f *foreground) takeOver(ctx context.Context, session *pawl.Session) error {
	for began, told := time.Now(), false; ; told = true {
		_, err := session.Resume(ctx) // which itself waits a little
		switch {
		case !errors.Is(err, store.ErrLeased):
			return err
		case !f.onPostgres() || time.Since(began) > leaseWait:
			return fmt.Errorf("another process is running session %s; wait for it, or end the run with: %s", f.session.ID(), f.hint("abort", f.session.ID()))
		case !told:
			f.view.Note("waiting for the last owner's lease to lapse")
		}
	}
}

// checkPinned warns of flags that come too late for a run. It refuses a stricter
// mode, since calls would then run that the user expects to be asked about.
func (f *foreground) checkPinned(given *pflag.FlagSet, input snapshot.Input) error {
	config, flags := input.Config, f.flags
	mode := cmp.Or(config.Approval.Mode, snapshot.ModeManual)
	if given.Changed("approve") && slices.Index(modes, flags.approve) < slices.Index(modes, mode) {
		return usagef("the run began with --approve %s, which cannot be made stricter; leave the flag out, or start another run", mode)
	}
	same := map[string]bool{
		"system":            withoutInstructions(flags.system) == withoutInstructions(config.System) || input.From.Len() > 0,
		"max-steps":         flags.maxSteps == config.Limits.Steps,
		"retries":           flags.retries == config.Retry.Max,
		"indeterminate":     flags.indeterminate == config.Indeterminate,
		"context-window":    flags.contextWindow == 0 || int64(flags.contextWindow) == config.Model.ContextWindow,
		"max-output-tokens": int64(flags.maxOutputTokens) == config.Model.Settings.MaxOutputTokens,
		"reasoning-effort":  flags.reasoningEffort == config.Model.Settings.ReasoningEffort,
		"detach":            slices.Equal(flags.detach, config.Detach.Slice()) || input.From.Len() > 0,
		"max-cost":          int64(flags.maxCost) == config.Limits.Cost,
		"extra-body": slices.ContainsFunc(config.Fallbacks.Append(config.Model).Slice(), func(m snapshot.Model) bool {
			return jsonvalue.Equal(flags.extraBody, m.Settings.ExtraBody)
		}),
		"fallback": slices.EqualFunc(flags.fallbacks, config.Fallbacks.Slice(), func(spec string, m snapshot.Model) bool {
			return modelName(spec) == m.Name
		}),
	}
	given.Visit(func(flag *pflag.Flag) {
		if equal, pinned := same[flag.Name]; pinned && !equal {
			f.view.Note(fmt.Sprintf("--%s has no effect: the run keeps the setting that it began with", flag.Name))
		}
	})
	return nil
}
