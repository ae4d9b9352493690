package fsm

import (
	"cmp"
	"slices"

	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/internal/clip"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
)

// emit folds one delta. It makes no facts, so it needs no draft.
func emit(s snapshot.Snapshot, sig *signal.Emission, effects []effect.Effect) (snapshot.Snapshot, []effect.Effect) {
	run, ticket := s.Receiving()
	if ticket == 0 || ticket != sig.Ticket {
		return s, nil
	}
	next := s.Fold(sig.Delta)
	offset := next.Reply().Offset()
	if offset > 0 && s.Reply().Offset() == 0 {
		effects = append(effects, effect.Changed{Snapshot: next})
	}
	delta := effect.TextDelta{Run: run, Ticket: ticket, Index: sig.Delta.Index, Offset: offset, Text: sig.Delta.Block.Text}
	switch kind := sig.Delta.Block.Type; {
	case delta.Text == "":
	case kind == snapshot.BlockText:
		effects = append(effects, delta)
	case kind == snapshot.BlockReasoning:
		effects = append(effects, effect.ReasoningDelta(delta))
	case kind == snapshot.BlockToolCall:
		effects = append(effects, effect.ArgumentDelta(delta))
	}
	return next, effects
}

func (d *draft) streamEnd(sig *signal.StreamEnd) {
	if !d.awaits(sig.Ticket, snapshot.Invoking) {
		return
	}
	d.advanceRun(sig.At)
	end := &sig.Completion
	blocks := assistantBlocks(d.s.Reply().Blocks())
	d.chargeReply(end.Usage, end.Context, blocks)
	if d.turnedDown(&sig.Review) {
		return
	}
	if sig.Review.Replacement().Len() > 0 {
		blocks = assistantBlocks(sig.Review.Replacement().Slice())
		d.publishInstead(blocks)
	}
	if sig.Review.Rewritten && end.Finish == snapshot.FinishToolCalls && !slices.ContainsFunc(blocks, isCall) {
		end.Finish = snapshot.FinishStop // the host took the calls out, so the model has not failed
	}
	if d.unusable(end, blocks) {
		return
	}
	if c, ok := d.trial(); ok {
		d.setCheckpoint(c, d.estimate())
	}

	d.run.Steps++
	d.run.Work = snapshot.Work{Model: d.run.Work.Model, Repairs: d.run.Work.Repairs, Plan: d.run.Work.Plan}
	blocks, calls := d.mintCalls(blocks, end.Finish)
	if len(blocks) > 0 {
		turn := snapshot.Turn{Role: snapshot.RoleAssistant, Blocks: own(blocks), Model: d.model().Name}
		if !slices.ContainsFunc(blocks, says) {
			turn.Status = snapshot.TurnEmpty
		}
		d.run.Reply = d.addTurn(turn)
	}
	if len(calls) > 0 {
		d.beginRound(calls, end.Finish)
		return
	}

	switch end.Finish {
	case snapshot.FinishPause:
		if sig.Review.Rewritten {
			d.tell("[Go on.]") // a provider continues only the very reply that it paused
		}
		d.proceed(false)
	case snapshot.FinishLength:
		d.settle(snapshot.ReasonLength, "")
	case snapshot.FinishContentFilter:
		d.settle(snapshot.ReasonContentFilter, "")
	case snapshot.FinishStop, "":
		switch {
		case d.input.Config.Then != "":
			d.nextStage()
		case d.isEmpty(end.Finish, blocks):
			d.settleEmpty()
		case d.input.Config.Output.Schema == "":
			d.settle(snapshot.ReasonStop, "")
		case slices.ContainsFunc(blocks, says):
			d.check(snapshot.Streaming, snapshot.CheckOutput)
		default:
			d.repair("it is empty") // and so not in the context, where a check would look
		}
	default:
		d.settle(snapshot.ReasonOther, clip.Head(cmp.Or(end.ProviderFinish, string(end.Finish)), maxIDBytes))
	}
}

func isCall(b snapshot.Block) bool { return b.Type == snapshot.BlockToolCall }
