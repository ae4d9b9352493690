package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/cmd/pawl/internal/plain"
	"github.com/pawl/pawl/cmd/pawl/internal/terminal"
	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/fsm"
	"github.com/pawl/pawl/internal/owner"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store"
)

func (a *app) chatCommand() *cobra.Command {
	var flags agentFlags
	var session sessionFlags
	cmd := &cobra.Command{
		Use:   "chat [SESSION]",
		Short: "Talk with a model on the terminal",
		Long: `Hold a conversation, with line editing, approvals, and edits shown as diffs. A
session's held or crashed run goes on first.

Ctrl-C aborts the run under way, and Ctrl-D leaves. An empty line asks again about
the calls that you left for later.`,
		Example: `  pawl chat --model anthropic:claude-sonnet-5-5 --workspace .
  pawl chat --continue --workspace .`,
		Args:              between(0, 1),
		ValidArgsFunction: a.completeSession,
		RunE: func(cmd *cobra.Command, args []string) error {
			switch {
			case a.json || !terminal.IsTerminal(a.stdin) || !terminal.IsTerminal(a.stderr):
				return usagef("chat needs a terminal, and prints no JSON; in a script, use pawl run with --session or --continue")
			case len(args) > 0 && session.id != nil:
				return usagef("name the session once, as an argument or with --session")
			case len(args) > 0:
				session.id = &args[0]
			}
			if err := session.choose(a, cmd, &flags); err != nil {
				return err
			}
			c := &chat{foreground: &foreground{app: a, flags: &flags, stays: true}, left: map[question]bool{}}
			return c.hold(cmd.Context(), session.id)
		},
	}
	flags.register(cmd)
	session.register(a, cmd)
	a.registerVerbose(cmd)
	return cmd
}

// A chat is a foreground that goes on from one run to the next.
type chat struct {
	*foreground
	editor *terminal.Editor

	told string            // the latest run whose end the user has been told of
	left map[question]bool // for later
}

// A question is one hold of a call, which may have several in turn.
type question struct {
	call  string
	kind  snapshot.HoldKind
	asked snapshot.Time
}

func questionOf(c snapshot.Call) question { return question{c.ID, c.Hold.Kind, c.Hold.AskedAt} }

// hold runs the whole chat. Ctrl-C ends a context, so each is followed by a new one.
func (c *chat) hold(base context.Context, id *string) error {
	ctx, stop := interruptible(base)
	err := c.begin(ctx, id)
	for err == nil {
		if err = c.converse(ctx); err == nil {
			err = c.leave(ctx)
			break
		}
		if errors.Is(context.Cause(ctx), errInterrupted) && (errors.Is(err, errInterrupted) || errors.Is(err, context.Canceled)) {
			stop()
			ctx, stop = interruptible(base)
			err = nil
		}
	}
	defer stop()
	return c.finish(ctx, err)
}

func (c *chat) begin(ctx context.Context, id *string) error {
	if err := c.open(ctx, id); err != nil {
		return err
	}
	if err := c.takeUp(ctx); err != nil {
		return err
	}
	var prompts []string
	var reply string
	for turn := range c.before.Context().All() {
		if turn.Role == snapshot.RoleAssistant {
			reply = cmp.Or(turn.Text(), reply)
		} else if turn.Role == snapshot.RoleUser && turn.Status != snapshot.TurnRuntime {
			prompts = append(prompts, turn.Text())
		}
	}
	c.editor = terminal.NewEditor(c.view, c.keys, prompts)
	c.view.Note(fmt.Sprintf("session %s. Ctrl-C aborts a run, and Ctrl-D leaves.", c.session.ID()))
	if reply != "" {
		c.view.Note("last reply: " + plain.Clip(reply, 400))
	}
	c.warnOfMissing()
	if isOver(c.before.Run()) {
		c.told = c.before.Run().ID
	}
	return nil
}

