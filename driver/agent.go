package driver

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/pawl/pawl/dispatch"
	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/internal/owner"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store"
)

// An Agent performs the work of one run. The fields that it shares with [Options] mean
// the same as they do there.
type Agent struct {
	// Models has the main model, the fallbacks and the summariser, in that order.
	// The order tells two models of one name apart.
	Models []Model

	Tools       dispatch.Runner
	Concurrency int

	// Checks lists the questions that Check is asked, even if the run's config began
	// without them.
	Checks snapshot.Checks

	Check func(ctx context.Context, ref store.Ref, check effect.Check) signal.Checked

	// Summarise, if set, gives each summary in place of a model.
	Summarise func(ctx context.Context, ref store.Ref, compact effect.Compact) (string, error)

	// Review, if set, accepts, rewrites or discards each complete reply, which it reads
	// from the snapshot. If Withhold is set, nothing of a reply is published or stored
	// before Review has returned.
	Review func(ctx context.Context, ref store.Ref, s snapshot.Snapshot) signal.Review

	Withhold bool

	Notes    func(ctx context.Context, ref store.Ref, principal string) (string, error)
	Observer Observer
	Logger   *slog.Logger

	// BaseContext, if set, has the values that a resumed run sees, in place of those that
	// it was submitted with. For a sub-agent, it is the context of the parent's call.
	BaseContext context.Context
}

// A Claim is a run that a loop is about to drive.
type Claim struct {
	Ref      store.Ref
	Snapshot snapshot.Snapshot

	// Input is the input of the run under way, or else of the one that is next.
	Input snapshot.Input

	// Call, if set, is the id of a detached call that the loop is about to drive, in place
	// of a run. Input is then the call's [snapshot.Detached.Origin].
	Call string

	// Resumed says that the run was not just submitted to this loop.
	Resumed bool

	// ByServe says that [Loop.Serve] found the run, and nobody asked for it by name.
	ByServe bool
}

// resolve returns the agent of the run that a session has under way or next. Its
// error wraps ErrStranded.
func (l *Loop) resolve(ctx context.Context, claim *Claim) (agent *Agent, err error) {
	defer func() {
		if v := recover(); v != nil {
			err = fmt.Errorf("the resolver panicked: %v", v)
		} else if agent == nil && err == nil {
			err = errors.New("the resolver gave no agent")
		}
		if err != nil && !errors.Is(err, ErrStranded) {
			err = fmt.Errorf("%w: %w", ErrStranded, err)
		}
	}()
	claim.Input = owner.InputOf(claim.Snapshot, claim.Call)
	if l.opts.Resolve != nil {
		return l.opts.Resolve(ctx, *claim)
	}
	return l.ownAgent(claim)
}

// ownAgent returns the one unnamed agent that the loop's options describe.
func (l *Loop) ownAgent(claim *Claim) (*Agent, error) {
	o := &l.opts
	if parent := claim.Snapshot.Session().Parent; parent.Nesting != o.Nesting {
		return nil, fmt.Errorf("it is a sub-agent's; resume session %s instead", parent.Session)
	}
	if name := claim.Input.Config.Agent; name != "" {
		return nil, fmt.Errorf("it belongs to the agent %q", name)
	}
	agent := &Agent{Models: o.Models, Tools: o.Tools, Concurrency: o.Concurrency, Check: o.Check, Notes: o.Notes, Observer: o.Observer}
	model := claim.Input.Config.Model
	switch {
	case claim.Input.Invoke != "" && o.Tools != nil:
		return agent, nil
	case claim.Call == "":
		model = owner.NextModel(claim.Snapshot)
	}
	_, err := agent.model(model.Name, 0)
	return agent, err
}

// model returns the agent's model for one that has a position in a run's config.
// That is the one in the same position, unless a deploy has moved it.
func (a *Agent) model(name string, position int) (Model, error) {
	if position < len(a.Models) && a.Models[position].Describe().Name == name {
		return a.Models[position], nil
	}
	for _, model := range a.Models {
		if model.Describe().Name == name {
			return model, nil
		}
	}
	return nil, fmt.Errorf("%w: it needs the model %q, which this agent does not have", ErrStranded, name)
}
