package pawl

import (
	"context"
	"iter"
	"time"

	"github.com/pawl/pawl/driver"
	"github.com/pawl/pawl/internal/agent"
	"github.com/pawl/pawl/snapshot"
)

// Name names the agent. Each of its runs records the name, and only an agent of
// that name drives it, in any process. Name every agent that shares a store with
// another. A name has up to 128 bytes.
//
// The agent also takes the runs that record one of its former names. To name an
// agent that has unfinished runs from when it had none, give "" as one of those.
func Name(name string, former ...string) Option {
	return option(func(s *agent.Spec) {
		s.Config.Agent, s.Config.FormerNames, s.Named = name, snapshot.ListOf(former...), true
	})
}

// NamedAgent adds another agent to the one that [New] returns, so that one
// [Agent.Serve], one HTTP handler and one worker serve them all. An input chooses it by
// [Input.Agent].
//
// It starts from the options of New, except for transfers, and adds its own. If its
// model is nil, it has New's. So give New what the agents share. If both have a
// [MayDecide], both must consent, and a mode that New fixes stays fixed.
func NamedAgent(name string, model driver.Model, opts ...Option) Option {
	member := agent.Member{Name: name, Model: model, Options: agent.Options(opts)}
	return option(func(s *agent.Spec) { s.Members = append(s.Members, member) })
}

// An Identity is what a [Resolve] function knows of an input or a run.
type Identity struct {
	Namespace string

	// Agent is the name that the input asks for, or that the run has on record. It is empty
	// if there is none.
	Agent string

	Principal  string
	Attributes map[string]string
}

// Resolve has a function supply the agents, as for a service whose tenants each
// have their own key, prompt and tools. It returns a model and options, which add to
// those of [New] as a [NamedAgent]'s do. Nothing of it is stored but the run's config.
//
// It is asked for each input, unless [ResolveCache] has the answer. It is always
// asked when a run is taken up again or one of its calls is decided, in any process.
// If it fails then, the run is left as it is, and can be resumed once it succeeds.
//
// The agent's name is that of a [Name] option, or else "default". It drives a run
// only if that is the name on record, so a function with several agents names each.
// For a name or a tenant that it does not know, it returns [ErrNoAgent].
//
// It is not asked for the name of a [NamedAgent], which has the same model and key for
// every tenant. Its own options cannot include one.
func Resolve(resolve func(context.Context, Identity) (driver.Model, []Option, error)) Option {
	return option(func(s *agent.Spec) {
		s.Resolver = func(ctx context.Context, id agent.Identity) (driver.Model, []agent.Option, error) {
			model, opts, err := resolve(ctx, Identity{id.Namespace, id.Agent, id.Principal, id.Attributes.Map()})
			return model, agent.Options(opts), err
		}
	})
}

// ResolveCache sets how many answers of the [Resolve] function are kept for new inputs
// with the same [Identity], and for how long. The default is 1,024 answers for a
// minute. A size of zero turns the cache off.
func ResolveCache(size int, age time.Duration) Option {
	return option(func(s *agent.Spec) { s.CacheSize, s.CacheAge = size, age })
}

// FormerModel lets the runs that began with the named model go on with today's, so that
// a deploy which replaces a model strands no run. The name is that of [snapshot.Model],
// such as "anthropic:claude-sonnet-4-5". Those runs keep their settings and prices.
func FormerModel(name string, today driver.Model) Option {
	return option(func(s *agent.Spec) {
		s.FormerModels = append(s.FormerModels, agent.FormerModel{Name: name, Today: today})
	})
}

// FormerTool says that a tool has been renamed from name to today. The calls of earlier
// runs go to the renamed tool, and hooks see them under today's name. Of the
// options, [Detach] and the limit StopOnTools may use either name.
func FormerTool(name, today string) Option {
	return option(func(s *agent.Spec) {
		s.FormerTools = append(s.FormerTools, snapshot.FormerTool{Name: name, Today: today})
	})
}

// Stranded is an unfinished run that an agent cannot drive, or an unfinished call that
// it could not run.
type Stranded struct {
	Namespace, Session, Run string

	// Agent is the name that the run has on record.
	Agent string

	// Call is the id of the call. It is empty if the whole run is stranded.
	Call string

	Reason string
}

// Stranded iterates, in every namespace, over the unfinished runs that
// [Agent.Serve] would pass by, and over the unfinished calls of the others that could
// not go on, whether they wait for a person, a time or the outside. It writes nothing, so a new build can call it on
// the live store before it is deployed. The error of a session that cannot be read
// comes last.
func (a *Agent) Stranded(ctx context.Context) iter.Seq2[Stranded, error] {
	return func(yield func(Stranded, error) bool) {
		for s, err := range a.host.Stranded(ctx) {
			if !yield(Stranded(s), err) {
				return
			}
		}
	}
}
