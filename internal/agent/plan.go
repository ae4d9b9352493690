package agent

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/fsm"
	"github.com/pawl/pawl/internal/owner"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store"
)

// ModelCall is pawl.ModelCall.
type ModelCall struct {
	Namespace string
	Caller    snapshot.Caller
	Snapshot  snapshot.Snapshot
	Prompt    string
	Now       time.Time

	Context  []string
	Tools    []string
	Model    string
	Settings snapshot.Settings

	Until time.Time
	Stop  string
}

// plan asks the BeforeModel hooks about the next model call.
func (d *Definition) plan(ctx context.Context, ref store.Ref, e effect.Check) (answer signal.Checked) {
	s, model := e.Snapshot, owner.NextModel(e.Snapshot)
	var tools, today []string
	for t := range fsm.Tools(s).All() {
		tools, today = append(tools, t.Name), append(today, d.TodaysName(t.Name))
	}
	call := ModelCall{
		Namespace: ref.Namespace, Caller: e.Caller, Snapshot: s, Prompt: PromptOf(s), Now: s.Session().Now.Time(),
		Tools: today, Model: model.Name,
	}
	if err := ask(ctx, d.BeforeModel, &call, func() bool { return call.Stop != "" || call.Until.After(call.Now) }); err != nil {
		return signal.Checked{Problem: cmp.Or(err.Error(), "a hook failed")}
	}
	if call.Stop != "" {
		return signal.Checked{Stop: call.Stop}
	}
	if call.Until.After(call.Now) {
		return signal.Checked{Until: snapshot.TimeOf(call.Until)}
	}

	for _, text := range call.Context {
		answer.Context = paragraphs(answer.Context, text)
	}
	removed := func(name string) bool { return !slices.Contains(call.Tools, d.TodaysName(name)) }
	if kept := slices.DeleteFunc(slices.Clone(tools), removed); len(kept) < len(tools) {
		answer.Plan.Narrow, answer.Plan.Tools = true, snapshot.ListOf(kept...)
	}
	if call.Model != model.Name {
		picked := d.model(call.Model)
		if picked == nil {
			return signal.Checked{Problem: fmt.Sprintf("a hook picked the model %.140q, which the agent does not have", call.Model)}
		}
		model = picked.Describe()
		answer.Plan.Model = model
	}
	if choice := &call.Settings.ToolChoice; *choice != "" {
		*choice = d.recordedName(fsm.Tools(s), *choice)
	}
	if tune(&model.Settings, &call.Settings) {
		answer.Plan.Model = model
	}
	return answer
}

// tune overwrites settings with those that are set among others, and reports whether any is.
func tune(s, with *snapshot.Settings) bool {
	s.Temperature, s.MaxOutputTokens = cmp.Or(with.Temperature, s.Temperature), cmp.Or(with.MaxOutputTokens, s.MaxOutputTokens)
	s.ReasoningEffort, s.ToolChoice = cmp.Or(with.ReasoningEffort, s.ReasoningEffort), cmp.Or(with.ToolChoice, s.ToolChoice)
	if s.ExtraBody = cmp.Or(with.ExtraBody, s.ExtraBody); with.Stop.Len() > 0 {
		s.Stop = with.Stop
	}
	return !snapshot.ListOf(*with).Equal(snapshot.ListOf(snapshot.Settings{}))
}

// PromptOf returns the text of the latest input in the context, or of those that a summary carries.
// It passes over a detached call's outcome, which nobody said.
func PromptOf(s snapshot.Snapshot) (text string) {
	own := s.Input()
	for turn := range s.Context().Backward() {
		switch {
		case turn.Status == snapshot.TurnSummary:
			for block := range s.Checkpoint().Prompt.All() {
				text = paragraphs(text, block.Text)
			}
			return text
		case turn.ID == own.Turn && own.Call == "" || turn.Role == snapshot.RoleUser && turn.Status == "":
			return turn.Text()
		}
	}
	return ""
}
