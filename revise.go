package pawl

import (
	"cmp"
	"context"
	"errors"

	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/fsm"
	"github.com/pawl/pawl/internal/agent"
	"github.com/pawl/pawl/internal/journal"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
)

// A Revision replaces a user's turn, and all that followed it.
type Revision struct {
	// Turn is the user's turn to replace. Or else Run names the run that began
	// with it.
	Turn string
	Run  string

	// Input takes its place. With no Text or Files the same words are asked
	// again, which regenerates the run. Its Key makes the revision idempotent,
	// and its Expect guards it. A principal, attributes and metadata that are
	// not given are the original's.
	Input Input

	// Confirm is needed if tools were called after the turn, since their effects
	// stay. It is the Digest of the effect.Reject that says so.
	Confirm string

	// SkipHarmless lets the revision do without Confirm if each tool that was called is
	// free and idempotent, and has neither steps nor a sub-agent.
	SkipHarmless bool
}

// Revise starts a new branch before a user's turn. It ends and invalidates that
// turn's run and all later ones, withdraws the waiting inputs, and returns the
// replacement's run. That has the config of the original, though never another
// principal's mode. It has today's if the original's agent or one of its models is
// gone. The old branch can still be read, until retention drops it.
//
// The detached calls that were made after the turn end. If an earlier one's outcome came
// after it, the new branch has that too. The run of an outcome can be regenerated, but not
// given other words, and one that invoked a tool can be neither: these fail as effect.Invalid.
func (s *Session) Revise(ctx context.Context, r Revision) (*Run, error) {
	head, err := s.head(ctx)
	for err == nil {
		run, refusal := s.revise(ctx, head, r)
		if r.Input.Expect != nil || !errors.Is(refusal, effect.Stale) {
			return run, refusal
		}
		// The caller expects no version, so a run that went on meanwhile is no obstacle.
		tried := head.Seq
		if head, err = s.head(ctx); err == nil && head.Seq == tried {
			return nil, refusal
		}
	}
	return nil, err
}

func (s *Session) revise(ctx context.Context, head journal.Head, r Revision) (*Run, error) {
	turn, err := s.revised(ctx, r)
	if err != nil {
		return nil, err
	}
	if fsm.IsOutcome(turn) && (r.Input.Text != "" || len(r.Input.Files) > 0) {
		return nil, reject(effect.Invalid, "turn %s is the outcome of a call, which cannot be changed; give no text to have it answered again", turn.ID)
	}
	revision := signal.Revision{Turn: turn.ID, Confirm: r.Confirm}
	definition, err := s.replacement(ctx, turn, r.Input, &revision.Replacement)
	if err == nil {
		err = definition.AddClientTools(&revision.Replacement.Config, r.Input.ClientTools)
	}
	if err == nil {
		err = definition.ScreenSubmit(ctx, s.agent.namespace, &revision.Replacement)
	}
	if err != nil {
		return nil, err
	}
	if r.Input.Text == "" && len(r.Input.Files) == 0 {
		revision.Replacement.Blocks = turn.Blocks // hooks may refuse the same words, but have rewritten them already
	}

	// A repeat finds the turn gone from the live branch. Step knows it by its key.
	var prior signal.Prior
	if r.Input.Key != "" {
		if prior, err = s.journal.Prior(ctx, r.Input.Key); err != nil {
			return nil, err
		}
	}
	sig := signal.Rebase{At: now(), Expect: signal.Expect{Set: true, Version: -1}}
	if prior.Run == "" {
		if expect, version := r.Input.Expect, head.Session.Version; expect != nil && *expect != version {
			return nil, reject(effect.Stale, "the session is at version %d, not %d; read it again", version, *expect)
		}
		kept, err := s.consequences(ctx, head, turn, r.SkipHarmless, &revision)
		if err == nil {
			sig, err = s.rebase(ctx, head, turn.Parent, false)
		}
		if err != nil {
			return nil, err
		}
		sig.Turns = sig.Turns.Append(kept...)
	}
	sig.Revision = revision
	return s.start(ctx, definition, revision.Replacement.Run, sig)
}

