// Package report gives sessions, runs and turns the two forms in which the
// command prints them: JSON, whose keys scripts depend on, and text.
package report

import (
	"cmp"
	"encoding/json"
	"strings"
	"time"

	"github.com/pawl/pawl/snapshot"
)

// State is a session as of one of its runs.
type State struct {
	Session string           `json:"session"`
	Run     string           `json:"run,omitzero"`
	Phase   snapshot.Phase   `json:"phase"`
	Reason  *snapshot.Reason `json:"reason"`
	Detail  string           `json:"detail,omitzero"`
	Error   *snapshot.Error  `json:"error"`
	Steps   int              `json:"steps"`
	Usage   snapshot.Usage   `json:"usage"`
	Pending []Pending        `json:"pending"`
}

// StateOf returns the state of a run, and of the calls that wait for a person.
func StateOf(session string, run snapshot.Run, pending []snapshot.Call) State {
	s := State{
		Session: session, Run: run.ID, Phase: cmp.Or(run.Phase, snapshot.Idle), Detail: run.Detail,
		Steps: run.Steps, Usage: run.Usage, Pending: []Pending{},
	}
	if run.Reason != "" {
		s.Reason = &run.Reason
	}
	if run.Phase == snapshot.Faulted {
		s.Error = &run.Error
	}
	for _, call := range pending {
		s.Pending = append(s.Pending, PendingOf(session, call))
	}
	return s
}

// Arguments are those of a call, parsed and as they were received.
type Arguments struct {
	Input    json.RawMessage `json:"input"` // null unless RawInput is JSON
	RawInput string          `json:"raw_input"`
}

func argumentsOf(raw string) Arguments {
	a := Arguments{RawInput: raw}
	if strings.TrimSpace(raw) == "" {
		a.Input = json.RawMessage("{}")
	} else if json.Valid([]byte(raw)) && shallow(raw) {
		a.Input = json.RawMessage(raw)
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

// Pending is a call that waits for a person.
type Pending struct {
	ID   string `json:"id"`
	Name string `json:"name"`
	Arguments
	Stage   snapshot.Stage    `json:"stage"`
	Session string            `json:"session"`
	Kind    snapshot.HoldKind `json:"kind"`
	Prompt  string            `json:"prompt,omitzero"`
	AskedBy string            `json:"asked_by,omitzero"`
	Expires time.Time         `json:"expires"`
}

// PendingOf describes a held call.
func PendingOf(session string, c snapshot.Call) Pending {
	return Pending{
		ID: c.ID, Name: c.Name, Arguments: argumentsOf(c.Input), Stage: c.Stage, Session: session,
		Kind: c.Hold.Kind, Prompt: c.Hold.Prompt, AskedBy: c.Hold.AskedBy, Expires: c.Hold.ExpiresAt.Time(),
	}
}

// Turn is one message.
type Turn struct {
	ID     string              `json:"id"`
	Role   snapshot.Role       `json:"role"`
	Status snapshot.TurnStatus `json:"status,omitzero"`
	Run    string              `json:"run,omitzero"`
	Model  string              `json:"model,omitzero"`
	At     time.Time           `json:"at,omitzero"`
	Blocks []Block             `json:"blocks"`
}

// TurnOf describes a turn.
func TurnOf(t snapshot.Turn) Turn {
	turn := Turn{ID: t.ID, Role: t.Role, Status: t.Status, Run: t.Run, Model: t.Model, Blocks: []Block{}}
	if t.At != 0 {
		turn.At = t.At.Time()
	}
	for block := range t.Blocks.All() {
		turn.Blocks = append(turn.Blocks, blockOf(block))
	}
	return turn
}

// Block is one piece of a turn. It leaves out what only a provider can read.
type Block struct {
	Type snapshot.BlockType `json:"type"`
	ID   string             `json:"id,omitzero"`
	Name string             `json:"name,omitzero"`
	*Arguments
	Outcome   snapshot.Outcome `json:"outcome,omitzero"`
	Text      *string          `json:"text,omitzero"`
	MediaType string           `json:"media_type,omitzero"`
	Data      snapshot.Bytes   `json:"data,omitzero"`
	URL       string           `json:"url,omitzero"`
	Files     []Block          `json:"files,omitzero"`
}

func blockOf(b snapshot.Block) Block {
	block := Block{Type: b.Type, ID: b.ID, Name: b.Name, MediaType: b.MediaType, Data: b.Data, URL: b.URL}
	switch b.Type {
	case snapshot.BlockToolCall:
		block.Arguments = new(argumentsOf(b.Text))
	case snapshot.BlockToolResult:
		block.Outcome, block.Text = cmp.Or(b.Outcome, snapshot.OutcomeSuccess), &b.Text
	case snapshot.BlockText, snapshot.BlockReasoning:
		block.Text = &b.Text
	}
	for file := range b.Files.All() {
		block.Files = append(block.Files, blockOf(file))
	}
	return block
}

// Request is what a model was sent.
type Request struct {
	Session string         `json:"session"`
	Model   snapshot.Model `json:"model"`
	System  string         `json:"system"`
	Tools   []Tool         `json:"tools"`
	Turns   []Turn         `json:"turns"`
}

// Tool is what a model is told of a tool.
type Tool struct {
	Name        string          `json:"name"`
	Description string          `json:"description"`
	Schema      json.RawMessage `json:"schema"`
}

// RequestOf describes a request.
func RequestOf(req snapshot.Request) Request {
	r := Request{Session: req.Session, Model: req.Model, System: req.System, Tools: []Tool{}}
	for t := range req.Tools.All() {
		r.Tools = append(r.Tools, Tool{t.Name, t.Description, argumentsOf(t.Schema).Input})
	}
	for turn := range req.Turns.All() {
		r.Turns = append(r.Turns, TurnOf(turn))
	}
	return r
}
