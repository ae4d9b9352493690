package pawl

import (
	"cmp"
	"context"
	"iter"
	"slices"

	"github.com/pawl/pawl/fsm"
	"github.com/pawl/pawl/internal/journal"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
)

// Branch makes a turn the head of the session, so that the next input follows
// it. Any turn will do: an earlier one starts a new branch, and a leaf returns
// to an old one. The empty id goes back to before the first. Nothing is lost.
// It fails as effect.Busy unless the session is idle.
func (s *Session) Branch(ctx context.Context, turn string) error {
	head, err := s.head(ctx)
	if err != nil {
		return err
	}
	sig, err := s.rebase(ctx, head, turn, false)
	if err != nil {
		return err
	}
	return s.send(ctx, sig)
}

// Fork makes a new session out of the branch that ends at a turn, or out of the
// live branch if turn is empty. It fails as effect.Stale if into exists.
func (s *Session) Fork(ctx context.Context, turn string, into *Session) error {
	head, err := s.head(ctx)
	if err != nil {
		return err
	}
	sig, err := s.rebase(ctx, head, cmp.Or(turn, head.Session.Head), true)
	if err == nil {
		sig.Whole, err = s.journal.WholeIn(ctx, sig.Turns)
	}
	if err != nil {
		return err
	}
	return into.seed(ctx, sig)
}

// Seed starts a new session from history that was kept elsewhere. Each turn
// needs only a Role and Blocks; a result names its call by ID. What no provider
// would accept is mended, so a call without a result is given one. It fails as
// effect.Stale if the session exists.
func (s *Session) Seed(ctx context.Context, turns ...snapshot.Turn) error {
	screened, err := s.agent.host.ScreenSeed(ctx, s.journal.Ref, snapshot.ListOf(turns...))
	if err != nil {
		return err
	}
	return s.seed(ctx, signal.Rebase{Turns: screened})
}

func (s *Session) seed(ctx context.Context, sig signal.Rebase) error {
	sig.At, sig.Session, sig.Expect = now(), s.ID(), signal.Expect{Set: true}
	return s.send(ctx, sig)
}

// Leaves iterates over the last turns of all branches, oldest first. It has to
// read every turn of the session to find them.
func (s *Session) Leaves(ctx context.Context) iter.Seq2[snapshot.Turn, error] {
	return list(ctx, s, func(journal.Head) iter.Seq2[snapshot.Turn, error] {
		return func(yield func(snapshot.Turn, error) bool) {
			nodes, err := s.journal.Nodes(ctx)
			if err != nil {
				yield(snapshot.Turn{}, err)
				return
			}
			inner := make(map[string]bool, len(nodes))
			for _, node := range nodes {
				inner[node.Parent] = true
			}
			leaves := slices.DeleteFunc(nodes, func(n journal.Node) bool { return inner[n.ID] })
			slices.SortStableFunc(leaves, func(a, b journal.Node) int { return cmp.Compare(a.At, b.At) })
			for _, leaf := range leaves {
				if turn, err := s.turn(ctx, leaf.ID); !yield(turn, err) || err != nil {
					return
				}
			}
		}
	})
}

// rebase returns the signal that moves a session to the branch ending at a
// turn, under the latest checkpoint made on that branch. Unless it is for a new
// session, it leaves out the turns that the session's context already has.
func (s *Session) rebase(ctx context.Context, head journal.Head, id string, whole bool) (signal.Rebase, error) {
	sig := signal.Rebase{At: now(), Expect: signal.Expect{Set: true, Version: head.Session.Version}}
	var turns []snapshot.Turn // from the newest back
	depth := 0                // of the turn with id
	climb := func(enough func(snapshot.Turn) (bool, error)) error {
		for depth = 0; id != ""; depth = 0 {
			turn, err := s.turn(ctx, id)
			if err != nil {
				return err
			}
			depth = turn.Depth
			if stop, err := enough(turn); stop || err != nil {
				return err
			}
			turns, id = append(turns, turn), turn.Parent
		}
		return nil
	}
	if err := climb(func(t snapshot.Turn) (bool, error) { return s.journal.OnPath(ctx, head, t.Depth, t.ID) }); err != nil {
		return sig, err
	}

	var onBranch []snapshot.Checkpoint
	for c, err := range s.journal.Checkpoints(ctx) {
		on := c.Head == "" || slices.ContainsFunc(turns, func(t snapshot.Turn) bool { return t.ID == c.Head })
		if err == nil && !on && c.HeadDepth <= depth {
			on, err = s.journal.OnPath(ctx, head, c.HeadDepth, c.Head)
		}
		if err != nil {
			return sig, err
		}
		if on {
			onBranch = append(onBranch, c)
		}
	}
	sig.Checkpoint = fsm.BranchCheckpoint(onBranch)

	var err error
	if whole || sig.Checkpoint.ID != head.Session.Checkpoint {
		err = climb(func(t snapshot.Turn) (bool, error) { return !whole && t.Depth <= sig.Checkpoint.BoundaryDepth, nil })
	}
	slices.Reverse(turns)
	sig.Base, sig.Parent, sig.Turns = depth, id, snapshot.ListOf(turns...)
	return sig, err
}
