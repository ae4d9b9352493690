package fsm

import (
	"slices"

	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/snapshot"
)

func result(outcome snapshot.Outcome, text string) snapshot.Result {
	return snapshot.Result{Outcome: outcome, Text: text}
}

// beginRound sets about the calls of the reply that has just been added.
func (d *draft) beginRound(calls []snapshot.Call, finish snapshot.Finish) {
	d.run.Phase, d.run.Work.Round = snapshot.Dispatching, d.run.Reply
	d.calls, d.open, d.effects = calls, len(calls), slices.Grow(d.effects, len(calls))
	checks := d.checks()
	check, allCut := checks.Calls, finish == snapshot.FinishLength
	for i := range calls {
		call := &calls[i]
		call.Turn, call.Stage = d.run.Reply, snapshot.StageQueued
		allCut = allCut && call.Result.Outcome == snapshot.OutcomeNotRun
		if call.Result.Outcome != "" {
			d.finishCall(call, call.Result)
		} else if checks.Held && d.mayNeedApproval(call.Name) {
			check = true
		}
	}
	switch {
	case allCut:
		d.recordResults()
		d.settle(snapshot.ReasonLength, "")
	case d.open == 0:
		d.endRoundIfDone()
	case check:
		d.check(snapshot.Dispatching, snapshot.CheckCalls)
	default:
		for i := range calls {
			if calls[i].Stage == snapshot.StageQueued {
				d.dispatch(&calls[i], d.approvalFor(&calls[i], false), false)
			}
		}
		d.endRoundIfDone() // they may all have been detached
	}
}

// dispatch sets about a call that has passed its checks. Approval is the hold that it
// needs first, if any.
func (d *draft) dispatch(call *snapshot.Call, approval snapshot.Hold, detach bool) {
	if d.detaches(call, detach) {
		d.detach(call, approval)
	} else {
		d.holdOrQueue(call, approval)
	}
}

func (d *draft) holdOrQueue(call *snapshot.Call, approval snapshot.Hold) {
	if approval.Kind != "" {
		d.hold(call, approval)
	} else {
		d.queue(call)
	}
}

// resultBytes returns how much of a call's result is kept. In a round that is its share
// of the round's bytes. Equal shares keep a result from depending on which call finishes first.
func (d *draft) resultBytes(call *snapshot.Call) int {
	if isStep(call) {
		return maxStepBytes
	}
	limits := &d.input.Config.Limits
	if call.Index == outer {
		limits = &d.origin(call).Config.Limits
	}
	return min(or(limits.ResultBytes, defaultResultBytes), max(or(limits.RoundBytes, defaultRoundBytes)/d.roundSize(call), 1))
}

// roundSize returns among how many calls a call shares its room.
func (d *draft) roundSize(call *snapshot.Call) int {
	if call.Index == outer {
		return 1
	}
	return max(d.s.Count(), len(d.calls), 1)
}

// finishCall gives a call its one result.
func (d *draft) finishCall(call *snapshot.Call, r snapshot.Result) {
	call.Stage, call.Ticket, call.Ended = snapshot.StageDone, 0, d.session.Now
	call.Result, call.Child.Held = r.Cap(d.resultBytes(call)), snapshot.List[snapshot.Call]{}
	if call.Child.Reported == 0 {
		for usage := range call.Child.Usage.All() {
			d.chargeChild(call, usage)
		}
	}
	d.closeSteps(call)
	switch {
	case isStep(call):
		d.putCall(call)
		return
	case call.Index == outer:
		d.endDetached(call)
		return
	case call.Result.Files.Len() > 0 && d.fileBytes()+filesSize(call.Result.Files) > maxRoundFileBytes:
		call.Result = result(r.Outcome, r.Text+"\n[The files were left out: this round has too many already.]").Cap(d.resultBytes(call))
	}
	if to := d.transferBy(call.Name); to != "" && call.Result.Outcome == snapshot.OutcomeSuccess {
		d.runChanged, d.run.Work.Next = true, to // it moves once the round is over
	}
	d.open--
	d.putCall(call)
	d.do(effect.ToolFinished{Call: *call})
}

const maxRoundFileBytes = 20 << 20

func (d *draft) fileBytes() (n int) {
	for call := range d.s.Calls() {
		n += filesSize(call.Result.Files)
	}
	return n
}

func filesSize(files snapshot.List[snapshot.Block]) (n int) {
	for file := range files.All() {
		n += len(file.Data)
	}
	return n
}

// endRoundIfDone moves on once every call has its result.
func (d *draft) endRoundIfDone() {
	if d.open > 0 || d.run.Work.Round == "" {
		return
	}
	var calls []snapshot.Call
	if d.input.Config.Limits.StopOnTools.Len() > 0 || d.input.Invoke != "" {
		calls = d.round()
	}
	if d.recordResults(); d.input.Invoke != "" && len(calls) > 0 {
		d.endInvoked(&calls[0])
		return
	}
	for name := range d.input.Config.Limits.StopOnTools.All() {
		if slices.ContainsFunc(calls, func(c snapshot.Call) bool {
			return c.Name == name && c.Result.Outcome == snapshot.OutcomeSuccess && !c.Detached
		}) {
			d.settle(snapshot.ReasonPolicy, "tool:"+name)
			return
		}
	}
	d.proceed(d.checks().Stop)
}

// recordResults adds the turn that answers the reply's calls.
func (d *draft) recordResults() {
	begunEarlier, n := d.s.Run().Work.Round == d.run.Work.Round, len(d.calls)
	if begunEarlier {
		n = d.s.Count()
	}
	blocks := make([]snapshot.Block, 0, n)
	for asked := range d.s.Context().Last().Blocks.All() {
		if isCall(asked) && len(blocks) < n {
			blocks = append(blocks, resultBlock(&asked, snapshot.Result{}))
		}
	}
	answer := func(call *snapshot.Call) {
		if i := call.Index; i >= 0 && i < len(blocks) {
			blocks[i].Outcome, blocks[i].Text, blocks[i].Files = call.Result.Outcome, editNote(call)+call.Result.Text, call.Result.Files
		}
	}
	if begunEarlier {
		for call := range d.s.Calls() {
			answer(&call)
		}
	}
	for i := range d.calls {
		answer(&d.calls[i])
	}
	d.remarkOnRepeat(blocks)
	d.runChanged, d.run.Work.Round = true, ""
	d.addTurn(snapshot.Turn{Role: snapshot.RoleTool, Blocks: own(blocks)})
	if to := d.run.Work.Next; to != "" {
		d.transfer(to)
	}
}

func resultBlock(call *snapshot.Block, r snapshot.Result) snapshot.Block {
	return snapshot.Block{
		Type: snapshot.BlockToolResult, ID: call.ID, ProviderID: call.ProviderID, Name: call.Name,
		Outcome: r.Outcome, Text: r.Text, Files: r.Files,
	}
}