// revised returns the turn that a revision replaces.
func (s *Session) revised(ctx context.Context, r Revision) (snapshot.Turn, error) {
	if (r.Turn == "") == (r.Run == "") {
		return snapshot.Turn{}, reject(effect.Invalid, "a revision names either a turn or a run")
	}
	var input snapshot.Input
	if r.Run != "" {
		var err error
		if input, _, err = s.journal.Input(ctx, r.Run); err != nil || input.Turn == "" {
			return snapshot.Turn{}, cmp.Or(err, reject(effect.Unknown, "session %q has no run %.140q that began with a turn", s.ID(), r.Run))
		}
	}
	turn, err := s.turn(ctx, cmp.Or(r.Turn, input.Turn))
	if err == nil && turn.Role != snapshot.RoleUser {
		err = reject(effect.Invalid, "only a user's turn can be revised; to have a reply written again, name its run")
	}
	return turn, err
}

// replacement fills in the submit that takes a turn's place, and returns its agent.
func (s *Session) replacement(ctx context.Context, turn snapshot.Turn, input Input, sig *signal.Submit) (*agent.Definition, error) {
	input.Expect, input.Busy = nil, ""
	*sig = s.submission(input)
	if sig.Blocks.Len() == 0 {
		sig.Blocks, sig.Runtime = turn.Blocks, turn.Status == snapshot.TurnRuntime
	}
	if input.Metadata == nil {
		sig.Metadata = turn.Metadata
	}
	original, found, err := s.journal.Input(ctx, turn.Run)
	if err != nil {
		return nil, err
	}
	if !found { // the turn was seeded or forked
		return s.agent.host.Prepare(ctx, s.driver, s.agent.namespace, input.Agent, sig, nil)
	}
	if original.Invoke != "" {
		return nil, reject(effect.Invalid, "run %s invoked the tool %s, and has no words to revise; invoke the tool again", original.Run, original.Invoke)
	}
	sig.Principal = cmp.Or(input.Principal, original.Principal)
	if input.Attributes == nil && sig.Principal == original.Principal {
		sig.Attributes = original.Attributes
	}
	return s.agent.host.Prepare(ctx, s.driver, s.agent.namespace, input.Agent, sig, &original)
}

// consequences reads the runs that a revision invalidates, and gives it the digest
// of their calls. It returns the turns that end the new branch.
func (s *Session) consequences(ctx context.Context, head journal.Head, revised snapshot.Turn, skipHarmless bool, revision *signal.Revision) ([]snapshot.Turn, error) {
	if on, err := s.journal.OnPath(ctx, head, revised.Depth, revised.ID); err != nil || !on {
		return nil, cmp.Or(err, reject(effect.Stale, "turn %s is not on the live branch; read the session again", revised.ID))
	}
	var dropped []snapshot.Turn
	for turn, err := range s.journal.Transcript(ctx, head, revised.Depth-1) {
		if err != nil {
			return nil, err
		}
		dropped = append(dropped, turn)
	}
	ids, effects, kept := fsm.Consequences(dropped)
	var runs []snapshot.Run
	for _, id := range ids {
		run, found, err := s.journal.Run(ctx, id)
		if err != nil {
			return nil, err
		}
		if found {
			runs = append(runs, run)
		}
	}
	if revision.Runs, revision.Effects = snapshot.ListOf(runs...), effects; effects == "" || !skipHarmless {
		return kept, nil
	}
	harmless, err := s.harmless(ctx, dropped)
	if harmless {
		revision.Effects = ""
	}
	return kept, err
}

// harmless reports whether none of the calls in some turns can have left an effect.
func (s *Session) harmless(ctx context.Context, turns []snapshot.Turn) (bool, error) {
	for _, turn := range turns {
		for block := range turn.Blocks.All() {
			if block.Type != snapshot.BlockToolCall {
				continue
			}
			call, _, err := s.journal.Call(ctx, block.ID)
			if err != nil {
				return false, err
			}
			origin, err := s.journal.Origin(ctx, &call)
			if err != nil || !fsm.Harmless(origin, call) {
				return false, err
			}
		}
	}
	return true, nil
}
