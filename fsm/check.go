package fsm

import (
	"cmp"
	"slices"

	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/internal/clip"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
)

// check asks the host's code about a subject, and waits in a phase.
func (d *draft) check(phase snapshot.Phase, subject snapshot.Subject) {
	d.run.Phase, d.run.Work.Ticket, d.run.Work.Check, d.checking = phase, d.ticket(), subject, true
}

// checks returns the checks that the host wants for the run.
func (d *draft) checks() snapshot.Checks { return either(d.input.Config.Checks, d.run.Checks) }

func either(a, b snapshot.Checks) snapshot.Checks {
	return snapshot.Checks{Held: a.Held || b.Held, Calls: a.Calls || b.Calls, Stop: a.Stop || b.Stop, Model: a.Model || b.Model}
}

func (d *draft) addChecks(sig signal.AddChecks) {
	if !d.run.Phase.Active() || sig.Run != d.run.ID {
		d.reject(effect.Unknown, "run %q is not under way", sig.Run)
		return
	}
	d.advanceRun(sig.At)
	unchecked := sig.Checks.Model && !d.checks().Model
	d.run.Checks = either(d.run.Checks, sig.Checks)
	if ticket := d.run.Work.Ticket; unchecked && d.awaits(ticket, snapshot.Invoking) {
		d.do(effect.Cancel{Tickets: snapshot.ListOf(ticket)})
		d.callAgain("the call had not been checked")
	}
}

func (d *draft) checked(sig *signal.Checked) {
	work := &d.run.Work
	subject := work.Check
	if subject == "" || sig.Ticket != work.Ticket {
		return
	}
	d.advanceRun(sig.At)
	if work.Ticket, work.Check = 0, ""; subject != snapshot.CheckModel {
		work.Recoveries = 0 // leave to make a call that keeps crashing is no progress
	}
	switch {
	case subject == snapshot.CheckModel:
		d.planned(sig)
	case subject == snapshot.CheckAgent:
		d.arrive(sig)
	case subject == snapshot.CheckCalls:
		for _, call := range d.round() {
			if call.Stage == snapshot.StageQueued {
				d.judge(&call, verdictOn(call.ID, sig.Verdicts), slices.Contains(sig.Withheld.Slice(), call.ID))
			}
		}
		d.endRoundIfDone()
	case subject == snapshot.CheckStop && sig.Stop != "":
		d.settle(snapshot.ReasonPolicy, clip.Head(sig.Stop, maxIDBytes))
	case subject == snapshot.CheckStop:
		d.advance()
	case sig.Problem == "":
		d.settle(snapshot.ReasonStop, "")
	default:
		d.repair(clip.Middle(sig.Problem, maxNoteBytes))
	}
}

func verdictOn(call string, verdicts snapshot.List[signal.Verdict]) signal.Verdict {
	for verdict := range verdicts.All() {
		if verdict.Call == call {
			return verdict
		}
	}
	return signal.Verdict{}
}

func (d *draft) judge(call *snapshot.Call, v signal.Verdict, withheld bool) {
	input, valid := arguments(cmp.Or(v.Input, call.Input))
	switch {
	case v.Action == signal.ActionFail:
		d.finishCall(call, result(snapshot.OutcomeError, cmp.Or(v.Reason, "The call failed its check.")))
	case !oneOf(v.Action, signal.ActionAllow, signal.ActionHold):
		d.finishCall(call, denied("Denied.", v.Reason))
	case !valid || len(input) > or(d.input.Config.Limits.ArgumentBytes, defaultArgumentBytes):
		d.finishCall(call, result(snapshot.OutcomeError, "The arguments were rewritten to something invalid or too large."))
	case v.Action == signal.ActionHold:
		call.Input = input
		d.dispatch(call, snapshot.Hold{Kind: snapshot.HoldApproval, Prompt: v.Reason, ByHook: true}, v.Detach)
	default:
		call.Input = input
		d.dispatch(call, d.approvalFor(call, withheld), v.Detach)
	}
}

// repair lets the model correct a reply that does not match the output schema.
func (d *draft) repair(problem string) {
	if d.run.Work.Repairs >= d.input.Config.Output.Repairs {
		d.fail(snapshot.Error{Kind: snapshot.ModelFailed, Message: "the reply does not match the output schema: " + problem})
		return
	}
	d.run.Work.Repairs++
	text := "That reply is not valid: " + problem + "\nReply again with only JSON that matches the schema."
	switch {
	case d.spent() != "":
	case d.rules.marksRuntimeTurns():
		d.tell(text)
	default:
		d.addTurn(snapshot.Turn{Role: snapshot.RoleUser, Blocks: snapshot.ListOf(snapshot.Text(text))})
	}
	d.proceed(false)
}
