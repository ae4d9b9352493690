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

// addMCP gives the kit the tools of its MCP servers.
func (k *kit) addMCP(client *mcp.Client, models []string) {
	f := &k.lean
	f.deferTools = f.deferTools || tooMany(len(k.tools)+len(client.Tools())+len(f.reserved()), models)
	for _, t := range client.Tools(slices.Concat(k.tools, f.reserved())...) {
		k.tools, k.fromMCP = append(k.tools, t), append(k.fromMCP, t.Describe().Name)
	}
}

// has reports whether the kit's agent has a tool.
func (k *kit) has(name string) bool {
	return name == agent.SearchName && k.lean.deferTools && len(k.fromMCP) > 0 || name == agent.ReaderName && k.lean.keepResults ||
		slices.ContainsFunc(k.tools, func(t tool.Tool) bool { return t.Describe().Name == name })
}

// reserved returns stand-ins for the tools that the flags add, so that no MCP tool
// is given one of their names.
func (f *contextFlags) reserved() (tools []tool.Tool) {
	for name, added := range map[string]bool{agent.SearchName: f.deferTools, agent.ReaderName: f.keepResults} {
		if added {
			tools = append(tools, tool.New(name, "", func(context.Context, struct{}) (string, error) { return "", nil }))
		}
	}
	return tools
}

// toolsOption gives an agent the kit's tools.
func (k *kit) toolsOption() pawl.Option {
	var options []pawl.Option
	for _, t := range k.tools {
		if k.lean.deferTools && slices.Contains(k.fromMCP, t.Describe().Name) {
			options = append(options, pawl.DeferTools(t))
		} else {
			options = append(options, pawl.Tools(t))
		}
	}
	if k.lean.keepResults {
		options = append(options, pawl.KeepResults(0))
	}
	return pawl.Bundle(options...)
}
