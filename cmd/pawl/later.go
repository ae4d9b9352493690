package main

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/cmd/pawl/internal/report"
	"github.com/pawl/pawl/fsm"
	"github.com/pawl/pawl/snapshot"
)

// This file is about a session's work apart from its run and its queue: detached calls,
// and inputs with a start time. An input stands for each, and says which agent it needs.

// outcomeOf returns the input that will tell a detached call's outcome. It has no State yet.
func outcomeOf(x *snapshot.Detached) snapshot.Input {
	input := x.Origin
	input.Run, input.Call = x.Outcome, x.Call.ID
	return input
}

// later returns the outcomes of the unfinished detached calls, and then the scheduled inputs, soonest first.
func later(snap snapshot.Snapshot) (inputs []snapshot.Input) {
	for x := range snap.Detached() {
		if x.Call.Stage != snapshot.StageDone {
			inputs = append(inputs, outcomeOf(&x))
		}
	}
	return append(inputs, slices.SortedStableFunc(snap.Scheduled(), func(a, b snapshot.Input) int { return cmp.Compare(a.NotBefore, b.NotBefore) })...)
}

// origins returns the inputs that govern the detached calls themselves.
func origins(snap snapshot.Snapshot) (inputs []snapshot.Input) {
	for x := range snap.Detached() {
		inputs = append(inputs, x.Origin)
	}
	return inputs
}

// due returns those of later that have something to do now.
func due(snap snapshot.Snapshot) []snapshot.Input {
	now, ready := snapshot.TimeOf(time.Now()), fsm.DetachedWork(snap)
	for call := range snap.UnfinishedCalls() {
		for held := range call.Child.Held.Append(call).All() {
			if held.Hold.State == snapshot.HoldPending && fsm.Expired(held.Hold, now) {
				ready = append(ready, call.RootID())
			}
		}
	}
	return slices.DeleteFunc(later(snap), func(input snapshot.Input) bool {
		return input.NotBefore > now || input.Call != "" && !slices.Contains(ready, input.Call)
	})
}

// fitsDue is fits for the work that is due and that the agent would begin unasked.
func (f *foreground) fitsDue(session snapshot.Session, inputs []snapshot.Input) error {
	for _, input := range inputs {
		if err := f.fits(session, input); err != nil && f.takes(session, input) {
			return err
		}
	}
	return nil
}

// seeThrough goes on from a run that has come out with end. It waits for the detached
// calls that are running, and for the model to be told of them. It returns how the last
// of those runs came out, unless an earlier one did not finish.
func (f *foreground) seeThrough(ctx context.Context, result pawl.Result, end error) (pawl.Result, error) {
	seen := slices.Clone(f.others)
	for {
		held := errors.Is(end, pawl.ErrHeld)
		if _, faulted := errors.AsType[snapshot.Error](end); end != nil && !faulted && !held {
			return result, end
		}
		id := f.nextOutcome(f.latest(ctx), append(seen, result.Run.ID))
		if id == "" {
			return result, end
		}
		seen = append(seen, id)
		follow := f.follow
		if held {
			follow = f.wait // the person has been asked already
		}
		switch next, err := follow(ctx, f.session.Run(id)); {
		case ctx.Err() != nil && err != nil:
			return result, context.Cause(ctx)
		case errors.Is(err, pawl.ErrWithdrawn) || heldApart(next):
		case end == nil && result.Run.Reason == snapshot.ReasonStop || heldApart(result):
			result, end = next, err
		}
	}
}

// heldApart reports whether a wait has ended because a detached call needs a person.
func heldApart(r pawl.Result) bool { return len(r.Pending) > 0 && r.Pending[0].Detached }

// nextOutcome returns a run that this agent can drive, and that tells of a detached call
// or will do so unprompted. It returns "" if all those have been seen.
func (f *foreground) nextOutcome(snap snapshot.Snapshot, seen []string) string {
	inputs := slices.Concat(unfinished(snap), due(snap))
	if run := snap.Run(); run.Number > f.before.Run().Number {
		inputs = slices.Insert(inputs, 0, snap.Input()) // which may have been too quick to wait for
	}
	for _, input := range inputs {
		if strings.HasPrefix(input.Run, fsm.OutcomePrefix) && !slices.Contains(seen, input.Run) && f.fits(snap.Session(), input) == nil {
			return input.Run
		}
	}
	return ""
}

// sayLeft says what the session has still to do later, and how to go on with the first of it.
func (f *foreground) sayLeft(snap snapshot.Snapshot) {
	if next := unfinished(snap); f.kit != nil && len(next) > 0 && next[0].Call != "" && f.fits(snap.Session(), next[0]) != nil {
		f.notef("the model has yet to be told the outcome of %s; go on with: %s", next[0].Call, f.resumeLine(snap.Session(), next[0]))
	}
	inputs := later(snap)
	if len(inputs) == 0 {
		return
	}
	for _, row := range report.LaterOf(snap).Rows() {
		f.notef("%s: %s", row[0], row[1])
	}
	for call := range snap.Pending() {
		if x, detached := snap.DetachedCall(call.ID); detached {
			f.notef("%s; then: %s", f.decideHint(f.session.ID(), report.PendingOf(f.session.ID(), call)), f.resumeLine(snap.Session(), outcomeOf(&x)))
			return
		}
	}
	f.notef("a server goes on with that when it is due, and so does: %s", f.resumeLine(snap.Session(), append(due(snap), inputs...)[0]))
}

// rest ends a command that has nothing to do before some time or event.
func (f *foreground) rest(ctx context.Context, run snapshot.Run) error {
	snap := f.latest(ctx)
	if f.json {
		if err := f.printJSON(f.runReport(snap, pawl.Result{Run: run})); err != nil {
			return err
		}
	}
	if snap.Held() {
		for _, row := range report.RoundOf(snap).Rows() {
			f.notef("%s: %s", row[0], row[1])
		}
	}
	if f.sayLeft(snap); len(later(snap)) == 0 {
		f.notef("a server goes on with run %s when it is due, and so does: %s", run.ID, f.resumeHint(ctx))
	}
	return nil
}

// schedule records an input that is to start after a delay. Its agent hands all work off,
// to nobody, so that it starts none.
func (f *foreground) schedule(ctx context.Context, k *kit, input pawl.Input, delay time.Duration) error {
	k.options = append(k.options, pawl.Handoff(func(context.Context, string, string) error { return nil }))
	if err := f.equip(ctx, k); err != nil {
		return err
	}
	f.warnOfMissing()
	input.NotBefore = time.Now().Add(delay)
	run, err := f.session.Submit(ctx, input)
	if err != nil {
		return err
	}
	result, err := run.Result(ctx) // which has begun only if the input is a repeat
	if err != nil {
		return err
	}
	if isOver(result.Run) {
		return f.conclude(ctx, result, result.Run.Err())
	}
	return f.rest(ctx, result.Run)
}
