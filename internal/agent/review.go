package agent

import (
	"cmp"
	"context"
	"slices"

	"github.com/pawl/pawl/fsm"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store"
)

// Reply is pawl.ModelReply.
type Reply struct {
	Namespace string
	Caller    snapshot.Caller
	Snapshot  snapshot.Snapshot

	Text      string
	Reasoning string
	Calls     []snapshot.Block

	Feedback string
}

// Review asks the AfterModel hooks about the reply that a snapshot holds.
func (d *Definition) Review(ctx context.Context, ref store.Ref, s snapshot.Snapshot) signal.Review {
	was := Reply{Namespace: ref.Namespace, Caller: fsm.Caller(s), Snapshot: s, Text: s.Reply().Text()}
	blocks := s.Reply().Blocks()
	for _, block := range blocks {
		switch block.Type {
		case snapshot.BlockReasoning:
			was.Reasoning += block.Text
		case snapshot.BlockToolCall:
			block.Name = d.TodaysName(block.Name)
			was.Calls = append(was.Calls, block)
		default:
		}
	}
	now := was
	now.Calls = slices.Clone(was.Calls)
	if err := ask(ctx, d.AfterModel, &now, func() bool { return now.Feedback != "" }); err != nil {
		return signal.Review{Problem: cmp.Or(err.Error(), "a hook failed")}
	}
	if now.Feedback != "" || now.Text == was.Text && now.Reasoning == was.Reasoning && snapshot.ListOf(now.Calls...).Equal(snapshot.ListOf(was.Calls...)) {
		return signal.Review{Feedback: now.Feedback}
	}

	// The other blocks go, because a provider's own data may repeat what a hook removed.
	// Reasoning stays only as it was, since its signature covers its text.
	blocks = slices.DeleteFunc(blocks, func(b snapshot.Block) bool {
		return b.Type != snapshot.BlockReasoning || now.Reasoning != was.Reasoning
	})
	blocks = append(blocks, snapshot.Text(now.Text))
	for _, call := range now.Calls {
		call.Type, call.Name = snapshot.BlockToolCall, d.recordedName(fsm.Tools(s), call.Name)
		blocks = append(blocks, call)
	}
	return signal.Review{Rewritten: true, Blocks: new(snapshot.ListOf(blocks...))}
}
