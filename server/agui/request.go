package agui

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/internal/runview"
	"github.com/pawl/pawl/snapshot"
)

const maxRunIDBytes = 256

// A request is a RunAgentInput, less the fields that nothing here reads.
type request struct {
	ThreadID string    `json:"threadId"`
	RunID    string    `json:"runId"`
	Messages []message `json:"messages"`
	Resume   []resume  `json:"resume"`
	Tools    []struct {
		Name        string          `json:"name"`
		Description string          `json:"description"`
		Parameters  json.RawMessage `json:"parameters"`
	} `json:"tools"`
}

func invalid(format string, args ...any) error {
	return effect.Reject{Code: effect.Invalid, Message: fmt.Sprintf(format, args...)}
}

func (r *request) check() error {
	switch {
	case r.ThreadID == "" || r.RunID == "" || r.Messages == nil:
		return invalid("the body needs a threadId, a runId and a list of messages")
	case len(r.RunID) > maxRunIDBytes:
		return invalid("the runId is longer than %d bytes", maxRunIDBytes)
	case slices.ContainsFunc(r.Messages, func(m message) bool { return m.ID == "" || m.Role == "" }):
		return invalid("each message needs an id and a role")
	case slices.ContainsFunc(r.Resume, func(e resume) bool { return e.Status != resolved && e.Status != cancelled }):
		return invalid("the status in a resume must be %q or %q", resolved, cancelled)
	}
	return nil
}

// input returns the last message, if it is the user's and the thread lacks it. If the thread
// has other words under its id, the input can only be a repeat, and its Expect says so.
func (r *request) input(t *thread, withTools bool) (*pawl.Input, error) {
	var last *message
	for i := range r.Messages {
		if m := &r.Messages[i]; m.Role == user || m.Role == assistant || m.Role == tool {
			last = m
		}
	}
	if last == nil || last.Role != user {
		return nil, nil
	}
	input := &pawl.Input{Text: string(last.Content.text), Key: "agui:" + last.ID, Metadata: map[string]string{messageKey: last.ID}}
	if known := t.find(last.ID); known != nil && known.says(last) {
		return nil, nil
	} else if known != nil {
		input.Expect = new(int64(-1)) // which no session is at
	}
	for _, p := range last.Content.parts {
		file, err := p.file()
		if err != nil {
			return nil, err
		}
		input.Files = append(input.Files, file)
	}
	if withTools {
		for _, listed := range r.Tools {
			input.ClientTools = append(input.ClientTools, snapshot.Tool{Name: listed.Name, Description: listed.Description, Schema: schemaOf(listed.Parameters)})
		}
	}
	return input, nil
}

// schemaOf returns a tool's schema, or "" for each way of saying that it has no parameters.
func schemaOf(parameters json.RawMessage) string {
	var keywords map[string]json.RawMessage
	if json.Unmarshal(parameters, &keywords) == nil && len(keywords) == 0 {
		return ""
	}
	return string(parameters)
}

// responses returns what the request says to the open asks. What it says to others of the
// thread's is a repeat, or too late, and the stream tells what became of their calls.
func (r *request) responses(asks []runview.Ask, t *thread) ([]runview.Response, error) {
	calls := t.calls()
	for _, e := range r.Resume {
		if e.Status == resolved && calls[callOf(e.InterruptID)] == nil {
			return nil, invalid("the thread has no interrupt %.100q; cancel it to go on", e.InterruptID)
		}
	}
	var responses []runview.Response
	for _, ask := range asks {
		var response *runview.Response
		var err error
		if isForClient(&ask) {
			response, err = r.result(ask.Call)
		} else {
			response, err = r.resumption(&ask)
		}
		if err != nil {
			return nil, err
		}
		if response != nil {
			response.ID, response.Kind = ask.Pending.ID, ask.Pending.Kind
			responses = append(responses, *response)
		}
	}
	return responses, nil
}

// result returns the client's result for a call, if it has one.
func (r *request) result(call string) (*runview.Response, error) {
	i := slices.IndexFunc(r.Messages, func(m message) bool { return m.Role == tool && m.ToolCallID == call })
	switch {
	case i < 0:
		return nil, nil
	case len(r.Messages[i].Content.parts) > 0:
		return nil, invalid("the result of the call %s must be text", call)
	}
	m := &r.Messages[i]
	return &runview.Response{Approved: m.Error == "", Text: cmp.Or(m.Error, string(m.Content.text))}, nil
}
