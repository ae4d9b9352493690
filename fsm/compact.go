package fsm

import (
	"fmt"
	"math"
	"slices"

	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/internal/clip"
	"github.com/pawl/pawl/internal/codec"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
)

const (
	summaryFormat    = 1
	minSummaryTokens = 64
	maxSummaryTokens = 4096
)

func (d *draft) cutPoint(config *snapshot.Config, window int64, trigger snapshot.Trigger) int {
	budget := or(config.Compaction.KeepTokens, or(window/4, math.MaxInt64))
	switch {
	case trigger == snapshot.TriggerRequest:
	case d.rules.compactsForRoom():
		// The host's own budget stands for as long as the request fits.
		if config.Compaction.KeepTokens <= 0 || trigger == snapshot.TriggerOverflow || d.estimate() > window {
			budget = min(budget, d.free(trigger)/4)
		}
	case trigger == snapshot.TriggerOverflow:
		budget = min(budget, d.contextTokens()/4)
	}
	return d.gauge().cutPoint(d.s.Context(), or(config.Compaction.KeepTurns, defaultKeepTurns), budget)
}

// compact makes room: by a summary if there are old turns, or else by stubs.
func (d *draft) compact(trigger snapshot.Trigger) {
	work := &d.run.Work
	work.Trigger, work.Cut = trigger, d.cutPoint(&d.input.Config, d.model().ContextWindow, trigger)
	forRoom := trigger != snapshot.TriggerRequest && d.rules.compactsForRoom()
	switch {
	case forRoom && d.promptOverflows():
		d.overflowed(d.tooLongMessage())
	case trigger != snapshot.TriggerRequest && d.stubOldResults():
		d.resume()
	case work.Cut > 0 && (!forRoom || d.gain(work.Cut) > 0):
		d.summarise()
	case trigger == snapshot.TriggerRequest:
		d.fail(snapshot.Error{Kind: snapshot.CompactionFailed, Message: "there is nothing to compact"})
	default:
		d.makeRoom(d.s.Checkpoint(), false)
	}
}

func (d *draft) summarise() {
	work := &d.run.Work
	d.run.Phase, work.Ticket, work.RetryAt = snapshot.Compacting, d.ticket(), 0
	d.do(effect.Compact{
		Ticket: work.Ticket, Caller: d.caller(), Model: d.summariser(),
		Turns: d.s.Context().Prefix(work.Cut), MaxTokens: d.summaryTokens(), Prompt: d.input.Config.Compaction.Prompt,
	})
}

func (d *draft) summariser() snapshot.Model {
	if model := d.input.Config.Compaction.Model; model.Name != "" {
		return model
	}
	return d.configuredModel()
}

func (d *draft) summaryTokens() int64 {
	tokens := or(d.model().ContextWindow, math.MaxInt64) / 8
	if d.rules.compactsForRoom() {
		tokens = min(tokens, d.free(d.run.Work.Trigger)/4)
	}
	return min(max(tokens, minSummaryTokens), maxSummaryTokens)
}

func (d *draft) compacted(sig *signal.Compacted) {
	if !d.awaits(sig.Ticket, snapshot.Compacting) {
		return
	}
	d.advanceRun(sig.At)
	d.chargeSummary(sig.Usage, sig.Summary)
	if blank(sig.Summary) {
		d.summaryFailed(snapshot.Failure{Kind: snapshot.FailureTransient, Message: "the summary is empty"})
		return
	}
	d.useSummary(sig.Summary, sig.Notes)
}

// useSummary puts a summary in the place of the turns before the cut.
func (d *draft) useSummary(summary, notes string) {
	work := &d.run.Work
	work.Ticket, work.Retries, work.Recoveries = 0, 0, 0

	c, boundary := d.s.Checkpoint(), d.s.Context().Prefix(work.Cut).Last()
	c.Summary = clip.Middle(summary, int(2*bytesPerToken*d.summaryTokens()))
	c.SummaryFormat, c.Model, c.Notes = summaryFormat, d.summariser().Name, notes
	if d.input.Config.Compaction.ByHost {
		c.Model = ""
	}
	if d.rules.keepsRunningPrompt() {
		c.Prompt = d.prompt(d.s.Context().Prefix(work.Cut))
	}
	c.Boundary, c.BoundaryDepth = boundary.ID, boundary.Depth
	c.Stubs = snapshot.ListOf(slices.DeleteFunc(c.Stubs.Slice(), func(t snapshot.Turn) bool { return t.Depth <= boundary.Depth })...)
	d.makeRoom(c, true)
}

