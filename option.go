package pawl

import (
	"context"
	"fmt"
	"log/slog"

	"github.com/pawl/pawl/dispatch"
	"github.com/pawl/pawl/driver"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store"
	"github.com/pawl/pawl/tool"
)

// An Option tells [New] more about an agent. Those that add something, such as
// tools or hooks, can be given more than once. Of the others the last counts.
// The zero Option does nothing.
type Option struct{ apply func(*settings) }

type settings struct {
	config snapshot.Config
	driver driver.Options

	tools      []tool.Tool
	subAgents  []subAgentSpec
	fallbacks  []driver.Model
	summariser driver.Model

	beforeTool []func(context.Context, dispatch.Request) (signal.Verdict, error)
	afterTool  []func(context.Context, dispatch.Request, snapshot.Result) snapshot.Result
	stops      []stop
	mayDecide  func(context.Context, Pending, Decision) error
}

type stop struct {
	name string
	when func(snapshot.Snapshot) bool
}

const defaultRetries = 3

func defaults() settings {
	return settings{config: snapshot.Config{Retry: snapshot.Retry{Max: defaultRetries}, Compaction: snapshot.Compaction{Enabled: true}}}
}

// System sets the system prompt.
func System(prompt string) Option { return Option{func(s *settings) { s.config.System = prompt }} }

// Tools adds tools.
func Tools(tools ...tool.Tool) Option {
	return Option{func(s *settings) { s.tools = append(s.tools, tools...) }}
}

// Store keeps sessions in a back end, such as one from jsonl.Open. The caller
// closes it, after the agent.
func Store(backend store.Backend) Option {
	return Option{func(s *settings) { s.driver.Store = backend }}
}

// Fallbacks adds models to try, in order, once the one before has failed for good.
func Fallbacks(models ...driver.Model) Option {
	return Option{func(s *settings) { s.fallbacks = append(s.fallbacks, models...) }}
}

// Limits bounds each run.
func Limits(limits snapshot.Limits) Option {
	return Option{func(s *settings) { s.config.Limits = limits }}
}

// Retry says how a model is tried again after a transient failure. The default
// is three retries; a policy without Max makes none.
func Retry(policy snapshot.Retry) Option {
	return Option{func(s *settings) { s.config.Retry = policy }}
}

// Compaction tunes how old turns are summarised. The policy's Enabled and Model
// are set by [NoCompaction] and [Summariser] instead.
func Compaction(policy snapshot.Compaction) Option {
	policy.Enabled = true
	return Option{func(s *settings) { s.config.Compaction = policy }}
}

// NoCompaction has old turns summarised only on request, so a run whose context
// is full faults as context_overflow.
func NoCompaction() Option { return Option{func(s *settings) { s.config.Compaction.Enabled = false }} }

// Summariser has another model than the run's write summaries.
func Summariser(model driver.Model) Option { return Option{func(s *settings) { s.summariser = model }} }

// Approval says which calls wait for a person, and for how long. Its mode gives
// way to a principal's default, and that to a session's own.
func Approval(policy snapshot.Approval) Option {
	return Option{func(s *settings) { s.config.Approval = policy }}
}

// Indeterminate says what to do when nobody knows whether a tool did its work.
// By default the run faults.
func Indeterminate(policy snapshot.Indeterminate) Option {
	return Option{func(s *settings) { s.config.Indeterminate = policy }}
}

// Concurrency sets how many calls of one session run at once. The default is 8.
func Concurrency(n int) Option { return Option{func(s *settings) { s.driver.Concurrency = n }} }

// BeforeTool adds a hook that sees each valid call before it is held or run,
// and may deny it, hold it or rewrite its arguments. The zero Verdict allows it.
// An error or a panic fails the call. After a crash a hook may see a call again.
func BeforeTool(hook func(context.Context, dispatch.Request) (signal.Verdict, error)) Option {
	return Option{func(s *settings) { s.beforeTool = append(s.beforeTool, hook) }}
}

// AfterTool adds a hook that may rewrite what a tool returned, an error
// included, before it is stored or shown to the model.
func AfterTool(hook func(context.Context, dispatch.Request, snapshot.Result) snapshot.Result) Option {
	return Option{func(s *settings) { s.afterTool = append(s.afterTool, hook) }}
}

// StopWhen adds a predicate that is asked after each round of calls. If it
// holds, or panics, the run settles for the policy with that name.
func StopWhen(name string, predicate func(snapshot.Snapshot) bool) Option {
	return Option{func(s *settings) { s.stops = append(s.stops, stop{name, predicate}) }}
}

// MayDecide says who may decide a held call: an error refuses the decision as
// effect.Forbidden. By default anyone may. A sub-agent's call needs the consent
// of its own agent and of each above it.
func MayDecide(allow func(context.Context, Pending, Decision) error) Option {
	return Option{func(s *settings) { s.mayDecide = allow }}
}

// Notes adds text to the system prompt. It is read when a session starts and
// after each compaction, and not in between, so that prompt caches stay valid.
func Notes(read func(ctx context.Context, namespace, principal string) (string, error)) Option {
	return Option{func(s *settings) {
		s.driver.Notes = func(ctx context.Context, ref store.Ref, principal string) (notes string, err error) {
			defer func() {
				if v := recover(); v != nil {
					err = fmt.Errorf("reading the notes panicked: %v", v)
				}
			}()
			return read(ctx, ref.Namespace, principal)
		}
	}}
}

// Observer has runs, model calls and tools watched, as by package otel.
func Observer(observer driver.Observer) Option {
	return Option{func(s *settings) { s.driver.Observer = observer }}
}

// Logger logs endings, failed model calls, recoveries and trouble with the
// store, and never a prompt or a reply. By default only warnings and errors are
// logged, to [slog.Default].
func Logger(logger *slog.Logger) Option {
	return Option{func(s *settings) { s.driver.Logger = logger }}
}

// Handoff makes the agent record commands and perform nothing. It calls wake
// for each session that then has work, which should have some other process
// call [Session.Drive]. Package temporal is built on it.
func Handoff(wake func(ctx context.Context, namespace, session string) error) Option {
	return Option{func(s *settings) {
		s.driver.Handoff = func(ctx context.Context, ref store.Ref) error { return wake(ctx, ref.Namespace, ref.Name) }
	}}
}
