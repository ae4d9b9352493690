package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/pawl/pawl/driver/script"
	"github.com/pawl/pawl/fsm"
	"github.com/pawl/pawl/internal/agent"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/tool"
)

// This file readies an agent for a run that began earlier, and says whether it fits that run.

// equipFor readies an agent for the run of an input, or says what is missing.
func (f *foreground) equipFor(ctx context.Context, input snapshot.Input) error {
	flags := f.flags
	if err := f.recall(input); err != nil {
		return err
	}
	if flags.baseURL == "" && input.Attributes.Get(attrBaseURL) != "" {
		return usagef("the run's model is on a server of its own; pass %s", quoted(needed(input, boundTo(f.before.Session(), input))))
	}
	if len(flags.headers) == 0 && input.Attributes.Get(attrHeaders) != "" {
		f.view.Note("the run began with --header, which is never stored; pass it again if the server needs it")
	}
	for _, spec := range storedFallbacks(input) {
		if !slices.ContainsFunc(flags.fallbacks, func(given string) bool { return modelName(given) == modelName(spec) }) {
			flags.fallbacks = append(flags.fallbacks, spec)
		}
	}
	k, err := flags.open(ctx)
	if err != nil {
		return err
	}
	if model, ok := k.specs()[flags.member(input.Config.Agent).name].Model.(*script.Model); ok && strings.HasPrefix(input.Config.Model.Name, "script") {
		model.Name = input.Config.Model.Name // a script may have been moved
	}
	if err := cmp.Or(f.equip(ctx, k), f.equipped(f.before.Session(), input)); err != nil {
		return err
	}
	if missing := f.missingTools(input); len(missing) > 0 {
		f.view.Note(fmt.Sprintf("warning: run %s had tools that are gone (%s); calls to them will fail", input.Run, firstFew(missing)))
	}
	return nil
}

// recall gives the flags that were left out the values that an input's run began with.
func (f *foreground) recall(input snapshot.Input) error {
	flags := f.flags
	if !fromFiles(input) && len(flags.agents) == 0 {
		flags.name = cmp.Or(flags.name, input.Config.Agent)
		flags.askUser = flags.askUser || slices.Contains(input.Config.Tools.Slice(), tool.AskUser().Describe())
		flags.lean.add(&input.Config)
		if flags.model = cmp.Or(flags.model, storedModel(input)); flags.model == "" {
			return usagef("the run needs the model %s; pass it with --model, and its --base-url and tools if it had any", input.Config.Model.Name)
		}
		return nil
	}
	// What is missing might otherwise show only in a later stage.
	for attr, given := range map[string][]string{attrAgent: flags.agents, attrSkills: flags.skills, attrMCP: flags.mcpFiles()} {
		if len(given) == 0 && fromFiles(input) && input.Attributes.Get(attr) != "" {
			return usagef("the run needs the files that it began with; pass %s", quoted(needed(input, boundTo(f.before.Session(), input))))
		}
	}
	flags.model = cmp.Or(flags.model, input.Attributes.Get(attrModel))
	if len(flags.detach) == 0 {
		flags.detach = strings.Fields(input.Attributes.Get(attrDetach))
	}
	for _, name := range append(settings, "name") {
		if value := input.Attributes.Get(attrSetting + name); value != "" && !flags.given.Changed(name) {
			if err := flags.given.Set(name, value); err != nil {
				return fmt.Errorf("run %s has a damaged record of its flags: %w", input.Run, err)
			}
		}
	}
	return nil
}

// fits says why the agent cannot drive an input's run.
func (f *foreground) fits(session snapshot.Session, input snapshot.Input) error {
	return cmp.Or(f.equipped(session, input), f.inPlace(session, input))
}

