package timeline

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/pawl/pawl/internal/clip"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
)

const titleBytes = 200

type run struct {
	*entry
	whole     bool // it began after the floor
	requests  int
	transfers int
}

// trackCommand marks the commands that change a session's course.
func (b *Builder) trackCommand(sig signal.Signal) {
	switch sig := sig.(type) {
	case signal.Recover:
		b.mark(kindEvent, b.before.Run().ID, "Resumed")
	case signal.Rebase:
		if sig.Revision.Turn == "" {
			e := b.mark(kindRevision, "", "Moved to another branch")
			b.field(e, "Branch", joined("keeps "+cmp.Or(count(sig.Base, "turn"), "no turn"), count(sig.Turns.Len(), "added turn")))
			return
		}
		var replaced []string
		for run := range sig.Revision.Runs.All() {
			replaced = append(replaced, "run "+strconv.Itoa(run.Number))
		}
		e := b.mark(kindRevision, sig.Revision.Replacement.Run, "Revision")
		b.field(e, "Replaces", cmp.Or(strings.Join(replaced, ", "), "turn "+strconv.Itoa(sig.Base+1)))
		b.blocks(e, "New input", sig.Revision.Replacement.Blocks.Slice())
	}
}

func (b *Builder) trackRuns(facts *snapshot.Facts) {
	for record := range facts.Runs.All() {
		r := b.runs[record.ID]
		if r == nil && record.Invalidated != 0 {
			continue // it ended below the floor
		} else if r == nil {
			r = b.beginRun(&record, facts)
		}
		r.Revised, r.Usage = record.Invalidated != 0, usageOf(record.Usage)
		switch kind := record.Error.Kind; {
		case record.Phase.Active() || r.To >= 0:
		case record.Phase == snapshot.Settled && record.Reason == snapshot.ReasonStop:
			b.end(r.entry, succeeded, "settled")
		case record.Phase == snapshot.Settled:
			b.end(r.entry, stopped, outcome(record))
		case slices.Contains([]snapshot.ErrorKind{snapshot.Aborted, snapshot.Interrupted, snapshot.Superseded}, kind):
			b.end(r.entry, stopped, string(kind))
			b.field(r.entry, "Reason", record.Error.Message)
		default:
			b.end(r.entry, failed, string(kind))
			b.field(r.entry, "Error", record.Error.Message)
		}
	}
}

func (b *Builder) beginRun(record *snapshot.Run, facts *snapshot.Facts) *run {
	r := &run{entry: b.begin(kindRun, record.ID, "Began before the floor")}
	b.runs[record.ID], r.Number = r, record.Number
	for input := range facts.Inputs.All() {
		if input.Run != record.ID || input.State != snapshot.InputStarted || input.From.Len() > 0 {
			continue
		}
		said := turnOf(&input, facts)
		title := cmp.Or(strings.TrimSpace(said.Text()), "No text")
		switch {
		case input.Compact:
			title = "Compaction"
		case input.Invoke != "":
			title = "Invokes " + input.Invoke
		case input.Call != "":
			title = "Tells the outcome of " + input.Call
		}
		r.whole, r.Title = true, b.text(clip.Head(title, titleBytes))
		b.blocks(r.entry, "Input", said.Blocks.Slice())
		b.field(r.entry, "From", input.Principal)
	}
	b.field(r.entry, "Agent", record.Agent)
	return r
}

// trackInputs marks transfers, and the inputs that never become a run.
func (b *Builder) trackInputs(facts *snapshot.Facts) {
	for input := range facts.Inputs.All() {
		switch r, moves := b.runs[input.Run], input.From.Len(); {
		case input.State == snapshot.InputAbsorbed:
			b.blocks(b.mark(kindEvent, input.Into, "An input joined the run"), "Input", turnOf(&input, facts).Blocks.Slice())
		case input.State == snapshot.InputWithdrawn:
			b.field(b.mark(kindEvent, "", "An input was withdrawn"), "Its run", input.Run)
		case r != nil && moves > r.transfers:
			r.transfers = moves
			e := b.mark(kindTransfer, input.Run, "Transfer to "+input.Config.Agent)
			b.field(e, "From", input.From.At(moves-1))
			b.field(e, "To", input.Config.Agent)
		}
	}
}

// turnOf returns the turn that an input has just become.
func turnOf(input *snapshot.Input, facts *snapshot.Facts) snapshot.Turn {
	for turn := range facts.Turns.All() {
		if turn.ID == input.Turn {
			return turn
		}
	}
	return snapshot.Turn{Blocks: input.Blocks}
}
