package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/cmd/pawl/internal/report"
	"github.com/pawl/pawl/cmd/pawl/internal/terminal"
	"github.com/pawl/pawl/driver"
	"github.com/pawl/pawl/snapshot"
)

// A runReport is what --json prints for a run.
type runReport struct {
	report.State
	Text string `json:"text"`
}

func (f *foreground) runReport(snap snapshot.Snapshot, result pawl.Result) runReport {
	pending := slices.Clone(result.Pending)
	for call := range snap.Pending() {
		if call.Detached {
			pending = append(pending, call)
		}
	}
	state := report.StateOf(f.session.ID(), result.Run, pending)
	state.Later = report.LaterOf(snap)
	return runReport{state, result.Text()}
}

// conclude prints how a run came out, and returns the error that has its exit code.
func (f *foreground) conclude(ctx context.Context, result pawl.Result, end error) error {
	if errors.Is(end, pawl.ErrHeld) && heldApart(result) {
		return f.rest(ctx, result.Run)
	}
	snap := f.latest(ctx)
	out, last := f.runReport(snap, result), result.Reply
	if result.Run.Phase != snapshot.Settled {
		last = snapshot.Turn{} // it is no answer, and an earlier command may have printed it
	}
	err := f.view.End(last)
	if f.json {
		err = f.printJSON(out)
	}
	if err != nil {
		return fmt.Errorf("cannot write the answer: %w; read it with: %s", err, f.hint("show", out.Session))
	}
	if end == nil || result.Run.ID != "" && terminal.IsTerminal(f.stderr) {
		f.view.Sum(out.State)
	}
	f.sayLeft(snap)

	fault, faulted := errors.AsType[snapshot.Error](end)
	switch {
	case end == nil && result.Run.Reason == snapshot.ReasonStop:
		if result.Run.Detail == "empty_reply" {
			f.notef("the model finished with nothing to add to its calls")
		}
		return nil
	case end == nil:
		return exitf(exitShort, "the run stopped short: %s", shortOf(result.Run))
	case faulted:
		return exitf(exitFailed, "%s: %s (session %s)%s", fault.Kind, strings.TrimSuffix(fault.Message, "."), out.Session, f.advice(ctx, fault))
	case errors.Is(end, pawl.ErrHeld):
		if out.Phase == snapshot.Idle {
			f.notef("the prompt is queued as run %s, behind a run that is held", out.Run)
		}
		hint := "decide with: " + f.hint("pending")
		for i, call := range out.Pending[:len(result.Pending)] {
			if f.notef("%s (%s) %s", call.ID, call.Kind, call.Summary()); i == 0 {
				hint = f.decideHint(out.Session, call)
			}
			if f.keys == nil { // or else it was shown with the question
				f.view.ShowEdit(f.preview(snap, result.Pending[i]))
			}
		}
		return exitf(exitHeld, "waiting for a person; %s; then: %s", hint, f.resumeHint(ctx))
	case errors.Is(end, errTerminated) && result.Run.Phase != snapshot.Faulted:
		return exitf(exitTerminated, "terminated; continue with: %s", f.resumeHint(ctx))
	case errors.Is(end, driver.ErrStopped):
		return fmt.Errorf("%w; continue with: %s", end, f.resumeHint(ctx))
	default:
		return fmt.Errorf("%w (session %s)", end, out.Session)
	}
}

func shortOf(run snapshot.Run) string {
	switch {
	case run.Reason == snapshot.ReasonLength:
		return "the reply reached its length limit; raise --max-output-tokens, or ask the model to go on"
	case run.Detail == "empty_reply":
		return "the model replied with no text and no call; ask again, or try another model"
	case run.Detail == "max_steps":
		return "it reached its limit of steps; raise --max-steps, or ask the model to go on"
	case run.Detail == "max_transfers":
		return "it reached its limit of transfers; look for a cycle in the agent files' then, or ask the model to go on"
	default:
		return strings.TrimSpace(string(run.Reason) + " " + run.Detail)
	}
}

// advice says what to do about a fault, where its message does not.
func (f *foreground) advice(ctx context.Context, fault snapshot.Error) string {
	switch fault.Kind {
	case snapshot.ToolIndeterminate:
		snap := f.latest(ctx)
		return "; then tell the model what it did with: " + f.promptHint(snap, "run", "--session", f.session.ID(), "TEXT")
	case snapshot.ContextOverflow:
		return "; shorten the prompt, or check --context-window"
	default:
		return ""
	}
}

// latest returns the session as it is now, or else as the command found it.
func (f *foreground) latest(ctx context.Context) snapshot.Snapshot {
	if snap, err := f.session.Snapshot(context.WithoutCancel(ctx)); err == nil {
		return snap
	}
	return f.before
}
