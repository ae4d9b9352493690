package fsm

import (
	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/snapshot"
)

// advance takes the run to its next model call, by way of the checks that come
// before it, and of a compaction if the context is nearly full.
func (d *draft) advance() {
	d.absorb()
	switch work := &d.run.Work; {
	case work.Next != "":
		d.check(snapshot.Invoking, snapshot.CheckAgent)
	case d.checks().Model:
		work.Trigger = "" // the answer decides the request's size, so that is judged afterwards
		d.askBeforeModel()
	case d.needsRoom():
		d.compact(snapshot.TriggerThreshold)
	default:
		d.invoke("")
	}
}

func (d *draft) needsRoom() bool {
	return ShouldCompact(d.estimate(), d.model().ContextWindow, d.input.Config.Compaction) && d.worthCompacting()
}

// resume makes a model call for which there is already room, unless more input
// has joined the run since.
func (d *draft) resume() {
	switch {
	case d.absorb():
		d.advance()
	case d.checks().Model:
		d.askBeforeModel()
	default:
		d.invoke("")
	}
}

// invoke asks the model, with any context that the host has added for this call.
func (d *draft) invoke(added string) {
	work, config := &d.run.Work, &d.input.Config
	d.run.Phase = snapshot.Invoking
	work.Ticket, work.Check, work.RetryAt, work.Trigger, work.Cut = d.ticket(), "", 0, "", 0
	d.notePlan(added)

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
	if added != "" {
		turns = turns.Append(snapshot.Turn{
			Depth: d.session.Depth, Role: snapshot.RoleUser, Status: snapshot.TurnRuntime, Blocks: snapshot.ListOf(snapshot.Text(added)),
		})
	}
	d.do(effect.InvokeModel{Ticket: work.Ticket, Request: snapshot.Request{
		Session: d.session.ID, Model: d.model(), System: system, Tools: d.offered(), Output: d.output(),
		Turns: turns, Checkpoint: checkpoint, Rebound: d.session.Counters.Rebound,
	}})
}

// model returns the model of the call that is being made.
func (d *draft) model() snapshot.Model {
	if plan := d.run.Work.Plan; plan.Len() > 0 && plan.At(0).Model.Name != "" {
		return plan.At(0).Model
	}
	return d.configuredModel()
}

// configuredModel returns the config's model, or the fallback that the run has come to.
func (d *draft) configuredModel() snapshot.Model {
	config := &d.input.Config
	if n := d.run.Work.Model; n > 0 && n <= config.Fallbacks.Len() {
		return config.Fallbacks.At(n - 1)
	}
	return config.Model
}

// output returns the shape that the reply must have. Only the last stage gives the run's answer.
func (d *draft) output() snapshot.Output {
	if d.input.Config.Then != "" {
		return snapshot.Output{}
	}
	return d.input.Config.Output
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
	case d.run.Work.Next != "":
		d.advance() // the limits are judged under the next agent's config
	case limit != "":
		d.settle(snapshot.ReasonPolicy, limit)
	case askHost:
		d.check(d.run.Phase, snapshot.CheckStop)
	default:
		d.advance()
	}
}
