package fsm

import (
	"slices"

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

// isEmpty reports whether a model stopped without saying anything. Where there
// is an output schema, that is an invalid reply, which has repairs of its own.
func (d *draft) isEmpty(finish snapshot.Finish, blocks []snapshot.Block) bool {
	return oneOf(finish, snapshot.FinishStop) && !slices.ContainsFunc(blocks, says) &&
		d.output().Schema == "" && d.rules.noticesEmptyReplies()
}

func (d *draft) mayRetryEmpty() bool {
	return d.run.Work.Retries < d.input.Config.Retry.Max && d.mended(failureEmpty) == 0 && d.spent() == ""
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
