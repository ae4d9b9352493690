package snapshot

import (
	"iter"
	"time"
)

// StepKind says what a step of a call does.
type StepKind string

// The kinds of step.
const (
	// StepWork runs a part of the tool's own code.
	StepWork StepKind = "work"

	// StepSleep waits for a time.
	StepSleep StepKind = "sleep"

	// StepApproval waits for a person.
	StepApproval StepKind = "approval"

	// StepOutside runs code that hands a token out, and waits for its completion.
	StepOutside StepKind = "outside"

	// StepAgent gives a task to a sub-agent.
	StepAgent StepKind = "agent"
)

// A CallStep is the record of one named step in a tool's call.
type CallStep struct {
	// Call says how the step stands. Its ID is that of the tool's call and the step's
	// name, such as "c1:charge", and its Index is -1. It has the name of the tool, or
	// of the sub-agent.
	Call Call `json:"call,omitzero"`

	Kind StepKind `json:"kind,omitzero"`

	// Number is the step's place among the steps of its call, from 0.
	Number int `json:"number,omitzero"`

	// Position says where the step is in the tool's code; see signal.BeginStep.
	Position string `json:"position,omitzero"`

	// Idempotent says that the step may be run again after a crash.
	Idempotent bool `json:"idempotent,omitzero"`

	// Wait is how long the step waits for a completion.
	Wait time.Duration `json:"wait,omitzero"`

	// Tokens holds the hashes of the tokens that can complete the step.
	Tokens List[string] `json:"tokens,omitzero"`

	// Output is the form of reply that is asked of a sub-agent. If it has a schema, a
	// completion or an answer must be JSON.
	Output Output `json:"output,omitzero"`

	// During is Step's own note: the ticket under which the tool's call was running when
	// the step's wait ended.
	During Ticket `json:"during,omitzero"`
}

// Steps iterates over the steps of the unfinished calls. Those of one call come
// together, in the order they began.
func (s Snapshot) Steps() iter.Seq[CallStep] { return values(s.read().later.steps) }

// Step finds a step among [Snapshot.Steps] by its id.
func (s Snapshot) Step(id string) (CallStep, bool) {
	for _, step := range s.read().later.steps {
		if step.Call.ID == id {
			return *step, true
		}
	}
	return CallStep{}, false
}
