package fsm

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
)

// Takeover returns the signals that a host steps before it performs any work of
// a run. Stored is the session as the host found it, and s is the session after
// the commands that were waiting, which go first so that an abort does not set the
// run going. Checks are those that the host wants today.
func Takeover(stored, s snapshot.Snapshot, checks snapshot.Checks, at snapshot.Time) (signals []signal.Signal) {
	if !s.Phase().Active() {
		return nil
	}
	run := s.Run()
	if has := either(s.Input().Config.Checks, run.Checks); either(has, checks) != has && run.Work.Check != snapshot.CheckAgent {
		signals = append(signals, signal.AddChecks{At: at, Run: run.ID, Checks: checks})
	}
	if stored.Session().Run != run.ID {
		return signals // the run began under this host
	}
	inherited := stored.Tickets()
	if slices.ContainsFunc(s.Tickets(), func(t snapshot.Ticket) bool { return slices.Contains(inherited, t) }) {
		signals = append(signals, signal.Recover{At: at})
	}
	return append(signals, signal.Tick{At: at})
}

func (d *draft) recover(sig signal.Recover) {
	if len(d.s.Tickets()) == 0 {
		d.remind()
		return
	}
	d.advanceRun(sig.At)
	d.session.WakeAt = 0 // the timer went with its owner

	// Only work that had begun can have caused the crash. A sub-agent that reports
	// its progress counts its own recoveries.
	work := &d.run.Work
	suspect := func(c snapshot.Call) bool { return c.Stage == snapshot.StageRunning && c.Child.Reported == 0 }
	if work.Ticket != 0 && !sig.Unbegun || slices.ContainsFunc(d.round(), suspect) {
		work.Recoveries++
	}
	switch deadline := d.deadline(); {
	case work.Recoveries > or(d.input.Config.Limits.Recoveries, defaultRecoveries):
		d.fail(snapshot.Error{Kind: snapshot.Abandoned, Message: "the run was cut short " + strconv.Itoa(work.Recoveries) + " times with no progress"})
	case deadline != 0 && deadline <= d.session.Now:
		d.tick(signal.Tick{At: sig.At})
	case work.Check != "":
		d.check(d.run.Phase, work.Check)
	case d.run.Phase == snapshot.Compacting:
		d.summarise()
	case d.run.Phase == snapshot.Invoking:
		d.callAgain("the run was resumed")
	default:
		d.recoverRound()
	}
}

// callAgain gives up the model call in progress, and makes it again at no cost in retries.
func (d *draft) callAgain(why string) {
	d.chargeAttempt(snapshot.Usage{})
	if d.s.Reply().Offset() > 0 {
		d.discard(snapshot.Failure{Kind: snapshot.FailureTransient, Message: why})
	}
	d.run.Work.Ticket = 0
	d.resume()
}

// recoverRound settles the calls that cannot be repeated before it queues any,
// so that a run which has to fault starts nothing.
func (d *draft) recoverRound() {
	var err snapshot.Error
	calls := d.round()
	for i := range calls {
		if tool, _ := d.tool(calls[i].Name); calls[i].Stage == snapshot.StageRunning && !tool.Idempotent {
			err = cmp.Or(err, d.indeterminate(&calls[i], "It was running when its process stopped."))
		}
	}
	if err.Kind != "" {
		d.fail(err)
		return
	}
	for i := range calls {
		if calls[i].Ticket != 0 {
			d.queue(&calls[i])
		}
	}
	d.endRoundIfDone()
}
