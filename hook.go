package pawl

import (
	"context"
	"time"

	"github.com/pawl/pawl/dispatch"
	"github.com/pawl/pawl/driver"
	"github.com/pawl/pawl/internal/agent"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
)

// An InputTurn is one turn on its way into a session. A [BeforeInput] hook may change
// its Text and Files.
type InputTurn struct {
	Namespace string
	Caller    snapshot.Caller
	Role      snapshot.Role

	// Kind says what the turn is:
	//
	//   - "message": a turn of an input, a revision or a seed, or a sub-agent's task
	//   - "decision": the answer to a question, or the reason for a decision or a cancellation
	//   - "arguments": the JSON of a tool that is invoked
	//   - "result": a [Completion], or an answer that stands for a tool's result; often JSON
	Kind string

	Text  string
	Files []snapshot.Block
}

// BeforeInput adds a hook that may rewrite or refuse what enters a session: each
// turn of an input, a revision or a seed, and the text of a decision or a completion.
// It is called before anything is stored or mailed, so what it removes is kept nowhere.
//
// An error or a panic refuses the input. The sender's error then matches both
// effect.Forbidden and the hook's, and has the hook's text.
func BeforeInput(hook func(context.Context, *InputTurn) error) Option {
	return option(func(s *agent.Spec) {
		s.BeforeInput = append(s.BeforeInput, func(ctx context.Context, m *agent.Message) error { return hook(ctx, (*InputTurn)(m)) })
	})
}

// A ModelCall is a call to the model that is about to be made. A [BeforeModel] hook may
// change its Context, Tools, Model and Settings, for this call alone. A hook that sets
// Until or Stop keeps the call from being made, and later hooks from being asked.
type ModelCall struct {
	Namespace string
	Caller    snapshot.Caller
	Snapshot  snapshot.Snapshot

	// Prompt is the text of the latest input, other than a detached call's outcome.
	Prompt string

	// Now is the time as the journal has it, so that a rerun sees the same time.
	Now time.Time

	// Context holds paragraphs that are added to the end of the request, and stay out of
	// the transcript.
	Context []string

	// Tools names the tools on offer. A tool that is removed cannot be called.
	Tools []string

	// Model names the model to call; see [ExtraModels].
	Model string

	// Settings replaces those of the model's own settings that it sets.
	Settings snapshot.Settings

	// Until makes the run wait until then, which costs no retry. The hooks are then asked
	// again.
	Until time.Time

	// Stop settles the run, and names the policy that stopped it.
	Stop string
}

// BeforeModel adds a hook that is called before each try at a model call, and again
// if the context then has to be compacted. What it changes is recorded, so a replay
// shows what the model saw and calls no hook. An error or a panic faults the run as
// [snapshot.Refused].
func BeforeModel(hook func(context.Context, *ModelCall) error) Option {
	return option(func(s *agent.Spec) {
		s.BeforeModel = append(s.BeforeModel, func(ctx context.Context, c *agent.ModelCall) error { return hook(ctx, (*ModelCall)(c)) })
	})
}

// ExtraModels adds models that a [BeforeModel] hook may pick, by the name that their
// Describe method gives. Once a run has moved to one of its [Fallbacks], it uses only
// fallbacks.
//
// If the agent has such a hook, [New] panics when one has the name of another of its models,
// as the same model on another server does. Wrap it in a type whose Describe gives a name of its own.
func ExtraModels(models ...driver.Model) Option {
	return option(func(s *agent.Spec) { s.Alternatives = append(s.Alternatives, models...) })
}

// A ModelReply is what a model has just written. An [AfterModel] hook may change its
// Text, Reasoning and Calls, or set its Feedback.
type ModelReply struct {
	Namespace string
	Caller    snapshot.Caller
	Snapshot  snapshot.Snapshot

	Text string

	// Reasoning is dropped if a hook changes it.
	Reasoning string

	// Calls has a block for each call, with the tool's name as Name and the JSON arguments
	// as Text.
	Calls []snapshot.Block

	// Feedback sends the reply back: it is discarded, and the model is told this and
	// asked again. Later hooks do not see it. Past the limit SendBacks, the run faults.
	Feedback string
}

// AfterModel adds a hook that may accept, rewrite or send back each complete reply,
// before any of its calls is taken up. An error or a panic discards the reply, and
// faults the run as [snapshot.Refused].
//
// The reply is streamed and stored as it comes, unless the agent has [WithholdReplies].
func AfterModel(hook func(context.Context, *ModelReply) error) Option {
	return option(func(s *agent.Spec) {
		s.AfterModel = append(s.AfterModel, func(ctx context.Context, r *agent.Reply) error { return hook(ctx, (*ModelReply)(r)) })
	})
}

// WithholdReplies keeps each reply from subscribers, observers and the store until the
// [AfterModel] hooks have seen it. They then get it at once, as the hooks left it.
//
// A [SubAgent]'s text is then not reported as progress. It is still stored in the
// sub-agent's own session, so give that its own hooks.
func WithholdReplies() Option { return option(func(s *agent.Spec) { s.Withhold = true }) }

type (
	// A ToolCall is a call to a tool, with its caller.
	ToolCall = dispatch.Request

	// A Verdict is what a [BeforeTool] hook decides about a call. The zero Verdict allows
	// the call, and one with an Input rewrites its arguments.
	Verdict = signal.Verdict
)

// DenyCall returns the verdict that refuses a call. The model is told the reason.
func DenyCall(reason string) Verdict { return Verdict{Action: signal.ActionDeny, Reason: reason} }

// HoldCall returns the verdict that holds a call for a person's decision, whatever the
// mode.
func HoldCall(reason string) Verdict { return Verdict{Action: signal.ActionHold, Reason: reason} }

// BeforeTool adds a hook that sees each valid call before it is held or run,
// and may deny it, hold it or rewrite its arguments. The zero Verdict allows it.
// An error or a panic fails the call.
//
// A call that was made under another process or build, such as one that waited
// for approval through a deploy, is shown to the hooks again before it runs. They
// can then refuse it, but no longer rewrite it.
func BeforeTool(hook func(context.Context, ToolCall) (Verdict, error)) Option {
	return option(func(s *agent.Spec) { s.BeforeTool = append(s.BeforeTool, hook) })
}

// AfterTool adds a hook that may rewrite what a tool returned, an error
// included, before it is stored or shown to the model.
func AfterTool(hook func(context.Context, ToolCall, snapshot.Result) snapshot.Result) Option {
	return option(func(s *agent.Spec) { s.AfterTool = append(s.AfterTool, hook) })
}
