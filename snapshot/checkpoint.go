package snapshot

import "slices"

// Trigger says why a checkpoint was made.
type Trigger string

// The triggers.
const (
	TriggerThreshold Trigger = "threshold" // the estimate came near the window
	TriggerOverflow  Trigger = "overflow"  // the provider said that the context was too long
	TriggerRequest   Trigger = "request"   // the host asked
	TriggerRefused   Trigger = "refused"   // the provider refused a block
	TriggerStart     Trigger = "start"     // the session began with notes
	TriggerTools     Trigger = "tools"     // deferred tools were loaded or dropped
)

// A Checkpoint says how the model's context differs from the transcript, which
// is never rewritten. Each one is complete: it does not build on Previous.
type Checkpoint struct {
	ID       string  `json:"id,omitzero"`
	Previous string  `json:"previous,omitzero"`
	Reason   Trigger `json:"reason,omitzero"`
	Run      string  `json:"run,omitzero"`
	At       Time    `json:"at,omitzero"`

	// Summary stands for the turns through Boundary.
	Summary       string `json:"summary,omitzero"`
	SummaryFormat int    `json:"summary_format,omitzero"`
	Model         string `json:"model,omitzero"` // that wrote it
	Boundary      string `json:"boundary,omitzero"`
	BoundaryDepth int    `json:"boundary_depth,omitzero"`

	// Prompt holds the blocks of those inputs, up to Boundary, whose run was under way when
	// the summary was written. The model reads them unchanged after the summary.
	Prompt List[Block] `json:"prompt,omitzero"`

	Head      string `json:"head,omitzero"` // the newest turn at the time
	HeadDepth int    `json:"head_depth,omitzero"`

	// Stubs stand in for the turns with the same ids, and the last for a turn counts.
	// One with no blocks leaves its turn out, or the summary if it has Boundary's id.
	Stubs List[Turn] `json:"stubs,omitzero"`

	Stripped int    `json:"stripped,omitzero"` // depth through which reasoning and provider data are left out
	Notes    string `json:"notes,omitzero"`    // added to the system prompt

	// Loaded holds the deferred tools that are offered beside the config's tools.
	Loaded Loaded `json:"loaded,omitzero" codec:"blob"`

	TokensBefore int64 `json:"tokens_before,omitzero"`
	TokensAfter  int64 `json:"tokens_after,omitzero"`
}

// summaryPreface introduces a summary of format 1 to the model.
const summaryPreface = "The conversation so far was too long to keep. This is a summary of it:\n\n"

// promptPreface comes between a summary and its checkpoint's Prompt.
const promptPreface = "\n\nThe user's latest request in it, word for word:\n\n"

// context returns what the model sees of turns under this checkpoint.
func (c *Checkpoint) context(turns History) History {
	stubs := make(map[string]List[Block], c.Stubs.Len())
	for stub := range c.Stubs.All() {
		stubs[stub.ID] = stub.Blocks
	}
	var context History
	if _, leftOut := stubs[c.Boundary]; c.Summary != "" && !leftOut {
		text := summaryPreface + c.Summary
		if c.Prompt.Len() > 0 {
			text += promptPreface
		}
		context = context.Append(Turn{
			ID: c.ID, Depth: c.BoundaryDepth, At: c.At, Role: RoleUser, Status: TurnSummary,
			Blocks: ListOf(Text(text)).Append(c.Prompt.values()...),
		})
	}
	for turn := range turns.From(turns.through(c.BoundaryDepth).Len()) {
		if blocks, ok := stubs[turn.ID]; ok {
			turn.Blocks = blocks
		}
		if turn.Depth <= c.Stripped {
			turn.Blocks = strip(turn.Blocks)
		}
		if turn.Status != TurnSummary && turn.Blocks.Len() > 0 {
			context = context.Append(turn)
		}
	}
	return context
}

// strip keeps only the blocks that any provider can read.
func strip(list List[Block]) List[Block] {
	blocks := slices.DeleteFunc(list.Slice(), func(b Block) bool {
		return b.Type == BlockReasoning || b.Type == BlockOpaque || b.Type == BlockSource || b.Type == BlockText && blank(b.Text)
	})
	for i := range blocks {
		blocks[i].Provider = ProviderData{}
	}
	return own(blocks)
}
