package main

import (
	"crypto/rand"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/tool"
)

// A run is pinned to a model's name and to its tools, but not to where they
// are. An input's attributes note that, so that a later command can say which
// flags it needs. An address, a file or a folder is never taken from
// them unasked: the session may have been imported from anyone.
const (
	attrModel     = "cli.model"
	attrFallbacks = "cli.fallbacks" // one on each line
	attrHeaders   = "cli.headers"   // only that there were some
	attrBaseURL   = "cli.base_url"
	attrMCP       = "cli.mcp"
	attrWorkspace = "cli.workspace"
	attrAgent     = "cli.agent"
	attrSkills    = "cli.skills"
	attrDetach    = "cli.detach"   // one on each line; like the settings, only with agent files
	attrSetting   = "cli.setting." // and the name of one of the settings
)

// settings are the flags that a run of agent files keeps for the agents that it has yet
// to reach. Its config has them only for the present one.
var settings = []string{
	"approve", "system", "max-steps", "max-cost", "retries", "indeterminate", "context-window", "max-output-tokens",
	"reasoning-effort", "extra-body", "ask-user", "defer-tools", "keep-results",
}

// numbered names the attribute for each use of a flag: cli.mcp, cli.mcp.2 and so on.
func numbered(attr string, i int) string {
	if i == 0 {
		return attr
	}
	return attr + "." + strconv.Itoa(i+1)
}

func notePaths(attributes map[string]string, attr string, paths []string) {
	for i, path := range paths {
		attributes[numbered(attr, i)] = absolute(path)
	}
	delete(attributes, numbered(attr, len(paths))) // which ends the list
}

// fromFiles reports whether an input was given to the agents of --agent.
func fromFiles(input snapshot.Input) bool { return input.Attributes.Get(attrAgent) != "" }

// withFilesGiven returns an input as if it had been given this command's agent files and
// skills, which may have been moved since.
func (f *foreground) withFilesGiven(input snapshot.Input) snapshot.Input {
	if f.flags.team != nil && f.flags.goesBy(input.Config.Agent) {
		attributes := map[string]string{}
		maps.Copy(attributes, input.Attributes.Map())
		notePaths(attributes, attrAgent, f.flags.agents)
		notePaths(attributes, attrSkills, f.flags.skills)
		input.Attributes = snapshot.MetadataOf(attributes)
	}
	return input
}

func (f *agentFlags) attributes() map[string]string {
	attributes := map[string]string{attrOrigin: rand.Text()}
	if f.model != "" {
		attributes[attrModel] = portable(f.model)
	}
	for _, spec := range f.fallbacks {
		attributes[attrFallbacks] += portable(spec) + "\n"
	}
	if len(f.headers) > 0 {
		attributes[attrHeaders] = "yes"
	}
	served := !strings.HasPrefix(f.model, scriptPrefix) || len(f.fallbacks) > 0
	if u, err := url.Parse(f.baseURL); err == nil && f.baseURL != "" && served {
		attributes[attrBaseURL] = (&url.URL{Scheme: u.Scheme, Host: u.Host, Path: u.Path}).String() // a key may be in the rest
	}
	notePaths(attributes, attrMCP, f.mcpFiles())
	notePaths(attributes, attrAgent, f.agents)
	notePaths(attributes, attrSkills, f.skills)
	if f.workspace != "" {
		attributes[attrWorkspace] = string(folderAt(f.workspace))
	}
	if f.team == nil {
		return attributes
	}
	for _, m := range f.team {
		if f.workspace == "" && m.workspace != "" {
			attributes[attrWorkspaceOf+m.name] = string(folderAt(m.workspace))
		}
	}
	for _, name := range settings {
		if flag := f.given.Lookup(name); flag.Changed {
			attributes[attrSetting+name] = flag.Value.String()
		}
	}
	if len(f.detach) > 0 {
		attributes[attrDetach] = strings.Join(f.detach, "\n")
	}
	if f.name != "" {
		attributes[attrSetting+"name"] = f.name
	}
	return attributes
}

// storedModel returns the --model that an input was given, if that is known.
// A name alone will not do for a provider, since the server may have been any.
func storedModel(input snapshot.Input) string {
	if name := input.Config.Model.Name; strings.HasPrefix(name, scriptPrefix) && !fromFiles(input) {
		return name
	}
	return input.Attributes.Get(attrModel)
}

// storedFallbacks returns the values of --fallback that an input was given.
func storedFallbacks(input snapshot.Input) []string {
	return strings.FieldsFunc(input.Attributes.Get(attrFallbacks), func(c rune) bool { return c == '\n' })
}

// needed returns the flags that an input's run cannot go on without, in a folder.
func needed(input snapshot.Input, workspace folder) (words []string) {
	if storedModel(input) == "" && !fromFiles(input) {
		words = append(words, "--model", input.Config.Model.Name)
	}
	for _, flag := range [][2]string{{"--agent", attrAgent}, {"--skills", attrSkills}, {"--base-url", attrBaseURL}, {"--mcp", attrMCP}} {
		for i := 0; input.Attributes.Get(numbered(flag[1], i)) != ""; i++ {
			words = append(words, flag[0], input.Attributes.Get(numbered(flag[1], i)))
		}
	}
	if workspace != "" {
		words = append(words, "--workspace", string(workspace))
	}
	return words
}

// repeated returns the flags that give a new run the agent of an earlier input.
func repeated(session snapshot.Session, input snapshot.Input) (words []string) {
	if model := storedModel(input); model != "" {
		words = append(words, "--model", model)
	}
	if name := input.Config.Agent; name != "" {
		words = append(words, "--name", name)
	}
	for name := range input.Config.Detach.All() {
		words = append(words, "--detach", name)
	}
	system, asks := input.Attributes.Get(attrSetting+"system"), input.Attributes.Get(attrSetting+"ask-user") == "true"
	if !fromFiles(input) {
		system, asks = withoutInstructions(input.Config.System), slices.Contains(input.Config.Tools.Slice(), tool.AskUser().Describe())
	}
	if system != "" {
		words = append(words, "--system", system)
	}
	if asks {
		words = append(words, "--ask-user")
	}
	return slices.Concat(words, needed(input, boundTo(session, input)), contextWords(&input.Config))
}

// unfinished returns the input of the run under way, and then those that wait.
func unfinished(snap snapshot.Snapshot) (inputs []snapshot.Input) {
	if snap.Phase().Active() {
		inputs = append(inputs, snap.Input())
	}
	return slices.AppendSeq(inputs, snap.Waiting())
}
