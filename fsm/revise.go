package fsm

import (
	"cmp"
	"slices"

	"github.com/pawl/pawl/internal/codec"
	"github.com/pawl/pawl/snapshot"
)

// A snapshot has only the live context, so a host reads from its store what a
// signal.Rebase needs. These functions say what to make of that.

// Consequences takes the turns that a revision drops, from the one that it replaces. It
// returns the ids of the runs that the revision invalidates, and the digest of the
// calls that they made or may be about to make, if there are any.
//
// It also returns the turns that must be added to the end of the new branch. They are
// the outcomes of the detached calls that stay on the branch. Without them, the model
// would wait for those calls for ever.
func Consequences(dropped []snapshot.Turn) (runs []string, effects string, kept []snapshot.Turn) {
	var calls []snapshot.Block
	for _, turn := range dropped {
		if turn.Run != "" && !slices.Contains(runs[max(len(runs)-1, 0):], turn.Run) {
			runs = append(runs, turn.Run)
		}
		for block := range turn.Blocks.All() {
			switch {
			case isCall(block):
				calls = append(calls, snapshot.Block{ID: block.ID, Name: block.Name, Text: block.Text})
			case block.Outcome == snapshot.OutcomeDenied || block.Outcome == snapshot.OutcomeNotRun:
				calls = slices.DeleteFunc(calls, func(call snapshot.Block) bool { return call.ID == block.ID })
			}
		}
	}
	if len(calls) > 0 {
		effects = codec.Hash("effects", calls)[:16]
	}
	return runs, effects, outcomesToKeep(dropped)
}

// Harmless reports whether a call that was made under the given input cannot have had
// an effect, so that a revision may drop it without a confirmation. After a transfer it
// knows that only of a call that never started, since the input's tools have been
// replaced.
func Harmless(origin snapshot.Input, call snapshot.Call) bool {
	if call.Stage == snapshot.StageDone && call.Started == 0 {
		return true
	}
	tools := origin.Config.Tools.Slice()
	i := indexOfTool(tools, call.Name)
	return i >= 0 && origin.From.Len() == 0 && call.Child.Session == "" &&
		oneOf(tools[i].Class, snapshot.ClassFree) && tools[i].Idempotent && !tools[i].Steps
}

// IsOutcome reports whether a turn tells the outcome of a detached call.
func IsOutcome(turn snapshot.Turn) bool {
	return turn.Status == snapshot.TurnRuntime && turn.Blocks.Len() > 0 && turn.Blocks.At(0).Outcome != ""
}

// outcomesToKeep returns the dropped outcomes whose calls are not dropped.
func outcomesToKeep(dropped []snapshot.Turn) (kept []snapshot.Turn) {
	gone := map[string]bool{}
	for i, turn := range dropped {
		if i > 0 && IsOutcome(turn) && !gone[turn.Blocks.At(0).ID] {
			kept = append(kept, snapshot.Turn{At: turn.At, Role: turn.Role, Status: turn.Status, Blocks: turn.Blocks})
		}
		for block := range turn.Blocks.All() {
			if isCall(block) {
				gone[block.ID] = true
			}
		}
	}
	return kept
}

// BranchCheckpoint takes the checkpoints whose Head is on a branch, and returns
// the one that the branch goes on under: the last that was made on it.
func BranchCheckpoint(onBranch []snapshot.Checkpoint) (last snapshot.Checkpoint) {
	replaced := map[string]bool{} // several may have the same head and time
	for i := range onBranch {
		replaced[onBranch[i].Previous] = true
	}
	for _, c := range onBranch {
		if !replaced[c.ID] && cmp.Or(cmp.Compare(c.HeadDepth, last.HeadDepth), cmp.Compare(c.At, last.At)) >= 0 {
			last = c
		}
	}
	return last
}
