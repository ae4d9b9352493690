// Package agent is what lies behind package pawl: an agent's definition, and the
// host that finds the right agent for each run, asks its hooks, and runs its tools
// and sub-agents.
package agent

import (
	"context"
	"log/slog"
	"slices"
	"time"

	"github.com/pawl/pawl/dispatch"
	"github.com/pawl/pawl/driver"
	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store"
	"github.com/pawl/pawl/tool"
)

// A Spec is all that options say about an agent. Package pawl documents them.
type Spec struct {
	Config snapshot.Config
	Named  bool // an option gave Config.Agent, even if as ""

	Model, Summariser driver.Model
	Fallbacks         []driver.Model
	Alternatives      []driver.Model
	FormerModels      []FormerModel

	Tools       []tool.Tool
	Deferred    []tool.Tool
	SubAgents   []Member
	FormerTools []snapshot.FormerTool
	Concurrency int

	Instructions []string
	Transfers    []Transfer

	BeforeInput []func(context.Context, *Message) error
	BeforeModel []func(context.Context, *ModelCall) error
	AfterModel  []func(context.Context, *Reply) error
	Withhold    bool

	BeforeTool []func(context.Context, dispatch.Request) (signal.Verdict, error)
	AfterTool  []func(context.Context, dispatch.Request, snapshot.Result) snapshot.Result
	Stops      []Stop
	MayDecide  MayDecide
	Notes      func(ctx context.Context, ref store.Ref, principal string) (string, error)
	Summarise  func(context.Context, store.Ref, effect.Compact) (string, error)

	Observer driver.Observer
	Logger   *slog.Logger

	// These count only for the host as a whole.
	Namespace string // of the pawl.Agent
	Store     store.Backend
	Handoff   func(context.Context, store.Ref) error
	Members   []Member
	Resolver  func(context.Context, Identity) (driver.Model, []Option, error)
	CacheSize int
	CacheAge  time.Duration
	MaxRuns   int
	MaxQueued int
	Quotas    Quotas

	// Refuses, if set, says why the agent must leave an input's run to another process.
	// The command binds runs to their workspace with it.
	Refuses func(snapshot.Session, snapshot.Input) error

	// These make a what-if. Adjust has the last word on the spec of each of a host's agents.
	// StandIn is asked before a tool is run, and may give its result in the tool's place.
	Adjust  func(*Spec)
	StandIn func(dispatch.Request) (result snapshot.Result, given bool)

	hostMayDecide MayDecide // must consent as well as MayDecide
}

// A Member is an agent that another's options declare.
type Member struct {
	Name, Description string
	Model             driver.Model
	Options           []Option
}

// A FormerModel has Today answer for a model that runs still name.
type FormerModel struct {
	Name  string
	Today driver.Model
}

// A Stop is a named predicate that ends a run.
type Stop struct {
	Name string
	When func(snapshot.Snapshot) bool
}

// MayDecide returns an error unless a decision may be made on a call of the named agent's run.
type MayDecide func(ctx context.Context, ref store.Ref, agent string, call snapshot.Call, decision signal.Decide) error

// An Option changes a spec. A pawl.Option is one of these under its own name.
type Option struct{ apply func(*Spec) }

// NewOption returns the option that applies a change.
func NewOption(apply func(*Spec)) Option { return Option{apply} }

// Options converts options of package pawl.
func Options[O ~struct{ apply func(*Spec) }](opts []O) []Option {
	converted := make([]Option, len(opts))
	for i, opt := range opts {
		converted[i] = Option(opt)
	}
	return converted
}

// NewSpec returns the spec of an agent with a model, which may be nil, and options.
func NewSpec(model driver.Model, opts []Option) Spec {
	s := Spec{CacheSize: 1024, CacheAge: time.Minute}
	s.Config.Retry.Max, s.Config.Compaction.Enabled = 3, true
	return s.with(model, opts)
}

// Detachable returns the names of the tools whose calls can be detached.
func (s *Spec) Detachable() (names []string) {
	for _, t := range slices.Concat(s.Tools, s.Deferred) {
		names = append(names, t.Describe().Name)
	}
	for _, member := range s.SubAgents {
		names = append(names, member.Name)
	}
	return names
}

// IsBuiltIn reports whether a tool is one of Pawl's own, which reach nothing outside the session.
func (s *Spec) IsBuiltIn(name string) bool {
	return name == SearchName && len(s.Deferred) > 0 || name == ReaderName && s.Config.LargeResults.Bytes > 0 ||
		slices.ContainsFunc(s.Transfers, func(t Transfer) bool { return t.toolName() == name })
}

// with returns the spec with more options, and with another model unless that is nil.
func (s Spec) with(model driver.Model, opts []Option) Spec {
	// Specs that come from one host must not append to the same arrays.
	s.Fallbacks, s.FormerModels, s.FormerTools = slices.Clip(s.Fallbacks), slices.Clip(s.FormerModels), slices.Clip(s.FormerTools)
	s.Tools, s.SubAgents, s.Members = slices.Clip(s.Tools), slices.Clip(s.SubAgents), slices.Clip(s.Members)
	s.BeforeTool, s.AfterTool, s.Stops = slices.Clip(s.BeforeTool), slices.Clip(s.AfterTool), slices.Clip(s.Stops)
	s.BeforeInput, s.BeforeModel, s.AfterModel = slices.Clip(s.BeforeInput), slices.Clip(s.BeforeModel), slices.Clip(s.AfterModel)
	s.Alternatives, s.Instructions = slices.Clip(s.Alternatives), slices.Clip(s.Instructions)
	s.Deferred, s.Transfers = slices.Clip(s.Deferred), slices.Clip(s.Transfers)
	if model != nil {
		s.Model = model
	}
	s.Apply(opts)
	return s
}

// Apply changes the spec as options say.
func (s *Spec) Apply(opts []Option) {
	for _, opt := range opts {
		if opt.apply != nil {
			opt.apply(s)
		}
	}
}

// hosted returns the spec of an agent that this one hosts. It has all the host's
// options but its transfers, and then its own, which cannot lift the host's limits on decisions.
func (s Spec) hosted(model driver.Model, opts []Option) Spec {
	s.hostMayDecide, s.MayDecide = s.MayDecide, nil
	s.Transfers, s.Config.Then = nil, ""
	hosted := s.with(model, opts)
	hosted.Config.Approval.FixedMode = hosted.Config.Approval.FixedMode || s.Config.Approval.FixedMode
	return hosted
}
