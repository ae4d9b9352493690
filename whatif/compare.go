package whatif

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/pawl/pawl/internal/agent"
	"github.com/pawl/pawl/internal/clip"
	"github.com/pawl/pawl/internal/recorded"
	"github.com/pawl/pawl/snapshot"
)

// A Comparison sets a trial beside what was recorded from the same model call.
type Comparison struct {
	Run     string `json:"run,omitzero"`
	Request int    `json:"request,omitzero"`
	Agent   string `json:"agent,omitzero"`

	// Prompt is the text of the latest input.
	Prompt string `json:"prompt"`

	// SetupChanges names the parts of the trial's first request that differ from the
	// recorded one: "model", "settings", "system", "tools" or "context".
	SetupChanges []string `json:"setup_changes,omitzero"`

	// Differences says how the calls or the ending differ. A difference in the text alone
	// is not listed.
	Differences []string `json:"differences,omitzero"`

	// Recorded is nil if the case is a prompt.
	Recorded *Side `json:"recorded,omitzero"`

	Trial Side `json:"trial"`
}

// A Side is what an agent did, in either the recording or the trial.
type Side struct {
	// Model names the model that replied, or several with commas between them.
	Model string `json:"model,omitzero"`

	Calls []Call `json:"calls"`

	// Text is the text of the last reply.
	Text string `json:"text"`

	// Ending is the run's reason, the policy that stopped it, or its kind of fault. A recording
	// may also be "held", "unfinished", "steered", "sent_back" or "transferred" there, and a trial
	// ends at an "other_call", at the "end_of_recording", or "held" by a free tool's question.
	Ending string `json:"ending"`

	// Usage counts the agent's own model calls, and not those of its sub-agents.
	Usage snapshot.Usage `json:"usage"`

	Scores map[string]Score `json:"scores,omitzero"`
}

// A Call is a call to a tool that a model made.
type Call struct {
	Name string `json:"name"`

	// Input holds the arguments as the model wrote them.
	Input string `json:"input"`

	// Outcome is empty if the call has none yet.
	Outcome snapshot.Outcome `json:"outcome,omitzero"`

	// Result is cut to 2 KiB.
	Result string `json:"result,omitzero"`

	// Differs says that the other side has a different call in this place.
	Differs bool `json:"differs,omitzero"`
}

const resultBytes = 2 << 10

// compare sets the parts of a trial, whose session has come to a state, beside the recorded one.
func (t *trial) compare(parts []*recorded.Part, end snapshot.Snapshot) Comparison {
	was := t.part
	c := Comparison{Agent: end.Run().Agent, Prompt: agent.PromptOf(end), Trial: sideOf(parts...)}
	c.Trial.Model = cmp.Or(c.Trial.Model, end.Model().Name)
	if t.c.Prompt != nil {
		c.Prompt, c.Differences = t.c.Prompt.Text, t.c.Prompt.unmet(&c.Trial, parts)
		return c
	}
	c.Run, c.Request, c.Agent, c.Prompt = was.Run, was.Request, was.Snapshot.Run().Agent, agent.PromptOf(was.Snapshot)
	c.Recorded = new(sideOf(was))
	if parts[0].Request > 0 {
		c.SetupChanges = setup(&was.Asked, &parts[0].Asked)
	}
	// A recording that was cut short shows what the agent did so far, and not how it would have ended.
	partial := was.Cut && was.Replies > 0
	c.Differences = compareCalls(c.Recorded.Calls, c.Trial.Calls, t.renamed(was.Calls), callsOf(parts), partial)
	if (!partial || end.Run().Steps < was.Replies) && c.Recorded.Ending != c.Trial.Ending {
		c.Differences = append(c.Differences, fmt.Sprintf("it ends as %s, not %s", c.Trial.Ending, c.Recorded.Ending))
	}
	return c
}

// compareMoves says so if the agent that the trial has moved to, if any, is not the recorded one.
func (t *trial) compareMoves(ctx context.Context, host *agent.Host, to string) (differences []string, _ error) {
	switch was := t.part.To; {
	case to == was, was == "" && t.part.Cut:
		return nil, nil
	case to == "":
		return []string{fmt.Sprintf("it does not move to the agent %q", was)}, nil
	case was == "":
		return []string{fmt.Sprintf("it also moves to the agent %q", to)}, nil
	}
	id := t.part.Identity(t.ref.Namespace)
	id.Agent = to
	next, err := host.Recorded(ctx, id)
	if err != nil || slices.Contains(next.Config.FormerNames.Slice(), t.part.To) {
		return nil, err
	}
	return []string{fmt.Sprintf("it moves to the agent %q, not %q", to, t.part.To)}, nil
}

