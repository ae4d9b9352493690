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
	if last := stored.Session().Counters.Tickets; inherits(s, signal.OnlyRun, last) {
		recovery := signal.Recover{At: at}
		for range s.Detached() {
			recovery.Only = signal.OnlyRun
		}
		signals = append(signals, recovery)
	}
	return append(signals, signal.Tick{At: at})
}

// TakeoverDetached is like [Takeover], but for one detached call. The argument last is
// the highest ticket that the session had given out when the host found it.
func TakeoverDetached(s snapshot.Snapshot, call string, last snapshot.Ticket, at snapshot.Time) []signal.Signal {
	if inherits(s, call, last) {
		return []signal.Signal{signal.Recover{At: at, Only: call}}
	}
	return nil
}

func inherits(s snapshot.Snapshot, part string, last snapshot.Ticket) bool {
	work := s.Run().Work.Ticket
	return part == signal.OnlyRun && work != 0 && work <= last ||
		slices.ContainsFunc(underWay(s, part), func(c snapshot.Call) bool { return c.Ticket <= last })
}

// underWay returns the calls and steps with a ticket, of the run or of a detached call.
func underWay(s snapshot.Snapshot, part string) (calls []snapshot.Call) {
	for call := range s.UnfinishedCalls() {
		if id, _ := callOfStep(call.ID); call.Ticket != 0 && (call.Detached && id == part || !call.Detached && part == signal.OnlyRun) {
			calls = append(calls, call)
		}
	}
	return calls
}

// DetachedWork returns the ids of the detached calls that need a host to run something for
// them, oldest first.
func DetachedWork(s snapshot.Snapshot) (calls []string) {
	var stepping []string
	for step := range s.Steps() {
		if id, _ := callOfStep(step.Call.ID); step.Call.Ticket != 0 {
			stepping = append(stepping, id)
		}
	}
	for x := range s.Detached() {
		if x.Call.Ticket != 0 || slices.Contains(stepping, x.Call.ID) {
			calls = append(calls, x.Call.ID)
		}
	}
	return calls
}

func (d *draft) recover(sig signal.Recover) {
	if (sig.Only == "" || sig.Only == signal.OnlyRun) && inherits(d.s, signal.OnlyRun, d.session.Counters.Tickets) {
		d.recoverRun(sig)
	}
	for _, id := range DetachedWork(d.s) {
		if sig.Only == "" || sig.Only == id {
			d.accept(sig.At)
			d.recoverDetached(id)
		}
	}
	if !d.changed {
		d.remind()
	}
	d.session.WakeAt = 0 // the timer went with its owner
}

// isSuspect reports whether a call can have caused a crash. Only work that had begun
// can, and a sub-agent that reports its progress counts its own recoveries.
func isSuspect(c snapshot.Call) bool {
	return c.Stage == snapshot.StageRunning && c.Child.Reported == 0
}

func cutShort(times int) string {
	return "was cut short " + strconv.Itoa(times) + " times with no progress"
}

func (d *draft) recoverRun(sig signal.Recover) {
	d.advanceRun(sig.At)
	work, calls := &d.run.Work, underWay(d.s, signal.OnlyRun)
	if work.Ticket != 0 && !sig.Unbegun || slices.ContainsFunc(calls, isSuspect) {
		work.Recoveries++
	}
	switch deadline := d.deadline(); {
	case work.Recoveries > or(d.input.Config.Limits.Recoveries, defaultRecoveries):
		d.fail(snapshot.Error{Kind: snapshot.Abandoned, Message: "the run " + cutShort(work.Recoveries)})
	case deadline != 0 && deadline <= d.session.Now:
		d.timeOut()
	case work.Check != "":
		d.check(d.run.Phase, work.Check)
	case d.run.Phase == snapshot.Compacting:
		d.summarise()
	case d.run.Phase == snapshot.Invoking:
		d.callAgain("the run was resumed")
	default:
		d.recoverCalls(calls)
		d.endRoundIfDone()
	}
}

func (d *draft) recoverDetached(id string) {
	x, _ := d.detachedOf(id)
	calls := underWay(d.s, id)
	if slices.ContainsFunc(calls, isSuspect) {
		x.Recoveries++
		d.putDetached(&x)
	}
	if x.Recoveries > or(x.Origin.Config.Limits.Recoveries, defaultRecoveries) {
		d.failCall(&x.Call, snapshot.Error{Kind: snapshot.Abandoned, Message: "call " + id + " " + cutShort(x.Recoveries)})
		return
	}
	d.recoverCalls(calls)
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

// recoverCalls settles what cannot be repeated before it queues any of the calls, so
// that a run which has to fault starts nothing.
func (d *draft) recoverCalls(calls []snapshot.Call) {
	const why = "It was running when its process stopped."
	var err snapshot.Error
	for i := range calls {
		call := &calls[i]
		if now, _ := d.find(call.ID); now.Stage != snapshot.StageRunning {
			*call = now // a step ends with its call
			continue
		}
		_, failed := d.cutSteps(call, why)
		if err = cmp.Or(err, failed); !d.toolOf(call).Idempotent {
			err = cmp.Or(err, d.indeterminate(call, why))
		}
	}
	if err.Kind != "" {
		d.failCall(&calls[0], err)
		return
	}
	for i := range calls {
		if calls[i].Ticket != 0 {
			d.queue(&calls[i])
		}
	}
}
