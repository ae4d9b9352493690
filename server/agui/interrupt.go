package agui

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/internal/runview"
	"github.com/pawl/pawl/snapshot"
)

// The statuses of a resume.
const (
	resolved  = "resolved"
	cancelled = "cancelled"
)

// A resume is the client's response to an interrupt.
type resume struct {
	InterruptID string          `json:"interruptId"`
	Status      string          `json:"status"`
	Payload     json.RawMessage `json:"payload"`
}

// isForClient reports whether an ask is for a call that the client has, and is to run.
// Every other ask is an interrupt.
func isForClient(ask *runview.Ask) bool {
	return ask.Pending.Kind == snapshot.HoldClient && ask.Pending.ID == ask.Call
}

// interruptID names a hold and not only its call, so that a resume which is sent again
// does not answer what the call asks next.
func interruptID(ask *runview.Ask) string {
	p := &ask.Pending
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %q %q %d", p.ID, p.Kind, p.Prompt, p.RawInput, p.Expires.UnixMicro()))
	return fmt.Sprintf("%s:%x", ask.Call, sum[:8])
}

func callOf(interruptID string) string {
	call, _, _ := strings.Cut(interruptID, ":")
	return call
}

func interruptOf(ask *runview.Ask, mayEdit bool) object {
	p := &ask.Pending
	interrupt := object{"id": interruptID(ask), "toolCallId": ask.Call, "metadata": object{"call": p}}
	if !p.Expires.IsZero() {
		interrupt["expiresAt"] = p.Expires
	}
	reason, prompt, needed, fields := "input_required", "", "answer", object{"answer": object{"type": "string"}}
	switch p.Kind {
	case snapshot.HoldApproval:
		reason, prompt, needed = "tool_call", "Run "+p.Name+"?", "approved"
		fields = object{"approved": object{"type": "boolean"}, "reason": object{"type": "string"}}
		if mayEdit {
			fields["editedArgs"] = object{"type": "object"}
		}
	case snapshot.HoldQuestion:
	default:
		reason, prompt = "pawl:"+string(p.Kind), "What was the result of "+p.Name+"?"
	}
	interrupt["reason"], interrupt["message"] = reason, cmp.Or(p.Prompt, prompt)
	interrupt["responseSchema"] = object{"type": "object", "properties": fields, "required": []string{needed}}
	return interrupt
}

// resumption returns the client's response to an interrupt, if it has one.
func (r *request) resumption(ask *runview.Ask) (*runview.Response, error) {
	id := interruptID(ask)
	i := slices.IndexFunc(r.Resume, func(e resume) bool { return e.InterruptID == id })
	if i < 0 {
		return nil, nil
	}
	if r.Resume[i].Status == cancelled {
		return &runview.Response{}, nil
	}
	var payload struct {
		Approved   *bool            `json:"approved"`
		Reason     string           `json:"reason"`
		EditedArgs *json.RawMessage `json:"editedArgs"`
		Answer     *string          `json:"answer"`
	}
	err := json.Unmarshal(r.Resume[i].Payload, &payload)
	approval := ask.Pending.Kind == snapshot.HoldApproval
	switch {
	case err != nil, approval && payload.Approved == nil, !approval && payload.Answer == nil,
		payload.EditedArgs != nil && !bytes.HasPrefix(*payload.EditedArgs, []byte("{")):
		return nil, invalid("the payload for the interrupt %s does not match its responseSchema", id)
	case ask.Pending.Kind == snapshot.HoldIndeterminate:
		return &runview.Response{Settles: pawl.Answer, Text: *payload.Answer}, nil
	case !approval:
		return &runview.Response{Approved: true, Text: *payload.Answer}, nil
	case *payload.Approved && payload.EditedArgs != nil:
		return &runview.Response{Approved: true, Text: payload.Reason, Input: string(*payload.EditedArgs)}, nil
	default:
		return &runview.Response{Approved: *payload.Approved, Text: payload.Reason}, nil
	}
}
