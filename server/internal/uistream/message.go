// Package uistream speaks the AI SDK's UI message protocol: it reads the
// messages that useChat posts, and turns a run's events into chunks.
package uistream

import (
	"encoding/base64"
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
}

// responded is the state of a tool part whose approval the user has given or refused.
const responded = "approval-responded"

// An Approval is a request for one, and the user's response.
type Approval struct {
	ID       string `json:"id"`
	Approved bool   `json:"approved"`
	Reason   string `json:"reason"`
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

// Responses returns the approvals that the user has given or refused, and that
// have not been acted on.
func (m Message) Responses() (responses []runview.Response) {
	for _, part := range m.Parts {
		if part.State == responded {
			responses = append(responses, runview.Response{ID: part.Approval.ID, Approved: part.Approval.Approved, Text: part.Approval.Reason})
		}
	}
	return responses
}

// Calls returns what the message shows of its tool calls.
func (m Message) Calls() (calls []runview.Had) {
	for _, part := range m.Parts {
		if part.ToolCallID != "" {
			calls = append(calls, runview.Had{
				Call: part.ToolCallID, Asked: part.Approval.ID, Responded: part.State == responded, Finished: strings.HasPrefix(part.State, "output-"),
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
