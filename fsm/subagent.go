package fsm

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/pawl/pawl/internal/codec"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
)

// These functions are the rules between a call and the session that it runs as a
// sub-agent. Each time that the call is run, its host reports the session with a
// signal.ChildProgress, sends it the ChildCommands, drives it until it is over or
// waits for a person, and settles the call with the ChildResult.

const (
	maxNesting  = 8
	childRun    = "task" // the one run of a sub-agent's session
	childPrefix = "sub_"
	childDigits = 24
)

// ChildID returns the id of the session that a call runs as a sub-agent. It
// follows from the call, so a call that is run again finds the same session.
func ChildID(parent string, call snapshot.Call) string {
	return childPrefix + codec.Hash("child", []string{parent, call.Run, call.ID})[:childDigits]
}

func isChildID(id string) bool {
	return strings.HasPrefix(id, childPrefix) && len(id) == len(childPrefix)+childDigits
}

// ChildCommands returns the commands that a sub-agent's session still needs from the
// parent's call with the given ticket: the parent's mode, the decisions that were made
// on the parent, and the task. The host fills in the task's time, blocks and config. It
// is an error if there is no such call, or if sub-agents would be nested too deep.
func ChildCommands(parent snapshot.Snapshot, ticket snapshot.Ticket, child snapshot.Snapshot, task signal.Submit) ([]signal.Signal, error) {
	var d draft
	d.begin(Rules, parent)
	call, ok := parent.Call(ticket)
	if !ok {
		return nil, errors.New("the call is no longer wanted")
	}
	link := snapshot.Parent{Session: d.session.ID, Call: call.ID, Nesting: d.session.Parent.Nesting + 1}
	if link.Nesting > maxNesting {
		return nil, fmt.Errorf("sub-agents may be nested %d deep at most", maxNesting)
	}
	inherited := snapshot.Inherited{PassesExpiry: true}
	if !call.Detached {
		inherited.Mode, inherited.ModeBy = d.loosened()
	}
	origin := d.origin(&call)
	mode := d.baseModeOf(&origin.Config)

	var commands []signal.Signal
	id, session := ChildID(d.session.ID, call), child.Session()
	if session.Parent != link || session.Inherited != inherited || session.Mode != mode {
		commands = append(commands, signal.Configure{At: task.At, Session: id, Mode: mode, Parent: link, Inherited: inherited})
	}
	for _, held := range holdsOf(child) {
		if decision := decisionOn(&call, &held); decision.Choice != "" {
			commands = append(commands, decision)
		}
	}
	if session.Run == "" {
		task.Session, task.Run, task.Key, task.Principal, task.Attributes = id, childRun, childRun, origin.Principal, origin.Attributes
		task.Root = origin.Root
		if step, ok := parent.Step(call.ID); ok {
			task.Config.Output = step.Output
		}
		commands = append(commands, task)
	}
	return commands, nil
}

// holdsOf returns the calls of a child that its parent has to keep: those that wait
// for a person, and the steps that sleep.
func holdsOf(child snapshot.Snapshot) []snapshot.Call {
	held := slices.Collect(child.Pending())
	for call := range child.UnfinishedCalls() {
		for _, c := range append(call.Child.Held.Slice(), call) {
			if c.Hold.Kind == snapshot.HoldSleep && c.Hold.State == snapshot.HoldPending {
				held = append(held, c)
			}
		}
	}
	return held
}

// decisionOn returns what the parent's call has on record about the very hold that
// its child still has. A call that was held again since needs a new decision. None
// carries a mode, which would approve calls that the parent shows as pending.
func decisionOn(call, held *snapshot.Call) signal.Decide {
	var h snapshot.Hold
	var edited string
	for known := range call.Child.Held.All() {
		if known.ID == call.ID+"."+held.ID && known.Hold.Kind == held.Hold.Kind && known.Hold.AskedAt == held.Hold.AskedAt {
			if h = known.Hold; known.Proposed != "" {
				edited = known.Input
			}
		}
	}
	decision := signal.Decide{At: h.DecidedAt, Call: held.ID, Text: h.Text, By: h.DecidedBy, Trace: h.Trace}
	switch {
	case h.State == snapshot.HoldApproved && h.Kind == snapshot.HoldIndeterminate:
		decision.Choice = signal.Rerun
	case h.State == snapshot.HoldApproved:
		decision.Choice, decision.Input = signal.Approve, edited
	case h.State == snapshot.HoldDenied:
		decision.Choice = signal.Deny
	case h.State == snapshot.HoldAnswered:
		decision.Choice = signal.Answer
	case h.State == snapshot.HoldExpired,
		h.State == snapshot.HoldPending && call.Hold.State == snapshot.HoldExpired && Expired(h, call.Hold.DecidedAt):
		return signal.Decide{At: h.ExpiresAt, Call: held.ID, Choice: signal.Expire}
	}
	return decision
}

// ChildResult returns what a parent's call reports about a sub-agent that has ended, or
// that waits for a person or a time.
func ChildResult(child snapshot.Snapshot) (snapshot.Result, snapshot.Child) {
	run := child.Run()
	var r snapshot.Result
	for turn := range child.Context().Backward() {
		if turn.ID == run.Reply {
			r.Text = turn.Text()
			break
		}
	}
	switch {
	case run.Error.Kind == snapshot.ToolIndeterminate:
		r = result(snapshot.OutcomeUnknown, run.Error.Error())
	case run.Phase == snapshot.Faulted:
		r = result(snapshot.OutcomeError, "The agent failed: "+run.Error.Error())
	case run.Phase == snapshot.Settled && run.Reason != snapshot.ReasonStop:
		r.Text += "\n[The agent stopped short: " + strings.TrimSpace(string(run.Reason)+" "+run.Detail) + "]"
	}
	return r, snapshot.Child{Session: child.Session().ID, Held: own(holdsOf(child)), Usage: snapshot.ListOf(run.Usage)}
}

// ChildAbort returns the next command to send to one of a parent's
// [snapshot.Snapshot.ChildrenToAbort]. It returns nil once the host can send
// [signal.ChildEnded]. A sub-agent that has not begun is marked so that it never will,
// because a former owner of the parent may still be about to start it.
func ChildAbort(parent snapshot.Snapshot, id string, child snapshot.Snapshot, at snapshot.Time) signal.Signal {
	if child.Phase().Active() {
		return signal.Abort{At: at, Run: child.Session().Run, Withdraw: true}
	}
	above := parent.Session()
	for orphan := range above.Counters.Orphans.All() {
		if session := child.Session(); orphan.Child.Session == id && isChildID(id) && session.Run == "" && !session.Inherited.Cancelled {
			link := snapshot.Parent{Session: above.ID, Call: orphan.ID, Nesting: above.Parent.Nesting + 1}
			return signal.Configure{At: at, Session: id, Parent: link, Inherited: snapshot.Inherited{Cancelled: true}}
		}
	}
	return nil
}
