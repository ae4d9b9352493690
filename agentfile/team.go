package agentfile

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/driver"
	"github.com/pawl/pawl/internal/agent"
	"github.com/pawl/pawl/skill"
	"github.com/pawl/pawl/tool"
)

// maxNesting is how deep pawl lets sub-agents go.
const maxNesting = 8

// A Kit is what the host has for an agent.
type Kit struct {
	Model driver.Model

	// Tools and Skills are what the file chooses among.
	Tools  []tool.Tool
	Skills []skill.Skill

	// Options come after those of the file, and so override them.
	Options []pawl.Option
}

// Team returns an option with a [pawl.NamedAgent] for each file, to give to [pawl.New]
// with a nil model. The first takes new sessions. It calls equip once for each file.
//
// An agent that works as another's sub-agent answers that one, so its transfer_to, then
// and detach do not apply there. The error is one line, with the file and the cause.
func Team(files []File, equip func(File) (Kit, error)) (pawl.Option, error) {
	var t team
	for _, file := range files {
		if other := t.find(file.Name); other != nil {
			return pawl.Option{}, fmt.Errorf("%s: the name %q is taken by %s", file.Path, file.Name, other.Path)
		}
		t = append(t, &member{File: file})
	}
	for _, m := range t { // first, since equip may start servers
		if err := t.checkNames(m); err != nil {
			return pawl.Option{}, fmt.Errorf("%s: %w", m.Path, err)
		}
	}
	for _, m := range t {
		if err := t.checkNesting(m, nil); err != nil {
			return pawl.Option{}, err
		}
	}
	for _, m := range t {
		if err := m.equip(equip); err != nil {
			return pawl.Option{}, fmt.Errorf("%s: %w", m.Path, err)
		}
	}
	var agents []pawl.Option
	for _, m := range t {
		options := []pawl.Option{pawl.Then(m.Then), pawl.Detach(m.Detach...)}
		for _, name := range m.TransferTo {
			options = append(options, pawl.TransferTo(name, t.find(name).Description))
		}
		named := pawl.NamedAgent(m.Name, m.kit.Model, append(options, t.options(m))...)
		if err := checkToolNames(named, m.Detach); err != nil {
			return pawl.Option{}, fmt.Errorf("%s: %w", m.Path, err)
		}
		agents = append(agents, named)
	}
	return pawl.Bundle(agents...), nil
}

type team []*member

// A member is a file, and what it has chosen of its kit.
type member struct {
	File
	kit Kit
}

func (t team) find(name string) *member {
	if i := slices.IndexFunc(t, func(m *member) bool { return m.Name == name }); i >= 0 {
		return t[i]
	}
	return nil
}

var toolName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_-]{0,63}$`)

func (t team) checkNames(m *member) error {
	names := slices.Concat(m.SubAgents, m.TransferTo)
	if m.Then != "" {
		names = append(names, m.Then)
	}
	if _, err := choose("agent", names, t, func(m *member) string { return m.Name }); err != nil {
		return err
	}
	for _, name := range m.SubAgents {
		if !toolName.MatchString(name) {
			return fmt.Errorf("the sub-agent %q needs a name that a tool can have: up to 64 ASCII letters, digits, _ or -, and no digit or - first", name)
		}
	}
	return nil
}

// checkNesting follows a member's sub-agents, given the names of those that led to it.
func (t team) checkNesting(m *member, callers []string) error {
	chain := append(slices.Clip(callers), m.Name)
	switch {
	case slices.Contains(callers, m.Name):
		return fmt.Errorf("%s: the sub-agents form a cycle: %s", m.Path, strings.Join(chain, ", "))
	case len(callers) > maxNesting:
		return fmt.Errorf("%s: sub-agents may be %d deep at most: %s", m.Path, maxNesting, strings.Join(chain, ", "))
	}
	for _, name := range m.SubAgents {
		if err := t.checkNesting(t.find(name), chain); err != nil {
			return err
		}
	}
	return nil
}

func (m *member) equip(equip func(File) (Kit, error)) (err error) {
	if m.kit, err = equip(m.File); err != nil {
		return err
	}
	if m.kit.Model == nil {
		return errors.New("the agent's kit has no model")
	}
	// Other keys bring these, so it does no harm to list them.
	tools := slices.DeleteFunc(slices.Clone(m.Tools), func(name string) bool {
		to, transfers := strings.CutPrefix(name, "transfer_to_")
		return name == agent.SkillReaderName && len(m.kit.Skills) > 0 || slices.Contains(m.SubAgents, name) || transfers && slices.Contains(m.TransferTo, to)
	})
	if m.Tools != nil {
		m.kit.Tools, err = choose("tool", tools, m.kit.Tools, func(t tool.Tool) string { return t.Describe().Name })
	}
	if m.Skills != nil && err == nil {
		m.kit.Skills, err = choose("skill", m.Skills, m.kit.Skills, func(s skill.Skill) string { return s.Name })
	}
	return err
}

// choose returns those of all that have the names, or says which name is unknown.
func choose[T any](kind string, names []string, all []T, nameOf func(T) string) (chosen []T, err error) {
	var known []string
	for _, item := range all {
		if known = append(known, nameOf(item)); slices.Contains(names, nameOf(item)) {
			chosen = append(chosen, item)
		}
	}
	for _, name := range names {
		if !slices.Contains(known, name) {
			choices := fmt.Sprintf("; it was given %.200s", cmp.Or(strings.Join(known, ", "), "none"))
			return nil, fmt.Errorf("unknown %s %.140q%s", kind, name, cmp.Or(suggestion(name, known), choices))
		}
	}
	return chosen, nil
}

// options returns all of a member that holds for it as a sub-agent too.
func (t team) options(m *member) pawl.Option {
	own := agent.NewOption(func(s *agent.Spec) { // what the file leaves out stays as the host has it
		s.Config.System, s.Config.Approval.Mode = cmp.Or(m.Prompt, s.Config.System), cmp.Or(m.Approve, s.Config.Approval.Mode)
	})
	options := []pawl.Option{pawl.Option(own), pawl.Tools(m.kit.Tools...), skill.Offer(m.kit.Skills...)}
	for _, name := range m.SubAgents {
		sub := t.find(name)
		description := cmp.Or(sub.Description, "Hands a task to the agent "+name+".")
		options = append(options, pawl.SubAgent(name, description, sub.kit.Model, t.options(sub)))
	}
	return pawl.Bundle(append(options, m.kit.Options...)...)
}

// checkToolNames finds what would otherwise fail each submit to a named agent, and a
// tool to detach that it does not have.
func checkToolNames(named pawl.Option, detach []string) error {
	m := agent.NewSpec(nil, []agent.Option{agent.Option(named)}).Members[0]
	spec, seen := agent.NewSpec(m.Model, m.Options), map[string]bool{}
	if _, err := choose("tool", detach, spec.Detachable(), func(name string) string { return name }); err != nil {
		return fmt.Errorf("detach: %w", err)
	}
	for t := range agent.Define(spec).Config.Tools.All() {
		if seen[t.Name] {
			return fmt.Errorf("two tools would be named %q; rename the agent that gives its name to one", t.Name)
		}
		seen[t.Name] = true
	}
	return nil
}
