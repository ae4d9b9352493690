package main

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/driver"
	"github.com/pawl/pawl/internal/agent"
	"github.com/pawl/pawl/internal/nearest"
	"github.com/pawl/pawl/skill"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store"
	"github.com/pawl/pawl/tool"
)

// agentFlags describe an agent, for the commands that drive runs.
type agentFlags struct {
	name        string
	formerNames []string

	model, baseURL, system string
	reasoningEffort        string
	contextWindow          int
	maxOutputTokens        int
	idleTimeout            time.Duration
	fallbacks, headers     []string
	extraBody              string

	toolFlags
	fileFlags

	detach            []string
	approve           snapshot.Mode
	indeterminate     snapshot.Indeterminate
	maxSteps, retries int
	maxCost           amount

	given *pflag.FlagSet
}

func (f *agentFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	f.given, flags.SortFlags = flags, false
	flags.StringVar(&f.model, "model", "", "the model, as `PROTOCOL:NAME`: "+protocolList)
	flags.StringVar(&f.baseURL, "base-url", "", "the server's `URL`: with /v1 for OpenAI, without for Anthropic and Gemini")
	flags.StringArrayVar(&f.fallbacks, "fallback", nil, "a `MODEL` to try once those before it have failed; may be repeated")
	flags.StringArrayVar(&f.headers, "header", nil, "a header for the model's server, as `'NAME: VALUE'`; may be repeated, and is never stored")
	flags.StringVar(&f.extraBody, "extra-body", "", "a `JSON` object to merge into each request")
	flags.Func("name", "the agent's `NAME`: only an agent of that name drives its runs", f.setName)
	flags.StringArrayVar(&f.formerNames, "former-name", nil, "also drive the runs of the agent with this `NAME`, or with '' those that have none; may be repeated")
	f.fileFlags.register(cmd)
	f.toolFlags.register(cmd)
	choiceVar(cmd, &f.approve, "approve", "the `MODE` of approval", modes...)
	flags.StringArrayVar(&f.detach, "detach", nil, "the run goes on while calls to this `TOOL` wait for approval or run; may be repeated")
	flags.StringVar(&f.system, "system", "", "the `TEXT` of the system prompt")
	countVar(cmd, &f.maxSteps, "max-steps", 64, 1, "stop a run after N replies")
	flags.Var(&f.maxCost, "max-cost", "stop a run once it has cost this many US dollars")
	countVar(cmd, &f.retries, "retries", 3, 0, "try a failed model call up to N more times")
	countVar(cmd, &f.contextWindow, "context-window", 0, 0, "summarise old turns before the context reaches N tokens")
	countVar(cmd, &f.maxOutputTokens, "max-output-tokens", 0, 0, "limit each reply to N tokens")
	flags.StringVar(&f.reasoningEffort, "reasoning-effort", "", "how hard the model thinks: a `LEVEL` such as low or high")
	flags.DurationVar(&f.idleTimeout, "idle-timeout", 5*time.Minute, "fail a model call after this much silence; 0 waits for ever")
	choiceVar(cmd, &f.indeterminate, "indeterminate", "the `POLICY` for a call whose outcome nobody knows",
		snapshot.IndeterminateFault, snapshot.IndeterminateHold, snapshot.IndeterminateTell)
	for _, flag := range []string{"model", "fallback"} {
		complete(cmd, flag, "openai:", "openai-chat:", "openai-responses:", "anthropic:", "gemini:", "ollama:", "script:")
	}
}

func (f *agentFlags) setName(name string) error {
	if len(name) > 128 || !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl) {
		return errors.New("use up to 128 bytes of text, on one line")
	}
	f.name = name
	return nil
}

// goesBy reports whether one of the agents drives the runs that record a name.
func (f *agentFlags) goesBy(name string) bool {
	return f.member(name).name == name || slices.Contains(f.formerNames, name)
}

// modes go from the strictest to the loosest.
var modes = []snapshot.Mode{snapshot.ModeManual, snapshot.ModeAcceptEdits, snapshot.ModeAuto}

