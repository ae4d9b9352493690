package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/cmd/pawl/internal/terminal"
	"github.com/pawl/pawl/internal/textfile"
	"github.com/pawl/pawl/snapshot"
)

const exitCodes = `Exit codes: 0 the model finished, 1 faulted, 2 wrong usage, 3 waiting for a
person, 4 stopped short, 130 interrupted, 143 terminated and resumable.`

func (a *app) runCommand() *cobra.Command {
	var flags agentFlags
	var input pawl.Input
	var id string
	var after *time.Duration
	cmd := &cobra.Command{
		Use:   "run [PROMPT]",
		Short: "Give a model a prompt, and print its answer",
		Long: `Give a model a prompt, which is read from standard input if there is none. The
answer goes to standard output, and progress to standard error.

` + exitCodes,
		Example: `  pawl run --model anthropic:claude-sonnet-5-5 "What is a pawl?"
  git diff | pawl run --model ollama:llama3.2 --system "Review this change."
  pawl run --model openai:gpt-6.1-sol --workspace . --session fix "Make the tests pass."`,
		Args:              between(0, 1),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if err = flags.load(); err != nil { // before anyone types a long prompt
				return err
			}
			if input.Text, err = a.prompt(args); err != nil {
				return err
			}
			var session *string
			if cmd.Flags().Changed("session") {
				session = &id
			}
			return a.inForeground(cmd.Context(), &flags, session, func(ctx context.Context, f *foreground) error { return f.run(ctx, input, after) })
		},
	}
	flags.register(cmd)
	cmd.Flags().StringVar(&id, "session", "", "continue the session with this `ID`, or create it")
	_ = cmd.RegisterFlagCompletionFunc("session", a.completeSession)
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

// prompt returns the argument, or else standard input without the blank lines
// around it.
func (a *app) prompt(args []string) (text string, err error) {
	if len(args) == 1 && args[0] != "-" {
		text = args[0]
	} else {
		if terminal.IsTerminal(a.stdin) {
			a.notef("Type the prompt, and end it with Ctrl-D (on Windows, Ctrl-Z).")
		}
		data, err := textfile.ReadAll(a.stdin)
		if err != nil {
			return "", usagef("cannot read the prompt from standard input: %v", err)
		}
		text = strings.Trim(string(data), "\n")
	}
	if strings.TrimSpace(text) == "" {
		return "", usagef("the prompt is empty; give it as an argument or on standard input")
	}
	return text, nil
}

func (f *foreground) run(ctx context.Context, input pawl.Input, after *time.Duration) error {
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
	input.Principal, input.Attributes = f.principal, f.flags.attributes()
	input.Agent = f.flags.name // with several, it chooses one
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
	return f.start(ctx, func(ctx context.Context) (*pawl.Run, error) { return f.session.Submit(ctx, input) })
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
