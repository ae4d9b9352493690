// Package whatif asks what a recorded session would have done with another model,
// prompt or tools. It runs the agent on from a recorded model call, in a scratch
// store, and sets what it does beside the recording.
//
//	eval := whatif.Eval{Agent: agent, Options: []pawl.Option{pawl.System(newPrompt)}}
//	report, err := eval.Run(ctx, whatif.Stored(backend, ref))
//
// The model is live and the tools are not. A call with the name and arguments of a
// recorded one gets the recorded result, and the trial ends at the first other call.
// The recording is only read.
package whatif

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/driver"
	"github.com/pawl/pawl/internal/agent"
	"github.com/pawl/pawl/internal/recorded"
	"github.com/pawl/pawl/replay"
	"github.com/pawl/pawl/store"
)

// An Eval says what to try, and how to judge it.
type Eval struct {
	// Agent is today's agent, with its hooks. Each run goes to the [pawl.NamedAgent] of its
	// recorded name, or to what [pawl.Resolve] gives. Its store is not used.
	//
	// If it is nil, the agent is as recorded: it has the recorded limits, and the recorded
	// system prompt, tools and added context unless Options give some.
	Agent *pawl.Agent

	// Model, if set, and Options override those of whichever agent takes a run.
	Model driver.Model

	Options []pawl.Option

	// RunFree lets a free tool really run for a call that the recording lacks, unless a
	// hook would hold the call or the tool has steps. That includes sub-agents.
	RunFree bool

	Scorers []Scorer
	Budget  Budget

	// Concurrency is how many cases are tried at once. The default is 4.
	Concurrency int

	// Progress is given each result as it comes, one at a time.
	Progress func(Result)
}

// A Case is where trials start: a recording, or else a prompt.
type Case struct {
	// Name names the case in the report.
	Name string

	// Namespace is the namespace that resolvers, hooks and tools see. The default is that of
	// the eval's agent.
	Namespace string

	// Recording is the session to try. Run and Request choose the model call at which the
	// first trial starts, and count as in [replay.Recording.Request]. Run is an id, or a
	// number from 1. By default the trial starts at the first call of the live branch.
	Recording replay.Recording
	Run       string
	Request   int

	// OneRun leaves out the later runs. Otherwise each has a trial too, from the
	// conversation as it was recorded, until one differs.
	OneRun bool

	// Prompt starts the trial in a new session, in place of a recording.
	Prompt *Prompt
}

// Stored returns the case of a session in a store. Outside the default namespace its name
// begins with the namespace, as in "acme/chat".
func Stored(backend store.Backend, ref store.Ref) Case {
	name := ref.Name
	if ref.Namespace != "" {
		name = ref.Namespace + "/" + name
	}
	return Case{Name: name, Namespace: ref.Namespace, Recording: replay.Stored(backend, ref)}
}

// File returns the case of an exported session, such as a golden file.
func File(path string) Case { return Case{Name: path, Recording: replay.File(path)} }

// Run tries the cases, and reports on them in order. A case that cannot be tried is
// no error: its result says why. If ctx ends, the report has the cases that were done.
func (e Eval) Run(ctx context.Context, cases ...Case) (Report, error) {
	if err := e.check(); err != nil {
		return Report{}, err
	}
	results, spending := make([]Result, len(cases)), &spending{budget: e.Budget}
	places := make(chan struct{}, cmp.Or(e.Concurrency, 4))
	var all sync.WaitGroup
	var reporting sync.Mutex
	for i := range cases {
		places <- struct{}{}
		all.Go(func() {
			defer func() { <-places }()
			if results[i] = e.try(ctx, &cases[i], spending); e.Progress != nil {
				reporting.Lock()
				defer reporting.Unlock()
				e.Progress(results[i])
			}
		})
	}
	all.Wait()
	return summarise(results, e.Scorers, spending.total), cmp.Or(ctx.Err(), spending.err())
}

func (e *Eval) check() error {
	names := map[string]bool{}
	for _, scorer := range e.Scorers {
		if scorer.Name == "" || names[scorer.Name] || scorer.Score == nil {
			return fmt.Errorf("whatif: the scorer %q needs a function, and a name that no other has", scorer.Name)
		}
		names[scorer.Name] = true
	}
	switch added := agent.NewSpec(nil, agent.Options(e.Options)); {
	case len(added.Members) > 0 || added.Resolver != nil:
		return errors.New("whatif: Options apply to each agent, so they cannot have NamedAgent or Resolve; to change one agent, give a changed Agent")
	case e.Agent == nil && e.Model == nil:
		return errors.New("whatif: give the eval an Agent or a Model")
	case e.Concurrency < 0 || e.Budget.Tokens < 0 || e.Budget.Cost < 0:
		return errors.New("whatif: the concurrency and the budget cannot be negative")
	default:
		return nil
	}
}

// try tries one case.
func (e *Eval) try(ctx context.Context, c *Case, spending *spending) Result {
	result := Result{Case: c.Name, Status: Same}
	if result.Err = e.compareAll(ctx, c, spending, &result); result.Err == nil {
		return result
	}
	result.Status, result.Error = Failed, result.Err.Error()
	if ctx.Err() != nil || errors.Is(result.Err, errBudget) || errors.Is(result.Err, errUnpriced) || errors.Is(result.Err, errNoReply) {
		result.Status = Skipped
	}
	return result
}

var errNoReply = errors.New("no model has replied in the session")

// compareAll adds a case's comparisons to its result, up to the first that differs.
func (e *Eval) compareAll(ctx context.Context, c *Case, spending *spending, result *Result) (err error) {
	defer func() {
		if v := recover(); v != nil { // as an option or a scorer may
			err = fmt.Errorf("panic: %v", v)
		}
	}()
	if err := cmp.Or(ctx.Err(), spending.check()); err != nil {
		return err
	}
	session, err := c.read(ctx, e.Agent == nil)
	if err != nil {
		return err
	}
	for _, part := range session.Parts {
		if c.OneRun && part.Run != session.Parts[0].Run {
			break
		}
		t := newTrial(e, c, part, session.Calls, spending)
		comparison, err := t.run(ctx)
		if err != nil {
			return err
		}
		err = t.score(ctx, &comparison)
		if result.Comparisons = append(result.Comparisons, comparison); err != nil {
			return err
		}
		if len(comparison.Differences) > 0 {
			result.Status = Changed
			break
		}
	}
	return nil
}

func (c *Case) read(ctx context.Context, withoutHooks bool) (recorded.Session, error) {
	switch {
	case c.Prompt != nil:
		return c.Prompt.asRecorded(), nil
	case c.Request < 0:
		return recorded.Session{}, fmt.Errorf("%w: request %d; requests count from 1", replay.ErrNotFound, c.Request)
	}
	session, err := recorded.Read(ctx, c.Recording, recorded.Query{Run: c.Run, Request: c.Request, WithoutHooks: withoutHooks})
	if err == nil && len(session.Parts) == 0 {
		err = errNoReply
	}
	return session, err
}
