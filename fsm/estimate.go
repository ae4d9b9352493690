package fsm

import "github.com/pawl/pawl/snapshot"

// Estimate returns about how many input tokens the next request would have:
// the last count that the provider reported, plus an estimate like that of
// [snapshot.Block.Tokens] for what came since. The system prompt and the tools
// are included.
func Estimate(s snapshot.Snapshot) int64 {
	var d draft
	d.begin(Rules, s)
	return d.estimate()
}

func (d *draft) estimate() int64 { return d.estimateBy(d.gauge()) }

func (d *draft) estimateBy(g gauge) int64 {
	return max(g.overhead(d, d.notes())+g.turns(d.s.Context())+d.session.Counters.Drift, 0)
}

func (d *draft) overhead() int64 { return d.gauge().overhead(d, d.notes()) }

func (d *draft) contextTokens() int64 { return d.gauge().turns(d.s.Context()) }

// ShouldCompact reports whether an estimate has reached the policy's share of
// a context window. An unknown window never has.
func ShouldCompact(estimate, window int64, policy snapshot.Compaction) bool {
	return policy.Enabled && window > 0 && estimate >= threshold(window, policy)
}

func threshold(window int64, policy snapshot.Compaction) int64 {
	percent := int64(min(or(policy.Percent, defaultPercent), 100))
	return window/100*percent + window%100*percent/100
}

// CutPoint returns how many of the oldest turns to summarise, or zero if no cut
// would make progress.
//
// It keeps at most keepTurns turns and keepTokens tokens, except that it always
// keeps the newest turn and never parts calls from their results. Within that
// it keeps as much as it can from the start of a user turn, or failing that
// from the start of a reply.
func CutPoint(turns snapshot.History, keepTurns int, keepTokens int64) int {
	return gauge{dense: true}.cutPoint(turns, keepTurns, keepTokens)
}

func (g gauge) cutPoint(turns snapshot.History, keepTurns int, keepTokens int64) int {
	var cut, atUser, kept int
	var tokens int64
	var firstKept snapshot.Role
	for turn := range turns.Backward() {
		// Consider a cut just after this turn.
		if kept > 0 && firstKept != snapshot.RoleTool && turn.Status != snapshot.TurnSummary {
			if cut != 0 && (kept > keepTurns || tokens > keepTokens) {
				break
			}
			cut = turns.Len() - kept
			if firstKept == snapshot.RoleUser {
				atUser = cut
			}
		}
		kept, tokens, firstKept = kept+1, tokens+g.blocks(turn.Blocks), turn.Role
	}
	if atUser != 0 {
		return atUser
	}
	return cut
}
