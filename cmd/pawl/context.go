package main

import (
	"context"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/internal/agent"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/tool"
	"github.com/pawl/pawl/tool/mcp"
)

// contextFlags say how an agent keeps its requests small.
type contextFlags struct{ deferTools, keepResults bool }

func (f *contextFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.BoolVar(&f.deferTools, "defer-tools", false, "leave MCP tools out until the model searches for them; implied if there are more than the protocol takes")
	flags.BoolVar(&f.keepResults, "keep-results", false, "keep results of up to 16 MiB whole, for the model to search and page through")
}

// add sets the flags that a config was made with.
func (f *contextFlags) add(config *snapshot.Config) {
	f.deferTools = f.deferTools || config.Deferred.Search != ""
	f.keepResults = f.keepResults || config.LargeResults.Bytes > 0
}

// contextWords returns the flags that a config was made with.
func contextWords(config *snapshot.Config) (words []string) {
	var f contextFlags
	if f.add(config); f.deferTools {
		words = append(words, "--defer-tools")
	}
	if f.keepResults {
		words = append(words, "--keep-results")
	}
	return words
}

// maxTools has the number of tools that a request may have, for the protocols that
// refuse more.
var maxTools = map[string]int{"openai": 128, "openai-responses": 128, "openai-chat": 128, "gemini": 512}

// tooMany reports whether one of the models would refuse that many tools.
func tooMany(tools int, models []string) bool {
	return slices.ContainsFunc(models, func(spec string) bool {
		protocol, _, _ := strings.Cut(spec, ":")
		limit, limited := maxTools[protocol]
		return limited && tools > limit
	})
}

// addMCP gives the kit the tools of its MCP servers. Stand-ins for the tools that the
// flags add keep them from being given one of those names.
func (k *kit) addMCP(client *mcp.Client, f contextFlags, models []string) {
	taken := slices.Clone(k.tools)
	reserve := func(name string, added bool) {
		if added {
			taken = append(taken, tool.New(name, "", func(context.Context, struct{}) (string, error) { return "", nil }))
		}
	}
	reserve(agent.ReaderName, f.keepResults)
	reserve(agent.SkillReaderName, len(k.skills) > 0)
	reserve(agent.SearchName, f.deferTools || tooMany(len(taken)+len(client.Tools()), models))
	for _, t := range client.Tools(taken...) {
		k.tools, k.fromMCP = append(k.tools, t), append(k.fromMCP, t.Describe().Name)
	}
}

// option applies the flags to an agent. It comes after the agent's tools, since a file
// may have chosen few enough of them for its models.
func (f *contextFlags) option(fromMCP, models []string) pawl.Option {
	return pawl.Option(agent.NewOption(func(s *agent.Spec) {
		count := len(s.Tools) + len(s.SubAgents) + len(s.Transfers)
		if f.keepResults {
			s.Apply([]agent.Option{agent.Option(pawl.KeepResults(0))})
			count++
		}
		if !f.deferTools && !tooMany(count, models) {
			return
		}
		var offered []tool.Tool
		for _, t := range s.Tools {
			if slices.Contains(fromMCP, t.Describe().Name) {
				s.Deferred = append(s.Deferred, t)
			} else {
				offered = append(offered, t)
			}
		}
		s.Tools = offered
	}))
}
