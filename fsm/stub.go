package fsm

import (
	"slices"
	"strconv"

	"github.com/pawl/pawl/internal/clip"
	"github.com/pawl/pawl/snapshot"
)

const (
	minStubTokens = 48   // a smaller block is not worth a stub
	hugeTokens    = 1024 // a smaller turn is not to blame for an overflow
)

// stubOldResults replaces all the results before the cut by stubs, if the config
// asks for that and it makes as much room as a summary would have to. It reports
// whether it did.
func (d *draft) stubOldResults() bool {
	policy, trigger := d.input.Config.Compaction, d.run.Work.Trigger
	if !policy.StubResults {
		return false
	}
	g, c := d.gauge(), d.s.Checkpoint()
	c.Reason, c.ID = trigger, "draft"
	c.Stubs = restub(c.Stubs, d.s.Context().Prefix(d.run.Work.Cut), func(turn snapshot.Turn) []snapshot.Block {
		blocks := turn.Blocks.Slice()
		for i := range blocks {
			b, stub := &blocks[i], "[This old result was left out to make room.]"
			if wholeBytes(&d.input.Config) > 0 {
				stub = "[This old result was left out. " + howToRead(&d.input.Config, b.ID) + "]"
			}
			if b.Type == snapshot.BlockToolResult && (g.size(b.Text) > len(stub) || b.Files.Len() > 0) {
				b.Text, b.Files = stub, snapshot.List[snapshot.Block]{}
			}
		}
		return blocks
	})
	left := g.turns(d.under(c).Context())
	if d.contextTokens()-left <= d.leastGain(trigger) ||
		ShouldCompact(d.overhead()+left+max(d.session.Counters.Drift, 0), d.model().ContextWindow, policy) {
		return false
	}
	d.setCheckpoint(c, d.estimate())
	return true
}

// shrink adds stubs to c until its context fits in room, or no more would help.
// It starts with the largest blocks, and reports whether it added any.
func (d *draft) shrink(c *snapshot.Checkpoint, room int64) bool {
	c.ID = "draft"
	context := d.under(*c).Context()
	before, tokens := c.Stubs, d.gauge().turns(context)
	for limit := max(room/2, minStubTokens); tokens > room; limit = max(limit/2, minStubTokens) {
		c.Stubs = restub(before, context, func(turn snapshot.Turn) []snapshot.Block {
			return d.shrunk(turn, limit)
		})
		if tokens = d.gauge().turns(d.under(*c).Context()); limit == minStubTokens {
			break
		}
	}
	return !c.Stubs.Equal(before)
}

// shrinkSummary shortens the summary turn, which no stub can replace, if the
// context does not fit in room. It reports whether it changed anything.
func (d *draft) shrinkSummary(c *snapshot.Checkpoint, room int64) bool {
	g, summary, prompt := d.gauge(), c.Summary, c.Prompt.Len()
	if g.turns(d.under(*c).Context()) <= room {
		return false
	}
	if c.BoundaryDepth <= d.run.Base {
		c.Prompt = snapshot.List[snapshot.Block]{} // its run is over, and the summary covers it
	}
	c.Summary = clip.Middle(summary, g.bytesFor(max((room-d.promptTokens())/2, minSummaryTokens), summary))
	return len(c.Summary) < len(summary) || c.Prompt.Len() < prompt
}

// restub returns stubs with a new one for each turn that change gives other
// blocks.
func restub(stubs snapshot.List[snapshot.Turn], context snapshot.History, change func(snapshot.Turn) []snapshot.Block) snapshot.List[snapshot.Turn] {
	all := stubs.Slice()
	for turn := range context.All() {
		blocks := snapshot.ListOf(change(turn)...)
		if blocks.Len() == 0 || turn.Status == snapshot.TurnSummary || blocks.Equal(turn.Blocks) {
			continue
		}
		stub := snapshot.Turn{ID: turn.ID, Depth: turn.Depth, Blocks: blocks}
		if i := slices.IndexFunc(all, func(t snapshot.Turn) bool { return t.ID == turn.ID }); i >= 0 {
			all[i] = stub
		} else {
			all = append(all, stub)
		}
	}
	return snapshot.ListOf(all...)
}

