package view

import (
	"cmp"
	"iter"
	"time"

	"github.com/pawl/pawl/snapshot"
)

// A Call is a tool's call, or a step of one. The fields from Kind on are set while it
// waits for a person, a time or the outside.
type Call struct {
	ID   string `json:"id"`
	Name string `json:"name"`
	Arguments
	Proposed *Arguments        `json:"proposed,omitzero"` // what the approver was shown, if they edited it
	Stage    snapshot.Stage    `json:"stage"`
	Outcome  snapshot.Outcome  `json:"outcome,omitzero"`
	Result   string            `json:"-"` // too long to repeat with each state
	Detached bool              `json:"detached,omitzero"`
	Step     snapshot.StepKind `json:"step,omitzero"` // only among a call's Steps
	Steps    []Call            `json:"steps,omitzero"`

	// These are set only in a list of many sessions' calls.
	Session   string             `json:"session,omitzero"`
	Run       string             `json:"run,omitzero"`
	Agent     string             `json:"agent,omitzero"`
	Blocked   string             `json:"blocked,omitzero"`    // why it would not run if it were approved
	State     snapshot.HoldState `json:"state,omitzero"`      // of an approval
	DecidedBy string             `json:"decided_by,omitzero"` // likewise
	Decided   time.Time          `json:"decided,omitzero"`
	Asked     time.Time          `json:"asked,omitzero"`
	Reason    string             `json:"reason,omitzero"` // that was given with the decision

	Kind    snapshot.HoldKind `json:"kind,omitzero"`
	Prompt  string            `json:"prompt,omitzero"`
	AskedBy string            `json:"asked_by,omitzero"`
	Expires time.Time         `json:"expires,omitzero"`
}

// CallOf returns the view of a call.
func CallOf(c snapshot.Call) Call {
	v := Call{ID: c.ID, Name: c.Name, Arguments: ArgumentsOf(c.Input), Stage: c.Stage, Detached: c.Detached}
	if c.Proposed != "" {
		v.Proposed = new(ArgumentsOf(c.Proposed))
	}
	if c.Stage == snapshot.StageDone {
		v.Outcome, v.Result = cmp.Or(c.Result.Outcome, snapshot.OutcomeSuccess), c.Result.Text
	}
	if c.Hold.State == snapshot.HoldPending {
		v.Kind, v.Prompt, v.AskedBy, v.Expires = c.Hold.Kind, c.Hold.Prompt, c.Hold.AskedBy, timeOf(c.Hold.ExpiresAt)
	}
	return v
}

// ApprovalOf is [CallOf] with the call's approval, even if that has ended.
func ApprovalOf(c snapshot.Call) Call {
	v, h := CallOf(c), &c.Hold
	v.Kind, v.Prompt, v.AskedBy, v.Expires = h.Kind, h.Prompt, h.AskedBy, timeOf(h.ExpiresAt)
	v.State, v.DecidedBy, v.Decided = h.State, h.DecidedBy, timeOf(h.DecidedAt)
	return v
}

// Listed adds to the view of a call what a server's lists tell of its hold.
func (c Call) Listed(h snapshot.Hold) Call {
	if c.Asked = timeOf(h.AskedAt); c.State != "" {
		c.Reason = h.Text
	}
	return c
}

// WithSteps is [CallOf] with those of the steps that are the call's. A step's result
// is the tool's own business, and is left out.
func WithSteps(c snapshot.Call, steps iter.Seq[snapshot.CallStep]) Call {
	v := CallOf(c)
	for step := range steps {
		if step.Call.RootID() == c.ID {
			shown := CallOf(step.Call)
			shown.Step = step.Kind
			v.Steps = append(v.Steps, shown)
		}
	}
	return v
}

// CallsOf returns the views of some calls. It is never nil.
func CallsOf(calls iter.Seq[snapshot.Call]) []Call {
	views := []Call{}
	for call := range calls {
		views = append(views, CallOf(call))
	}
	return views
}

// RoundOf returns the calls of the round in progress. One that was detached shows its receipt.
func RoundOf(s snapshot.Snapshot) (views []Call) {
	for call := range s.Calls() {
		if call.Detached {
			views = append(views, CallOf(call))
		} else {
			views = append(views, WithSteps(call, s.Steps()))
		}
	}
	return views
}

// Later is the work that a session has apart from its run and its queue.
type Later struct {
	Detached  []Call      `json:"detached,omitzero"` // until the model has been told their outcomes
	Scheduled []Scheduled `json:"scheduled,omitzero"`
}

// Scheduled is an input whose time has not come.
type Scheduled struct {
	Run       string    `json:"run"`
	NotBefore time.Time `json:"not_before"`
}

// LaterOf returns that work.
func LaterOf(s snapshot.Snapshot) (v Later) {
	for x := range s.Detached() {
		if x.Delivery == "" {
			v.Detached = append(v.Detached, WithSteps(x.Call, s.Steps()))
		}
	}
	for input := range s.Scheduled() {
		v.Scheduled = append(v.Scheduled, Scheduled{input.Run, timeOf(input.NotBefore)})
	}
	return v
}
