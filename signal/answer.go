package signal

import "github.com/pawl/pawl/snapshot"

// Emission is one piece of the reply to an effect.InvokeModel.
type Emission struct {
	Ticket snapshot.Ticket `json:"ticket,omitzero"`
	Delta  snapshot.Delta  `json:"delta,omitzero"`
}

// StreamEnd says that the reply to an effect.InvokeModel is complete.
type StreamEnd struct {
	At         snapshot.Time       `json:"at,omitzero"`
	Ticket     snapshot.Ticket     `json:"ticket,omitzero"`
	Completion snapshot.Completion `json:"completion,omitzero"`

	// Review says what the host made of the reply. The zero Review accepts it.
	Review Review `json:"review,omitzero"`
}

// A Review accepts, rewrites or discards a complete reply. The zero Review accepts it.
//
// A host that must show and store nothing of a reply before its review withholds the
// reply's Emissions. It then sends only those of the reply that the review lets stand,
// if there is one; see fsm.ApplyReview.
type Review struct {
	// Problem, if set, discards the reply, and the run faults as [snapshot.Refused].
	Problem string `json:"problem,omitzero"`

	// Feedback, if set, discards the reply. The model is told this text and asked again.
	Feedback string `json:"feedback,omitzero"`

	// Rewritten says that the reply is not as the model wrote it.
	Rewritten bool `json:"rewritten,omitzero"`

	// Blocks, if there are any, replace those that were emitted. It is a pointer so that
	// a StreamEnd is comparable, and what it points to must never change.
	Blocks *snapshot.List[snapshot.Block] `json:"blocks,omitzero"`
}

// Replacement returns the blocks that replace those which were emitted, if there are any.
func (r Review) Replacement() snapshot.List[snapshot.Block] {
	if r.Blocks == nil {
		return snapshot.List[snapshot.Block]{}
	}
	return *r.Blocks
}

// Fault says that an effect.InvokeModel or effect.Compact failed.
type Fault struct {
	At      snapshot.Time    `json:"at,omitzero"`
	Ticket  snapshot.Ticket  `json:"ticket,omitzero"`
	Failure snapshot.Failure `json:"failure,omitzero"`
	Usage   snapshot.Usage   `json:"usage,omitzero"`
}

// ToolStarted says that the call of an effect.RunTool is about to run. It is
// accepted if the call is running afterwards.
type ToolStarted struct {
	At     snapshot.Time   `json:"at,omitzero"`
	Ticket snapshot.Ticket `json:"ticket,omitzero"`
}

// ToolProgress says how a call is going. It is published, and changes nothing.
type ToolProgress struct {
	Ticket snapshot.Ticket `json:"ticket,omitzero"`
	Text   string          `json:"text,omitzero"`
}

// ToolSettled says what came of an effect.RunTool.
type ToolSettled struct {
	At     snapshot.Time   `json:"at,omitzero"`
	Ticket snapshot.Ticket `json:"ticket,omitzero"`
	Result snapshot.Result `json:"result,omitzero"`

	Cut bool `json:"cut,omitzero"` // the tool timed out or panicked

	// Waiting says that the call is to be run again once one of its steps has ended.
	Waiting bool `json:"waiting,omitzero"`

	Question string `json:"question,omitzero"` // the tool asks the user this

	// Resume goes with a question, and becomes the call's [snapshot.Hold.Resume].
	Resume string `json:"resume,omitzero"`

	Child snapshot.Child `json:"child,omitzero"` // the tool is a sub-agent

	// Load has the tools that a search found, the best first; see snapshot.Deferred.
	Load snapshot.List[snapshot.Tool] `json:"load,omitzero"`

	// Whole is the result's text before the host capped it, if the effect had
	// WholeBytes. A host need not cap it, but this way a journal stores it once.
	Whole string `json:"whole,omitzero" codec:"blob"`
}

// ChildProgress says which session a running call has as its sub-agent, and what
// that has used so far. The usage counts towards the run's limits at once. A host
// that can crash sends the first before it makes the session, so that an abort
// can always find it.
type ChildProgress struct {
	At      snapshot.Time   `json:"at,omitzero"`
	Ticket  snapshot.Ticket `json:"ticket,omitzero"`
	Session string          `json:"session,omitzero"`
	Usage   snapshot.Usage  `json:"usage,omitzero"`
}

// ChildEnded says that one of [snapshot.Snapshot.ChildrenToAbort] has no run
// under way any more.
type ChildEnded struct {
	At      snapshot.Time `json:"at,omitzero"`
	Session string        `json:"session,omitzero"`
}

// Compacted answers an effect.Compact.
type Compacted struct {
	At      snapshot.Time   `json:"at,omitzero"`
	Ticket  snapshot.Ticket `json:"ticket,omitzero"`
	Summary string          `json:"summary,omitzero"`
	Usage   snapshot.Usage  `json:"usage,omitzero"`
	Notes   string          `json:"notes,omitzero"` // replace the session's notes; see Submit
}

// Checked answers an effect.Check. With only its ticket it lets the run go on.
type Checked struct {
	At     snapshot.Time   `json:"at,omitzero"`
	Ticket snapshot.Ticket `json:"ticket,omitzero"`

	Verdicts snapshot.List[Verdict] `json:"verdicts,omitzero"` // on calls; one with none is allowed
	Stop     string                 `json:"stop,omitzero"`     // the name of the policy that stops the run
	Problem  string                 `json:"problem,omitzero"`  // what is wrong with the output; or why a model call or a transfer is refused

	// Until makes the run wait until then, and ask again. Like Context and Plan, it answers
	// a check before a model call, as Stop and Problem also may.
	Until snapshot.Time `json:"until,omitzero"`

	// Context is added to the end of this request, and stays out of the transcript.
	Context string `json:"context,omitzero"`

	// Plan says how this model call differs from the run's config.
	Plan snapshot.Plan `json:"plan,omitzero"`

	// Config answers a check for the agent that a run has moved to.
	Config snapshot.Config `json:"config,omitzero" codec:"blob"`

	// Withheld names the calls that a loosened mode must not let run, because the
	// principal who loosened it may not decide them. They wait for approval.
	Withheld snapshot.List[string] `json:"withheld,omitzero"`
}

// Action is what a check does with a call.
type Action string

// The actions. The zero value is ActionAllow; any unknown one denies.
const (
	ActionAllow Action = "allow" // the mode may still hold it
	ActionDeny  Action = "deny"
	ActionHold  Action = "hold" // in every mode
	ActionFail  Action = "fail" // its arguments are invalid, or the check itself failed
)

// A Verdict is the host's word on one call.
type Verdict struct {
	Call   string `json:"call,omitzero"`
	Action Action `json:"action,omitzero"`
	Reason string `json:"reason,omitzero"` // for the model, or for the person who decides
	Input  string `json:"input,omitzero"`  // if set, the JSON arguments to run instead

	// Detach makes the call a detached one, whether it is held or runs at once.
	Detach bool `json:"detach,omitzero"`
}