// renamed returns recorded calls under the names that their tools have today.
func (t *trial) renamed(calls []*recorded.Call) []*recorded.Call {
	return replaced(calls, func(call *recorded.Call) *recorded.Call {
		today := *call
		today.Name = t.todaysName(call.Name)
		return &today
	})
}

func callsOf(parts []*recorded.Part) (calls []*recorded.Call) {
	replies := 0
	for _, part := range parts {
		for _, call := range part.Calls {
			counted := *call
			counted.Reply += replies
			calls = append(calls, &counted)
		}
		replies += part.Replies
	}
	return calls
}

func sideOf(parts ...*recorded.Part) Side {
	side := Side{Calls: []Call{}}
	var models []string
	for _, part := range parts {
		side.Text, side.Ending, side.Usage = part.Text, part.Ending, side.Usage.Add(part.Usage)
		models = append(models, part.Models...)
	}
	side.Model = cmp.Or(strings.Join(slices.Compact(models), ", "), parts[0].Asked.Model.Name)
	for _, call := range callsOf(parts) {
		side.Calls = append(side.Calls, Call{
			Name: call.Name, Input: call.Inputs[0], Outcome: call.Result.Outcome, Result: clip.Middle(call.Result.Text, resultBytes),
		})
	}
	return side
}

// compareCalls marks the calls that differ, and says how the first does.
func compareCalls(wasShown, nowShown []Call, was, now []*recorded.Call, partial bool) (differences []string) {
	a, b := inOrder(was), inOrder(now)
	for i := range max(len(a), len(b)) {
		var difference string
		switch {
		case i >= len(a):
			difference = "it also calls " + describe(now[b[i]])
		case i >= len(b):
			difference = "it does not call " + describe(was[a[i]])
		case writtenKey(was[a[i]]) != writtenKey(now[b[i]]):
			difference = fmt.Sprintf("it calls %s, not %s", describe(now[b[i]]), describe(was[a[i]]))
		case (!partial || concluded(was[a[i]])) && was[a[i]].Result.Outcome != now[b[i]].Result.Outcome:
			difference = fmt.Sprintf("the call %s ends as %s, not %s", describe(now[b[i]]), now[b[i]].Result.Outcome, was[a[i]].Result.Outcome)
		default:
			continue
		}
		if i < len(a) {
			wasShown[a[i]].Differs = true
		}
		if i < len(b) {
			nowShown[b[i]].Differs = true
		}
		if differences == nil {
			differences = []string{difference}
		}
	}
	return differences
}

// inOrder returns the indexes of some calls, sorted within each reply, where their order means nothing.
func inOrder(calls []*recorded.Call) []int {
	order, keys := make([]int, len(calls)), make([]string, len(calls))
	for i, call := range calls {
		order[i], keys[i] = i, writtenKey(call)
	}
	slices.SortStableFunc(order, func(i, j int) int {
		return cmp.Or(cmp.Compare(calls[i].Reply, calls[j].Reply), cmp.Compare(keys[i], keys[j]))
	})
	return order
}

func writtenKey(call *recorded.Call) string { return keyOf(call.Name, call.Inputs[0]) }

func describe(call *recorded.Call) string {
	return strings.ReplaceAll(clip.Middle(writtenKey(call), 200), "\n", " ")
}

// setup names what differs between two requests about the same conversation.
func setup(was, now *snapshot.Request) (names []string) {
	offered := func(r *snapshot.Request) (tools []string) {
		for t := range r.Tools.All() {
			tools = append(tools, t.Name+"\x00"+t.Description+"\x00"+t.Schema)
		}
		slices.Sort(tools)
		return tools
	}
	note := func(name string, same bool) {
		if !same {
			names = append(names, name)
		}
	}
	note("model", was.Model.Name == now.Model.Name)
	note("settings", snapshot.ListOf(was.Model.Settings).Equal(snapshot.ListOf(now.Model.Settings)))
	note("system", was.System == now.System)
	note("tools", slices.Equal(offered(was), offered(now)))
	note("context", was.Turns.Len() == now.Turns.Len() && was.Turns.Last().Text() == now.Turns.Last().Text())
	return names
}
