package fsm

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
)

// A transfer takes two steps. The first, which also records the round's results,
// gives the run to the next agent by name. Step then asks for that agent's config,
// so it is the next agent that answers, in whichever process has it.

// transferBy returns the agent to which a call to a tool moves the session, if any.
func (d *draft) transferBy(tool string) string {
	for transfer := range d.input.Config.Transfers.All() {
		if transfer.Tool == tool {
			return transfer.Agent
		}
	}
	return ""
}

func (d *draft) mayTransfer() bool {
	return d.input.From.Len() < or(d.input.Config.Limits.Transfers, defaultTransfers)
}

// barTransfer returns the result of a call to transfer that must not run, given the
// calls before it in its reply. It returns the zero Result for one that may.
func (d *draft) barTransfer(earlier []snapshot.Call) snapshot.Result {
	if !d.mayTransfer() {
		return result(snapshot.OutcomeNotRun, "Not run: the conversation has been transferred too often. Answer as well as you can yourself.")
	}
	for i := range earlier {
		if d.transferBy(earlier[i].Name) != "" && earlier[i].Result.Outcome == "" {
			return result(snapshot.OutcomeNotRun, "Not run: a reply can make only one transfer.")
		}
	}
	return snapshot.Result{}
}

// nextStage moves a run whose agent has finished to the one that its config names.
func (d *draft) nextStage() {
	if !d.mayTransfer() {
		d.settle(snapshot.ReasonPolicy, "max_transfers")
		return
	}
	next := d.input.Config.Then
	d.transfer(next)
	d.tell("[That stage is finished. Carry out the next: " + next + ".]")
	d.proceed(false)
}

// transfer gives the run to another agent. A mode that an approval loosened was
// meant for this agent's tools, so it ends here.
func (d *draft) transfer(to string) {
	d.input.From, d.input.Config = d.input.From.Append(d.input.Config.Agent), inTransit(&d.input.Config, to)
	d.input.Bound = true // until the agent's own mode is known
	d.inputs = append(d.inputs, d.input)
	d.runChanged, d.run.Agent, d.run.Work = true, to, snapshot.Work{Next: to, Recoveries: d.run.Work.Recoveries}
	d.run.Mode, d.run.ModeBy, d.run.Checks = "", "", snapshot.Checks{}
}

// inTransit returns the config of a run on its way to an agent: only what binds that agent too.
func inTransit(from *snapshot.Config, to string) snapshot.Config {
	return snapshot.Config{Agent: to, Output: from.Output, Limits: from.Limits, Approval: from.Approval}
}

// follow lets earlier transfers bear on an input that is about to start, and reports
// whether it has to move to the session's agent first. For as long as the session
// stays with that agent, it keeps the mode that it was brought with.
func (d *draft) follow(input *snapshot.Input) (moves bool) {
	if moves = input.Follow && d.run.Agent != "" && d.run.Agent != input.Config.Agent; moves {
		input.Config, input.Bound = inTransit(&input.Config, d.run.Agent), true
	}
	if d.input.Bound && (input.Config.Agent == d.run.Agent || slices.Contains(input.Config.FormerNames.Slice(), d.run.Agent)) {
		input.Config.Approval, input.Bound = stricter(input.Config.Approval, d.input.Config.Approval), true
	}
	return moves
}

// stricter returns a policy that lets no more run unasked than another does.
func stricter(policy, other snapshot.Approval) snapshot.Approval {
	if mode := cmp.Or(other.Mode, snapshot.ModeManual); looseness(mode) < looseness(policy.Mode) {
		policy.Mode = mode
	}
	policy.FixedMode = policy.FixedMode || other.FixedMode
	return policy
}

// arrive goes on under the config of the agent that the run has moved to. A transfer
// is the model's choice, so it can neither loosen the mode nor raise the limits on tokens,
// cost, time and transfers. The other limits are the new agent's own. That includes the one
// on steps, which still counts the steps taken so far.
func (d *draft) arrive(sig *signal.Checked) {
	was, c := &d.input.Config, sig.Config
	if problem := cmp.Or(sig.Problem, checkConfig(&c)); problem != "" {
		d.refuse(fmt.Sprintf("the agent %s cannot take the run: %s", was.Agent, problem))
		return
	}
	c.Agent, c.Output, c.Approval = cmp.Or(c.Agent, was.Agent), was.Output, stricter(c.Approval, was.Approval)
	limits := &c.Limits
	limits.Tokens, limits.Cost = tighter(limits.Tokens, was.Limits.Tokens), tighter(limits.Cost, was.Limits.Cost)
	limits.Timeout, limits.Transfers = tighter(limits.Timeout, was.Limits.Timeout), tighter(limits.Transfers, or(was.Limits.Transfers, defaultTransfers))

	d.input.Config, d.input.Bound = c, c.Approval != sig.Config.Approval
	d.run.Agent, d.run.Work = c.Agent, snapshot.Work{}
	d.inputs = append(d.inputs, d.input)
	d.session.Counters.Rebound = d.session.Depth
	if d.input.Compact {
		d.compact(snapshot.TriggerRequest)
		return
	}
	d.proceed(d.checks().Stop && d.s.Context().Last().Role == snapshot.RoleTool)
}

// tighter returns the lower of two limits, of which either may be unset.
func tighter[T int | int64 | time.Duration](a, b T) T { return min(or(a, max(b, 0)), or(b, max(a, 0))) }
