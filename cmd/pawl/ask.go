package main

import (
	"context"
	"errors"
	"slices"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/cmd/pawl/internal/terminal"
	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/fsm"
	"github.com/pawl/pawl/internal/fileedit"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store"
)

// This file decides the held calls of a run that the user is watching.

// decide settles one of the held calls, or returns terminal.ErrLater.
func (f *foreground) decide(ctx context.Context, pending []snapshot.Call) error {
	snap, err := f.session.Snapshot(ctx)
	if err != nil || !snap.Held() {
		return err
	}
	if i := slices.IndexFunc(pending, func(call snapshot.Call) bool { return granted(f.grants, snap, call) }); i >= 0 {
		return f.record(ctx, pawl.Decision{Call: pending[i].ID, Choice: pawl.Approve, Mode: f.grants}, nil)
	}
	if f.keys == nil || f.fits(snap.Session(), snap.Input()) != nil {
		return terminal.ErrLater
	}
	return f.ask(ctx, snap, pending[0])
}

// ask has the person at the terminal decide a call.
func (f *foreground) ask(ctx context.Context, snap snapshot.Snapshot, call snapshot.Call) error {
	decision, err := f.view.Ask(ctx, f.keys, call, f.preview(snap, call), func() bool {
		now, err := f.session.Snapshot(ctx)
		return err != nil || slices.ContainsFunc(slices.Collect(now.Pending()), func(c snapshot.Call) bool { return c.ID == call.ID })
	})
	return f.record(ctx, decision, err)
}

// preview returns the edit that a call would make once approved. It is empty for any other
// call, and wherever this command cannot be sure of the folder.
func (f *foreground) preview(snap snapshot.Snapshot, call snapshot.Call) fileedit.Change {
	input := snap.Input()
	if x, detached := snap.DetachedCall(call.ID); detached {
		input = x.Origin
	}
	if call.Hold.Kind != snapshot.HoldApproval || f.inPlace(snap.Session(), input) != nil {
		return fileedit.Change{}
	}
	dir := f.flags.workspace
	if call.ID == call.RootID() { // a sub-agent's file may name another
		dir = f.flags.member(input.Config.Agent).workspace
	}
	edit, _ := fileedit.Preview(dir, call.Name, call.Input)
	return edit
}

// record makes a decision, unless err says why there is none. One that comes too late is no error.
func (f *foreground) record(ctx context.Context, decision pawl.Decision, err error) error {
	if err == nil {
		decision.By = f.principal
		_, err = f.session.Decide(ctx, decision)
	}
	if errors.Is(err, terminal.ErrDecided) || errors.Is(err, effect.Decided) || errors.Is(err, effect.Unknown) || errors.Is(err, effect.Expired) {
		f.view.Note(err.Error())
		if _, err = f.session.Resume(ctx); errors.Is(err, store.ErrLeased) {
			return nil
		}
	}
	return err
}

// granted reports whether a mode would have let a held call run. Only auto
// speaks for a sub-agent's call, whose class is not known here.
func granted(mode snapshot.Mode, snap snapshot.Snapshot, call snapshot.Call) bool {
	if call.Hold.Kind != snapshot.HoldApproval || call.Hold.ByHook {
		return false
	}
	return mode == snapshot.ModeAuto || mode == snapshot.ModeAcceptEdits && call.Run == snap.Run().ID &&
		slices.ContainsFunc(fsm.Tools(snap).Slice(), func(t snapshot.Tool) bool {
			return t.Name == call.Name && t.Class == snapshot.ClassEdit
		})
}
