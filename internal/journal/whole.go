package journal

import (
	"cmp"
	"context"

	"github.com/pawl/pawl/snapshot"
)

// Whole reads the whole text of a call's result, if that was too long to show.
func (j Journal) Whole(ctx context.Context, call string) (snapshot.WholeResult, bool, error) {
	return byID[snapshot.WholeResult](ctx, j, KeyWhole, call)
}

// forkedBytes bounds the large results that a fork takes along, as they share a commit.
const forkedBytes = 32 << 20

// WholeIn reads the large results among some turns for a fork, from the newest
// back to the first that would take them over forkedBytes.
func (j Journal) WholeIn(ctx context.Context, turns snapshot.List[snapshot.Turn]) (found snapshot.List[snapshot.WholeResult], _ error) {
	kept := map[string]bool{}
	for r, err := range j.Records(ctx, KeyWhole) {
		if err != nil {
			return found, err
		}
		kept[r.Key] = true
	}
	size := 0
	for i := turns.Len() - 1; i >= 0; i-- {
		for block := range turns.At(i).Blocks.All() {
			if block.Type != snapshot.BlockToolResult || !kept[Key(KeyWhole, block.ID)] {
				continue
			}
			whole, _, err := j.Whole(ctx, block.ID)
			if size += len(whole.Text); err != nil || size > forkedBytes {
				return found, err
			}
			found = found.Append(whole)
		}
	}
	return found, nil
}

// ResultText reads all that is kept of the result of a call on the live branch. It goes
// by the turns, since a fork or a seed has no record of the calls that it began with.
func (j Journal) ResultText(ctx context.Context, id string) (text string, found bool, err error) {
	head, err := j.Head(ctx)
	if err != nil {
		return "", false, err
	}
	for turn, err := range j.Backward(ctx, head, head.Session.Depth+1) {
		if err != nil {
			return "", false, err
		}
		for block := range turn.Blocks.All() {
			if block.Type == snapshot.BlockToolResult && block.ID == id {
				whole, _, err := j.Whole(ctx, id)
				return cmp.Or(whole.Text, block.Text), true, err
			}
		}
	}
	return "", false, nil
}
