package journal

import (
	"context"
	"iter"
	"strings"

	"github.com/pawl/pawl/internal/clip"
	"github.com/pawl/pawl/internal/codec"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store"
)

// longestID is the longest id of any record.
const longestID = 128

// byID reads a record by an id that may come from anywhere, and reports whether
// there is one.
func byID[T any](ctx context.Context, j Journal, prefix, id string) (v T, found bool, err error) {
	if len(id) <= longestID {
		found, err = j.Read(ctx, Key(prefix, id), &v)
	}
	return v, found, err
}

// Turn reads a turn of any branch.
func (j Journal) Turn(ctx context.Context, id string) (snapshot.Turn, bool, error) {
	return byID[snapshot.Turn](ctx, j, KeyTurn, id)
}

// Run reads a run that has started.
func (j Journal) Run(ctx context.Context, id string) (snapshot.Run, bool, error) {
	return byID[snapshot.Run](ctx, j, KeyRun, id)
}

// Input reads the input of a run.
func (j Journal) Input(ctx context.Context, run string) (snapshot.Input, bool, error) {
	return byID[snapshot.Input](ctx, j, KeyInput, run)
}

// Call reads a call of any round, or a step. For a detached call that is how it really
// stands, and not its receipt.
func (j Journal) Call(ctx context.Context, id string) (snapshot.Call, bool, error) {
	if strings.Contains(id, ":") {
		step, found, err := j.Step(ctx, id)
		return step.Call, found, err
	}
	call, found, err := byID[snapshot.Call](ctx, j, KeyCall, id)
	if err != nil || !call.Detached {
		return call, found, err
	}
	x, found, err := j.Detached(ctx, id)
	return x.Call, found, err
}

// Detached reads a detached call, even one that has ended.
func (j Journal) Detached(ctx context.Context, id string) (snapshot.Detached, bool, error) {
	return byID[snapshot.Detached](ctx, j, KeyDetached, id)
}

// Steps iterates once over the steps of a call, in the order they began.
func (j Journal) Steps(ctx context.Context, call string) iter.Seq2[snapshot.CallStep, error] {
	return Scan[snapshot.CallStep](ctx, j, stepsOf(clip.Head(call, longestID)))
}

// Step reads a step by its id. It costs what the steps of its call hold.
func (j Journal) Step(ctx context.Context, id string) (snapshot.CallStep, bool, error) {
	call, _, _ := strings.Cut(id, ":")
	for step, err := range j.Steps(ctx, call) {
		if err != nil || step.Call.ID == id {
			return step, err == nil, err
		}
	}
	return snapshot.CallStep{}, false, nil
}

// Origin reads the input that governs a call, a step or a sub-agent's call.
func (j Journal) Origin(ctx context.Context, call *snapshot.Call) (snapshot.Input, error) {
	if !call.Detached {
		input, _, err := j.Input(ctx, call.Run)
		return input, err
	}
	x, _, err := j.Detached(ctx, call.RootID())
	return x.Origin, err
}

// Late reads the result that a call returned after its run had ended.
func (j Journal) Late(ctx context.Context, call string) (snapshot.LateResult, bool, error) {
	return byID[snapshot.LateResult](ctx, j, KeyLate, call)
}

// Checkpoint reads a checkpoint of any branch.
func (j Journal) Checkpoint(ctx context.Context, id string) (snapshot.Checkpoint, bool, error) {
	return byID[snapshot.Checkpoint](ctx, j, KeyCheckpoint, id)
}

// Checkpoints iterates once over the checkpoints of all branches.
func (j Journal) Checkpoints(ctx context.Context) iter.Seq2[snapshot.Checkpoint, error] {
	return Scan[snapshot.Checkpoint](ctx, j, KeyCheckpoint)
}

// settings returns the journal of a principal's settings.
func settings(backend store.Backend, namespace, principal string) Journal {
	return Plain(backend, namespace, "principal", principal)
}

// keyMode is the record of a principal's default mode, in a [Plain] journal.
const keyMode = "mode"

// DefaultMode reads a principal's stored mode, or "" if there is none.
func DefaultMode(ctx context.Context, backend store.Backend, namespace, principal string) (mode snapshot.Mode, err error) {
	_, err = settings(backend, namespace, principal).Read(ctx, keyMode, &mode)
	return mode, err
}

// SetDefaultMode stores a principal's mode. The empty mode removes it.
func SetDefaultMode(ctx context.Context, backend store.Backend, namespace, principal string, mode snapshot.Mode) error {
	record := store.Record{Key: keyMode}
	if mode != "" {
		record.Value = codec.AppendString(nil, string(mode))
	}
	return settings(backend, namespace, principal).Update(ctx, func(store.Lease) ([]store.Record, error) {
		return []store.Record{record}, nil
	})
}
