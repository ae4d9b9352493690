package fsm

import (
	"math"
	"slices"

	"github.com/pawl/pawl/snapshot"
)

// No compaction shortens the system prompt, the tools or the running prompt. So
// the rules in this file measure against the room that those leave free, which
// may be a small part of the window.

const (
	maxOverflows   = 5   // compactions for one model call
	minSpareTokens = 256 // a smaller context is not worth compacting a second time
)

// prompt returns the blocks of this run's inputs among the oldest turns of the
// context, those that the summary carries included. What the runtime has said
// since the run began is not the user's request.
func (d *draft) prompt(turns snapshot.History) snapshot.List[snapshot.Block] {
	var parts [][]snapshot.Block
	after, through := d.opening()
	for turn := range turns.Backward() {
		if turn.Depth <= after {
			break
		}
		if turn.Status == snapshot.TurnSummary {
			parts = append(parts, d.s.Checkpoint().Prompt.Slice())
		} else if turn.Role == snapshot.RoleUser && (turn.Status != snapshot.TurnRuntime || turn.Depth <= through) {
			parts = append(parts, turn.Blocks.Slice())
		}
	}
	slices.Reverse(parts)
	return own(slices.Concat(parts...))
}

// opening returns the depths between which the run's first input has its request.
// Exchanges that the input brought along are history, like those of earlier runs.
func (d *draft) opening() (after, through int) {
	for turn := range d.s.Context().Backward() {
		switch {
		case turn.Depth <= d.run.Base:
			return d.run.Base, through
		case turn.ID == d.input.Turn:
			through = turn.Depth
		case through > 0 && turn.Role == snapshot.RoleAssistant:
			return turn.Depth, through
		}
	}
	return d.run.Base, through
}

func (d *draft) promptTokens() int64 { return d.gauge().blocks(d.prompt(d.s.Context())) }

// gain returns the tokens that a summary of the oldest turns would replace. An
// earlier summary is no gain, since the new one takes its place.
func (d *draft) gain(cut int) int64 {
	g, turns := d.gauge(), d.s.Context().Prefix(cut)
	gain := g.turns(turns) - g.blocks(d.prompt(turns))
	if first := turns.Prefix(1).Last(); first.Status == snapshot.TurnSummary {
		gain -= g.blocks(first.Blocks) - g.blocks(d.s.Checkpoint().Prompt)
	}
	return gain
}

// window returns the model's window in the tokens of the gauge, which are not
// quite the provider's.
func (d *draft) window() int64 {
	window, drift := min(or(d.model().ContextWindow, absurd), absurd), d.session.Counters.Drift
	if drift <= 0 {
		return window - drift
	}
	used := d.overhead() + d.contextTokens()
	return scale(window, used, used+drift)
}

// free returns the tokens that turns other than the running prompt may take.
func (d *draft) free(trigger snapshot.Trigger) int64 {
	limit := d.window() - d.overhead()
	if trigger == snapshot.TriggerOverflow {
		// The window is unknown or wrong, so go by what did not fit.
		limit = min(limit, d.contextTokens())
	}
	return max(limit-d.promptTokens(), 0)
}

// worthCompacting reports whether to compact a context that has reached the
// threshold: it does not fit, or a summary would free a third of the room.
func (d *draft) worthCompacting() bool {
	config, window := &d.input.Config, d.model().ContextWindow
	if !d.rules.compactsForRoom() || d.estimate() > window {
		return true
	}
	return d.gain(d.cutPoint(config, window, snapshot.TriggerThreshold)) > d.leastGain(snapshot.TriggerThreshold)
}

// leastGain returns the tokens that a change of old turns must free to be worth
// the loss of the prompt cache.
func (d *draft) leastGain(trigger snapshot.Trigger) int64 {
	return min(d.free(trigger), threshold(d.window(), d.input.Config.Compaction)) / 3
}

// mayCompactAgain reports whether a model call that overflows after a
// compaction gets another. It does not if the turns that can be shortened are
// too small a part of the request to be the cause.
func (d *draft) mayCompactAgain() bool {
	if !d.rules.compactsForRoom() {
		return false
	}
	spare := d.contextTokens() - d.promptTokens()
	return d.mended(snapshot.FailureOverflow) < maxOverflows && spare >= max(minSpareTokens, (d.overhead()+d.contextTokens())/8)
}

// promptOverflows reports whether the request would be too long with no turn but
// the running prompt. It goes by bytes, for the reason that tooLong gives.
func (d *draft) promptOverflows() bool {
	var plain gauge
	window := d.model().ContextWindow
	return window > 0 && d.tooLong() && plain.overhead(d, d.notes())+plain.blocks(d.prompt(d.s.Context())) > window
}

// tooLong reports whether the request is known to exceed the window. The weight
// of dense text is an upper bound, which must not turn away a prompt that fits.
func (d *draft) tooLong() bool {
	window := d.model().ContextWindow
	return window > 0 && d.estimateBy(gauge{}) > window
}

// stubRoom returns the tokens to which stubs must bring the context under c.
// There is no such limit for a context that fits, so that no result is cut
// without need.
func (d *draft) stubRoom(c *snapshot.Checkpoint, summarised bool) int64 {
	g, config := d.gauge(), &d.input.Config
	tokens, prompt, drift := g.turns(d.under(*c).Context()), d.promptTokens(), d.session.Counters.Drift
	if summarised {
		drift = 0 // it was measured on the turns that are gone
	}
	room := int64(math.MaxInt64)
	if window, overhead := d.model().ContextWindow, g.overhead(d, c.Notes); window > 0 && overhead+tokens+drift > window {
		room = prompt + threshold(max(window-overhead-prompt-max(drift, 0), 0), config.Compaction)
	}
	if d.run.Work.Trigger == snapshot.TriggerOverflow && !summarised {
		room = min(room, prompt+(tokens-prompt)/2)
	}
	return room
}
