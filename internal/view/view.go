// Package view holds the JSON that the server and the command line show to
// other programs. It leaves out configs and provider data, and its keys never
// change.
package view

import (
	"encoding/json"
	"iter"
	"strings"
	"time"

	"github.com/pawl/pawl/snapshot"
)

// Outcome is how a run stands.
type Outcome struct {
	Phase  snapshot.Phase  `json:"phase"`
	Reason snapshot.Reason `json:"reason"`
	Detail string          `json:"detail,omitzero"`
	Error  *Error          `json:"error"`
	Usage  snapshot.Usage  `json:"usage"`
}

// An Error says why a run faulted.
type Error struct {
	Kind    snapshot.ErrorKind `json:"kind"`
	Message string             `json:"message"`
}

func outcomeOf(r snapshot.Run) Outcome {
	o := Outcome{Phase: r.Phase, Reason: r.Reason, Detail: r.Detail, Usage: r.Usage}
	if r.Phase == snapshot.Faulted {
		o.Error = &Error{r.Error.Kind, r.Error.Message}
	}
	return o
}

// A Run is the record of one run.
type Run struct {
	ID     string `json:"id"`
	Number int    `json:"number"`
	Outcome
	Steps       int       `json:"steps"`
	Started     time.Time `json:"started,omitzero"`
	Ended       time.Time `json:"ended,omitzero"`
	Invalidated time.Time `json:"invalidated,omitzero"`
}

// RunOf returns the view of a run.
func RunOf(r snapshot.Run) Run {
	return Run{r.ID, r.Number, outcomeOf(r), r.Steps, timeOf(r.Started), timeOf(r.Ended), timeOf(r.Invalidated)}
}

// A Summary is a session and the outcome of its current or latest run.
type Summary struct {
	Session string `json:"session"`
	Version int64  `json:"version"`
	Depth   int    `json:"depth"`
	Run     string `json:"run,omitzero"`
	Outcome
	Parent   string            `json:"parent,omitzero"`
	Metadata snapshot.Metadata `json:"metadata,omitzero"`
	Created  time.Time         `json:"created,omitzero"`
}

// SummaryOf returns the view of a session in a list.
func SummaryOf(s snapshot.Session, latest snapshot.Run) Summary {
	return Summary{s.ID, s.Version, s.Depth, s.Run, outcomeOf(latest), s.Parent.Session, s.Metadata, timeOf(s.Created)}
}

// A Session is all that is shown of a session but its turns.
type Session struct {
	Summary
	Pending []Call   `json:"pending"`          // what a person can decide now
	Calls   []Call   `json:"calls,omitzero"`   // the round in progress
	Waiting []string `json:"waiting,omitzero"` // the runs that have yet to start
	Held    bool     `json:"held"`             // the run can only wait for a person
}

// SessionOf returns the view of a snapshot.
func SessionOf(s snapshot.Snapshot) Session {
	v := Session{Summary: SummaryOf(s.Session(), s.Run()), Pending: callsOf([]Call{}, s.Pending()), Calls: callsOf(nil, s.Calls()), Held: s.Held()}
	for input := range s.Waiting() {
		v.Waiting = append(v.Waiting, input.Run)
	}
	return v
}

// A Call is a tool call under way. Kind, Prompt and Expires are set while it
// waits for a person.
type Call struct {
	ID      string            `json:"id"`
	Name    string            `json:"name"`
	Input   json.RawMessage   `json:"input"`
	Stage   snapshot.Stage    `json:"stage"`
	Outcome snapshot.Outcome  `json:"outcome,omitzero"`
	Result  string            `json:"-"` // too long to repeat with each state
	Kind    snapshot.HoldKind `json:"kind,omitzero"`
	Prompt  string            `json:"prompt,omitzero"`
	Expires time.Time         `json:"expires,omitzero"`
}

// CallOf returns the view of a call.
func CallOf(c snapshot.Call) Call {
	v := Call{ID: c.ID, Name: c.Name, Input: Input(c.Input), Stage: c.Stage}
	if c.Stage == snapshot.StageDone {
		v.Outcome, v.Result = outcome(c.Result.Outcome), c.Result.Text
	}
	if c.Hold.State == snapshot.HoldPending {
		v.Kind, v.Prompt, v.Expires = c.Hold.Kind, c.Hold.Prompt, timeOf(c.Hold.ExpiresAt)
	}
	return v
}

func callsOf(views []Call, calls iter.Seq[snapshot.Call]) []Call {
	for call := range calls {
		views = append(views, CallOf(call))
	}
	return views
}

// A Turn is one message of a transcript.
type Turn struct {
	ID       string              `json:"id"`
	Depth    int                 `json:"depth"`
	Role     snapshot.Role       `json:"role"`
	Blocks   []Block             `json:"blocks"`
	Status   snapshot.TurnStatus `json:"status,omitzero"`
	Run      string              `json:"run,omitzero"`
	Metadata snapshot.Metadata   `json:"metadata,omitzero"`
	At       time.Time           `json:"at,omitzero"`
}

// TurnOf returns the view of a turn, which has none of its opaque blocks.
func TurnOf(t snapshot.Turn) Turn {
	return Turn{t.ID, t.Depth, t.Role, blocksOf([]Block{}, t.Blocks), t.Status, t.Run, t.Metadata, timeOf(t.At)}
}

// A Block is one piece of a turn.
type Block struct {
	Type      snapshot.BlockType `json:"type"`
	ID        string             `json:"id,omitzero"`
	Name      string             `json:"name,omitzero"`
	Text      string             `json:"text,omitzero"`
	Input     json.RawMessage    `json:"input,omitzero"`
	RawInput  string             `json:"raw_input,omitzero"`
	Outcome   snapshot.Outcome   `json:"outcome,omitzero"`
	Files     []Block            `json:"files,omitzero"`
	MediaType string             `json:"media_type,omitzero"`
	Data      snapshot.Bytes     `json:"data,omitzero"`
	URL       string             `json:"url,omitzero"`
}

func blocksOf(views []Block, blocks snapshot.List[snapshot.Block]) []Block {
	for b := range blocks.All() {
		v := Block{Type: b.Type, ID: b.ID, Name: b.Name, Text: b.Text, Files: blocksOf(nil, b.Files), MediaType: b.MediaType, Data: b.Data, URL: b.URL}
		switch b.Type {
		case snapshot.BlockOpaque:
			continue
		case snapshot.BlockToolCall:
			v.Text, v.RawInput, v.Input = "", b.Text, Input(b.Text)
		case snapshot.BlockToolResult:
			v.Outcome = outcome(b.Outcome)
		}
		views = append(views, v)
	}
	return views
}

// Input returns a call's raw arguments as JSON: {} if there are none, and null
// if they are not JSON.
func Input(raw string) json.RawMessage {
	input := json.RawMessage(strings.ToValidUTF8(strings.TrimSpace(raw), "\uFFFD"))
	switch {
	case len(input) == 0:
		return json.RawMessage("{}")
	case json.Valid(input):
		return input
	default:
		return json.RawMessage("null")
	}
}

func outcome(o snapshot.Outcome) snapshot.Outcome {
	if o == "" {
		return snapshot.OutcomeSuccess
	}
	return o
}

// timeOf stays within the years that JSON can show.
func timeOf(t snapshot.Time) time.Time {
	const latest snapshot.Time = 253402300799_000000
	if t <= 0 {
		return time.Time{}
	}
	return min(t, latest).Time()
}
