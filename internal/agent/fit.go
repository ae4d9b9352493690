package agent

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/pawl/pawl/fsm"
	"github.com/pawl/pawl/internal/journal"
	"github.com/pawl/pawl/internal/owner"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store"
)

// This file says whether an agent, as it is today, fits a run that began earlier.

// fit says why an agent cannot go on with the run that a session has under way or
// next, or with a detached call if one is named, or with one of their sub-agents.
//
// An unnamed agent knows its runs only by their model. So if nobody has asked it to
// take this one, it also passes it by if it lacks a tool that a call waits for.
func (h *Host) fit(ctx context.Context, d *Definition, namespace string, s snapshot.Snapshot, input *snapshot.Input, detached string, unasked bool) error {
	model := input.Config.Model
	if detached == "" {
		model = owner.ModelOf(s, input)
	}
	switch {
	case input.Invoke != "":
		if !d.HasTool(input.Invoke) && input.Config.Agent == "" {
			return fmt.Errorf("it invokes the tool %q, which this agent does not have", input.Invoke)
		}
	case detached == "" && s.Run().Work.Check == snapshot.CheckAgent: // the run is about to get the agent's config
		if d.Model == nil {
			return d.missingModel("")
		}
	case !d.hasModel(model.Name):
		return d.missingModel(model.Name)
	}
	if d.Refuses != nil {
		if err := d.Refuses(s.Session(), *input); err != nil {
			return err
		}
	}
	unasked = unasked && input.Config.Agent == ""
	for call := range s.UnfinishedCalls() {
		child := d.Children[call.Name]
		switch x, _ := s.DetachedCall(call.ID); {
		case x.Call.ID != detached || toolOf(input.Config.Tools, call.Name).Client:
		case unasked && d.tools[call.Name] == nil:
			return fmt.Errorf("its call %s needs the tool %q, which this agent does not have", call.ID, call.Name)
		case child != nil && call.Child.Session != "":
			state, err := h.journal(store.Ref{Namespace: namespace, Name: call.Child.Session}).Open(ctx)
			if err == nil && state.Snapshot.Phase().Active() {
				err = h.fit(ctx, child, namespace, state.Snapshot, new(state.Snapshot.Input()), "", unasked)
			}
			if err != nil {
				return fmt.Errorf("sub-agent %s: %w", call.Name, err)
			}
		}
	}
	return nil
}

func (d *Definition) missingModel(name string) error {
	if name == "" && d.Config.Agent != "" {
		return fmt.Errorf("the agent %q has no model", d.Config.Agent)
	}
	return fmt.Errorf("it needs the model %q, which this agent does not have", name)
}

// toolChange says why a call that was made of a tool cannot run today, or returns "".
func (d *Definition) toolChange(was *snapshot.Tool, call *snapshot.Call) string {
	t := d.tools[was.Name]
	if t == nil {
		return fsm.ToolChange(*was, snapshot.Tool{})
	}
	today := t.Describe()
	if why := fsm.ToolChange(*was, today); why != "" || today.Schema == was.Schema {
		return why
	}
	if err := t.Validate(call.Input); err != nil {
		return "the tool has changed since the call was made, and the arguments no longer fit it: " + err.Error()
	}
	return ""
}

// Blocked says why the host would not run one of a session's unfinished calls
// when its wait is over, or returns "" if it would. A host with no agent cannot tell.
func (h *Host) Blocked(ctx context.Context, j journal.Journal, call snapshot.Call) (string, error) {
	if !h.drives() {
		return "", nil
	}
	input, err := j.Origin(ctx, &call)
	if err != nil {
		return "", err
	}
	d, err := h.forRun(ctx, j.Ref.Namespace, &input, false)
	if err != nil {
		return err.Error(), ctx.Err()
	}
	if d.Refuses != nil {
		head, err := j.Head(ctx)
		if err != nil {
			return "", err
		}
		if why := d.Refuses(head.Session, input); why != nil {
			return why.Error(), ctx.Err()
		}
	}
	// A nested call's id names the call to each sub-agent on the way to it.
	for ids := strings.Split(call.ID, "."); ; ids = ids[1:] {
		tools, why, err := d.recordedTools(ctx, j, &input, ids[0])
		if err != nil || why != "" {
			return why, err
		}
		if len(ids) == 1 {
			if call.Hold.Kind == snapshot.HoldQuestion && call.Hold.Resume == "" || toolOf(tools, call.Name).Client {
				return "", nil // the answer is its result, so no tool runs
			}
			return d.toolChange(toolOf(tools, call.Name), &call), nil
		}
		step, _, err := j.Call(ctx, ids[0])
		if why := d.toolChange(toolOf(tools, step.Name), &step); err != nil || why != "" {
			return why, err
		}
		if d, j.Ref.Name = d.Children[step.Name], step.Child.Session; d == nil {
			return "the tool is no longer a sub-agent", nil
		}
		head, err := j.Head(ctx)
		if err == nil {
			input, _, err = j.Input(ctx, head.Session.Run)
		}
		if err != nil {
			return "", err
		}
	}
}

