package effect

import "github.com/pawl/pawl/snapshot"

// An Event is an effect that asks to be published to subscribers. It needs no
// answer.
type Event interface {
	Effect
	event()
}

// Changed carries the snapshot after a step. It comes before that step's other
// events. Of a reply's deltas, only the first brings one.
type Changed struct {
	Snapshot snapshot.Snapshot `json:"snapshot,omitzero"`
}

// TextDelta is a piece of the reply's text.
type TextDelta struct {
	Run    string          `json:"run,omitzero"`
	Ticket snapshot.Ticket `json:"ticket,omitzero"` // tells one reply from the next
	Index  int             `json:"index,omitzero"`  // of the block in the reply
	Offset int             `json:"offset,omitzero"` // of the reply after this delta; see [snapshot.Reply.Offset]
	Text   string          `json:"text,omitzero"`
}

// ReasoningDelta is a piece of the model's reasoning.
type ReasoningDelta TextDelta

// ArgumentDelta is a piece of a call's arguments.
type ArgumentDelta TextDelta

// ReplyDiscarded says that a model call came to nothing, and that any deltas
// with its ticket should be forgotten.
type ReplyDiscarded struct {
	Run     string           `json:"run,omitzero"`
	Ticket  snapshot.Ticket  `json:"ticket,omitzero"`
	Failure snapshot.Failure `json:"failure,omitzero"`
}

// ToolStarted says that a call is running.
type ToolStarted struct {
	Call snapshot.Call `json:"call,omitzero"`
}

// ToolProgress says how a running call is going.
type ToolProgress struct {
	Run  string `json:"run,omitzero"`
	Call string `json:"call,omitzero"`
	Text string `json:"text,omitzero"`
}

// ToolFinished says that a call has its result, whether or not it ran.
type ToolFinished struct {
	Call snapshot.Call `json:"call,omitzero"`
}

// CallChanged says that a detached call or a step has begun, changed or ended. Neither
// has a [ToolStarted] or a [ToolFinished] of its own.
type CallChanged struct {
	Call snapshot.Call `json:"call,omitzero"`
}

// Held says that a call waits for a person. If the call is detached, its run does not.
type Held struct {
	Call snapshot.Call `json:"call,omitzero"`
}

// Compacted says that the context has a new checkpoint.
type Compacted struct {
	Checkpoint snapshot.Checkpoint `json:"checkpoint,omitzero"`
}

// Settled says that a run is over.
type Settled struct {
	Run   snapshot.Run  `json:"run,omitzero"`
	Reply snapshot.Turn `json:"reply,omitzero"` // its last, if it has one
}

// Faulted says that a run is over, with an error.
type Faulted Settled

// InputEnded says that an input was absorbed or withdrawn, so it will never be
// a run of its own.
type InputEnded struct {
	Run   string              `json:"run,omitzero"`
	State snapshot.InputState `json:"state,omitzero"`
	Into  string              `json:"into,omitzero"` // the run that absorbed it
}

// Lagged tells a reader who fell far behind that events were dropped. Endings
// never are. It comes from the ledger, not from Step.
type Lagged struct {
	Dropped int `json:"dropped,omitzero"`
}

// Stopped says that this process has stopped driving the session, because the
// store failed or the agent was closed. The run is not over, and can be
// resumed. It comes from the driver, not from Step.
type Stopped struct {
	Message string `json:"message,omitzero"`
}

func (Changed) effect()        {}
func (TextDelta) effect()      {}
func (ReasoningDelta) effect() {}
func (ArgumentDelta) effect()  {}
func (ReplyDiscarded) effect() {}
func (ToolStarted) effect()    {}
func (ToolProgress) effect()   {}
func (ToolFinished) effect()   {}
func (CallChanged) effect()    {}
func (Held) effect()           {}
func (Compacted) effect()      {}
func (Settled) effect()        {}
func (Faulted) effect()        {}
func (InputEnded) effect()     {}
func (Lagged) effect()         {}
func (Stopped) effect()        {}

func (Changed) event()        {}
func (TextDelta) event()      {}
func (ReasoningDelta) event() {}
func (ArgumentDelta) event()  {}
func (ReplyDiscarded) event() {}
func (ToolStarted) event()    {}
func (ToolProgress) event()   {}
func (ToolFinished) event()   {}
func (CallChanged) event()    {}
func (Held) event()           {}
func (Compacted) event()      {}
func (Settled) event()        {}
func (Faulted) event()        {}
func (InputEnded) event()     {}
func (Lagged) event()         {}
func (Stopped) event()        {}
