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

// A Message is one turn on its way into a session.
type Message struct {
	Namespace string
	Caller    snapshot.Caller
	Role      snapshot.Role

	// A hook may change these.
	Text  string
	Files []snapshot.Block
}

// BeforeInput adds a hook that may rewrite or refuse what enters a session: each
// turn of an input, a revision or a seed, and the text of a decision. It is called
// before anything is stored or mailed, so what it removes is kept nowhere.
//
// An error or a panic refuses the input. The sender's error then matches both
// effect.Forbidden and the hook's, and has the hook's text.
func BeforeInput(hook func(context.Context, *Message) error) Option {
	return option(func(s *agent.Spec) {
		s.BeforeInput = append(s.BeforeInput, func(ctx context.Context, m *agent.Message) error { return hook(ctx, (*Message)(m)) })
	})
}

// A ModelCall is a call to the model that is about to be made.
type ModelCall struct {
	Namespace string
	Caller    snapshot.Caller
	Snapshot  snapshot.Snapshot
	Prompt    string    // the text of the latest input
	Now       time.Time // as the journal has it, so that a rerun sees the same

	// A hook may change these, for this call alone.
	Context  []string          // paragraphs that end the request, and stay out of the transcript
	Tools    []string          // the names of the tools on offer; one that is removed cannot be called
	Model    string            // the model's name; see [Models]
	Settings snapshot.Settings // those that are set replace the model's own

	// Either of these keeps the call from being made, and later hooks from being asked.
	Until time.Time // the run waits until then, which costs no retry, and the hooks are asked again
	Stop  string    // the run settles, for the policy with this name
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

// Models adds models that a [BeforeModel] hook may pick, by the name in their
// Describe. Once a run has moved to one of its [Fallbacks], it stays with those.
func Models(models ...driver.Model) Option {
	return option(func(s *agent.Spec) { s.Alternatives = append(s.Alternatives, models...) })
}

// A Reply is what a model has just written.
type Reply struct {
	Namespace string
	Caller    snapshot.Caller
	Snapshot  snapshot.Snapshot

	// A hook may change these. Reasoning that is changed is dropped.
	Text      string
	Reasoning string
	Calls     []snapshot.Block // each has a tool's Name, and its JSON arguments as Text

	// Feedback sends the reply back: it is discarded, and the model is told this and
	// asked again. Later hooks do not see it. Past the limit SendBacks, the run faults.
	Feedback string
}

// AfterModel adds a hook that may accept, rewrite or send back each complete reply,
// before any of its calls is taken up. An error or a panic discards the reply, and
// faults the run as [snapshot.Refused].
//
// The reply is streamed and stored as it comes, unless the agent has [Withhold].
func AfterModel(hook func(context.Context, *Reply) error) Option {
	return option(func(s *agent.Spec) {
		s.AfterModel = append(s.AfterModel, func(ctx context.Context, r *agent.Reply) error { return hook(ctx, (*Reply)(r)) })
	})
}

// Withhold keeps each reply from subscribers, observers and the store until the
// [AfterModel] hooks have seen it. They then get it at once, as the hooks left it.
//
// A [SubAgent]'s text is then not reported as progress. It is still stored in the
// sub-agent's own session, so give that its own hooks.
func Withhold() Option { return option(func(s *agent.Spec) { s.Withhold = true }) }

type (
	// A ToolCall is a call to a tool, with its caller.
	ToolCall = dispatch.Request

	// A Verdict is a [BeforeTool] hook's word on a call. The zero Verdict allows it,
	// and one with an Input rewrites its arguments.
	Verdict = signal.Verdict
)

// DenyCall returns the verdict that refuses a call. The model is told the reason.
func DenyCall(reason string) Verdict { return Verdict{Action: signal.ActionDeny, Reason: reason} }

// HoldCall returns the verdict that has a person decide a call, whatever the mode.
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
