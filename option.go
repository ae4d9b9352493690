package pawl

import (
	"context"
	"fmt"
	"log/slog"
	"slices"

	"github.com/pawl/pawl/driver"
	"github.com/pawl/pawl/internal/agent"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store"
	"github.com/pawl/pawl/tool"
)

// An Option tells [New] more about an agent. Those that add something, such as
// tools or hooks, can be given more than once. Of the others the last counts.
// The zero Option does nothing.
type Option agent.Option

func option(apply func(*agent.Spec)) Option { return Option(agent.NewOption(apply)) }

// System sets the system prompt.
func System(prompt string) Option { return option(func(s *agent.Spec) { s.Config.System = prompt }) }

// Instructions adds a paragraph to the system prompt, after the text of [System].
func Instructions(text string) Option {
	return option(func(s *agent.Spec) { s.Instructions = append(s.Instructions, text) })
}

// Bundle combines several options into one, such as the tools, instructions and hooks
// of an extension.
func Bundle(opts ...Option) Option {
	bundled := agent.Options(opts)
	return option(func(s *agent.Spec) { s.Apply(bundled) })
}

// Tools adds tools.
func Tools(tools ...tool.Tool) Option {
	return option(func(s *agent.Spec) { s.Tools = append(s.Tools, tools...) })
}

// Store keeps sessions in a back end, such as one from jsonl.Open. The caller
// closes it, after the agent.
func Store(backend store.Backend) Option {
	return option(func(s *agent.Spec) { s.Store = backend })
}

// SubAgent adds a tool that hands a task to another agent, and returns its
// final reply. Each call runs in a child session, with the parent's store,
// principal, attributes and mode. The child's held calls and progress show on
// the parent, and an abort reaches it. What it spends counts towards the
// parent's usage and limits as it happens.
// Sub-agents may have their own, eight deep at most.
//
// Like [tool.New], it panics on a name that providers refuse.
func SubAgent(name, description string, model driver.Model, opts ...Option) Option {
	member := agent.Member{Name: name, Description: description, Model: model, Options: agent.Options(opts)}
	return option(func(s *agent.Spec) { s.SubAgents = append(s.SubAgents, member) })
}

// Fallbacks adds models to try, in order, once the one before has failed for good.
func Fallbacks(models ...driver.Model) Option {
	return option(func(s *agent.Spec) { s.Fallbacks = append(s.Fallbacks, models...) })
}

// Limits bounds each run.
func Limits(limits snapshot.Limits) Option {
	return option(func(s *agent.Spec) { s.Config.Limits = limits })
}

// Retry says how a model is tried again after a transient failure. The default
// is three retries; a policy without Max makes none.
func Retry(policy snapshot.Retry) Option {
	return option(func(s *agent.Spec) { s.Config.Retry = policy })
}

// Compaction tunes how old turns are summarised. The policy's Enabled and Model
// are set by [NoCompaction] and [Summariser] instead.
func Compaction(policy snapshot.Compaction) Option {
	policy.Enabled = true
	return option(func(s *agent.Spec) { s.Config.Compaction = policy })
}

// NoCompaction has old turns summarised only on request, so a run whose context
// is full faults as context_overflow.
func NoCompaction() Option {
	return option(func(s *agent.Spec) { s.Config.Compaction.Enabled = false })
}

// Summariser has another model than the run's write summaries.
func Summariser(model driver.Model) Option {
	return option(func(s *agent.Spec) { s.Summariser = model })
}

// Approval says which calls wait for a person, and for how long. Its mode gives
// way to a principal's default, and that to a session's own.
func Approval(policy snapshot.Approval) Option {
	return option(func(s *agent.Spec) { s.Config.Approval = policy })
}

// Indeterminate says what to do when nobody knows whether a tool did its work.
// By default the run faults.
func Indeterminate(policy snapshot.Indeterminate) Option {
	return option(func(s *agent.Spec) { s.Config.Indeterminate = policy })
}

// Concurrency sets how many calls of one session run at once. The default is 8.
func Concurrency(n int) Option { return option(func(s *agent.Spec) { s.Concurrency = n }) }

// StopWhen adds a predicate that is asked after each round of calls. If it
// holds, or panics, the run settles for the policy with that name.
func StopWhen(name string, predicate func(snapshot.Snapshot) bool) Option {
	return option(func(s *agent.Spec) { s.Stops = append(s.Stops, agent.Stop{Name: name, When: predicate}) })
}

// MayDecide says who may decide a held call: an error or a panic refuses the decision
// as effect.Forbidden. By default anyone may. A sub-agent's call needs the consent
// of its own agent and of each above it. If the decision edits the arguments, allow is asked
// about the call both as it is and as it would be.
//
// If an approval loosens the mode, allow is also asked about each call that the
// mode would then let run, as if the same principal had approved that call. Those
// that it refuses wait for someone else.
func MayDecide(allow func(context.Context, Pending, Decision) error) Option {
	return option(func(s *agent.Spec) {
		if s.MayDecide = nil; allow == nil {
			return
		}
		s.MayDecide = func(ctx context.Context, ref store.Ref, name string, call snapshot.Call, d signal.Decide) error {
			return allow(ctx, Pending{Namespace: ref.Namespace, Session: ref.Name, Call: call, Agent: name},
				Decision{Call: d.Call, Choice: d.Choice, Text: d.Text, By: d.By, Input: d.Input, Mode: d.Mode})
		}
	})
}

// Notes adds text to the system prompt. It is read with a session's first input
// and after each compaction, and not in between, so that prompt caches stay valid.
func Notes(read func(ctx context.Context, namespace, principal string) (string, error)) Option {
	return option(func(s *agent.Spec) {
		s.Notes = func(ctx context.Context, ref store.Ref, principal string) (notes string, err error) {
			defer func() {
				if v := recover(); v != nil {
					err = fmt.Errorf("reading the notes panicked: %v", v)
				}
			}()
			return read(ctx, ref.Namespace, principal)
		}
	})
}

// Observer has runs, model calls and tools watched, as by package otel. It replaces
// any observer that earlier options gave.
func Observer(observer driver.Observer) Option {
	return option(func(s *agent.Spec) { s.Observer = observer })
}

// AddObserver adds an observer and keeps the earlier ones, which [Observer] would
// replace. Use it in a [Bundle].
func AddObserver(observer driver.Observer) Option {
	return option(func(s *agent.Spec) {
		s.Observer = agent.Observers(slices.DeleteFunc([]driver.Observer{s.Observer, observer}, func(o driver.Observer) bool { return o == nil }))
	})
}

// Logger logs endings, failed model calls, recoveries and trouble with the
// store, and never a prompt or a reply. By default only warnings and errors are
// logged, to [slog.Default].
func Logger(logger *slog.Logger) Option {
	return option(func(s *agent.Spec) { s.Logger = logger })
}

// Handoff makes the agent record commands and perform nothing. It calls wake
// for each session that then has work, which should have some other process
// call [Session.Drive]. Package temporal is built on it.
func Handoff(wake func(ctx context.Context, namespace, session string) error) Option {
	return option(func(s *agent.Spec) {
		s.Handoff = func(ctx context.Context, ref store.Ref) error { return wake(ctx, ref.Namespace, ref.Name) }
	})
}
