package fsm

import (
	"cmp"
	"slices"

	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/internal/clip"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
)

func (d *draft) abort(sig signal.Abort) {
	kind := cmp.Or(sig.Kind, snapshot.Aborted)
	switch {
	case !oneOf(kind, snapshot.Aborted, snapshot.Timeout, snapshot.Shutdown):
		d.reject(effect.Invalid, "a run cannot be aborted as %q; use aborted, timeout or shutdown", kind)
		return
	case d.run.Phase.Active() && sig.Run == d.run.ID:
		d.accept(sig.At)
		message := "the run was stopped before it finished"
		if sig.Reason != "" {
			message += ": " + clip.Middle(sig.Reason, maxNoteBytes)
		}
		d.fail(snapshot.Error{Kind: kind, Message: message})
	default:
		if d.withdrawOne(sig.At, sig.Run); d.rejection.Code != "" {
			d.reject(effect.Unknown, "run %q is neither under way nor waiting", sig.Run)
			return
		}
	}
	if sig.Withdraw {
		d.withdrawAll()
	}
}

func (d *draft) settle(reason snapshot.Reason, detail string) {
	d.run.Reason, d.run.Detail = reason, detail
	d.do(d.end(snapshot.Settled))
}

// fail faults the run wherever it is, and leaves a context that the next run
// can build on.
func (d *draft) fail(err snapshot.Error) {
	var cancel effect.Cancel
	if ticket := d.run.Work.Ticket; ticket != 0 {
		cancel.Tickets = snapshot.ListOf(ticket)
		if d.run.Phase == snapshot.Invoking {
			d.keepPartial(err.Kind == snapshot.Superseded)
		}
	}
	if d.run.Work.Round != "" {
		d.closeRound(err.Kind, &cancel)
	}
	if cancel.Tickets.Len()+cancel.Children.Len() > 0 {
		d.do(cancel)
	}
	d.run.Error = err
	d.do(effect.Faulted(d.end(snapshot.Faulted)))
}

func (d *draft) end(phase snapshot.Phase) effect.Settled {
	d.runChanged, d.ended = true, true
	d.run.Phase, d.run.Ended, d.run.Work = phase, d.session.Now, snapshot.Work{Model: d.run.Work.Model}
	if i := slices.IndexFunc(d.turns, func(t snapshot.Turn) bool { return t.ID == d.run.Reply }); i >= 0 {
		return effect.Settled{Run: d.run, Reply: d.turns[i]}
	}
	for turn := range d.s.Context().Backward() {
		if turn.ID == d.run.Reply {
			return effect.Settled{Run: d.run, Reply: turn}
		}
		if turn.Role == snapshot.RoleAssistant || turn.Depth <= d.run.Base {
			break
		}
	}
	return effect.Settled{Run: d.run}
}

// keepPartial records the text that the user has seen of an unfinished reply.
func (d *draft) keepPartial(superseded bool) {
	d.chargeAttempt(snapshot.Usage{})
	text := d.s.Reply().Text()
	if blank(text) {
		return
	}
	turn := snapshot.Turn{
		Role: snapshot.RoleAssistant, Blocks: snapshot.ListOf(snapshot.Text(text)), Status: snapshot.TurnInterrupted, Model: d.model().Name,
	}
	if superseded {
		turn.Status = snapshot.TurnSuperseded
	}
	d.run.Reply = d.addTurn(turn)
}

// closeRound gives each unfinished call a result that says what is known of it.
func (d *draft) closeRound(kind snapshot.ErrorKind, cancel *effect.Cancel) {
	state := snapshot.HoldCancelled
	if kind == snapshot.Superseded || kind == snapshot.Interrupted {
		state = snapshot.HoldSuperseded
	}
	why := "The run ended first (" + string(kind) + ")."
	calls, tickets := d.round(), cancel.Tickets.Slice()
	var orphans []snapshot.Call
	for i := range calls {
		call := &calls[i]
		if call.Stage == snapshot.StageDone {
			continue
		}
		if call.Ticket != 0 {
			tickets = append(tickets, call.Ticket)
		}
		orphan := snapshot.Call{ID: call.ID}
		if call.Stage == snapshot.StageRunning {
			orphan.Ticket = call.Ticket
		}
		if call.Child.Session != "" {
			cancel.Children = cancel.Children.Append(call.Child.Session)
		}
		if d.rules.remembersChildren() {
			orphan.Child.Session = call.Child.Session
		}
		if orphan.Ticket != 0 || orphan.Child.Session != "" {
			orphans = append(orphans, orphan)
		}
		if call.Hold.State == snapshot.HoldPending {
			call.Hold.State, call.Hold.DecidedAt = state, d.session.Now
		}
		if call.Started != 0 && (call.Hold.Kind != snapshot.HoldQuestion || call.Hold.Resume != "") {
			d.finishCall(call, unknown(why))
		} else {
			d.finishCall(call, result(snapshot.OutcomeNotRun, "Not run. "+why))
		}
	}
	cancel.Tickets = snapshot.ListOf(tickets...)
	d.addOrphans(orphans...)
	d.recordResults()
}

// addOrphans remembers calls, and forgets the oldest if there are too many.
func (d *draft) addOrphans(orphans ...snapshot.Call) {
	all := append(d.session.Counters.Orphans.Slice(), orphans...)
	d.session.Counters.Orphans = snapshot.ListOf(all[max(len(all)-max(maxOrphans, len(orphans)), 0):]...)
}
