package timeline

import (
	"cmp"

	"github.com/pawl/pawl/snapshot"
)

// A call is the entry of a tool call or of one of its steps.
type call struct {
	*entry
	written  string // the arguments as the model wrote them
	input    string // the arguments in its latest record
	original string // those that a hook has rewritten
}

func (b *Builder) trackCalls(facts *snapshot.Facts) {
	written, detached := map[string]string{}, map[string]bool{}
	for turn := range facts.Turns.All() {
		for part := range turn.Blocks.All() {
			if part.Type == snapshot.BlockToolCall {
				written[part.ID] = part.Text
			}
		}
	}
	for x := range facts.Detached.All() {
		detached[x.Call.ID] = true
	}
	for record := range facts.Calls.All() {
		c := b.callOf(kindTool, &record, record.Name)
		c.written, c.Detached = cmp.Or(c.written, written[record.ID]), c.Detached || detached[record.ID]
		if !c.Detached { // or else this record has only its receipt
			b.update(c, &record, "Arguments")
		}
	}
	for x := range facts.Detached.All() {
		c := b.callOf(kindTool, &x.Call, x.Call.Name)
		b.update(c, &x.Call, "Arguments")
		c.Detached, c.Usage = true, usageOf(x.Usage)
		b.field(c.entry, "Its outcome", joined(string(x.Delivery), x.Outcome))
	}
	for step := range facts.Steps.All() {
		c := b.callOf(kindStep, &step.Call, step.Call.ID[min(len(step.Call.RootID())+1, len(step.Call.ID)):])
		b.update(c, &step.Call, "Task")
		b.field(c.entry, "Kind of step", joined(string(step.Kind), step.Call.Name))
	}
	for late := range facts.Late.All() {
		if c := b.calls[late.Call]; c != nil {
			b.field(c.entry, "Result that came too late", joined(string(late.Result.Outcome), late.Result.Text))
		}
	}
}

func (b *Builder) callOf(kind string, record *snapshot.Call, title string) *call {
	c := b.calls[record.ID]
	if c == nil {
		c = &call{entry: b.begin(kind, record.Run, title)}
		b.calls[record.ID], c.Call = c, b.text(record.ID)
	}
	return c
}

// update makes an entry say what its call's latest record does.
func (b *Builder) update(c *call, record *snapshot.Call, inputLabel string) {
	c.input, c.Session, c.Fields = record.Input, b.text(record.Child.Session), nil
	b.field(c.entry, inputLabel, cmp.Or(record.Input, c.written))
	b.field(c.entry, "Before the approver's edit", record.Proposed)
	b.field(c.entry, "Before a hook rewrote them", c.original)
	b.hold(c.entry, &record.Hold)
	for held := range record.Child.Held.All() {
		b.field(c.entry, joined("The sub-agent waits for "+held.ID, held.Name, string(held.Hold.Kind)), cmp.Or(held.Input, held.Hold.Prompt))
	}
	for usage := range record.Child.Usage.All() {
		c.Usage = usageOf(usage)
	}

	if record.Stage != snapshot.StageDone {
		c.Status = b.text(string(record.Stage))
		if n := len(c.Stages); n == 0 || c.Stages[n-1].Stage != record.Stage {
			c.Stages = append(c.Stages, stage{record.Stage, b.now()})
		}
		return
	}
	outcome, result, label := cmp.Or(record.Result.Outcome, snapshot.OutcomeSuccess), stopped, "Result"
	switch outcome {
	case snapshot.OutcomeSuccess:
		result = succeeded
	case snapshot.OutcomeError, snapshot.OutcomeUnknown:
		result, label = failed, "Error"
	default:
	}
	b.end(c.entry, result, string(outcome))
	b.field(c.entry, label, record.Result.Text)
	b.blocks(c.entry, "", record.Result.Files.Slice())
}

func (b *Builder) hold(e *entry, hold *snapshot.Hold) {
	if hold.Kind == "" || hold.Kind == snapshot.HoldChild {
		return
	}
	state := string(hold.State)
	switch {
	case hold.DecidedBy != "":
		state += " by " + hold.DecidedBy
	case hold.State == snapshot.HoldPending && hold.ExpiresAt > 0:
		state += " until " + when(hold.ExpiresAt)
	case hold.Kind == snapshot.HoldSleep && hold.State == snapshot.HoldExpired:
		state = "over"
	}
	b.field(e, "Held", joined(string(hold.Kind), state))
	b.field(e, "Asked", hold.Prompt)
	b.field(e, "Answered", hold.Text)
}
