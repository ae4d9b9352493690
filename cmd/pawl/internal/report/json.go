// Package report gives sessions, runs and turns the two forms in which the
// command prints them: JSON, whose keys scripts depend on, and text.
package report

import (
	"cmp"
	"encoding/json"

	"github.com/pawl/pawl/internal/view"
	"github.com/pawl/pawl/snapshot"
)

// State is a session as of one of its runs.
type State struct {
	Session string           `json:"session"`
	Run     string           `json:"run,omitzero"`
	Agent   string           `json:"agent,omitzero"`
	Phase   snapshot.Phase   `json:"phase"`
	Reason  *snapshot.Reason `json:"reason"`
	Detail  string           `json:"detail,omitzero"`
	Error   *snapshot.Error  `json:"error"`
	Steps   int              `json:"steps"`
	Usage   snapshot.Usage   `json:"usage"`
	Pending []Call           `json:"pending"`
	Later
}

// StateOf returns the state of a run, and of the calls that wait for a person.
func StateOf(session string, run snapshot.Run, pending []snapshot.Call) State {
	s := State{
		Session: session, Run: run.ID, Agent: run.Agent, Phase: cmp.Or(run.Phase, snapshot.Idle), Detail: run.Detail,
		Steps: run.Steps, Usage: run.Usage, Pending: []Call{},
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

// Turn is one message.
type Turn view.Turn

// TurnOf describes a turn.
func TurnOf(t snapshot.Turn) Turn {
	turn := view.TurnOf(t)
	turn.Model = t.Model
	return Turn(turn)
}

// Block is one piece of a turn.
type Block view.Block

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
		r.Tools = append(r.Tools, Tool{t.Name, t.Description, view.ArgumentsOf(t.Schema).Input})
	}
	for turn := range req.Turns.All() {
		r.Turns = append(r.Turns, TurnOf(turn))
	}
	return r
}
