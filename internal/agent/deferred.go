package agent

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/pawl/pawl/dispatch"
	"github.com/pawl/pawl/fsm"
	"github.com/pawl/pawl/internal/agent/internal/toolsearch"
	"github.com/pawl/pawl/internal/clip"
	"github.com/pawl/pawl/internal/codec"
	"github.com/pawl/pawl/internal/journal"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/tool"
)

// SearchName is the name of the tool that finds deferred tools.
const SearchName = "search_tools"

const (
	maxFound      = 5
	maxTopics     = 40
	maxQueryBytes = 1 << 10
	gistBytes     = 80 // of a description, in the answer to a search
)

// deferTools takes in the deferred tools, and returns the listed ones with the search
// among them. A deferred tool whose name is taken is listed too, twice, so
// that a submit is refused as for any two tools of one name.
func (d *Definition) deferTools(listed []tool.Tool) []tool.Tool {
	if len(d.Deferred) == 0 {
		return listed
	}
	described := make([]snapshot.Tool, len(d.Deferred))
	for i, t := range d.Deferred {
		described[i] = t.Describe()
		d.holds = d.holds || described[i].Class == snapshot.ClassEdit || described[i].Class == snapshot.ClassAct
	}
	// A server may list the same tools in another order each time.
	slices.SortFunc(described, func(a, b snapshot.Tool) int { return strings.Compare(a.Name, b.Name) })
	d.Config.Deferred = snapshot.Deferred{Search: SearchName, Version: codec.Hash("tools", described)[:16]}
	listed = append(listed, newSearch(described))
	for _, t := range d.Deferred {
		name := t.Describe().Name
		if d.tools[name] != nil || slices.ContainsFunc(listed, func(other tool.Tool) bool { return other.Describe().Name == name }) {
			listed = append(listed, t, t)
		}
		d.tools[name] = t
	}
	return listed
}

// toolsOf returns the tools of a session's run under way, given its config.
func toolsOf(ctx context.Context, j journal.Journal, config *snapshot.Config) (snapshot.List[snapshot.Tool], error) {
	if config.Deferred.Search == "" {
		return config.Tools, nil
	}
	state, err := j.Open(ctx)
	return fsm.Tools(state.Snapshot), err
}

// Renewed returns today's descriptions of some tools, less those that are not deferred now.
func (d *Definition) Renewed(tools snapshot.List[snapshot.Tool]) (renewed snapshot.List[snapshot.Tool]) {
	for was := range tools.All() {
		if i := slices.IndexFunc(d.Deferred, func(t tool.Tool) bool { return t.Describe().Name == d.TodaysName(was.Name) }); i >= 0 {
			renewed = renewed.Append(d.Deferred[i].Describe())
		}
	}
	return renewed
}

// A search is the tool that finds deferred tools. The tool within it describes it,
// and reads the query out of a call.
type search struct {
	tool.Tool
	index func() *toolsearch.Index
}

func newSearch(tools []snapshot.Tool) search {
	type arguments struct {
		Query string `json:"query" jsonschema:"A few words for what you need to do, or the names of tools."`
	}
	description := "Find and load more tools. Most are not listed until a search has found them, so search before you say that you " +
		"cannot do something. Common words in their names: " + strings.Join(toolsearch.Topics(tools, maxTopics), ", ") + "."
	query := func(_ context.Context, in arguments) (string, error) { return in.Query, nil }
	return search{
		Tool:  tool.New(SearchName, description, query, tool.Idempotent()),
		index: sync.OnceValue(func() *toolsearch.Index { return toolsearch.New(tools) }),
	}
}

func (s search) Run(ctx context.Context, req dispatch.Request) (dispatch.Response, error) {
	res, err := s.Tool.Run(ctx, req)
	if err != nil {
		return res, err
	}
	found := s.index().Search(clip.Head(res.Result.Text, maxQueryBytes), maxFound)
	res.Load, res.Result.Text = snapshot.ListOf(found...), "No tool matches. Try other words."
	if len(found) > 0 {
		var text strings.Builder
		for _, t := range found {
			fmt.Fprintf(&text, "\n- %s: %s", t.Name, clip.Head(strings.Join(strings.Fields(t.Description), " "), gistBytes))
		}
		res.Result.Text = "These tools match, the best first. You can call them now; if one is not listed, search for its name alone." + text.String()
	}
	return res, nil
}
