package fsm

import (
	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/snapshot"
)

// advance takes the run to its next model call, by way of a compaction if the
// context is nearly full.
func (d *draft) advance() {
	d.absorb()
	if ShouldCompact(d.estimate(), d.model().ContextWindow, d.input.Config.Compaction) && d.worthCompacting() {
		d.compact(snapshot.TriggerThreshold)
		return
	}
	d.invoke()
}

// resume makes a model call for which there is already room, unless more input
// has joined the run since.
func (d *draft) resume() {
	if d.absorb() {
		d.advance()
		return
	}
	d.invoke()
}

func (d *draft) invoke() {
	work, config := &d.run.Work, &d.input.Config
	d.run.Phase = snapshot.Invoking
	work.Ticket, work.Check, work.RetryAt, work.Trigger, work.Cut = d.ticket(), "", 0, "", 0

	system := config.System
	if notes := d.notes(); notes != "" && system != "" {
		system += "\n\n" + notes
	} else if notes != "" {
		system = notes
	}
	turns, checkpoint := d.s.Context(), d.session.Checkpoint
	if c, ok := d.trial(); ok {
		turns, checkpoint = d.under(c).Context(), c.ID
	}
	d.do(effect.InvokeModel{Ticket: work.Ticket, Request: snapshot.Request{
		Session: d.session.ID, Model: d.model(), System: system, Tools: config.Tools, Output: config.Output,
		Turns: turns, Checkpoint: checkpoint, Rebound: d.session.Counters.Rebound,
	}})
}

func (d *draft) model() snapshot.Model {
	config := &d.input.Config
	if n := d.run.Work.Model; n > 0 && n <= config.Fallbacks.Len() {
		return config.Fallbacks.At(n - 1)
	}
	return config.Model
}

func (d *draft) notes() string {
	if d.session.Checkpoint == "" {
		return ""
	}
	return d.s.Checkpoint().Notes
}

// proceed goes on to another model call, unless a limit or the host stops the run.
func (d *draft) proceed(askHost bool) {
	switch limit := d.spent(); {
	case limit != "":
		d.settle(snapshot.ReasonPolicy, limit)
	case askHost:
		d.check(snapshot.Dispatching, snapshot.CheckStop)
	default:
		d.advance()
	}
}
