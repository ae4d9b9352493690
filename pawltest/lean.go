package pawltest

import (
	"cmp"
	"slices"
	"strings"

	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
)

// This file generates and checks the ways to keep a context lean that a config
// has to ask for.

func (d dice) addContext(c *snapshot.Config) {
	c.Compaction.StubResults, c.Compaction.Prompt = d.chance(30), sometimes(d, 10, "Keep the numbers.")
	c.Compaction.ByHost = d.chance(10)
	c.LargeResults = sometimes(d, 25, snapshot.LargeResults{Bytes: 1000, Reader: "read"}, snapshot.LargeResults{Bytes: 1 << 20, Reader: "read"})
	c.Deferred = sometimes(d, 30, snapshot.Deferred{Search: "search", Version: "1"}, snapshot.Deferred{Search: "search", Version: "2"})
}

// deferred are the tools that a search may find. One has two versions, and the last
// has the name of one that most configs list.
var deferred = []snapshot.Tool{
	{Name: "refund", Class: snapshot.ClassAct}, {Name: "refund", Class: snapshot.ClassEdit, Idempotent: true},
	{Name: "missing", Description: longText}, {Name: "track", Description: "Finds a parcel", Idempotent: true}, {Name: "pay"},
}

// settleContext adds to a tool's answer what the run's config allows for.
func (w *world) settleContext(e *effect.RunTool, sig *signal.ToolSettled) {
	if search := w.s.Input().Config.Deferred.Search; search != "" && (e.Call.Name == search || w.chance(10)) {
		sig.Load = snapshot.ListOf(pick(w.dice, deferred...), pick(w.dice, deferred...))
	}
	if e.WholeBytes > 0 && w.chance(30) {
		if sig.Result.Text = hugeText; w.chance(50) {
			sig.Whole, sig.Result = hugeText, sig.Result.Cap(e.ResultBytes)
		}
	}
}

// toolsIn returns the tools of a run's config, and then those that are loaded for it.
func toolsIn(s snapshot.Snapshot) snapshot.List[snapshot.Tool] {
	config, loaded := s.Input().Config, s.Checkpoint().Loaded
	tools := config.Tools
	for tool := range loaded.Tools.All() {
		listed := slices.ContainsFunc(config.Tools.Slice(), func(t snapshot.Tool) bool { return t.Name == tool.Name })
		if !listed && config.Deferred.Search != "" && loaded.Agent == config.Agent && loaded.Version == config.Deferred.Version {
			tools = tools.Append(tool)
		}
	}
	return tools
}

// checkLoaded checks that only a search gives a run more tools than its config has.
func (s *step) checkLoaded() {
	was, now := s.before.Checkpoint().Loaded, s.after.Checkpoint().Loaded
	for _, e := range only[effect.InvokeModel](s.effects) {
		tools, names := toolsIn(s.after).Slice(), map[string]bool{}
		for tool := range e.Request.Tools.All() {
			s.require(slices.Contains(tools, tool) && !names[tool.Name], "deferred tools", "one is offered only once, and only to the agent that loaded it")
			names[tool.Name] = true
		}
	}
	if is[signal.Rebase](s.sig) {
		return
	}
	settled, _ := s.sig.(signal.ToolSettled)
	call, _ := s.before.Call(settled.Ticket)
	config := s.before.Input().Config
	for tool := range now.Tools.All() {
		found := call.Name == config.Deferred.Search && now.Agent == config.Agent && slices.Contains(settled.Load.Slice(), tool)
		stays := now.Agent == was.Agent && now.Version == was.Version && slices.Contains(was.Tools.Slice(), tool)
		s.require(found || stays, "deferred tools", "only a search loads one")
	}
	s.require(now.Tools.Len() <= max(was.Tools.Len(), 32), "deferred tools", "their number is bounded")
	for call := range s.after.Calls() {
		for tool := range toolsIn(s.before).All() {
			s.require(tool.Name != call.Name || call.Stage == snapshot.StageDone || s.run.Number != s.was.Number || s.tool(call.Name) == tool,
				"deferred tools", "that of an unfinished call stays as it is")
		}
	}
}

// checkWhole checks that a large result is kept, and that the model is told so.
func (s *step) checkWhole() {
	settled, ok := s.sig.(signal.ToolSettled)
	call, _ := s.before.Call(settled.Ticket)
	limit := originOf(s.before, &call).Config.LargeResults.Bytes
	if !ok || limit <= 0 || isStep(&call) {
		s.require(s.facts.Whole.Len() == 0 || is[signal.Rebase](s.sig), "large results", "they are kept only if the config asks")
		return
	}
	text := cmp.Or(settled.Whole, settled.Result.Text)
	for whole := range s.facts.Whole.All() {
		s.require(whole.Call == call.ID && (whole.Text == text || len(text) > limit && len(whole.Text) <= len(text)),
			"large results", "one is kept as it came, up to the limit")
	}
	for _, now := range append(s.outerChanges(), s.facts.Calls.Slice()...) {
		if r := &now.Result; now.ID == call.ID && now.Stage == snapshot.StageDone && r.Outcome != snapshot.OutcomeUnknown && settled.Result.Files.Len() == 0 && !settled.Waiting {
			s.require((r.Text != text) == (s.facts.Whole.Len() == 1), "large results", "one is kept exactly if the model is shown only a part")
		}
	}
}

// stubbedOldResults reports whether the config asks for stubs, and all that the step
// took out of the context is old results.
func (s *step) stubbedOldResults() bool {
	was := map[string]snapshot.Turn{}
	for turn := range s.before.Context().All() {
		was[turn.ID] = turn
	}
	for turn := range s.facts.Turns.All() {
		was[turn.ID] = turn
	}
	for turn := range s.after.Context().All() {
		old, known := was[turn.ID]
		if !known || turn.Blocks.Equal(old.Blocks) {
			continue
		}
		if turn.Role != snapshot.RoleTool || turn.ID == s.after.Session().Head {
			return false
		}
		for i := range turn.Blocks.Len() {
			if text := turn.Blocks.At(i).Text; text != old.Blocks.At(i).Text && !strings.HasPrefix(text, "[This old result") {
				return false
			}
		}
	}
	return s.config.Compaction.StubResults
}
