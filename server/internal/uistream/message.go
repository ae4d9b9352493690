// Package uistream speaks the AI SDK's UI message protocol: it reads the
// messages that useChat posts, and turns a run's events into chunks.
package uistream

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"net/url"
	"strings"

	"github.com/pawl/pawl/internal/runview"
	"github.com/pawl/pawl/snapshot"
)

// A Message is a UIMessage, less the fields that nothing here reads.
type Message struct {
	ID    string `json:"id"`
	Role  string `json:"role"`
	Parts []Part `json:"parts"`
}

// A Part is a piece of a message.
type Part struct {
	Type      string `json:"type"`
	Text      string `json:"text"`
	URL       string `json:"url"`
	MediaType string `json:"mediaType"`
	Filename  string `json:"filename"`

	ToolCallID string   `json:"toolCallId"`
	State      string   `json:"state"`
	Approval   Approval `json:"approval"`

	// These are for a tool that the client runs.
	ProviderExecuted bool            `json:"providerExecuted"`
	Output           json.RawMessage `json:"output"`
	ErrorText        string          `json:"errorText"`
	Metadata         struct {
		Pawl struct {
			Call string `json:"call"` // what is pending, which may be a sub-agent's call
		} `json:"pawl"`
	} `json:"callProviderMetadata"`
}

// responded is the state of a tool part whose approval the user has given or refused.
const responded = "approval-responded"

// An Approval is a request for one, and the user's response.
type Approval struct {
	ID         string          `json:"id"`
	Descriptor json.RawMessage `json:"descriptor"` // as it was sent, if the client has kept it
	Approved   bool            `json:"approved"`
	Reason     string          `json:"reason"`
}

// responses returns one for each kind of hold that an approval may answer: that which the user
// was shown, or else any but a client's, which is what an approved call may have next.
func (a *Approval) responses() (responses []runview.Response) {
	var shown struct {
		Kind   snapshot.HoldKind
		Prompt string
	}
	_ = json.Unmarshal(a.Descriptor, &shown) // it may be anything
	for _, kind := range []snapshot.HoldKind{snapshot.HoldApproval, snapshot.HoldQuestion, snapshot.HoldIndeterminate} {
		if shown.Kind == "" || shown.Kind == kind {
			responses = append(responses, runview.Response{ID: a.ID, Kind: kind, Prompt: shown.Prompt, Approved: a.Approved, Text: a.Reason})
		}
	}
	return responses
}

// Content returns what a user's message says.
func (m Message) Content() (text string, files []snapshot.Block, err error) {
	var texts []string
	for _, part := range m.Parts {
		switch part.Type {
		case "text":
			texts = append(texts, part.Text)
		case "file":
			file := snapshot.Block{Type: snapshot.BlockFile, Name: part.Filename, MediaType: part.MediaType, URL: part.URL}
			if inline, ok := strings.CutPrefix(part.URL, "data:"); ok {
				if file.Data, err = decodeDataURL(inline); err != nil {
					return "", nil, errors.New("a file's data URL is malformed")
				}
				file.URL = ""
			}
			files = append(files, file)
		}
	}
	return strings.Join(texts, "\n\n"), files, nil
}

func decodeDataURL(inline string) (snapshot.Bytes, error) {
	header, payload, _ := strings.Cut(inline, ",")
	if strings.HasSuffix(header, ";base64") {
		data, err := base64.StdEncoding.DecodeString(payload)
		return snapshot.Bytes(data), err
	}
	data, err := url.PathUnescape(payload)
	return snapshot.Bytes(data), err
}

// Approvals returns those that the user has given or refused, and that have not been acted on.
func (m Message) Approvals() (responses []runview.Response) {
	for _, part := range m.Parts {
		if part.State == responded {
			responses = append(responses, part.Approval.responses()...)
		}
	}
	return responses
}

// Results returns those of the tools that the client has run.
func (m Message) Results() (responses []runview.Response) {
	for _, part := range m.Parts {
		if result, ok := part.result(); ok {
			responses = append(responses, result)
		}
	}
	return responses
}

// pending returns the id of the call that the client was asked to run, if it was.
func (p *Part) pending() string {
	if p.ProviderExecuted || p.State == responded || p.State == "approval-requested" {
		return ""
	}
	return cmp.Or(p.Metadata.Pawl.Call, p.ToolCallID)
}

func (p *Part) result() (runview.Response, bool) {
	r := runview.Response{ID: p.pending(), Kind: snapshot.HoldClient, Approved: p.State == "output-available", Text: p.ErrorText}
	if r.ID == "" || !r.Approved && p.State != "output-error" {
		return r, false
	}
	if r.Approved && (json.Unmarshal(p.Output, &r.Text) != nil || r.Text == "") { // a string is given as it is
		r.Text = cmp.Or(string(p.Output), "null")
	}
	return r, true
}

// Calls returns what the message shows of its tool calls. A result of the client's own is
// only a response, until the stream has confirmed it.
func (m Message) Calls() (calls []runview.Had) {
	for _, part := range m.Parts {
		if _, posted := part.result(); part.ToolCallID != "" {
			calls = append(calls, runview.Had{
				Call: part.ToolCallID, Asked: cmp.Or(part.pending(), part.Approval.ID),
				Responded: posted || part.State == responded, Finished: !posted && strings.HasPrefix(part.State, "output-"),
			})
		}
	}
	return calls
}

// LastCall returns the id of the message's last tool call, if it has one.
func (m Message) LastCall() (id string) {
	for _, part := range m.Parts {
		if part.ToolCallID != "" {
			id = part.ToolCallID
		}
	}
	return id
}