// takeUp equips an agent that can also finish what the session has under way.
func (c *chat) takeUp(ctx context.Context) error {
	session, inputs := c.before.Session(), unfinished(c.before)
	if len(inputs) > 0 {
		c.grants = c.flags.approve
		if err := c.checkPinned(c.flags.given, inputs[0]); err != nil {
			return err
		}
		if err := c.equipFor(ctx, inputs[0]); err != nil {
			return err
		}
	} else if k, err := c.flags.open(ctx); err != nil {
		return err
	} else if err := c.equip(ctx, k); err != nil {
		return err
	}
	return cmp.Or(c.fitsQueue(session, inputs), c.fitsDue(session, due(c.before)))
}

// converse takes prompts, and between them attends to the session, until the user leaves.
func (c *chat) converse(ctx context.Context) error {
	for ctx.Err() == nil {
		snap, err := c.session.Snapshot(ctx)
		if err != nil && !errors.Is(err, pawl.ErrNotFound) {
			return err
		}
		var gone bool
		switch run, detached := c.next(snap); {
		case run != "":
			err = c.see(ctx, c.session.Run(run))
		case len(detached) > 0:
			err = c.askApart(ctx, detached[0])
		default:
			gone, err = c.listen(ctx)
		}
		if gone || err != nil {
			return err
		}
	}
	return ctx.Err()
}

// next returns what the user should see before the next prompt: a run, or else the
// detached calls that wait for them.
func (c *chat) next(snap snapshot.Snapshot) (run string, detached []snapshot.Call) {
	isNew := func(call snapshot.Call) bool { return !c.left[questionOf(call)] }
	if latest := snap.Run(); latest.ID != c.told && isOver(latest) {
		return latest.ID, nil
	}
	if inputs := unfinished(snap); len(inputs) > 0 {
		if pending := owner.Blocking(snap, inputs[0].Run); len(pending) == 0 || slices.ContainsFunc(pending, isNew) {
			return inputs[0].Run, nil
		}
	}
	for call := range snap.Pending() {
		if _, is := snap.DetachedCall(call.ID); is && isNew(call) {
			detached = append(detached, call)
		}
	}
	return "", detached
}

// see follows a run, and says how it came out. It returns an error only if the chat cannot
// simply go on.
func (c *chat) see(ctx context.Context, run *pawl.Run) error {
	result, end := c.follow(ctx, run)
	c.view.EndReply()
	if isOver(result.Run) {
		c.told = result.Run.ID
	}
	fault, faulted := errors.AsType[snapshot.Error](end)
	switch {
	case errors.Is(end, errInterrupted):
		c.view.Note("interrupted")
	case errors.Is(end, pawl.ErrHeld):
		if c.putOff(result.Pending...); result.Run.Phase == snapshot.Idle {
			c.view.Note("the prompt is queued behind the run that is held")
		}
	case errors.Is(end, pawl.ErrWithdrawn):
		c.view.Note("the prompt was withdrawn")
	case faulted:
		c.view.Warn(fmt.Sprintf("%s: %s", fault.Kind, fault.Message))
	case end != nil:
		return cmp.Or(c.conclude(ctx, result, end), end)
	case result.Run.Reason != snapshot.ReasonStop:
		c.view.Warn("the run stopped short: " + shortOf(result.Run))
	default:
		c.view.Sum(c.runReport(c.latest(ctx), result).State)
	}
	return nil
}

// askApart asks about a detached call. Ctrl-C does not cancel one, here or anywhere.
func (c *chat) askApart(ctx context.Context, call snapshot.Call) error {
	snap := c.latest(ctx)
	x, found := snap.DetachedCall(call.ID)
	if !found {
		return nil
	}
	if err := c.fits(snap.Session(), outcomeOf(&x)); err != nil {
		c.view.Warn(fmt.Sprintf("%s cannot be decided here: %v", call.ID, err))
		c.left[questionOf(call)] = true
		return nil
	}
	call.Detached = true // as a sub-agent's call may not say
	err := c.ask(ctx, snap, call)
	if errors.Is(err, terminal.ErrLater) || errors.Is(err, context.Canceled) {
		c.putOff(call)
		return nil
	}
	return err
}

