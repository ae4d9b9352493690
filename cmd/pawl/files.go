package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/agentfile"
	"github.com/pawl/pawl/skill"
	"github.com/pawl/pawl/tool"
)

// fileFlags name the agent files and the folders of skills.
type fileFlags struct {
	agents, skills []string

	// Once load has read the agent files, these have each file and the flags that it comes to.
	files []agentfile.File
	team  []*agentFlags
}

func (f *fileFlags) register(cmd *cobra.Command) {
	cmd.Flags().StringArrayVar(&f.agents, "agent", nil, "an agent `FILE`, or a folder of them; may be repeated. The first takes new sessions, and flags override files")
	cmd.Flags().StringArrayVar(&f.skills, "skills", nil, "offer the skills in `DIR`; may be repeated")
	_ = cmd.MarkFlagFilename("agent", "md")
	_ = cmd.MarkFlagDirname("skills")
}

// members returns the flags of each agent.
func (f *agentFlags) members() []*agentFlags {
	if f.team == nil {
		return []*agentFlags{f}
	}
	return f.team
}

// member returns the flags of the agent that drives the runs which record a name, or
// else those of the first.
func (f *agentFlags) member(name string) *agentFlags {
	members := f.members()
	return members[max(slices.IndexFunc(members, func(m *agentFlags) bool { return m.name == name }), 0)]
}

// load reads the agent files, unless it has already, and checks each agent's models.
func (f *agentFlags) load() error {
	switch {
	case slices.Contains(f.agents, "") || slices.Contains(f.skills, ""):
		return usagef("--agent and --skills need a path, and one is empty")
	case len(f.agents) == 0:
		_, err := f.newModels()
		return err
	case f.team != nil:
		return nil
	}
	files, err := agentfile.Read(f.agents...)
	if err != nil {
		return usagef("%v", err)
	}
	for i := range files {
		if len(f.detach) > 0 {
			files[i].Detach = nil
		}
		if file := &files[i]; file.Model == "" {
			file.Model, file.BaseURL = files[0].Model, cmp.Or(file.BaseURL, files[0].BaseURL)
		}
	}
	putFirst(files, f.name)
	for _, file := range files {
		for _, warning := range file.Warnings {
			f.warn(warning)
		}
		member := f.over(file)
		if _, err := member.newModels(); err != nil {
			return usagef("%s: %v", file.Path, err)
		}
		f.team = append(f.team, member)
	}
	f.files = files
	return nil
}

// putFirst makes the agent of --name the first. If no file has that name, the first takes it.
func putFirst(files []agentfile.File, name string) {
	if i := slices.IndexFunc(files, func(file agentfile.File) bool { return file.Name == name }); i >= 0 || name == "" {
		i = max(i, 0)
		files[0], files[i] = files[i], files[0]
		return
	}
	former := files[0].Name
	rename := func(s *string) {
		if *s == former {
			*s = name
		}
	}
	rename(&files[0].Name)
	for i := range files {
		rename(&files[i].Then)
		for _, names := range [][]string{files[i].SubAgents, files[i].TransferTo} {
			for j := range names {
				rename(&names[j])
			}
		}
	}
}

// over returns the flags of the team's next agent: those that were given, and for the
// rest what its file says.
func (f *agentFlags) over(file agentfile.File) *agentFlags {
	m := *f
	m.name, m.team = file.Name, nil
	m.workspace = cmp.Or(f.workspace, file.Workspace)
	m.askUser = f.askUser || slices.Contains(file.Tools, tool.AskUser().Describe().Name)
	if len(f.mcpFiles()) == 0 {
		m.mcp = file.MCP
	}
	if !f.given.Changed("approve") {
		m.approve = cmp.Or(file.Approve, f.approve)
	}
	m.model = cmp.Or(f.model, file.Model)
	if file.Model != "" && vendorOf(file.Model) != vendorOf(m.model) {
		file.BaseURL = "" // no other vendor's key may go there
	}
	m.baseURL = cmp.Or(f.baseURL, file.BaseURL)
	if len(f.team) > 0 {
		m.system, m.formerNames = "", nil
	}
	// --base-url, --header and --extra-body describe the server of the first agent that has one.
	first := slices.IndexFunc(f.team, func(other *agentFlags) bool { return !strings.HasPrefix(other.model, scriptPrefix) })
	if first >= 0 && (vendorOf(m.model) != vendorOf(f.team[first].model) || m.baseURL != f.team[first].baseURL) {
		m.baseURL, m.headers, m.extraBody = file.BaseURL, nil, ""
	}
	return &m
}

// vendorOf names the key that a --model is sent with.
func vendorOf(model string) string {
	prefix, _, _ := strings.Cut(model, ":")
	return cmp.Or(protocols[prefix].key, prefix)
}

// readSkills goes on without a skill that is broken, but not without a whole folder.
func (f *agentFlags) readSkills() (skills []skill.Skill, err error) {
	for _, dir := range f.skills {
		if info, err := os.Stat(dir); err != nil || !info.IsDir() {
			return nil, usagef("--skills needs a folder, and %s is none", dir)
		}
		read, broken := skill.Read(dir)
		if skills = append(skills, read...); broken != nil {
			for line := range strings.SplitSeq(broken.Error(), "\n") {
				f.warn("going on without " + line)
			}
		}
	}
	return skills, nil
}

// openTeam gives a kit the agents of the files. Those with the same workspace and MCP
// files share the servers.
func (f *agentFlags) openTeam(ctx context.Context, k *kit) error {
	var failed error // it is no fault of a file, so it keeps its own exit code
	opened := map[string]*kit{}
	asks := slices.ContainsFunc(f.team, func(m *agentFlags) bool { return m.askUser })
	team, err := agentfile.Team(f.files, func(file agentfile.File) (agentfile.Kit, error) {
		m := f.member(file.Name)
		models, err := m.newModels()
		key := fmt.Sprintf("%q %q", folderAt(m.workspace), m.mcpFiles())
		if opened[key] == nil && err == nil {
			shared := m.toolFlags
			shared.askUser, opened[key] = asks, &kit{skills: k.skills}
			err = shared.openTools(ctx, opened[key], f.modelSpecs())
			k.closers = append(k.closers, opened[key].closers...)
		}
		if failed = err; err != nil {
			return agentfile.Kit{}, err
		}
		tools := opened[key].tools
		if asks && !m.askUser {
			tools = tools[1:] // ask_user is the first
		}
		return agentfile.Kit{Model: models[0], Tools: tools, Skills: k.skills, Options: m.options(models, opened[key])}, nil
	})
	if err != nil && failed == nil {
		return usagef("%v", err)
	}
	k.options = []pawl.Option{f.binding(), team}
	return err
}