// equipped is fits, in whatever folder.
func (f *foreground) equipped(session snapshot.Session, input snapshot.Input) error {
	switch name := input.Config.Agent; {
	case f.flags.goesBy(name):
	case fromFiles(input):
		return usagef("run %s belongs to the agent %q; pass %s, or if it was renamed, add --name NEW --former-name %s",
			input.Run, name, quoted(needed(input, boundTo(session, input))), quoted([]string{name}))
	case name == "":
		return usagef("run %s belongs to an unnamed agent; leave --name out, or add --former-name ''", input.Run)
	default:
		return usagef("run %s belongs to the agent %q; pass --name %s, or --former-name %[3]s if it was renamed", input.Run, name, quoted([]string{name}))
	}
	if name := input.Config.Model.Name; !f.hasModelOf(input) {
		words := needed(input, boundTo(session, input)) // without its --base-url, the model would be sought at its vendor
		if !slices.Contains(words, "--model") {
			words = append([]string{"--model", cmp.Or(storedModel(input), name)}, words...)
		}
		return usagef("run %s is pinned to the model %s; pass %s%s", input.Run, name, quoted(words), f.orEnd(input))
	}
	missing := f.missingTools(input)
	if len(missing) > 0 && !f.hasSourcesOf(session, input) {
		return usagef("run %s needs tools that are missing (%s); pass %s%s", input.Run, firstFew(missing),
			cmp.Or(quoted(needed(input, boundTo(session, input))), "the --mcp, --workspace or --skills that has them"), f.orEnd(input))
	}
	// The tools are gone for good, which stops only a run that is waiting for one of them.
	for call := range f.before.UnfinishedCalls() {
		run := f.before.Run().ID
		if x, detached := f.before.DetachedCall(call.ID); detached {
			run = x.Outcome
		}
		if run == input.Run && !f.revising && slices.Contains(missing, call.Name) {
			return usagef("call %s of run %s needs a tool that is missing (%s); bring the tool back%s", call.ID, input.Run, call.Name, f.orEnd(input))
		}
	}
	return nil
}

// orEnd ends a refusal with the way to be rid of an input's run, if that would help.
func (f *foreground) orEnd(input snapshot.Input) string {
	if f.revising {
		return ""
	}
	return ", or end it with: " + f.endHint(f.session.ID(), input)
}

// missingTools names the tools of an input's run that its agent lacks.
func (f *foreground) missingTools(input snapshot.Input) (missing []string) {
	wanted, definition := input.Config.Tools, f.agentFor(input)
	if input.Run == f.before.Run().ID {
		wanted = fsm.Tools(f.before) // with those that it has loaded
	}
	for want := range wanted.All() {
		if !definition.HasTool(want.Name) {
			missing = append(missing, want.Name)
		}
	}
	return missing
}

// hasSourcesOf reports whether the flags name as many sources of tools as an input's run
// is known to have had, and at least one. If so, a tool that is missing was not forgotten.
func (f *foreground) hasSourcesOf(session snapshot.Session, input snapshot.Input) bool {
	flags, some := f.flags, f.flags.workspace != ""
	for attr, given := range map[string][]string{attrAgent: flags.agents, attrSkills: flags.skills, attrMCP: flags.mcpFiles()} {
		if input.Attributes.Get(numbered(attr, len(given))) != "" {
			return false
		}
		some = some || len(given) > 0
	}
	return some && (boundTo(session, input) == "" || flags.member(input.Config.Agent).workspace != "")
}

// agentFor returns the agent that would drive an input's run.
func (f *foreground) agentFor(input snapshot.Input) *agent.Definition {
	return f.kit.defined[f.flags.member(input.Config.Agent).name]
}

// hasModelOf reports whether that agent has the run's model. Between two agents a run has none.
func (f *foreground) hasModelOf(input snapshot.Input) bool {
	name := input.Config.Model.Name
	return name == "" || name == f.agentFor(input).Config.Model.Name
}

// takes reports whether the agent would take an input's run for its own, though it
// may lack the tools.
func (f *foreground) takes(session snapshot.Session, input snapshot.Input) bool {
	return f.inPlace(session, input) == nil && f.flags.goesBy(input.Config.Agent) && f.hasModelOf(input)
}

// fitsQueue is fits for all the inputs that the agent would start unasked: it
// stops by itself at one that needs another agent, model or folder.
func (f *foreground) fitsQueue(session snapshot.Session, inputs []snapshot.Input) error {
	for i, input := range inputs {
		if i > 0 && !f.takes(session, input) {
			break
		}
		if err := f.fits(session, input); err != nil {
			return err
		}
	}
	return nil
}
