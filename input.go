package pawl

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/internal/agent"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
)

// An Input is what a user says to a session.
type Input struct {
	Text  string
	Files []snapshot.Block // see [snapshot.File]

	// Runtime says that the input comes from the host and not from a person, such as news
	// of an event. The model reads it as the user's, and its turn has the status
	// [snapshot.TurnRuntime].
	Runtime bool

	// Turns come before Text and Files, and join the conversation with them. Each has
	// the user's or the assistant's Role, and Blocks of text and files. A user turn
	// may have the status [snapshot.TurnRuntime].
	Turns []snapshot.Turn

	// ClientTools are offered in this run beside the agent's own, each as a [tool.Client].
	// Only their Name, Description and Schema count. They may come from someone who is not
	// trusted, who can then put words before the model but run nothing here.
	ClientTools []snapshot.Tool

	// Agent names the agent that the input is for; see [NamedAgent] and [Resolve].
	// By default that is the agent of the session's latest run, or else the first.
	Agent string

	// Busy says what to do if a run is under way. By default the input queues.
	Busy snapshot.BusyPolicy

	// NotBefore, if set, keeps the input out of the queue until then; see [Agent.Serve].
	// The input can be withdrawn until it starts.
	NotBefore time.Time

	// Principal says who is asking. Tools and hooks see it and the Attributes;
	// the model sees neither. Metadata is kept on the input's turn.
	Principal  string
	Attributes map[string]string
	Metadata   map[string]string

	// Key makes the submit idempotent: the same input under the same key gives
	// the first run again, and another input fails as effect.Conflict.
	Key string

	// Expect, if set, makes the submit fail as effect.Stale unless that is the
	// session's version.
	Expect *int64
}

// Submit gives the session an input, and returns once that is durable. Ending
// ctx afterwards does not affect the run.
func (s *Session) Submit(ctx context.Context, input Input) (*Run, error) {
	return s.submit(ctx, input, nil)
}

// Invoke is like [Session.Submit], but its run calls one of the agent's tools and no
// model. The arguments are encoded as JSON. The input says who asks and how, and has no
// content.
//
// The call meets the same hooks and approvals as a model's would. Its result is the
// run's reply. If it does not succeed, the run faults as [snapshot.ToolFailed].
func (s *Session) Invoke(ctx context.Context, tool string, arguments any, input Input) (*Run, error) {
	text, err := json.Marshal(arguments)
	switch {
	case err != nil:
		return nil, reject(effect.Invalid, "the arguments are not JSON: %v", err)
	case tool == "" || input.Text != "" || len(input.Files)+len(input.Turns) > 0:
		return nil, reject(effect.Invalid, "Invoke takes the name of a tool, and an input without text, files or turns")
	case string(text) == "null":
		text = []byte("{}")
	}
	input.Text = string(text)
	sig := s.submission(input)
	sig.Invoke = tool
	return s.prepare(ctx, &input, &sig, nil)
}

// Compact starts a run that only summarises the session's old turns. It queues
// like any input, and has the agent, principal and attributes of the latest run.
func (s *Session) Compact(ctx context.Context) (*Run, error) {
	snap, err := s.Snapshot(ctx)
	if err != nil && !errors.Is(err, ErrNotFound) {
		return nil, err
	}
	latest := snap.Input()
	return s.submit(ctx, Input{Principal: latest.Principal, Attributes: latest.Attributes.Map()}, func(sig *signal.Submit) { sig.Compact = true })
}

// submit is Submit that lets adjust change the signal, once it has its config.
func (s *Session) submit(ctx context.Context, input Input, adjust func(*signal.Submit)) (*Run, error) {
	sig := s.submission(input)
	return s.prepare(ctx, &input, &sig, adjust)
}

// prepare gives a submit the config of an agent, screens it and starts it.
func (s *Session) prepare(ctx context.Context, input *Input, sig *signal.Submit, adjust func(*signal.Submit)) (*Run, error) {
	if s.invalid != nil {
		return nil, s.invalid
	}
	definition, err := s.agent.host.Prepare(ctx, s.driver, s.agent.namespace, input.Agent, sig, nil)
	if err == nil {
		err = definition.AddClientTools(&sig.Config, input.ClientTools)
	}
	if err == nil {
		err = definition.ScreenSubmit(ctx, s.agent.namespace, sig)
	}
	if err != nil {
		return nil, err
	}
	if adjust != nil {
		adjusted := *sig // only this one escapes
		adjust(&adjusted)
		*sig = adjusted
	}
	return s.start(ctx, definition, sig.Run, *sig)
}

// submission returns the signal for an input, without a config.
func (s *Session) submission(input Input) signal.Submit {
	sig := signal.Submit{
		At: now(), Session: s.ID(), Run: newID('r'), Busy: input.Busy,
		Principal: input.Principal, Attributes: snapshot.MetadataOf(input.Attributes), Metadata: snapshot.MetadataOf(input.Metadata),
		Blocks: snapshot.ListOf(input.Files...), Turns: snapshot.ListOf(input.Turns...), Runtime: input.Runtime, Key: input.Key,
	}
	if input.Text != "" {
		sig.Blocks = sig.Blocks.Append(snapshot.Text(input.Text))
	}
	if !input.NotBefore.IsZero() {
		sig.NotBefore = snapshot.TimeOf(input.NotBefore)
	}
	if input.Expect != nil {
		sig.Expect = signal.Expect{Set: true, Version: *input.Expect}
	}
	return sig
}

// start sends a submit or a revision with its agent's notes, and returns its run.
// For a repeated one, that is the run of the first.
func (s *Session) start(ctx context.Context, definition *agent.Definition, run string, sig signal.Signal) (*Run, error) {
	err := s.agent.host.CheckQuotas(ctx, s.journal.Ref, sig)
	if err == nil {
		sig, err = definition.WithNotes(ctx, s.driver, s.journal.Ref, sig)
	}
	if err == nil {
		err = s.send(ctx, sig)
	}
	if err == nil {
		return s.Run(run), nil
	}
	if r, ok := errors.AsType[effect.Reject](err); ok && r.Code == effect.Duplicate {
		return s.Run(r.Run), nil
	}
	return nil, err
}
