package recorded

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/replay"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
)

// A reader cuts the steps of a replay into parts.
type reader struct {
	Session

	start   string // the run that must have a part beginning at request
	request int

	withoutHooks bool

	state    snapshot.Snapshot
	calls    map[string]*Call
	parents  map[string]string // of each turn
	begun    string            // the latest run whose start the recording has
	requests int               // that it has made
	open     *Part
	joined   bool // by another input, since the open part's last model call
	sentBack bool // the reply to that call
}

func (r *reader) take(step *replay.Step) {
	if end, ok := step.Signal.(signal.StreamEnd); ok {
		r.sentBack = end.Review.Feedback != ""
	}
	for _, e := range step.Effects {
		switch e := e.(type) {
		case effect.Persist:
			r.takeFacts(step.Signal, &e.Facts)
		case effect.InvokeModel:
			r.takeRequest(step.Snapshot, &e.Request)
		}
	}
	r.state = step.Snapshot
}

func (r *reader) takeFacts(sig signal.Signal, facts *snapshot.Facts) {
	for turn := range facts.Turns.All() {
		r.parents[turn.ID] = turn.Parent
	}
	for run := range facts.Runs.All() {
		if r.open != nil && run.ID == r.open.Run {
			r.takeRun(sig, &run, facts)
		}
	}
	for record := range facts.Calls.All() {
		if call := r.calls[record.ID]; call != nil {
			if !slices.Contains(call.Inputs, record.Input) {
				call.Inputs = append(call.Inputs, record.Input)
			}
			if record.Stage == snapshot.StageDone {
				call.Result, call.Result.Outcome = record.Result, cmp.Or(record.Result.Outcome, snapshot.OutcomeSuccess)
			}
		}
	}
	for whole := range facts.Whole.All() {
		// A detached call's own result is its receipt, and what is kept whole comes later.
		switch call := r.calls[whole.Call]; {
		case call == nil: // it came with a fork
			r.Calls = append(r.Calls, &Call{ID: whole.Call, Whole: whole.Text})
		case slices.ContainsFunc(facts.Calls.Slice(), func(c snapshot.Call) bool { return c.ID == call.ID && !c.Detached }):
			call.Whole = whole.Text
		}
	}
	for input := range facts.Inputs.All() {
		if input.State == snapshot.InputStarted && input.Run != r.begun && input.From.Len() == 0 {
			r.begun, r.requests = input.Run, 0
		}
		r.joined = r.joined || input.State == snapshot.InputAbsorbed
	}
}

// takeRun notes what a step has done to the run of the open part.
func (r *reader) takeRun(sig signal.Signal, run *snapshot.Run, facts *snapshot.Facts) {
	part, before := r.open, r.state.Run()
	switch sig.(type) {
	case signal.StreamEnd, signal.Fault, signal.Compacted:
		part.Usage = part.Usage.Add(Since(run.Usage, before.Usage))
	}
	part.Replies += run.Steps - before.Steps
	for turn := range facts.Turns.All() {
		if turn.ID == run.Reply && run.Reply != before.Reply && run.Steps > before.Steps {
			r.takeReply(&turn)
		}
	}
	if run.Agent != part.Snapshot.Run().Agent {
		part.To = run.Agent
	}
	switch kind := run.Error.Kind; {
	case run.Phase == snapshot.Faulted:
		r.end(string(kind), slices.Contains(fromOutside, kind))
	case run.Phase == snapshot.Settled && run.Reason == snapshot.ReasonPolicy:
		r.end(run.Detail, !r.accountsFor(run))
	case run.Phase == snapshot.Settled:
		r.end(string(run.Reason), false)
	}
}

// accountsFor reports whether the open part has all that it took for a policy to stop its run.
// A limit also counts earlier parts, and sub-agents.
func (r *reader) accountsFor(run *snapshot.Run) bool {
	switch run.Detail {
	case "max_steps":
		return run.Steps == r.open.Replies
	case "max_tokens", "max_cost":
		return run.Usage.Input.Value == r.open.Usage.Input.Value
	case "max_transfers":
		return false
	default:
		return !r.withoutHooks || strings.HasPrefix(run.Detail, "tool:")
	}
}

// fromOutside are the faults that say nothing of what the agent would have done.
var fromOutside = []snapshot.ErrorKind{
	snapshot.Aborted, snapshot.Interrupted, snapshot.Superseded, snapshot.Timeout, snapshot.Shutdown, snapshot.Abandoned,
	snapshot.ToolIndeterminate, snapshot.ModelFailed,
}

func (r *reader) takeReply(turn *snapshot.Turn) {
	if r.open.Text = turn.Text(); !slices.Contains(r.open.Models, turn.Model) {
		r.open.Models = append(r.open.Models, turn.Model)
	}
	for block := range turn.Blocks.All() {
		if block.Type == snapshot.BlockToolCall {
			call := &Call{ID: block.ID, Name: block.Name, Reply: r.open.Replies, Inputs: []string{block.Text}}
			r.calls[call.ID], r.Calls, r.open.Calls = call, append(r.Calls, call), append(r.open.Calls, call)
		}
	}
}

func (r *reader) takeRequest(s snapshot.Snapshot, request *snapshot.Request) {
	run := s.Run()
	if run.ID != r.begun {
		return // retention has dropped its start, so its calls have no numbers
	}
	if r.requests++; r.start == strconv.Itoa(run.Number) {
		r.start = run.ID
	}
	switch {
	case r.open == nil:
	case run.Agent != r.open.Snapshot.Run().Agent:
		r.end("transferred", true)
	case r.joined, run.ID == r.start && r.requests == r.request:
		r.end("steered", true)
	case r.sentBack && r.withoutHooks:
		r.end("sent_back", true)
	}
	if r.joined, r.sentBack = false, false; r.open == nil {
		r.open = &Part{Run: run.ID, Request: r.requests, Snapshot: s, Asked: *request, Added: map[int]string{}}
		r.Parts = append(r.Parts, r.open)
	}
	if last := request.Turns.Last(); last.ID == "" {
		r.open.Added[r.open.Replies] = last.Text()
	}
	for tool := range request.Tools.All() {
		if !slices.ContainsFunc(r.open.Tools, func(t snapshot.Tool) bool { return t.Name == tool.Name }) {
			r.open.Tools = append(r.open.Tools, tool)
		}
	}
}

func (r *reader) end(ending string, cut bool) {
	r.open.Ending, r.open.Cut = ending, cut
	r.open = nil
}

// finish ends the part that is under way at the end of the recording.
func (r *reader) finish() {
	switch {
	case r.open == nil:
	case r.state.Held():
		r.end("held", true)
	default:
		r.end("unfinished", true)
	}
}

// liveTurns returns the ids of the turns on the live branch, as far back as the recording goes.
func (r *reader) liveTurns() map[string]bool {
	live := map[string]bool{}
	for id := r.state.Session().Head; id != "" && !live[id]; id = r.parents[id] {
		live[id] = true
	}
	return live
}
