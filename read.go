package pawl

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"math"
	"slices"

	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/internal/journal"
	"github.com/pawl/pawl/snapshot"
)

func (s *Session) turn(ctx context.Context, id string) (snapshot.Turn, error) {
	turn, found, err := s.journal.Turn(ctx, id)
	if err == nil && !found {
		err = fmt.Errorf("turn %.140q of session %q: %w", id, s.ID(), ErrNotFound)
	}
	return turn, err
}

func (s *Session) head(ctx context.Context) (journal.Head, error) {
	if s.invalid != nil {
		return journal.Head{}, s.invalid
	}
	head, err := s.journal.Head(ctx)
	if err == nil && head.Seq == 0 {
		err = s.notFound()
	}
	return head, err
}

// list iterates over one of the session's lists, as of its head.
func list[T any](ctx context.Context, s *Session, items func(journal.Head) iter.Seq2[T, error]) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		head, err := s.head(ctx)
		if err != nil {
			var zero T
			yield(zero, err)
			return
		}
		items(head)(yield)
	}
}

// Transcript iterates over the turns of the live branch whose Depth is greater
// than after, oldest first. Compaction leaves it whole.
//
// Like every list here, it reads a page at a time as the loop asks, takes no
// lease, and yields an error as its last item.
func (s *Session) Transcript(ctx context.Context, after int) iter.Seq2[snapshot.Turn, error] {
	return list(ctx, s, func(head journal.Head) iter.Seq2[snapshot.Turn, error] { return s.journal.Transcript(ctx, head, after) })
}

// A TurnQuery chooses turns of the live branch. The zero TurnQuery chooses them all,
// oldest first.
type TurnQuery struct {
	// Role, if set, chooses only the turns with that role.
	Role snapshot.Role

	// Newest puts the newest turn first.
	Newest bool

	// After continues a list from the Depth of the last turn that was read.
	After int
}

// Turns is like [Session.Transcript], but can choose turns by role, and put the newest
// first.
func (s *Session) Turns(ctx context.Context, q TurnQuery) iter.Seq2[snapshot.Turn, error] {
	return list(ctx, s, func(head journal.Head) iter.Seq2[snapshot.Turn, error] {
		return func(yield func(snapshot.Turn, error) bool) {
			if !slices.Contains([]snapshot.Role{"", snapshot.RoleUser, snapshot.RoleAssistant, snapshot.RoleTool}, q.Role) {
				yield(snapshot.Turn{}, reject(effect.Invalid, "the role must be user, assistant or tool"))
				return
			}
			turns := s.journal.Transcript(ctx, head, q.After)
			if q.Newest {
				turns = s.journal.Backward(ctx, head, cmp.Or(max(q.After, 0), math.MaxInt))
			}
			for turn, err := range turns {
				if (err != nil || q.Role == "" || turn.Role == q.Role) && !yield(turn, err) {
					return
				}
			}
		}
	})
}

// Runs iterates over the runs whose Number is greater than after, oldest first.
// It reads no turns.
func (s *Session) Runs(ctx context.Context, after int) iter.Seq2[snapshot.Run, error] {
	return list(ctx, s, func(journal.Head) iter.Seq2[snapshot.Run, error] { return s.journal.Runs(ctx, after) })
}

// Checkpoints iterates over the context checkpoints of the live branch, newest
// first: all of them, or those older than the one with the id before.
func (s *Session) Checkpoints(ctx context.Context, before string) iter.Seq2[snapshot.Checkpoint, error] {
	return list(ctx, s, func(head journal.Head) iter.Seq2[snapshot.Checkpoint, error] {
		return func(yield func(snapshot.Checkpoint, error) bool) {
			id := head.Session.Checkpoint
			if before != "" {
				id = before
			}
			for id != "" {
				// A fork has only the checkpoint that it began under.
				c, found, err := s.journal.Checkpoint(ctx, id)
				if err != nil {
					yield(c, err)
					return
				}
				if !found || id != before && !yield(c, nil) {
					return
				}
				id = c.Previous
			}
		}
	})
}

// A CallRecord is all that is stored about a call.
type CallRecord struct {
	Call snapshot.Call
	Late *snapshot.LateResult // what the tool returned after its run had ended, if anything

	// Steps holds the steps that the call's tool has taken.
	Steps []snapshot.CallStep
}

// Call reads the record of any of the session's calls: who approved it and
// when, its times, and its result. For a detached call that is how it really stands,
// and not its receipt.
func (s *Session) Call(ctx context.Context, id string) (record CallRecord, err error) {
	if s.invalid != nil {
		return record, s.invalid
	}
	var found bool
	record.Call, found, err = s.journal.Call(ctx, id)
	if err == nil && !found {
		err = fmt.Errorf("call %.140q of session %q: %w", id, s.ID(), ErrNotFound)
	}
	if err != nil {
		return record, err
	}
	for step, err := range s.journal.Steps(ctx, id) {
		if err != nil {
			return record, err
		}
		record.Steps = append(record.Steps, step)
	}
	late, found, err := s.journal.Late(ctx, id)
	if found {
		record.Late = &late
	}
	return record, err
}