func (c *chat) putOff(calls ...snapshot.Call) {
	for _, call := range calls {
		c.left[questionOf(call)] = true
		c.view.Note(call.ID + " is left for later; an empty line asks again")
	}
}

// listen reads a prompt, and sees its run through. It reports whether the user has left.
func (c *chat) listen(ctx context.Context) (gone bool, _ error) {
	text, err := c.read(ctx)
	switch {
	case errors.Is(err, terminal.ErrInterrupt) || errors.Is(context.Cause(ctx), errInterrupted): // as a key, or as a signal
		return false, c.abort(context.WithoutCancel(ctx))
	case errors.Is(err, terminal.ErrWoken) || ctx.Err() != nil:
		return false, ctx.Err()
	case err != nil:
		return true, nil //nolint:nilerr // the user has left by Ctrl-D, or with the terminal
	case text == "":
		clear(c.left)
		return false, nil
	}
	// A submit that was cut short might take effect, and nobody would abort it.
	run, err := c.session.Submit(context.WithoutCancel(ctx), c.input(pawl.Input{Text: text}))
	if _, refused := errors.AsType[effect.Reject](err); refused {
		c.view.Warn(err.Error())
		return false, nil
	} else if err != nil {
		return false, err
	}
	return false, c.see(ctx, run)
}

// abort is Ctrl-C at the prompt, where the run under way is one that was left held.
func (c *chat) abort(ctx context.Context) error {
	snap := c.latest(ctx)
	if !snap.Phase().Active() {
		c.view.Note("no run is under way; Ctrl-D leaves")
		return nil
	}
	if err := c.session.Run(snap.Run().ID).Abort(ctx); !errors.Is(err, effect.Unknown) {
		return err
	}
	return nil
}

// read shows the prompt, and keeps the session going behind it.
func (c *chat) read(ctx context.Context) (string, error) {
	reading, stop := context.WithCancel(ctx)
	wake := make(chan struct{})
	var tending sync.WaitGroup
	tending.Go(func() { c.tend(reading, sync.OnceFunc(func() { close(wake) })) })
	defer tending.Wait()
	defer stop()
	return c.editor.Read(ctx, wake)
}

// tend starts the work that falls due, and calls wake when there is something for the user.
func (c *chat) tend(ctx context.Context, wake func()) {
	ticker := time.NewTicker(standByInterval)
	defer ticker.Stop()
	for warned := false; ; {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		snap, err := c.session.Snapshot(ctx)
		if err != nil {
			continue // the next prompt reports what matters
		}
		if run, detached := c.next(snap); run != "" || len(detached) > 0 {
			wake()
		}
		inputs := due(snap)
		if !resting(snap) {
			inputs = append(unfinished(snap), inputs...)
		}
		if len(inputs) == 0 || c.fits(snap.Session(), inputs[0]) != nil {
			continue
		}
		if _, err := c.session.Resume(ctx); err != nil && ctx.Err() == nil && !errors.Is(err, store.ErrLeased) && !warned {
			warned = true
			c.view.Warn(err.Error())
		}
	}
}

// leave sees the running detached calls through, as run does, and says how to come back.
func (c *chat) leave(ctx context.Context) (err error) {
	if snap := c.latest(ctx); len(fsm.DetachedWork(snap)) > 0 {
		c.view.Note("waiting for the detached calls that are running; Ctrl-C cuts them short")
		if _, end := c.seeThrough(ctx, pawl.Result{Run: snapshot.Run{ID: c.told}}, nil); ctx.Err() != nil {
			err = end
		}
	}
	if snap := c.latest(ctx); snap.Session().Version > 0 {
		c.sayLeft(snap)
		c.notef("continue with: %s", c.promptHint(snap, "chat", c.session.ID()))
	}
	return err
}
