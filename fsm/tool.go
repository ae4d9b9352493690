package fsm

import (
	"cmp"

	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/internal/clip"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
)

// queue hands a call to the scheduler, or to the client whose tool it is.
func (d *draft) queue(call *snapshot.Call) {
	tool := d.toolOf(call)
	if tool.Client {
		call.Started = d.session.Now // the client may run it from now on
		d.hold(call, snapshot.Hold{Kind: snapshot.HoldClient})
		return
	}
	call.Stage, call.Ticket = snapshot.StageQueued, d.ticket()
	d.putCall(call)
	shown, whole := d.resultLimits(call)
	d.do(effect.RunTool{Ticket: call.Ticket, Caller: d.callerOf(call), Tool: tool, Call: *call, ResultBytes: shown, WholeBytes: whole})
}

func (d *draft) toolStarted(sig signal.ToolStarted) {
	call, ok := d.s.Call(sig.Ticket)
	if !ok || call.Stage != snapshot.StageQueued {
		return
	}
	d.accept(sig.At)
	call.Stage, call.Started = snapshot.StageRunning, cmp.Or(call.Started, d.session.Now)
	if d.putCall(&call); call.Index != outer {
		d.do(effect.ToolStarted{Call: call})
	}
}

func (d *draft) toolProgress(sig signal.ToolProgress) {
	if call, ok := d.s.Call(sig.Ticket); ok {
		d.do(effect.ToolProgress{Run: call.Run, Call: call.ID, Text: clip.Middle(sig.Text, maxNoteBytes)})
	}
}

func (d *draft) toolSettled(sig *signal.ToolSettled) {
	call, ok := d.s.Call(sig.Ticket)
	if !ok {
		d.late(sig)
		return
	}
	d.accept(sig.At)
	d.noteProgress(&call)
	call.Started = cmp.Or(call.Started, d.session.Now)
	if sig.Child.Session != "" {
		d.noteChild(&call, sig.Child.Session, sig.Child.Usage)
	}

	tool := d.toolOf(&call)
	r := outcomeOf(sig.Result)
	if sig.Cut && r.Outcome == snapshot.OutcomeSuccess {
		r.Outcome = snapshot.OutcomeError
	}
	inDoubt, err := d.cutSteps(&call, cmp.Or(clip.Middle(r.Text, maxNoteBytes), "Its tool ended first."))
	switch {
	case err.Kind != "":
		d.failCall(&call, err)
	case inDoubt && d.origin(&call).Config.Indeterminate == snapshot.IndeterminateTell:
		d.finishCall(&call, unknown(r.Text))
	case inDoubt || sig.Waiting:
		d.park(&call)
	case sig.Child.Session != "" && sig.Child.Held.Len() > 0:
		d.suspend(&call, sig.Child.Held)
	case sig.Question != "":
		d.hold(&call, snapshot.Hold{Kind: snapshot.HoldQuestion, Prompt: sig.Question, Resume: sig.Resume})
	case r.Outcome == snapshot.OutcomeUnknown || sig.Cut && tool.Class == snapshot.ClassAct && !tool.Idempotent:
		d.failCall(&call, d.indeterminate(&call, r.Text))
	default:
		if d.finishCall(&call, d.keepWhole(&call, r, sig.Whole)); call.Index != outer {
			d.load(&call, sig.Load)
		}
	}
	if call.Stage == snapshot.StageDone && call.Child.Reported != 0 && sig.Child.Session == "" {
		d.abandonChild(&call) // the call ended without hearing from it
	}
	d.endRoundIfDone()
}

// ToolChange says why a call that was made to an earlier version of a tool must not run
// on today's version, or returns "" if it may run. Whoever approved the call was shown
// the earlier version. The host still has to check that the arguments fit today's
// schema.
func ToolChange(was, today snapshot.Tool) string {
	switch {
	case today.Name == "":
		return "the tool is no longer available"
	case today.Schema != was.Schema && !today.KeepsApprovals, today.Class != was.Class, today.Client != was.Client,
		today.Steps != was.Steps, was.Idempotent && !today.Idempotent:
		return "the tool has changed since the call was made"
	default:
		return ""
	}
}

// outcomeOf returns r with an outcome that Pawl knows.
func outcomeOf(r snapshot.Result) snapshot.Result {
	if !oneOf(r.Outcome, snapshot.OutcomeSuccess, snapshot.OutcomeDenied, snapshot.OutcomeNotRun, snapshot.OutcomeUnknown) {
		r.Outcome = snapshot.OutcomeError
	}
	r.Outcome = cmp.Or(r.Outcome, snapshot.OutcomeSuccess)
	return r
}

// indeterminate follows the config's policy for a call that may or may not
// have done its work. It returns an error if the run has to fault.
func (d *draft) indeterminate(call *snapshot.Call, why string) (err snapshot.Error) {
	policy := d.origin(call).Config.Indeterminate
	if policy == snapshot.IndeterminateHold {
		d.hold(call, snapshot.Hold{Kind: snapshot.HoldIndeterminate, Prompt: why})
		return err
	}
	if policy != snapshot.IndeterminateTell {
		err.Kind = snapshot.ToolIndeterminate
		err.Message = clip.Middle("call "+call.ID+" to "+call.Name+" may or may not have done its work; check before running it again: "+why, maxNoteBytes)
	}
	if call.Detached {
		d.changeDetached(call.ID, func(x *snapshot.Detached) { x.Error = cmp.Or(x.Error, err) })
	}
	d.finishCall(call, unknown(why))
	return err
}

// failCall faults the run of a call or a step, unless the error is zero. A detached call
// ends instead, and it is the run of its outcome that faults.
func (d *draft) failCall(call *snapshot.Call, err snapshot.Error) {
	switch x, _ := d.detachedOf(call.ID); {
	case err.Kind == "":
	case !call.Detached:
		d.fail(err)
	case x.Call.Stage != snapshot.StageDone:
		x.Error = err
		d.putDetached(&x)
		d.stop(&x.Call, "")
		d.finishCall(&x.Call, unknown(err.Message))
	}
}

func unknown(why string) snapshot.Result {
	return result(snapshot.OutcomeUnknown, "Outcome unknown: the tool started, and may or may not have done its work. "+why)
}

// late puts on record the result of a call that its run did not wait for. The
// snapshot stays as it is.
func (d *draft) late(sig *signal.ToolSettled) {
	for orphan := range d.session.Counters.Orphans.All() {
		if orphan.Ticket == sig.Ticket && sig.Ticket != 0 {
			late := snapshot.LateResult{Call: orphan.ID, At: sig.At, Result: outcomeOf(sig.Result).Cap(defaultResultBytes)}
			d.do(effect.Persist{Facts: snapshot.Facts{Late: snapshot.ListOf(late)}})
		}
	}
}
