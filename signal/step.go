package signal

import (
	"time"

	"github.com/pawl/pawl/snapshot"
)

// BeginStep says that a running call has come to a named step. If the step is new, or
// is to be run again, it begins. Otherwise nothing changes, and its record says how it
// stands. The tool runs a step's code only if that record is running and persisted.
//
// It is rejected as a conflict if the record has another kind or position for the name,
// or another name at the position: the tool's code has changed under the call.
type BeginStep struct {
	At snapshot.Time `json:"at,omitzero"`

	// Ticket is the ticket of the running call.
	Ticket snapshot.Ticket `json:"ticket,omitzero"`

	// Name has up to 64 letters, digits, "_" and "-".
	Name string `json:"name,omitzero"`

	Kind snapshot.StepKind `json:"kind,omitzero"`

	// Position must be the same each time that the tool's code comes to this step. It is a
	// number such as "3", or a path such as "3.1.2" for a step within that one.
	Position string `json:"position,omitzero"`

	Idempotent bool `json:"idempotent,omitzero"`

	// Wait is the length of a sleep, or the time after which any other wait expires.
	Wait time.Duration `json:"wait,omitzero"`

	// Text is the question for an approver, or the task for a sub-agent.
	Text string `json:"text,omitzero"`

	// Token is the hash of the token that is about to be handed out.
	Token string `json:"token,omitzero"`

	// Agent is the name of the sub-agent's tool.
	Agent string `json:"agent,omitzero"`

	// Output becomes the step's [snapshot.CallStep.Output].
	Output snapshot.Output `json:"output,omitzero"`
}

// EndStep says what came of the code of a running step. For a step that hands a token
// out, success means that the wait begins.
type EndStep struct {
	At snapshot.Time `json:"at,omitzero"`

	// Ticket is the ticket of the running call.
	Ticket snapshot.Ticket `json:"ticket,omitzero"`

	Name   string          `json:"name,omitzero"`
	Result snapshot.Result `json:"result,omitzero"`
}

// Complete ends a step that waits for the outside, or that has handed its token out and
// is about to wait. As with a [Decide], At says whether it came in time.
type Complete struct {
	At snapshot.Time `json:"at,omitzero"`

	// Step is the step's id, such as "c1:payment".
	Step string `json:"step,omitzero"`

	// Token is the hash of the token, since a token itself is never stored.
	Token string `json:"token,omitzero"`

	Text string `json:"text,omitzero"`

	// Failed says that Text is an error's message, and not a result.
	Failed bool `json:"failed,omitzero"`
}
