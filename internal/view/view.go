// Package view holds the JSON that the server and the command line show to
// other programs. It leaves out configs and provider data, and its keys never
// change. It also has the words in which usage is shown to people.
package view

import (
	"cmp"
	"encoding/json"
	"strings"
	"time"

	"github.com/pawl/pawl/internal/owner"
	"github.com/pawl/pawl/snapshot"
)

// Outcome is how a run stands.
type Outcome struct {
	Agent  string           `json:"agent,omitzero"`
	Phase  snapshot.Phase   `json:"phase"`
	Reason *snapshot.Reason `json:"reason"`
	Detail string           `json:"detail,omitzero"`
	Error  *Error           `json:"error"`
	Steps  int              `json:"steps"`
	Usage  snapshot.Usage   `json:"usage"`
}

// An Error says why a run faulted.
type Error struct {
	Kind    snapshot.ErrorKind `json:"kind"`
	Message string             `json:"message"`
}

func outcomeOf(r snapshot.Run) Outcome {
	o := Outcome{Agent: r.Agent, Phase: r.Phase, Detail: r.Detail, Steps: r.Steps, Usage: r.Usage}
	if r.Reason != "" {
		o.Reason = new(r.Reason)
	}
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
	Started     time.Time `json:"started,omitzero"`
	Ended       time.Time `json:"ended,omitzero"`
	Invalidated time.Time `json:"invalidated,omitzero"`
}

// RunOf returns the view of a run.
func RunOf(r snapshot.Run) Run {
	return Run{r.ID, r.Number, outcomeOf(r), timeOf(r.Started), timeOf(r.Ended), timeOf(r.Invalidated)}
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
	Later
}

// SessionOf returns the view of a snapshot.
func SessionOf(s snapshot.Snapshot) Session {
	summary := SummaryOf(s.Session(), s.Run())
	v := Session{Summary: summary, Pending: CallsOf(s.Pending()), Calls: RoundOf(s), Later: LaterOf(s)}
	v.Held = len(owner.Blocking(s, summary.Run)) > 0
	for input := range s.Waiting() {
		v.Waiting = append(v.Waiting, input.Run)
	}
	return v
}

// A Turn is one message of a transcript.
type Turn struct {
	ID       string              `json:"id"`
	Depth    int                 `json:"depth"`
	Role     snapshot.Role       `json:"role"`
	Blocks   []Block             `json:"blocks"`
	Status   snapshot.TurnStatus `json:"status,omitzero"`
	Run      string              `json:"run,omitzero"`
	Model    string              `json:"model,omitzero"`
	Metadata snapshot.Metadata   `json:"metadata,omitzero"`
	At       time.Time           `json:"at,omitzero"`
}

// TurnOf returns the view of a turn, less its Model, which is config.
func TurnOf(t snapshot.Turn) Turn {
	return Turn{t.ID, t.Depth, t.Role, blocksOf([]Block{}, t.Blocks), t.Status, t.Run, "", t.Metadata, timeOf(t.At)}
}

// A Block is one piece of a turn.
type Block struct {
	Type snapshot.BlockType `json:"type"`
	ID   string             `json:"id,omitzero"`
	Name string             `json:"name,omitzero"`
	*Arguments
	Text      *string          `json:"text,omitzero"`
	Outcome   snapshot.Outcome `json:"outcome,omitzero"`
	Files     []Block          `json:"files,omitzero"`
	MediaType string           `json:"media_type,omitzero"`
	Data      snapshot.Bytes   `json:"data,omitzero"`
	URL       string           `json:"url,omitzero"`
}

func blocksOf(views []Block, blocks snapshot.List[snapshot.Block]) []Block {
	for b := range blocks.All() {
		v := Block{Type: b.Type, ID: b.ID, Name: b.Name, Files: blocksOf(nil, b.Files), MediaType: b.MediaType, Data: b.Data, URL: b.URL}
		switch b.Type {
		case snapshot.BlockText, snapshot.BlockReasoning:
			v.Text, v.Outcome = new(b.Text), b.Outcome
		case snapshot.BlockToolCall:
			v.Arguments = new(ArgumentsOf(b.Text))
		case snapshot.BlockToolResult:
			v.Outcome, v.Text = cmp.Or(b.Outcome, snapshot.OutcomeSuccess), new(b.Text)
		}
		views = append(views, v)
	}
	return views
}

// Arguments are those of a call, parsed and as they were received.
type Arguments struct {
	Input    json.RawMessage `json:"input"` // null unless RawInput is JSON
	RawInput string          `json:"raw_input"`
}

// ArgumentsOf parses raw arguments. None stand for {}.
func ArgumentsOf(raw string) Arguments {
	a := Arguments{RawInput: raw}
	if strings.TrimSpace(raw) == "" {
		a.Input = json.RawMessage("{}")
	} else if json.Valid([]byte(raw)) && shallow(raw) {
		a.Input = json.RawMessage(strings.ToValidUTF8(raw, "\uFFFD"))
	}
	return a
}

// shallow reports whether JSON can be nested in a report that common parsers
// will still read.
func shallow(raw string) bool {
	const deepest = 200
	decoder := json.NewDecoder(strings.NewReader(raw))
	decoder.UseNumber()
	for depth := 0; depth <= deepest; {
		switch token, _ := decoder.Token(); token {
		case json.Delim('['), json.Delim('{'):
			depth++
		case json.Delim(']'), json.Delim('}'):
			depth--
		}
		if depth == 0 {
			return true
		}
	}
	return false
}

// timeOf stays within the years that JSON can show.
func timeOf(t snapshot.Time) time.Time {
	const latest snapshot.Time = 253402300799_000000
	if t <= 0 {
		return time.Time{}
	}
	return min(t, latest).Time()
}
