package pawl

import (
	"context"
	"errors"

	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/fsm"
	"github.com/pawl/pawl/internal/agent"
	"github.com/pawl/pawl/internal/schema"
	"github.com/pawl/pawl/internal/token"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
)

// Detach makes the calls of the named tools detached. The model gets a receipt at once,
// so its run goes on and the chat stays open while the call waits for approval or runs.
// The outcome comes later, exactly once, as an input from the runtime.
//
// A [BeforeTool] hook can detach a single call by setting its verdict's Detach. A
// sub-agent's own calls, transfers and invoked tools are never detached.
func Detach(tools ...string) Option {
	return option(func(s *agent.Spec) { s.Config.Detach = s.Config.Detach.Append(tools...) })
}

// Outcome returns a handle on the run that tells the model a detached call's outcome. It
// can be waited for before the call has ended.
func (s *Session) Outcome(call string) *Run { return s.Run(fsm.OutcomePrefix + call) }

// A Cancellation ends a call.
type Cancellation struct {
	// Call is the id of the call to end.
	Call string

	// By is the principal who cancels the call.
	By string

	// Reason is told to the model.
	Reason string
}

// Cancel ends a detached call at any stage, or a held call that its run waits for. The
// model is told. It fails as effect.Unknown if there is no such call, and as
// effect.Decided if the call has ended.
func (s *Session) Cancel(ctx context.Context, c Cancellation) error {
	record, err := s.Call(ctx, c.Call)
	switch {
	case errors.Is(err, ErrNotFound):
		return reject(effect.Unknown, "no call %.140q is detached or held", c.Call)
	case err != nil:
		return err
	case record.Call.Stage == snapshot.StageDone:
		return reject(effect.Decided, "call %s has already ended", c.Call)
	}
	if c.Reason, err = s.agent.host.ScreenFor(ctx, s.journal, &record.Call, c.By, agent.KindDecision, c.Reason); err != nil {
		return err
	}
	return s.send(ctx, signal.Cancel{At: now(), Call: c.Call, By: c.By, Reason: c.Reason})
}

// A Completion answers a step that waits for the outside, such as for a webhook.
type Completion struct {
	// Token is the token that tool.Await handed out.
	Token string

	// Result must be JSON that fits the type which the step waits for, unless that is a string.
	Result string

	// Error, if set, makes the step fail with this message.
	Error string
}

// Complete ends the step that a token belongs to, in whichever namespace and session that
// is, and returns once that is durable. The same completion again does nothing, and succeeds.
//
// One that does not apply changes nothing. It fails as effect.Unknown if the token is wrong,
// as effect.Expired, as effect.Decided if the step has ended otherwise, or as effect.Invalid.
func (a *Agent) Complete(ctx context.Context, c Completion) error {
	place, ok := token.Parse(c.Token)
	if !ok || !validID.MatchString(place.Session) {
		return reject(effect.Unknown, "no call has this token")
	}
	s := a.In(place.Namespace).session(place.Session)
	sig := signal.Complete{At: now(), Step: place.Step, Token: token.Hash(c.Token), Text: c.Result}
	if c.Error != "" {
		sig.Text, sig.Failed = c.Error, true
	}

	// The record is asked first, so that a wrong token wakes no session and meets no hook.
	step, _, err := s.journal.Step(ctx, place.Step)
	if r := fsm.ValidateCompletion(step, sig); err == nil && r.Code == effect.Unknown {
		return r
	}
	sent := token.Hide(sig.Text, c.Token)
	if err == nil {
		sig.Text, err = a.host.ScreenFor(ctx, s.journal, &step.Call, "", agent.KindResult, sent)
	}
	if err != nil {
		return err
	}
	if r := validateCompletion(step, sig); r.Code != "" {
		if r.Code == effect.Invalid && sig.Text != sent {
			r.Message += " (a BeforeInput hook has rewritten it)"
		}
		err = r
	} else if err = s.send(ctx, sig); errors.Is(err, effect.Unknown) { // its call has ended meanwhile
		if step, _, err = s.journal.Step(ctx, place.Step); err == nil {
			err = fsm.ValidateCompletion(step, sig)
		}
	}
	if errors.Is(err, effect.Duplicate) {
		return nil
	}
	return err
}

// validateCompletion adds to Step's own checks the one of the step's schema, which Step cannot read.
func validateCompletion(step snapshot.CallStep, sig signal.Complete) effect.Reject {
	r := fsm.ValidateCompletion(step, sig)
	if r.Code != "" || sig.Failed || step.Output.Schema == "" {
		return r
	}
	shape, err := schema.Parse(step.Output.Schema)
	if err == nil {
		err = shape.Validate(sig.Text)
	}
	if err != nil {
		return effect.Reject{Code: effect.Invalid, Message: "the result does not fit step " + step.Call.ID + ": " + err.Error()}
	}
	return r
}