// shrunk returns a turn's blocks with none much over limit tokens. It never
// cuts this run's own input: the user should hear that it does not fit.
func (d *draft) shrunk(turn snapshot.Turn, limit int64) []snapshot.Block {
	if turn.Role == snapshot.RoleUser && turn.Run == d.run.ID {
		return nil
	}
	g, blocks, private := d.gauge(), turn.Blocks.Slice(), false
	for i := range blocks {
		b := &blocks[i]
		switch size := g.bytesFor(limit, b.Text); {
		case g.block(*b) <= limit:
		case b.Type == snapshot.BlockToolCall && len(b.Text) > size:
			b.Text = `{"omitted_bytes":` + strconv.Itoa(len(b.Text)) + `}`
		case b.Type == snapshot.BlockText || b.Type == snapshot.BlockToolResult || b.Type == snapshot.BlockFile:
			*b = withoutFiles(*b, "it did not fit in the context")
			b.Text = clip.Middle(b.Text, size)
		case b.Type == snapshot.BlockReasoning || b.Type == snapshot.BlockOpaque:
			private = true
		}
	}
	if private {
		// A provider's own blocks refer to one another, so they go together.
		blocks = slices.DeleteFunc(blocks, func(b snapshot.Block) bool {
			return b.Type == snapshot.BlockReasoning || b.Type == snapshot.BlockOpaque
		})
		if !slices.ContainsFunc(blocks, says) {
			blocks = append(blocks, snapshot.Text("[This reply was left out: it did not fit in the context.]"))
		}
	}
	return blocks
}

// withoutFiles replaces a file, or a result's files, with a note.
func withoutFiles(b snapshot.Block, why string) snapshot.Block {
	note := "[A file was left out: " + why + ".]"
	if b.Type == snapshot.BlockFile {
		return snapshot.Text(note)
	}
	if b.Files.Len() > 0 {
		b.Text, b.Files = b.Text+"\n"+note, snapshot.List[snapshot.Block]{}
	}
	return b
}

// mend takes out of the context what a provider refused, and reports whether
// there was any such thing.
func (d *draft) mend(refused snapshot.FailureKind) bool {
	c, context := d.s.Checkpoint(), d.s.Context()
	g, stubs, stripped, prompt := d.gauge(), c.Stubs, c.Stripped, c.Prompt
	switch refused {
	case snapshot.FailureReasoning:
		c.Stripped = d.session.Depth
	case snapshot.FailureFile:
		change := eachBlock(0, func(b snapshot.Block) snapshot.Block { return withoutFiles(b, "the provider refused it") })
		c.Stubs, c.Prompt = restub(stubs, context, change), own(change(snapshot.Turn{Depth: c.BoundaryDepth, Blocks: prompt}))
	case snapshot.FailureOverflow:
		// With compaction off, one huge turn must not end the session for good.
		huge := max(g.turns(context)/4, hugeTokens)
		if g.blocks(prompt) > huge && c.BoundaryDepth <= d.run.Base {
			c.Prompt = snapshot.List[snapshot.Block]{}
		}
		c.Stubs = restub(stubs, context, func(turn snapshot.Turn) []snapshot.Block {
			if g.blocks(turn.Blocks) <= huge {
				return nil
			}
			return d.shrunk(turn, hugeTokens/4)
		})
	case snapshot.FailureContent:
		c.Stubs = restub(stubs, context, eachBlock(lastReplyDepth(context), filtered))
		c.Prompt = snapshot.List[snapshot.Block]{} // it may be what was refused
	default:
	}
	if c.Stripped == stripped && c.Stubs.Equal(stubs) && c.Prompt.Equal(prompt) {
		return false
	}
	c.Reason = snapshot.TriggerRefused
	d.setCheckpoint(c, d.estimate())
	return true
}

// eachBlock returns a change for restub that applies to the turns after a depth.
func eachBlock(after int, change func(snapshot.Block) snapshot.Block) func(snapshot.Turn) []snapshot.Block {
	return func(turn snapshot.Turn) (blocks []snapshot.Block) {
		if turn.Depth > after {
			for block := range turn.Blocks.All() {
				blocks = append(blocks, change(block))
			}
		}
		return blocks
	}
}
