package snapshot

// Role says who a turn is from.
type Role string

// The roles. A tool turn holds one result for each call of the assistant turn
// before it, in the same order.
const (
	RoleUser      Role = "user"
	RoleAssistant Role = "assistant"
	RoleTool      Role = "tool"
)

// TurnStatus marks a turn that is not an ordinary, complete one.
type TurnStatus string

// The marks that a turn can have.
const (
	TurnInterrupted TurnStatus = "interrupted" // a partial reply, kept in the context
	TurnSuperseded  TurnStatus = "superseded"  // a partial reply, on record but out of the context
	TurnEmpty       TurnStatus = "empty"       // a reply that said nothing, such as only reasoning; also out of the context
	TurnRefused     TurnStatus = "refused"     // a reply that a content filter ended, less its calls; also out of the context
	TurnSummary     TurnStatus = "summary"     // a checkpoint's summary, in the context but not the transcript
	TurnRuntime     TurnStatus = "runtime"     // a user turn that no person said: it is from Pawl or its host
)

// A Turn is one message, and a node of the session's tree of turns.
type Turn struct {
	ID     string `json:"id,omitzero"`     // see [Turn.Hash]
	Parent string `json:"parent,omitzero"` // empty for the first turn
	Depth  int    `json:"depth,omitzero"`  // position on its branch, from 1
	At     Time   `json:"at,omitzero"`

	Role     Role        `json:"role,omitzero"`
	Blocks   List[Block] `json:"blocks,omitzero"`
	Status   TurnStatus  `json:"status,omitzero"`
	Run      string      `json:"run,omitzero"`
	Model    string      `json:"model,omitzero"` // name of the model that wrote an assistant turn
	Metadata Metadata    `json:"metadata,omitzero"`
}

// Text returns the turn's text blocks, joined.
func (t Turn) Text() string { return textOf(t.Blocks.values()) }

// Tokens estimates what the turn costs in a request.
func (t Turn) Tokens() int64 { return costOf(t.Blocks.values()).tokens }