// recordedTools returns the tools among which a session's call was made, or says that the
// agent lacks the model that is to go on after it.
func (d *Definition) recordedTools(ctx context.Context, j journal.Journal, input *snapshot.Input, call string) (_ snapshot.List[snapshot.Tool], why string, _ error) {
	call, _, _ = strings.Cut(call, ":")
	x, detached, err := j.Detached(ctx, call)
	var run snapshot.Run
	if err == nil && !detached {
		run, _, err = j.Run(ctx, input.Run)
	}
	if name := modelAt(&input.Config, run.Work.Model).Name; input.Invoke == "" && !d.hasModel(name) {
		why = d.missingModel(name).Error()
	}
	if err != nil || detached {
		return input.Config.Tools.Append(x.Tool), why, err
	}
	tools, err := toolsOf(ctx, j, &input.Config)
	return tools, why, err
}

// modelAt returns a config's main model for 0, and its fallbacks from 1 on.
func modelAt(config *snapshot.Config, position int) snapshot.Model {
	if position > 0 && position <= config.Fallbacks.Len() {
		return config.Fallbacks.At(position - 1)
	}
	return config.Model
}

func toolOf(tools snapshot.List[snapshot.Tool], name string) *snapshot.Tool {
	for t := range tools.All() {
		if t.Name == name {
			return &t
		}
	}
	return &snapshot.Tool{Name: name}
}

// Stranded is pawl.Stranded.
type Stranded struct {
	Namespace, Session, Run string
	Agent                   string
	Call                    string
	Reason                  string
}

// Stranded iterates over the unfinished runs that the host cannot drive, and the
// unfinished calls of the others that it could not run. It writes nothing.
func (h *Host) Stranded(ctx context.Context) iter.Seq2[Stranded, error] {
	return func(yield func(Stranded, error) bool) {
		var unreadable error // comes last, so that it hides no other session
		for j, err := range journal.Unfinished(ctx, h.Backend) {
			var found []Stranded
			if err == nil {
				found, err = h.strandedIn(ctx, j)
			}
			if journal.Unreadable(err) {
				unreadable = err
			} else if err != nil {
				yield(Stranded{}, err)
				return
			}
			for _, s := range found {
				if !yield(s, nil) {
					return
				}
			}
		}
		if unreadable != nil {
			yield(Stranded{}, unreadable)
		}
	}
}

func (h *Host) strandedIn(ctx context.Context, j journal.Journal) (found []Stranded, err error) {
	state, err := j.Open(ctx)
	s := state.Snapshot
	if err != nil || s.Session().Parent.Session != "" { // a sub-agent's run is checked with its parent's
		return nil, err
	}
	add := func(input *snapshot.Input, call, reason string) {
		found = append(found, Stranded{j.Ref.Namespace, j.Ref.Name, input.Run, input.Config.Agent, call, reason})
	}
	parts := []string{""} // the run, and each unfinished detached call
	for x := range s.Detached() {
		if x.Call.Stage != snapshot.StageDone {
			parts = append(parts, x.Call.ID)
		}
	}
	for _, part := range parts {
		if part == "" && !s.Phase().Active() {
			continue
		}
		input := owner.InputOf(s, part)
		if why := h.strandsPart(ctx, j, s, part); why != nil {
			add(&input, part, why.Error())
			continue
		}
		reported := map[string]bool{} // by the id of the outermost call
		for _, call := range callsToCheck(s) {
			if x, _ := s.DetachedCall(call.ID); x.Call.ID != part || reported[call.RootID()] && !awaitsPerson(&call) {
				continue
			}
			blocked, err := h.Blocked(ctx, j, call)
			if err != nil {
				return nil, err
			}
			if blocked != "" {
				reported[call.RootID()] = true
				add(&input, call.ID, blocked)
			}
		}
	}
	for _, input := range slices.AppendSeq(slices.Collect(s.Waiting()), s.Scheduled()) {
		if why := h.strandsInput(ctx, j, s, &input); why != nil {
			add(&input, "", why.Error())
		}
	}
	return found, ctx.Err()
}

// callsToCheck returns the calls that may yet need their tool: first those that a person
// can decide, and then the others, which run, or wait for a time or the outside.
func callsToCheck(s snapshot.Snapshot) []snapshot.Call {
	calls := slices.DeleteFunc(slices.Collect(s.Pending()), func(call snapshot.Call) bool { return fsm.Expired(call.Hold, now()) })
	for call := range s.UnfinishedCalls() {
		calls = append(calls, slices.DeleteFunc(append([]snapshot.Call{call}, call.Child.Held.Slice()...), func(c snapshot.Call) bool { return awaitsPerson(&c) })...)
	}
	return calls
}

func awaitsPerson(call *snapshot.Call) bool {
	return call.Hold.State == snapshot.HoldPending && call.Hold.Kind.ForPerson()
}
