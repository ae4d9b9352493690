package server

import (
	"encoding/json"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
)

const (
	maxKeyBytes      = 256
	maxMetadataBytes = 16 << 10
)

// content is what a submit and a revision have in common.
type content struct {
	Text  string `json:"text"`
	Files []struct {
		Name      string `json:"name"`
		MediaType string `json:"media_type"`
		Data      []byte `json:"data"`
		URL       string `json:"url"`
	} `json:"files"`
	Agent    string            `json:"agent"`
	Metadata map[string]string `json:"metadata"`
	Expect   *int64            `json:"expect"`
}

func (x *exchange) inputOf(c content) (pawl.Input, error) {
	input := pawl.Input{Text: c.Text, Agent: c.Agent, Metadata: c.Metadata, Expect: c.Expect, Key: x.r.Header.Get("Idempotency-Key")}
	for _, f := range c.Files {
		input.Files = append(input.Files, snapshot.Block{
			Type: snapshot.BlockFile, Name: f.Name, MediaType: f.MediaType, Data: snapshot.Bytes(f.Data), URL: f.URL,
		})
	}
	return x.vetted(input)
}

// vetted checks what a client has chosen of an input, and says who it is from.
func (x *exchange) vetted(input pawl.Input) (pawl.Input, error) {
	input.Principal, input.Attributes = x.caller.Principal, x.caller.Attributes
	if allow := x.handler.opts.AllowAgent; input.Agent != "" && (allow == nil || !allow(x.ctx, x.caller, input.Agent)) {
		return input, refuse(http.StatusForbidden, "forbidden", "the caller may not choose the agent %.140q", input.Agent)
	}
	for _, file := range input.Files {
		if u, err := url.Parse(file.URL); file.URL != "" && (err != nil || u.Scheme != "https" && u.Scheme != "http") {
			return input, invalid("a file's URL must be http or https")
		}
	}
	size := 0
	for key, value := range input.Metadata {
		size += len(key) + len(value)
	}
	switch {
	case size > maxMetadataBytes:
		return input, invalid("the metadata has %d bytes; the limit is %d", size, maxMetadataBytes)
	case !printable(input.Key):
		return input, invalid("an idempotency key or a message's id is up to %d printable ASCII characters", maxKeyBytes)
	}
	return input, nil
}

func printable(id string) bool {
	return len(id) <= maxKeyBytes && !strings.ContainsFunc(id, func(r rune) bool { return r < ' ' || r > '~' })
}

// accepted says that a command is durable, and which run to follow.
func (x *exchange) accepted(run *pawl.Run, err error) error {
	if err != nil {
		return err
	}
	return x.respond(http.StatusAccepted, map[string]string{"session": x.session.ID(), "run": run.ID()})
}

// timing says when an input is to start.
type timing struct {
	Busy      snapshot.BusyPolicy `json:"busy"`
	NotBefore time.Time           `json:"not_before"`
}

func (x *exchange) timedInput(c content, t timing) (pawl.Input, error) {
	input, err := x.inputOf(c)
	if input.Busy = t.Busy; err == nil && (t.Busy == snapshot.BusyInterrupt || t.Busy == snapshot.BusySupersede) {
		err = x.need(Abort, x.session.ID())
	}
	if input.NotBefore = t.NotBefore; err == nil && !t.NotBefore.IsZero() {
		err = x.need(Schedule, x.session.ID())
	}
	return input, err
}

func (x *exchange) submit() error {
	var body struct {
		content
		timing
		Schema *json.RawMessage `json:"schema"`
	}
	if err := x.decode(&body, true); err != nil {
		return err
	}
	input, err := x.timedInput(body.content, body.timing)
	if err != nil {
		return err
	}
	if body.Schema != nil {
		return x.accepted(x.session.SubmitSchema(x.ctx, input, string(*body.Schema)))
	}
	return x.accepted(x.session.Submit(x.ctx, input))
}

func (x *exchange) invoke() error {
	var body struct {
		content
		timing
		Tool  string          `json:"tool"`
		Input json.RawMessage `json:"input"`
	}
	if err := x.decode(&body, true); err != nil {
		return err
	}
	if body.Tool == "" || body.Text != "" || len(body.Files) > 0 {
		return invalid("name a tool and give its input, with no text or files")
	}
	input, err := x.timedInput(body.content, body.timing)
	if err != nil {
		return err
	}
	return x.accepted(x.session.Invoke(x.ctx, body.Tool, body.Input, input))
}

func (x *exchange) abort() error {
	var body struct {
		Withdraw bool   `json:"withdraw"`
		Reason   string `json:"reason"`
	}
	if x.r.ContentLength != 0 {
		if err := x.decode(&body, true); err != nil {
			return err
		}
	}
	if _, err := x.session.Snapshot(x.ctx); err != nil {
		return err
	}
	run := x.session.Run(x.r.PathValue("run"))
	return x.accepted(run, run.AbortWith(x.ctx, pawl.AbortOptions{Reason: body.Reason, All: body.Withdraw}))
}

func (x *exchange) decide() error {
	var body struct {
		Choice signal.Choice   `json:"choice"`
		Text   string          `json:"text"`
		Mode   snapshot.Mode   `json:"mode"`
		Input  json.RawMessage `json:"input"`
	}
	if err := x.decode(&body, true); err != nil {
		return err
	}
	if body.Choice != pawl.Approve && body.Choice != pawl.Deny && body.Choice != pawl.Answer && body.Choice != pawl.Rerun {
		return invalid("choice must be approve, deny, answer or rerun")
	}
	if body.Input != nil {
		if err := x.need(Edit, x.session.ID()); err != nil {
			return err
		}
	}
	if _, err := x.decidable(); err != nil {
		return err
	}
	return x.accepted(x.session.Decide(x.ctx, pawl.Decision{
		Call: x.r.PathValue("call"), Choice: body.Choice, Text: body.Text, Mode: body.Mode, Input: string(body.Input), By: x.caller.Principal,
	}))
}

// decidable returns the session, unless it is a sub-agent's. A decision on such
// a one would land on its parent, of which Allow has not been asked.
func (x *exchange) decidable() (snapshot.Snapshot, error) {
	snap, err := x.session.Snapshot(x.ctx)
	if parent := snap.Session().Parent; parent.Session != "" {
		return snap, invalid("a sub-agent's calls are decided on its parent, under ids that start with %q", parent.Call+".")
	}
	return snap, err
}

func (x *exchange) revise() error {
	var body struct {
		content
		Turn    string `json:"turn"`
		Run     string `json:"run"`
		Confirm string `json:"confirm"`
	}
	if err := x.decode(&body, true); err != nil {
		return err
	}
	input, err := x.inputOf(body.content)
	if err != nil {
		return err
	}
	return x.accepted(x.session.Revise(x.ctx, pawl.Revision{Turn: body.Turn, Run: body.Run, Input: input, Confirm: body.Confirm}))
}
