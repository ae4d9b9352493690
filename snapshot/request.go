package snapshot

import (
	"strconv"
	"strings"
	"time"
)

// A Request is all that a model needs for one reply.
//
// Its turns begin with a user turn. None is empty, and each assistant turn
// with calls is followed by a tool turn that answers them in order. Two user
// turns, or two assistant turns, may be adjacent. The last turn is the
// assistant's only when a paused reply is continued. Context that the host added
// for this call is a last user turn, which has no ID and the status [TurnRuntime].
type Request struct {
	Session string     `json:"session,omitzero"`
	Model   Model      `json:"model,omitzero"`
	System  string     `json:"system,omitzero"`
	Tools   List[Tool] `json:"tools,omitzero"`
	Output  Output     `json:"output,omitzero"`
	Turns   History    `json:"turns,omitzero"`

	// Checkpoint is the id of the context checkpoint in force. Under one
	// checkpoint a turn's ID determines it and all turns before it, so a driver
	// can reuse their encoding. Turns made up for one request have no ID.
	Checkpoint string `json:"checkpoint,omitzero"`

	// Rebound is the depth through which turns were written under another
	// checkpoint, model, system prompt or set of tools. Signatures that a
	// provider binds to the whole prefix are no longer valid in those turns.
	Rebound int `json:"rebound,omitzero"`
}

// Finish says why a model ended its reply.
type Finish string

// The finish reasons.
const (
	FinishStop          Finish = "stop"
	FinishToolCalls     Finish = "tool_calls"
	FinishLength        Finish = "length"
	FinishContentFilter Finish = "content_filter"
	FinishPause         Finish = "pause" // the provider wants the reply sent back to continue it
	FinishOther         Finish = "other"
)

// A Completion is how a reply ended.
type Completion struct {
	Finish         Finish `json:"finish,omitzero"`
	ProviderFinish string `json:"provider_finish,omitzero"` // the provider's own word
	Usage          Usage  `json:"usage,omitzero"`

	// Context is the size of the request in tokens. A driver sets it only where
	// Usage.Input is not that size, as when the provider ran searches and added
	// up the input of each pass. If it is Estimated, Step keeps its own estimate.
	Context Figure `json:"context,omitzero"`
}

// FailureKind says what can be done about a failed model call.
type FailureKind string

// The kinds of failure. The zero value is FailurePermanent.
const (
	FailurePermanent FailureKind = "permanent" // the same request would fail again
	FailureTransient FailureKind = "transient" // worth another try
	FailureOverflow  FailureKind = "overflow"  // the context is too long
	FailureReasoning FailureKind = "reasoning" // earlier reasoning or its signature was refused
	FailureFile      FailureKind = "file"      // an image or another file was refused
	FailureContent   FailureKind = "content"   // a content filter refused the request
)

// A Failure is a failed model call, classified by its driver.
type Failure struct {
	Kind       FailureKind   `json:"kind,omitzero"`
	Message    string        `json:"message,omitzero"`
	Status     int           `json:"status,omitzero"` // of HTTP
	RequestID  string        `json:"request_id,omitzero"`
	RetryAfter time.Duration `json:"retry_after,omitzero"` // the provider's own delay
}

// Error returns the message, with the status and request id if there are any.
func (f Failure) Error() string {
	var details []string
	if f.Status != 0 {
		details = append(details, "HTTP "+strconv.Itoa(f.Status))
	}
	if f.RequestID != "" {
		details = append(details, "request "+f.RequestID)
	}
	if len(details) == 0 {
		return f.Message
	}
	return f.Message + " (" + strings.Join(details, ", ") + ")"
}