// A kit is what the agent flags describe. Close it after its agent.
type kit struct {
	model   driver.Model // nil if the agents come from files
	options []pawl.Option
	tools   []tool.Tool // also among the options
	fromMCP []string    // the names of some of those
	skills  []skill.Skill
	closers []io.Closer

	instructions []string // of the workspace and the MCP servers

	defined map[string]*agent.Definition // nil until define
}

// open checks the flags, reads the files that they name, and starts the MCP servers.
func (f *agentFlags) open(ctx context.Context) (*kit, error) {
	if err := f.load(); err != nil {
		return nil, err
	}
	skills, err := f.readSkills()
	if err != nil {
		return nil, err
	}
	k, open := &kit{skills: skills}, f.openOne
	if f.team != nil {
		open = f.openTeam
	}
	if err = open(ctx, k); err == nil {
		err = f.checkDetach(k)
	}
	if err != nil {
		k.close()
		return nil, err
	}
	return k, nil
}

// checkDetach refuses a --detach that names no agent's tool.
func (f *agentFlags) checkDetach(k *kit) error {
	if len(f.detach) == 0 {
		return nil
	}
	var known []string
	for _, spec := range k.specs() {
		known = append(known, spec.Detachable()...)
	}
	slices.Sort(known)
	for _, name := range f.detach {
		if slices.Contains(known, name) {
			continue
		}
		if near := nearest.Name(name, slices.Values(known)); near != "" {
			return usagef("--detach: unknown tool %.140q; did you mean %s?", name, near)
		}
		return usagef("--detach: unknown tool %.140q; there are: %.200s", name, cmp.Or(strings.Join(slices.Compact(known), ", "), "none"))
	}
	return nil
}

// openOne gives a kit the agent that flags alone describe.
func (f *agentFlags) openOne(ctx context.Context, k *kit) error {
	models, err := f.newModels()
	if err != nil {
		return err
	}
	err = f.openTools(ctx, k, f.modelSpecs())
	k.model = models[0]
	k.options = append([]pawl.Option{f.binding(), pawl.Tools(k.tools...), skill.Offer(k.skills...)}, f.options(models, k)...)
	return err
}

// modelSpecs returns the models of all the agents, as the flags name them.
func (f *agentFlags) modelSpecs() []string {
	specs := slices.Clone(f.fallbacks)
	for _, m := range f.members() {
		specs = append(specs, m.model)
	}
	return specs
}

// options returns the rest of an agent that has been given its tools and skills.
func (f *agentFlags) options(models []driver.Model, tools *kit) []pawl.Option {
	options := []pawl.Option{
		pawl.Name(f.name, f.formerNames...),
		pawl.Fallbacks(models[1:]...),
		pawl.Approval(snapshot.Approval{Mode: f.approve}),
		pawl.Detach(f.detach...),
		pawl.Indeterminate(f.indeterminate),
		pawl.Limits(snapshot.Limits{Steps: f.maxSteps, Cost: int64(f.maxCost)}),
		pawl.Retry(snapshot.Retry{Max: f.retries}),
		f.lean.option(tools.fromMCP, f.modelSpecs()),
	}
	if f.system != "" {
		options = append(options, pawl.System(f.system))
	}
	for _, text := range tools.instructions {
		options = append(options, pawl.Instructions(text))
	}
	return options
}

// specs returns what the options say of each agent, by its name.
func (k *kit) specs() map[string]agent.Spec {
	own := agent.NewSpec(k.model, agent.Options(k.options))
	specs := map[string]agent.Spec{own.Config.Agent: own}
	for _, member := range own.Members {
		specs[member.Name] = agent.NewSpec(member.Model, member.Options)
	}
	return specs
}

// define works out the model and the tools of each agent, to compare with those of a run.
func (k *kit) define() {
	k.defined = map[string]*agent.Definition{}
	for name, spec := range k.specs() {
		k.defined[name] = agent.Define(spec)
	}
}

// agent returns the kit's agent on a store.
func (k *kit) agent(backend store.Backend, more ...pawl.Option) *pawl.Agent {
	return pawl.New(k.model, slices.Concat(k.options, more, []pawl.Option{pawl.Store(backend)})...)
}

// close stops the MCP servers and releases the workspace.
func (k *kit) close() {
	for _, c := range k.closers {
		_ = c.Close() // nothing of theirs is left to save
	}
}
