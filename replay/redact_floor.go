package replay

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/pawl/pawl/internal/journal"
	"github.com/pawl/pawl/replay/internal/redact"
	"github.com/pawl/pawl/snapshot"
)

// A carrier redacts the facts that no signal is left to make again.
type carrier struct {
	*rewriter
	journal journal.Journal
	decoder *journal.Decoder
	floor   int64
}

// carry puts the facts from below the session's floor, if it has one, into the
// first commit, and returns the floor. Records of other kinds are left out.
func (rw *rewriter) carry(ctx context.Context, j journal.Journal) (int64, error) {
	first, err := j.Floor(ctx)
	if first.Seq == 0 {
		return 0, err
	}
	c := carrier{rw, j, j.Decoder(), first.Seq}
	body, err := c.decoder.Body(ctx, first)
	if err != nil || len(body.Base) == 0 {
		return 0, nil //nolint:nilerr // the replay reports it, and can tell damage from other rules
	}
	base := body.Base[0]

	// Configs and checkpoints declare the tools that turns name, and turns have the
	// ids that the rest refers to.
	redact.Value(rw.Redactor, base.Input().Config)
	for input, err := range journal.Scan[snapshot.Input](ctx, j, journal.KeyInput) {
		if err != nil {
			return 0, err
		}
		redact.Value(rw.Redactor, input.Config.Tools)
	}
	for checkpoint, err := range j.Checkpoints(ctx) {
		if err != nil {
			return 0, err
		}
		redact.Value(rw.Redactor, checkpoint.Loaded.Tools)
	}
	if err := c.turns(ctx, base.Session().Now); err != nil {
		return 0, err
	}
	return c.floor, errors.Join(
		carryAll(ctx, c, journal.KeyPath, rw.ID),
		carryAll(ctx, c, journal.KeyNumber, func(run string) string { return run }),
		carryAll(ctx, c, journal.KeyRun, hide[snapshot.Run](rw)),
		carryAll(ctx, c, journal.KeyInput, hide[snapshot.Input](rw)),
		carryAll(ctx, c, journal.KeyCall, hide[snapshot.Call](rw)),
		carryAll(ctx, c, journal.KeyDetached, hide[snapshot.Detached](rw)),
		carryAll(ctx, c, journal.KeyStep, hide[snapshot.CallStep](rw)),
		carryAll(ctx, c, journal.KeyLate, hide[snapshot.LateResult](rw)),
		carryAll(ctx, c, journal.KeyWhole, hide[snapshot.WholeResult](rw)),
		c.checkpoints(ctx),
		c.approvals(ctx),
	)
}

func hide[T any](rw *rewriter) func(T) T {
	return func(v T) T { return redact.Value(rw.Redactor, v) }
}

// each decodes the records with a prefix, and says of each whether it is as the floor had it.
func each[T any](ctx context.Context, c carrier, prefix string, visit func(key string, v T, old bool)) error {
	for r, err := range c.journal.Records(ctx, prefix) {
		var v T
		if err == nil {
			err = c.decoder.Record(ctx, r, &v)
		}
		if err != nil {
			return err
		}
		visit(r.Key, v, r.Seq <= c.floor)
	}
	return nil
}

func carryAll[T any](ctx context.Context, c carrier, prefix string, hide func(T) T) error {
	return each(ctx, c, prefix, func(key string, v T, old bool) {
		if old {
			c.writer.Put(key, hide(v))
		}
	})
}

// turns carries the turns that there were at a time, parents first. A change of
// branch writes a turn's record again, so its Seq does not tell.
func (c carrier) turns(ctx context.Context, at snapshot.Time) error {
	var turns []snapshot.Turn
	err := each(ctx, c, journal.KeyTurn, func(_ string, turn snapshot.Turn, old bool) {
		if old || turn.At <= at {
			turns = append(turns, turn)
		}
	})
	slices.SortStableFunc(turns, func(a, b snapshot.Turn) int { return cmp.Compare(a.Depth, b.Depth) })
	for _, turn := range turns {
		turn = redact.Value(c.Redactor, turn)
		c.writer.Put(journal.Key(journal.KeyTurn, turn.ID), turn)
	}
	return err
}

func (c carrier) checkpoints(ctx context.Context) error {
	return each(ctx, c, journal.KeyCheckpoint, func(_ string, checkpoint snapshot.Checkpoint, old bool) {
		if old {
			checkpoint = redact.Value(c.Redactor, checkpoint)
			c.writer.Put(journal.Key(journal.KeyCheckpoint, checkpoint.ID), checkpoint)
		}
	})
}

func (c carrier) approvals(ctx context.Context) error {
	return each(ctx, c, journal.KeyApproval, func(key string, call snapshot.Call, old bool) {
		if old {
			c.writer.PutListed(key, redact.Value(c.Redactor, call))
		}
	})
}

// base returns the stand-in of the snapshot at the floor.
func (rw *rewriter) base(original snapshot.Snapshot) (s snapshot.Snapshot) {
	for turn := range original.Context().All() {
		// The checkpoint makes the summary and the stubs again.
		if whole, ok := rw.Turn(turn.ID); ok {
			s = s.Apply(snapshot.Facts{Turns: snapshot.ListOf(whole)})
		}
	}
	run := original.Run()
	if run.Phase == snapshot.Streaming && run.Work.Check == "" {
		run.Phase = snapshot.Invoking // as on record: a snapshot derives Streaming from its reply
	}
	inputs := slices.AppendSeq([]snapshot.Input{original.Input()}, original.Waiting())
	facts := snapshot.Facts{
		Session: original.Session(), Runs: snapshot.ListOf(run),
		Inputs:   snapshot.ListOf(slices.AppendSeq(inputs, original.Scheduled())...),
		Calls:    snapshot.ListOf(slices.Collect(original.Calls())...),
		Detached: snapshot.ListOf(slices.Collect(original.Detached())...),
		Steps:    snapshot.ListOf(slices.Collect(original.Steps())...),
	}
	if checkpoint := original.Checkpoint(); checkpoint.ID != "" {
		facts.Checkpoints = snapshot.ListOf(checkpoint)
	}
	s = s.Apply(redact.Value(rw.Redactor, facts))
	_, ticket := original.Receiving()
	for _, delta := range original.Reply().Since(0) {
		s = s.Fold(rw.delta(ticket, delta))
	}
	return s
}
