package whatif

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/driver"
	"github.com/pawl/pawl/fsm"
	"github.com/pawl/pawl/internal/agent"
	"github.com/pawl/pawl/internal/recorded"
	"github.com/pawl/pawl/replay"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store"
)

// The endings that only a trial has.
const (
	otherCall      = "other_call"
	endOfRecording = "end_of_recording"
	outOfBudget    = "budget"
)

// A trial is one run of today's agent, beside one part of a recording.
type trial struct {
	eval     *Eval
	c        *Case
	part     *recorded.Part
	ref      store.Ref // in the scratch store
	spending *spending

	todaysName func(recorded string) string // of a tool

	mu      sync.Mutex
	results *results
	seen    map[callID]bool // the calls that have come to be run
	held    map[callID]bool // those that a hook would have held
	strayed bool            // a call had no result to be given
	counted snapshot.Usage  // of the run, in spending
}

type callID struct{ session, call string }

func newTrial(e *Eval, c *Case, part *recorded.Part, all []*recorded.Call, spending *spending) *trial {
	unchanged := func(name string) string { return name }
	return &trial{
		eval: e, c: c, part: part, spending: spending, todaysName: unchanged,
		ref:     store.Ref{Namespace: cmp.Or(c.Namespace, e.namespace()), Name: cmp.Or(part.Snapshot.Session().ID, "trial")},
		results: newResults(part.Calls, all, unchanged), seen: map[callID]bool{}, held: map[callID]bool{},
	}
}

// run makes the trial, and compares it with the recording.
func (t *trial) run(ctx context.Context) (Comparison, error) {
	if err := t.spending.check(); err != nil {
		return Comparison{}, err
	}
	host := agent.NewHost(t.spec())
	defer host.Loop.Close(ctx)
	session := host.Loop.Session(t.ref)
	start := t.continueRecording
	if t.c.Prompt != nil {
		start = t.submitPrompt
	}
	err := start(ctx, host, session)
	if err == nil {
		_, err = session.Wait(ctx, t.runID())
	}
	end, _ := session.Snapshot(context.WithoutCancel(ctx)) // it is in memory
	if t.count(end.Run().Usage); err != nil {
		return Comparison{}, err
	}

	fault := end.Run().Error
	switch {
	case end.Run().Detail == outOfBudget:
		return Comparison{}, cmp.Or(t.spending.check(), errBudget)
	case fault.Kind == snapshot.ModelFailed:
		return Comparison{}, fault
	}
	tried, err := recorded.Read(ctx, replay.Stored(host.Backend, t.ref), recorded.Query{Run: t.runID(), Request: 1})
	if errors.Is(err, replay.ErrNotFound) { // a hook kept the model from being called
		tried.Parts, err = []*recorded.Part{{Ending: cmp.Or(string(fault.Kind), end.Run().Detail)}}, nil
	}
	if err != nil {
		return Comparison{}, err
	}
	c := t.compare(tried.Parts, end)
	if len(c.Differences) == 0 && c.Recorded != nil && t.eval.Agent != nil { // the agent as recorded has no others
		c.Differences, err = t.compareMoves(ctx, host, tried.Parts[0].To)
	}
	return c, err
}

// runID returns the recorded run's id, unless that is of the kind that only Step gives.
func (t *trial) runID() string { return strings.TrimPrefix(t.part.Run, fsm.OutcomePrefix) }

// namespace returns that of the eval's agent.
func (e *Eval) namespace() string {
	if e.Agent == nil {
		return ""
	}
	return agent.NewSpec(nil, agent.Options([]pawl.Option{e.Agent.Options()})).Namespace
}

// spec returns the host of the trial, which has a store of its own.
func (t *trial) spec() agent.Spec {
	var base []pawl.Option
	if t.eval.Agent != nil {
		base = append(base, t.eval.Agent.Options())
	}
	spec := agent.NewSpec(t.eval.Model, agent.Options(base))
	spec.Store, spec.Handoff, spec.Quotas, spec.Adjust = nil, nil, nil, t.adjust
	spec.Observer, spec.Logger = nil, silent
	return spec
}

