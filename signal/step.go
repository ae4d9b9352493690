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
	At     snapshot.Time   `json:"at,omitzero"`
	Ticket snapshot.Ticket `json:"ticket,omitzero"` // of the call

	Name     string            `json:"name,omitzero"` // up to 64 letters, digits, "_" and "-"
	Kind     snapshot.StepKind `json:"kind,omitzero"`
	Position string            `json:"position,omitzero"` // the same each time that the code comes here, such as "3", or "3.1.2" for one within that

	Idempotent bool          `json:"idempotent,omitzero"`
	Wait       time.Duration `json:"wait,omitzero"`  // the length of a sleep, or the expiry of another wait
	Text       string        `json:"text,omitzero"`  // what an approver is asked, or a sub-agent's task
	Token      string        `json:"token,omitzero"` // the hash of the token that is about to be handed out

	Agent  string          `json:"agent,omitzero"`  // the name of the sub-agent's tool
	Output snapshot.Output `json:"output,omitzero"` // see snapshot.CallStep
}

// EndStep says what came of the code of a running step. For a step that hands a token
// out, success means that the wait begins.
type EndStep struct {
	At     snapshot.Time   `json:"at,omitzero"`
	Ticket snapshot.Ticket `json:"ticket,omitzero"` // of the call
	Name   string          `json:"name,omitzero"`
	Result snapshot.Result `json:"result,omitzero"`
}

// Complete ends a step that waits for the outside, or that has handed its token out and
// is about to. Like a [Decide], it counts from At.
type Complete struct {
	At     snapshot.Time `json:"at,omitzero"`
	Step   string        `json:"step,omitzero"`  // its id, such as "c1:payment"
	Token  string        `json:"token,omitzero"` // the hash; a token itself is never stored
	Text   string        `json:"text,omitzero"`
	Failed bool          `json:"failed,omitzero"` // Text is an error's
}
