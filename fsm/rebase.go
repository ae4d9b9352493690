package fsm

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
)

// openingNote comes before a reply that would otherwise be the first turn, which providers refuse.
const openingNote = "[The conversation begins.]"

func (d *draft) rebase(sig *signal.Rebase) {
	if d.leftToParent() {
		return
	}
	revision := &sig.Revision
	if revision.Turn == "" {
		if d.run.Phase.Active() || d.anyWaiting() {
			d.reject(effect.Busy, "the session is busy; wait for its runs to end, or abort them")
		} else if d.named(sig.Session) && d.expected(sig.Expect) {
			d.accept(sig.At)
			d.dropLeft(sig)
			d.branch(sig)
		}
		return
	}

	input, ok := d.admit(&revision.Replacement, revision.Turn)
	if !ok || !d.named(sig.Session) || !d.expected(sig.Expect) {
		return
	}
	if input.NotBefore != 0 || input.Invoke != "" || revision.Replacement.Continue {
		d.reject(effect.Invalid, "a revision has words of its own, starts at once, and invokes no tool")
		return
	}
	if revision.Effects != "" && revision.Confirm != revision.Effects {
		d.reject(effect.Unconfirmed, "the runs to be replaced called tools, whose effects will stay; confirm with the digest %s", revision.Effects)
		d.rejection.Digest = revision.Effects
		return
	}
	d.accept(sig.At)
	d.invalidate(revision)
	d.dropLeft(sig)
	if d.branch(sig) {
		if revision.Replacement.NotesRead {
			d.takeNotes(&revision.Replacement)
		}
		d.enqueue(&input, d.anyWaiting()) // ahead of the outcomes that are left
	}
}

func (d *draft) invalidate(revision *signal.Revision) {
	if d.run.Phase.Active() {
		d.run.Invalidated = d.session.Now
		d.fail(snapshot.Error{Kind: snapshot.Superseded, Message: "superseded by run " + revision.Replacement.Run})
	}
	d.withdrawAll()
	for run := range revision.Runs.All() {
		run.Invalidated = d.session.Now
		switch {
		case run.ID == "" || run.ID == revision.Replacement.Run:
		case run.ID == d.run.ID:
			d.runChanged, d.run.Invalidated = true, run.Invalidated
		case !run.Phase.Active():
			d.runs = append(d.runs, run)
		}
	}
}

// branch moves the head, or rejects a branch that it cannot assemble.
func (d *draft) branch(sig *signal.Rebase) bool {
	c := sig.Checkpoint
	keeps := c.ID == d.session.Checkpoint && sig.Base >= d.s.Checkpoint().HeadDepth && sig.Base <= d.session.Depth
	if keeps || c.ID == "" {
		c = snapshot.Checkpoint{}
	}
	if !d.onBranch(sig.Base, sig.Parent) || !keeps && sig.Base > c.BoundaryDepth {
		d.reject(effect.Invalid, "the branch does not follow from the session's context")
		return false
	}

	d.session.Version++
	d.session.Head, d.session.Depth = sig.Parent, sig.Base
	if keeps {
		c = d.s.Checkpoint()
	} else {
		d.session.Checkpoint, d.session.Counters.NotesRead = "", false
	}
	d.s = d.s.Apply(snapshot.Facts{Session: d.session})
	d.whole = sig.Whole.Slice()
	var g graft
	g.add(d, sig.Turns, keeps, c.BoundaryDepth > 0)
	if !keeps && c.ID != "" {
		d.s, d.session.Checkpoint = d.under(c), c.ID
		d.checkpoints = append(d.checkpoints, c)
	}

	counters := &d.session.Counters
	counters.Drift, counters.Rebound = 0, min(counters.Rebound, d.session.Depth)
	if !keeps || sig.Turns.Len() > 0 {
		counters.Rebound = d.session.Depth
	}
	if max(c.HeadDepth, c.BoundaryDepth, c.Stripped) > d.session.Depth || c.BoundaryDepth < 0 ||
		(c.Summary == "") != (c.BoundaryDepth == 0) || !wellFormed(d.s.Context()) {
		d.reject(effect.Invalid, "the checkpoint does not belong to the branch")
	}
	return d.rejection.Code == ""
}

// onBranch reports whether, for all that the context shows, the live branch has
// that turn at that depth.
func (d *draft) onBranch(depth int, id string) bool {
	for turn := range d.s.Context().Backward() {
		if turn.Depth == depth && turn.Status != snapshot.TurnSummary {
			return turn.ID == id
		}
	}
	return depth >= 0 && depth <= d.session.Depth && (depth == 0) == (id == "")
}

// A graft adds turns from anywhere to the branch, mending them as it goes. It
// leaves alone the turns that Step itself made. It does not hold the draft,
// which would move every step's draft to the heap.
type graft struct {
	lastID  int64            // the highest call id on the branch
	calls   []snapshot.Block // of the last reply, while they are open
	names   []string         // the ids by which results may name those calls
	results []snapshot.Block
	answer  snapshot.Turn // the first tool turn after that reply
}

