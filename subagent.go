package pawl

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/pawl/pawl/dispatch"
	"github.com/pawl/pawl/driver"
	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/internal/codec"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store"
	"github.com/pawl/pawl/tool"
)

const (
	maxNesting  = 8
	childRun    = "task" // the one run of a child session
	childPrefix = "sub_" // of a child session's id
)

// SubAgent adds a tool that hands a task to another agent, and returns its
// final reply. Each call runs in a child session, with the parent's store,
// principal, attributes and mode. The child's held calls and progress show on
// the parent, its usage is added to the parent's, and an abort reaches it.
// Sub-agents may have their own, eight deep at most.
//
// Like [tool.New], it panics on a name that providers refuse.
func SubAgent(name, description string, model driver.Model, opts ...Option) Option {
	return Option{func(s *settings) { s.subAgents = append(s.subAgents, subAgentSpec{name, description, model, opts}) }}
}

type subAgentSpec struct {
	name, description string
	model             driver.Model
	opts              []Option
}

type subAgent struct {
	tool.Tool // describes it, and reads the task out of a call
	core      *core
}

func newSubAgent(parent *core, spec subAgentSpec) *subAgent {
	type arguments struct {
		Task string `json:"task" jsonschema:"The whole task. The agent sees nothing else of this conversation."`
	}
	s := defaults()
	s.driver.Logger, s.driver.Observer, s.config.Indeterminate = parent.driver.Logger, parent.driver.Observer, parent.config.Indeterminate
	s.config.Approval.Expiry = parent.config.Approval.Expiry
	inherit := Option{func(s *settings) {
		s.driver.Store, s.driver.Nesting, s.driver.Handoff = parent.driver.Store, parent.driver.Nesting+1, nil
	}}
	task := func(_ context.Context, in arguments) (string, error) { return in.Task, nil }
	return &subAgent{
		Tool: tool.New(spec.name, spec.description, task, tool.Idempotent()),
		core: newCore(spec.model, s, append(spec.opts[:len(spec.opts):len(spec.opts)], inherit)),
	}
}

// child returns the session of a call. Its id follows from the call, so a call
// that is run again finds it.
func (t *subAgent) child(ref store.Ref, call snapshot.Call) *Session {
	id := childPrefix + codec.Hash("child", []string{ref.Name, call.Run, call.ID})[:24]
	return (&Agent{t.core, ref.Namespace}).session(id)
}

// Run starts the child or goes on with it, until it is over or waits for a person.
func (t *subAgent) Run(ctx context.Context, req dispatch.Request) (dispatch.Response, error) {
	task, err := t.Tool.Run(ctx, req)
	if err != nil {
		return task, err
	}
	if req.Caller.Nesting >= maxNesting {
		return task, fmt.Errorf("sub-agents may be nested %d deep at most", maxNesting)
	}
	s := t.child(store.Ref{Namespace: req.Namespace, Name: req.Caller.Session}, req.Call)
	defer s.Subscribe(progressOf(req.Progress))()
	if err = t.brief(ctx, s, req, task.Result.Text); err == nil {
		_, err = s.driver.Drive(ctx)
	}
	var result Result
	if err == nil {
		result, err = s.Run(childRun).Wait(ctx)
	}

	res := dispatch.Response{
		Result: snapshot.Result{Text: result.Text()},
		Child:  snapshot.Child{Session: s.ID(), Held: snapshot.ListOf(result.Pending...), Usage: snapshot.ListOf(result.Run.Usage)},
	}
	_, faulted := errors.AsType[snapshot.Error](err)
	_, rejected := errors.AsType[effect.Reject](err)
	switch {
	case errors.Is(err, snapshot.ToolIndeterminate):
		res.Result = snapshot.Result{Outcome: snapshot.OutcomeUnknown, Text: err.Error()}
	case faulted:
		res.Result = snapshot.Result{Outcome: snapshot.OutcomeError, Text: "The agent failed: " + err.Error()}
	case rejected || err != nil && ctx.Err() != nil:
		return dispatch.Response{}, errors.Join(ctx.Err(), err)
	case err != nil && !errors.Is(err, ErrHeld):
		// The child is resumable, so the parent must stay so too.
		return dispatch.Response{}, fmt.Errorf("%w: %w", driver.ErrStopped, err)
	case err == nil && result.Run.Reason != snapshot.ReasonStop:
		res.Result.Text += "\n[The agent stopped short: " + result.reason() + "]"
	}
	return res, nil
}

