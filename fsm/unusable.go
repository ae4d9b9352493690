package fsm

import (
	"cmp"
	"slices"

	"github.com/pawl/pawl/internal/clip"
	"github.com/pawl/pawl/snapshot"
)

// failureEmpty marks in Work.Mended that an empty reply has had its one retry.
const failureEmpty snapshot.FailureKind = "empty"

// unusable deals with a reply that ended without an error and is a failure all
// the same. It reports whether the reply was one.
func (d *draft) unusable(end *snapshot.Completion, blocks []snapshot.Block) bool {
	switch {
	case end.Finish == snapshot.FinishToolCalls && !slices.ContainsFunc(blocks, isCall):
		d.modelFailed(snapshot.Failure{Kind: snapshot.FailureTransient, Message: "the model said that it was calling a tool, but called none"})
	case end.Finish == snapshot.FinishContentFilter && d.rules.unifiesRefusals():
		d.refusedReply(end, blocks)
	case end.Finish == snapshot.FinishLength && wroteNothing(&end.Usage, blocks) && d.rules.takesNoOutputForOverflow():
		d.modelFailed(snapshot.Failure{Kind: snapshot.FailureOverflow, Message: "the context left no room for a reply"})
	case d.isEmpty(end.Finish, blocks) && d.mayRetryEmpty():
		d.run.Work.Mended = d.run.Work.Mended.Append(failureEmpty)
		d.modelFailed(snapshot.Failure{Kind: snapshot.FailureTransient, Message: "the reply has no text and no call"})
	default:
		return false
	}
	return true
}

// wroteNothing reports whether a reply has no output at all. A model that spent
// its output limit on hidden reasoning has no blocks either, but it has a count.
func wroteNothing(usage *snapshot.Usage, blocks []snapshot.Block) bool {
	return len(blocks) == 0 && usage.Output.Value <= 0 && usage.Reasoning.Value <= 0
}

// refusedReply handles a refusal that came as a reply, as modelFailed handles
// one that came as an error. The reply's calls are dropped. The rest stays on
// record, since it may explain the refusal.
func (d *draft) refusedReply(end *snapshot.Completion, blocks []snapshot.Block) {
	word := clip.Head(end.ProviderFinish, maxIDBytes)
	if d.hasFallback() {
		why := cmp.Or(d.s.Reply().Text(), word, "the model refused")
		d.modelFailed(snapshot.Failure{Kind: snapshot.FailureContent, Message: clip.Middle(why, maxNoteBytes)})
		return
	}
	d.run.Steps++
	if blocks = slices.DeleteFunc(blocks, isCall); len(blocks) > 0 {
		d.run.Reply = d.addTurn(snapshot.Turn{
			Role: snapshot.RoleAssistant, Blocks: snapshot.ListOf(blocks...), Status: snapshot.TurnRefused, Model: d.model().Name,
		})
	}
	if word == string(snapshot.ReasonContentFilter) {
		word = "" // the reason says as much
	}
	d.settleRefused(word)
}

// settleRefused ends a run that a content filter stopped. What was refused
// leaves the context, or every later request would be refused too.
func (d *draft) settleRefused(detail string) {
	d.mend(snapshot.FailureContent)
	d.settle(snapshot.ReasonContentFilter, detail)
}

// isEmpty reports whether a model stopped without saying anything. Where there
// is an output schema, that is an invalid reply, which has repairs of its own.
func (d *draft) isEmpty(finish snapshot.Finish, blocks []snapshot.Block) bool {
	return oneOf(finish, snapshot.FinishStop) && !slices.ContainsFunc(blocks, says) &&
		d.input.Config.Output.Schema == "" && d.rules.noticesEmptyReplies()
}

func (d *draft) mayRetryEmpty() bool {
	work := &d.run.Work
	return work.Retries < d.input.Config.Retry.Max && !slices.Contains(work.Mended.Slice(), failureEmpty) && d.spent() == ""
}

// settleEmpty ends a run whose last reply is empty. A model that has called
// tools may rightly have nothing to add. One that did nothing has not answered.
func (d *draft) settleEmpty() {
	reason := snapshot.ReasonStop
	if d.run.Steps == 1 {
		reason = snapshot.ReasonOther
	}
	d.settle(reason, "empty_reply")
}
