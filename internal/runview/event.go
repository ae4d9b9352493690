package runview

import (
	"github.com/pawl/pawl/internal/view"
	"github.com/pawl/pawl/snapshot"
)

// An Event is one of the types in this file.
type Event interface{ event() }

// Input is a user's turn, or one of the runtime's that tells no outcome.
type Input struct{ Turn view.Turn }

// Outcome is the late outcome of a detached call, whose Result was only a receipt.
type Outcome struct {
	Call, Name string
	Outcome    snapshot.Outcome
	Text       string // as the model reads it
}

// Delta is a piece of a reply's text or reasoning.
type Delta struct {
	Type snapshot.BlockType
	Text string
}

// Discard takes back the deltas since the last Reply.
type Discard struct{}

// Reply says that the deltas so far are a whole turn. It comes after the turn's Calls.
type Reply struct{ Turn view.Turn }

// Call is a call that the model has made.
type Call struct {
	ID, Name string
	view.Arguments
}

// Started says that a call is running. A quick one may go straight to its Result.
type Started struct{ Call string }

// Progress is the latest word from a running call.
type Progress struct{ Call, Text string }

// Ask says that a call waits for a person, or for the client to run it. What is decided is
// Pending: the call itself, with the arguments that will run, or one of its steps or of its
// sub-agent's calls. Those take turns, so a call has one Ask open at a time.
type Ask struct {
	Call     string
	Pending  view.Call
	Detached bool // the run does not wait for it
}

// Result is a call's result. It comes once.
type Result struct {
	Call    Call   // as the model made it; only the ID if the client had the call already
	Asked   string // the id of its last Ask's Pending, if it had one
	Outcome snapshot.Outcome
	Text    string
}

// Held says that the run can get no further until an Ask is answered.
type Held struct{}

// End says that the run is over.
type End struct{ Run view.Run }

// Gone says that the run has no End to show here. In a view of all runs, it also says that
// what was shown so far is void, if it is for a revision.
type Gone struct{ Why Why }

// Why says why a run is [Gone].
type Why string

// The reasons.
const (
	Revised   Why = "revised"
	Withdrawn Why = "withdrawn"
	Stranded  Why = "stranded" // nobody is driving it, and this process cannot
)

func (Input) event()    {}
func (Outcome) event()  {}
func (Delta) event()    {}
func (Discard) event()  {}
func (Reply) event()    {}
func (Call) event()     {}
func (Started) event()  {}
func (Progress) event() {}
func (Ask) event()      {}
func (Result) event()   {}
func (Held) event()     {}
func (End) event()      {}
func (Gone) event()     {}
