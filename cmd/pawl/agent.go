package main

import (
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/driver"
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

	approve           snapshot.Mode
	indeterminate     snapshot.Indeterminate
	maxSteps, retries int
	maxCost           amount
}

func (f *agentFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&f.model, "model", "", "the model, as `PROTOCOL:NAME`: "+protocolList)
	flags.StringVar(&f.baseURL, "base-url", "", "the server's `URL`: with /v1 for OpenAI, without for Anthropic and Gemini")
	flags.StringArrayVar(&f.fallbacks, "fallback", nil, "a `MODEL` to try once those before it have failed; may be repeated")
	flags.StringArrayVar(&f.headers, "header", nil, "a header for the model's server, as `'NAME: VALUE'`; may be repeated, and is never stored")
	flags.StringVar(&f.extraBody, "extra-body", "", "a `JSON` object to merge into each request")
	flags.Func("name", "the agent's `NAME`: only an agent of that name drives its runs", f.setName)
	flags.StringArrayVar(&f.formerNames, "former-name", nil, "also drive the runs of the agent with this `NAME`, or with '' those that have none; may be repeated")
	f.toolFlags.register(cmd)
	choiceVar(cmd, &f.approve, "approve", "the `MODE` of approval", modes...)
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

// goesBy reports whether the agent drives the runs that record a name.
func (f *agentFlags) goesBy(name string) bool {
	return f.name == name || slices.Contains(f.formerNames, name)
}

// modes go from the strictest to the loosest.
var modes = []snapshot.Mode{snapshot.ModeManual, snapshot.ModeAcceptEdits, snapshot.ModeAuto}

// A kit is what the agent flags describe. Close it after its agent.
type kit struct {
	model   driver.Model
	options []pawl.Option
	tools   []tool.Tool  // also among the options
	fromMCP []string     // the names of some of those
	lean    contextFlags // with --defer-tools if that is implied
	closers []io.Closer

	workspace    folder
	instructions string // of the MCP servers
}

// open checks the flags, and starts the MCP servers.
func (f *agentFlags) open(ctx context.Context) (*kit, error) {
	models, err := f.newModels()
	if err != nil {
		return nil, err
	}
	k := &kit{model: models[0], workspace: folderAt(f.workspace), lean: f.lean}
	if err := f.openTools(ctx, k, append([]string{f.model}, f.fallbacks...)); err != nil {
		k.close()
		return nil, err
	}
	k.options = []pawl.Option{
		pawl.Name(f.name, f.formerNames...),
		k.workspace.option(),
		pawl.Fallbacks(models[1:]...),
		pawl.System(k.systemPrompt(f.system)),
		k.toolsOption(),
		pawl.Approval(snapshot.Approval{Mode: f.approve}),
		pawl.Indeterminate(f.indeterminate),
		pawl.Limits(snapshot.Limits{Steps: f.maxSteps, Cost: int64(f.maxCost)}),
		pawl.Retry(snapshot.Retry{Max: f.retries}),
	}
	return k, nil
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