func (g *graft) add(d *draft, turns snapshot.List[snapshot.Turn], keeps, summarised bool) {
	// Only a context that is kept says anything about the turns at its end.
	if context := d.s.Context(); keeps || context.Last().ID == d.session.Head {
		for turn := range context.All() {
			g.calls, g.names = nil, nil
			for block := range turn.Blocks.All() {
				if isCall(block) {
					g.lastID = max(g.lastID, callNumber(block.ID))
					g.calls, g.names = append(g.calls, block), append(g.names, block.ID)
				}
			}
		}
	}
	for turn := range turns.All() {
		turn.At = cmp.Or(turn.At, d.session.Now)
		if turn.Role == snapshot.RoleTool && summarised && len(g.calls) == 0 && turn.Parent == d.session.Head {
			d.link(turn) // it answers a reply that is only in the summary now
			continue
		}
		if turn.Role == snapshot.RoleTool {
			if len(g.results) == 0 {
				g.answer = turn
			}
			g.results = append(g.results, turn.Blocks.Slice()...)
			continue
		}
		g.closeCalls(d)
		switch turn.Role {
		case snapshot.RoleUser:
			if turn.Status != snapshot.TurnRuntime || !d.rules.marksRuntimeTurns() {
				turn.Status = ""
			}
			if turn.Blocks = userBlocks(turn.Blocks); turn.Blocks.Len() > 0 {
				d.link(turn)
			}
		case snapshot.RoleAssistant:
			g.reply(d, turn, summarised)
		default:
			d.reject(effect.Invalid, "a turn has the unknown role %q; use user, assistant or tool", turn.Role)
		}
	}
	g.closeCalls(d)
}

func (g *graft) reply(d *draft, turn snapshot.Turn, summarised bool) {
	blocks := assistantBlocks(turn.Blocks.Slice())
	switch {
	case len(blocks) == 0:
		return
	case turn.Status == snapshot.TurnRefused && !slices.ContainsFunc(blocks, isCall) && d.rules.unifiesRefusals():
	case !slices.ContainsFunc(blocks, says):
		turn.Status = snapshot.TurnEmpty
	case slices.ContainsFunc(blocks, isCall) || !oneOf(turn.Status, snapshot.TurnInterrupted, snapshot.TurnSuperseded):
		turn.Status = ""
	}
	if d.s.Context().Len() == 0 && !summarised {
		d.link(snapshot.Turn{At: turn.At, Role: snapshot.RoleUser, Blocks: snapshot.ListOf(snapshot.Text(openingNote))})
	}
	counters := &d.session.Counters
	for i := range blocks {
		if block := &blocks[i]; isCall(*block) {
			g.names = append(g.names, cmp.Or(block.ID, block.ProviderID))
			if callNumber(block.ID) <= g.lastID {
				block.ProviderID, block.ID = cmp.Or(block.ProviderID, block.ID), d.mintCallID()
			}
			g.lastID = callNumber(block.ID)
			counters.Calls = max(counters.Calls, g.lastID)
			g.calls = append(g.calls, *block)
		}
	}
	turn.Blocks = snapshot.ListOf(blocks...)
	d.link(turn)
}

// closeCalls adds one result for each open call, and drops any others.
func (g *graft) closeCalls(d *draft) {
	blocks := make([]snapshot.Block, len(g.calls))
	for i := range g.calls {
		r := result(snapshot.OutcomeUnknown, "Outcome unknown: this branch of the conversation has no result for the call.")
		if at := slices.IndexFunc(g.results, func(b snapshot.Block) bool {
			return b.Type == snapshot.BlockToolResult && cmp.Or(b.ID, b.ProviderID) == g.names[i]
		}); at >= 0 {
			found := g.results[at]
			r = outcomeOf(snapshot.Result{Outcome: found.Outcome, Text: found.Text, Files: found.Files}.Cap(maxInputBytes))
			g.results = slices.Delete(g.results, at, at+1)
		}
		blocks[i] = resultBlock(&g.calls[i], r)
	}
	if len(blocks) > 0 {
		d.link(snapshot.Turn{
			At: cmp.Or(g.answer.At, d.session.Now), Run: g.answer.Run, Metadata: g.answer.Metadata,
			Role: snapshot.RoleTool, Blocks: snapshot.ListOf(blocks...),
		})
	}
	*g = graft{lastID: g.lastID}
}

// callNumber returns n for Pawl's own id "cn", and zero for any other id.
func callNumber(id string) int64 {
	digits, ok := strings.CutPrefix(id, "c")
	n, err := strconv.ParseInt(digits, 10, 40)
	if !ok || err != nil || strconv.FormatInt(n, 10) != digits {
		return 0
	}
	return n
}