// brief gives the child what it has not had yet: the parent's mode, the
// decisions that were made on the parent, and the task.
func (t *subAgent) brief(ctx context.Context, s *Session, req dispatch.Request, task string) error {
	snap, err := s.driver.Snapshot(ctx)
	if err != nil {
		return err
	}
	if snap.Session().Mode != req.Caller.Mode {
		parent := snapshot.Parent{Session: req.Caller.Session, Call: req.Call.ID, Nesting: req.Caller.Nesting + 1}
		if err := s.send(ctx, signal.Configure{At: now(), Session: s.ID(), Mode: req.Caller.Mode, Parent: parent}); err != nil {
			return err
		}
	}
	for _, sig := range decisionsFor(snap, req) {
		// A rejection means that the child has moved on, and will report where to.
		if err := s.send(ctx, sig); err != nil && !errors.As(err, new(effect.Reject)) {
			return err
		}
	}
	if snap.Session().Run == "" {
		input := Input{Text: task, Principal: req.Caller.Principal, Attributes: req.Caller.Attributes.Map(), Key: childRun}
		_, err = s.submit(ctx, input, func(sig *signal.Submit) { sig.Run = childRun })
	}
	return err
}

// decisionsFor returns the parent's decisions on the very holds that the child
// still has. A call that was held again since needs a new one. None carries a
// mode, which would approve calls that the parent shows as pending or denied.
func decisionsFor(child snapshot.Snapshot, req dispatch.Request) (decisions []signal.Decide) {
	choices := map[snapshot.HoldState]signal.Choice{
		snapshot.HoldApproved: signal.Approve, snapshot.HoldDenied: signal.Deny, snapshot.HoldAnswered: signal.Answer,
	}
	for call := range child.Pending() {
		for known := range req.Call.Child.Held.All() {
			h := known.Hold
			if known.ID == req.Call.ID+"."+call.ID && h.Kind == call.Hold.Kind && h.AskedAt == call.Hold.AskedAt && choices[h.State] != "" {
				choice := choices[h.State]
				if choice == signal.Approve && h.Kind == snapshot.HoldIndeterminate {
					choice = signal.Rerun
				}
				decisions = append(decisions, signal.Decide{At: h.DecidedAt, Call: call.ID, Choice: choice, Text: h.Text, By: h.DecidedBy})
			}
		}
	}
	return decisions
}

// progressOf returns a handler that reports a child's calls, and its text line by line.
func progressOf(report func(string)) func(effect.Event) {
	const longLine = 200
	var line strings.Builder
	flush := func() {
		if text := strings.TrimSpace(line.String()); text != "" {
			report(text)
		}
		line.Reset()
	}
	return func(event effect.Event) {
		switch e := event.(type) {
		case effect.TextDelta:
			if line.WriteString(e.Text); line.Len() > longLine || strings.Contains(e.Text, "\n") {
				flush()
			}
		case effect.ToolStarted:
			flush()
			report(e.Call.Name + ": running")
		case effect.ToolProgress:
			report(e.Text)
		case effect.ToolFinished:
			report(e.Call.Name + ": " + string(e.Call.Result.Outcome))
		case effect.Settled, effect.Held:
			flush()
		}
	}
}

// abortChild stops the child of a call that its run has given up on.
func (c *core) abortChild(ctx context.Context, ref store.Ref, call snapshot.Call) {
	t, ok := c.children[call.Name]
	if !ok {
		if _, ordinary := c.toolbox.tools[call.Name]; ordinary {
			return
		}
		// It may be a sub-agent that this agent lacks. An abort needs no model.
		t = newSubAgent(c, subAgentSpec{name: "unknown"})
		defer t.core.close(ctx) //nolint:errcheck // it only waits for the abort to go further down
		if _, err := t.child(ref, call).head(ctx); err != nil {
			return
		}
	}
	// A child that is over, or never began, refuses this. The end of its call
	// stops the child too, which can come between the abort and its commit.
	run := t.child(ref, call).Run(childRun)
	if errors.Is(run.Abort(ctx), driver.ErrStopped) {
		_ = run.Abort(ctx)
	}
}

// leftToParent refuses to give a child session input, a branch or a mode, except
// from the call that runs it.
func (s *Session) leftToParent(ctx context.Context, sig signal.Signal) error {
	if s.agent.core.driver.Nesting > 0 || !strings.HasPrefix(s.ID(), childPrefix) {
		return nil
	}
	switch sig := sig.(type) {
	case signal.Submit, signal.Rebase:
	case signal.Configure:
		if sig.Mode == "" && !sig.ClearMode {
			return nil
		}
	default:
		return nil
	}
	head, err := s.journal.Head(ctx)
	if parent := head.Session.Parent.Session; err == nil && parent != "" {
		return reject(effect.Invalid, "session %q is a sub-agent's; use session %q instead, or fork this one", s.ID(), parent)
	}
	return err
}
