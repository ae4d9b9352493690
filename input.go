package pawl

import (
	"context"
	"errors"

	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
)

// An Input is what a user says to a session.
type Input struct {
	Text  string
	Files []snapshot.Block // see [snapshot.File]

	// Busy says what to do if a run is under way. By default the input queues.
	Busy snapshot.BusyPolicy

	// Principal says who is asking. Tools and hooks see it and the Attributes;
	// the model sees neither. Metadata is kept on the input's turn.
	Principal  string
	Attributes map[string]string
	Metadata   map[string]string

	// Key makes the submit idempotent: the same input under the same key gives
	// the first run again, and another input fails as effect.Conflict.
	Key string

	// Expect, if set, makes the submit fail as effect.Stale unless that is the
	// session's version.
	Expect *int64
}

// Submit gives the session an input, and returns once that is durable. Ending
// ctx afterwards does not affect the run.
func (s *Session) Submit(ctx context.Context, input Input) (*Run, error) {
	return s.submit(ctx, input, nil)
}

// Compact starts a run that only summarises the session's old turns. It queues
// like any input, and has the principal of the latest run, whose [Notes] it reads.
func (s *Session) Compact(ctx context.Context) (*Run, error) {
	snap, err := s.Snapshot(ctx)
	if err != nil && !errors.Is(err, ErrNotFound) {
		return nil, err
	}
	return s.submit(ctx, Input{Principal: snap.Input().Principal}, func(sig *signal.Submit) { sig.Compact = true })
}

func (s *Session) submit(ctx context.Context, input Input, adjust func(*signal.Submit)) (*Run, error) {
	sig, err := s.submission(ctx, input)
	if err != nil {
		return nil, err
	}
	if adjust != nil {
		adjusted := sig // only this one escapes
		adjust(&adjusted)
		sig = adjusted
	}
	if sig.Config.Model.Name == "" {
		return nil, reject(effect.Invalid, "the agent has no model, so it cannot take input")
	}
	return s.accepted(sig.Run, s.send(ctx, sig))
}

// submission returns the signal for an input, under the agent's config.
func (s *Session) submission(ctx context.Context, input Input) (signal.Submit, error) {
	sig := signal.Submit{
		At: now(), Session: s.ID(), Run: newID('r'), Config: s.agent.core.config, Busy: input.Busy,
		Principal: input.Principal, Attributes: snapshot.MetadataOf(input.Attributes), Metadata: snapshot.MetadataOf(input.Metadata),
		Blocks: snapshot.ListOf(input.Files...), Key: input.Key,
	}
	if input.Text != "" {
		sig.Blocks = sig.Blocks.Append(snapshot.Text(input.Text))
	}
	if input.Expect != nil {
		sig.Expect = signal.Expect{Set: true, Version: *input.Expect}
	}
	if !s.agent.core.holds {
		return sig, nil
	}
	mode, err := s.agent.DefaultMode(ctx, input.Principal)
	if mode != "" {
		sig.Config.Approval.Mode = mode
	}
	return sig, err
}

// accepted returns the run of a submit, which for a repeated one is the first's.
func (s *Session) accepted(run string, err error) (*Run, error) {
	if err == nil {
		return s.Run(run), nil
	}
	if r, ok := errors.AsType[effect.Reject](err); ok && r.Code == effect.Duplicate {
		return s.Run(r.Run), nil
	}
	return nil, err
}