// continueRecording has the model asked about the context of the part's first model call.
func (t *trial) continueRecording(ctx context.Context, host *agent.Host, session *driver.Session) error {
	if t.eval.Agent != nil && t.part.Snapshot.Session().Parent.Session != "" {
		return errors.New("the session is a sub-agent's, which can be tried only as it was recorded: give a model and no agent")
	}
	id, was := t.part.Identity(t.ref.Namespace), t.part.Snapshot.Input()
	today, err := host.Recorded(ctx, id)
	if err == nil {
		today, err = host.WithFormerTransfers(ctx, today, id, &was.Config)
	}
	if err != nil {
		return err
	}
	if today.Config.Model.Name == "" {
		return errors.New("the agent has no model")
	}
	t.todaysName, t.results = today.TodaysName, newResults(t.part.Calls, t.results.all, today.TodaysName)
	seed := t.seed(today)
	submit := signal.Submit{
		At: seed.At, Run: t.runID(), Continue: true, Config: today.Config,
		Principal: was.Principal, Attributes: was.Attributes, Metadata: was.Metadata, Notes: t.part.Snapshot.Checkpoint().Notes,
	}
	submit.Config.Output = was.Config.Output
	if err := session.Send(ctx, seed); err != nil {
		return err
	}
	return session.Send(ctx, submit)
}

// seed returns the signal that gives an empty session the part's context.
func (t *trial) seed(today *agent.Definition) signal.Rebase {
	turns, was := t.context(), t.part.Snapshot.Checkpoint()
	seed := signal.Rebase{At: snapshot.TimeOf(time.Now()), Session: t.ref.Name, Whole: t.results.whole(turns)}
	if len(turns) > 0 && turns[0].Status == snapshot.TurnSummary {
		// Fillers take the place of what the summary stands for, so that later turns keep their depth.
		filler := snapshot.Turn{Role: snapshot.RoleUser, Blocks: snapshot.ListOf(snapshot.Text("…"))}
		turns = append(slices.Repeat([]snapshot.Turn{filler}, was.BoundaryDepth), turns[1:]...)
		seed.Checkpoint = snapshot.Checkpoint{
			ID: was.ID, Summary: was.Summary, SummaryFormat: was.SummaryFormat, Prompt: was.Prompt,
			Boundary: was.Boundary, BoundaryDepth: was.BoundaryDepth, HeadDepth: was.BoundaryDepth,
		}
	}
	if loaded := today.Renewed(was.Loaded.Tools); loaded.Len() > 0 {
		seed.Checkpoint.ID = was.ID
		seed.Checkpoint.Loaded = snapshot.Loaded{Agent: today.Config.Agent, Version: today.Config.Deferred.Version, Tools: loaded}
	}
	seed.Turns = snapshot.ListOf(turns...)
	return seed
}

// context returns the turns of the part's first request, without what a hook added
// to it, and without a paused reply, which only its own provider could go on with.
func (t *trial) context() []snapshot.Turn {
	turns := slices.DeleteFunc(slices.Collect(t.part.Asked.Turns.All()), func(turn snapshot.Turn) bool { return turn.ID == "" })
	for len(turns) > 0 && turns[len(turns)-1].Role == snapshot.RoleAssistant {
		turns = turns[:len(turns)-1]
	}
	return turns
}

// submitPrompt gives the agent a new input, which meets its hooks as any does.
func (t *trial) submitPrompt(ctx context.Context, host *agent.Host, session *driver.Session) error {
	p := t.c.Prompt
	submit := signal.Submit{
		At: snapshot.TimeOf(time.Now()), Session: t.ref.Name, Run: t.runID(), Blocks: snapshot.ListOf(snapshot.Text(p.Text)),
		Principal: p.Principal, Attributes: snapshot.MetadataOf(p.Attributes),
	}
	today, err := host.Prepare(ctx, session, t.ref.Namespace, p.Agent, &submit, nil)
	if err != nil {
		return err
	}
	if err := today.ScreenSubmit(ctx, t.ref.Namespace, &submit); err != nil {
		return err
	}
	sig, err := today.WithNotes(ctx, session, t.ref, submit)
	if err != nil {
		return err
	}
	return session.Send(ctx, sig)
}

// count adds to the eval's spending what the run has used since it was last counted.
func (t *trial) count(usage snapshot.Usage) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.spending.add(recorded.Since(usage, t.counted))
	t.counted = usage
}
