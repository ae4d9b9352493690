package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/cmd/pawl/internal/terminal"
	"github.com/pawl/pawl/snapshot"
)

const exitCodes = `Exit codes: 0 the model finished, 1 faulted, 2 wrong usage, 3 waiting for a
person, 4 stopped short, 130 interrupted, 143 terminated and resumable.`

func (a *app) runCommand() *cobra.Command {
	var flags agentFlags
	var input pawl.Input
	var session sessionFlags
	var files []string
	var after *time.Duration
	cmd := &cobra.Command{
		Use:   "run [PROMPT] [-]",
		Short: "Give a model a prompt, and print its answer",
		Long: `Give a model a prompt, which is read from standard input if there is none. With -
after it, standard input is added to it. The answer goes to standard output, and
progress to standard error.

` + exitCodes,
		Example: `  pawl run --model anthropic:claude-sonnet-5-5 "What is a pawl?"
  git diff | pawl run --model ollama:llama3.2 "Review this change." -
  pawl run --continue --file screenshot.png "Does this match?"
  pawl run --model openai:gpt-6.1-sol --workspace . --session fix "Make the tests pass."`,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) == 2 && args[0] != "-" && args[1] == "-" {
				return nil
			}
			return between(0, 1)(cmd, args)
		},
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if err = session.choose(a, cmd, &flags); err != nil {
				return err
			}
			if err = flags.load(); err != nil { // before anyone types a long prompt
				return err
			}
			if input.Files, err = a.attachments(files); err != nil {
				return err
			}
			if input.Text, err = a.prompt(args); err != nil {
				return err
			}
			if !readsStdin(args) {
				a.warnOfUnread()
			}
			return a.inForeground(cmd.Context(), &flags, session.id, func(ctx context.Context, f *foreground) error {
				return f.run(ctx, input, after, (*pawl.Session).Submit)
			})
		},
	}
	flags.register(cmd)
	a.registerVerbose(cmd)
	session.register(a, cmd)
	cmd.Flags().StringArrayVar(&files, "file", nil, "attach the file at `PATH`: text, an image, a PDF, audio or video; may be repeated")
	choiceVar(cmd, &input.Busy, "on-busy", "the `POLICY` if the session has a run under way",
		snapshot.BusyQueue, snapshot.BusyInject, snapshot.BusyInterrupt, snapshot.BusySupersede, snapshot.BusyReject)
	cmd.Flags().StringVar(&input.Key, "key", "", "an idempotency `KEY`: the same prompt under it, in one session, runs once")
	cmd.Flags().Func("after", "only record the prompt, for serve or resume to start after this `duration`, such as 90m or 3d", func(text string) error {
		delay, err := parseAge(text)
		if after = &delay; err != nil || delay < 0 {
			return errors.New("give a duration such as 90m or 3d")
		}
		return nil
	})
	return cmd
}

// A submitter gives a session an input, as [pawl.Session.Submit] does.
type submitter func(*pawl.Session, context.Context, pawl.Input) (*pawl.Run, error)

func (f *foreground) run(ctx context.Context, input pawl.Input, after *time.Duration, submit submitter) error {
	earlier := unfinished(f.before)
	if len(earlier) > 0 && input.Busy == snapshot.BusyReject && input.Key == "" {
		// A submit would be refused too, but would first set a crashed run going.
		return fmt.Errorf("session %s is busy with run %s; wait, or pass another --on-busy", f.session.ID(), earlier[0].Run)
	}
	if f.flags.retries == 0 && len(earlier) == 0 {
		f.watch(terminal.Live) // no reply will be written twice
	}
	k, err := f.flags.open(ctx)
	if err != nil {
		return err
	}
	input = f.input(input)
	if after != nil {
		return f.schedule(ctx, k, input, *after)
	}
	if err := f.equip(ctx, k); err != nil {
		return err
	}
	if ends := input.Busy == snapshot.BusyInterrupt || input.Busy == snapshot.BusySupersede; !ends && !resting(f.before) {
		if err := f.fitsQueue(f.before.Session(), earlier); err != nil && !f.driven(ctx) {
			return fmt.Errorf("session %s has unfinished work, which goes first: %w", f.session.ID(), err)
		}
	}
	f.warnOfMissing()
	return f.start(ctx, func(ctx context.Context) (*pawl.Run, error) { return submit(f.session, ctx, input) })
}

func isOver(run snapshot.Run) bool {
	return run.Phase == snapshot.Settled || run.Phase == snapshot.Faulted
}

// resting reports whether the run is held, and none of its waits is over.
func resting(snap snapshot.Snapshot) bool {
	return snap.Held() && snap.Session().WakeAt.Time().After(time.Now())
}

// start submits an input, and sees its run through.
func (f *foreground) start(ctx context.Context, submit func(context.Context) (*pawl.Run, error)) error {
	if ready := due(f.before); len(ready) > 0 && f.driven(ctx) {
		for _, input := range ready {
			f.others = append(f.others, input.Run)
		}
	} else if err := f.fitsDue(f.before.Session(), ready); err != nil {
		return fmt.Errorf("session %s has work that is due: %w", f.session.ID(), err)
	}
	run, err := f.submit(ctx, submit)
	if err != nil {
		return err
	}
	result, err := f.follow(ctx, run)
	result, err = f.seeThrough(ctx, result, err)
	return f.conclude(ctx, result, err)
}

func (f *foreground) submit(ctx context.Context, submit func(context.Context) (*pawl.Run, error)) (run *pawl.Run, err error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	f.view.Follow(func() string {
		// A submit that was cut short might take effect, and nobody would abort it.
		if run, err = submit(context.WithoutCancel(ctx)); err != nil {
			return ""
		}
		return run.ID()
	})
	return run, err
}