// makeRoom ends a compaction. It adds to c the stubs that are still needed,
// and goes on to the model without looking at the threshold again, so that
// compaction never loops.
func (d *draft) makeRoom(c snapshot.Checkpoint, summarised bool) {
	trigger, progress := d.run.Work.Trigger, summarised
	c.Reason = trigger
	if d.rules.compactsForRoom() {
		room := d.stubRoom(&c, summarised)
		progress = d.shrinkSummary(&c, room) || progress
		progress = d.shrink(&c, room) || progress
	} else {
		progress = d.shrink(&c, d.roomBelowThreshold()) || progress
	}
	if progress {
		d.setCheckpoint(c, d.estimate())
	}
	switch {
	case trigger == snapshot.TriggerRequest:
		d.settle(snapshot.ReasonStop, "")
	case d.tooLong():
		d.overflowed(d.tooLongMessage())
	case trigger == snapshot.TriggerOverflow && !progress:
		d.overflowed("the provider says that the request is too long, and there is nothing to compact; send less")
	default:
		d.resume()
	}
}

// roomBelowThreshold is what stubRoom was before compactsForRoom.
func (d *draft) roomBelowThreshold() int64 {
	room := int64(math.MaxInt64)
	if window := d.model().ContextWindow; window > 0 {
		room = threshold(window, d.input.Config.Compaction) - d.overhead()
	}
	if d.run.Work.Trigger == snapshot.TriggerOverflow {
		room = min(room, d.contextTokens()/2)
	}
	return room
}

func (d *draft) tooLongMessage() string {
	return fmt.Sprintf("the request needs about %d tokens even after compaction, and the model's window is %d; send less",
		d.estimate(), d.model().ContextWindow)
}

// overflowed gives up on a request that no compaction makes short enough for
// this model. The next may have a larger window, and the tools that earlier runs
// loaded may not be needed.
func (d *draft) overflowed(message string) {
	if d.rules.compactsForRoom() && d.fallBack() || d.run.Steps == 0 && d.unload() {
		d.advance()
		return
	}
	d.giveUp(snapshot.Error{Kind: snapshot.ContextOverflow, Message: message})
}

// under returns the snapshot as it would be under a checkpoint.
func (d *draft) under(c snapshot.Checkpoint) snapshot.Snapshot {
	session := d.session
	session.Checkpoint, session.Version = c.ID, max(session.Version, 1)
	return d.s.Apply(snapshot.Facts{Session: session, Checkpoints: snapshot.ListOf(c)})
}

// setCheckpoint completes a checkpoint and puts it in force.
func (d *draft) setCheckpoint(c snapshot.Checkpoint, tokensBefore int64) {
	c.Previous, c.Run, c.At = d.session.Checkpoint, d.run.ID, d.session.Now
	c.Head, c.HeadDepth = d.session.Head, d.session.Depth
	c.ID, c.TokensBefore, c.TokensAfter = "", tokensBefore, 0
	c.ID = codec.Hash("checkpoint", &c)

	d.s, d.session.Checkpoint = d.under(c), c.ID
	if d.session.Counters.Rebound = d.session.Depth; c.Reason != snapshot.TriggerTools {
		d.session.Counters.Drift = 0 // it was measured on other turns
	}
	c.TokensAfter = d.estimate()
	d.s = d.under(c)
	d.checkpoints = append(d.checkpoints, c)
	if c.Reason != snapshot.TriggerStart && c.Reason != snapshot.TriggerTools {
		d.do(effect.Compacted{Checkpoint: c})
	}
}
