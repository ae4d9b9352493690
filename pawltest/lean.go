package pawltest

import (
	"cmp"
	"strings"

	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
)

// This file generates and checks the ways to keep a context lean that a config
// has to ask for.

func (d dice) addContext(c *snapshot.Config) {
	c.Compaction.StubResults, c.Compaction.Prompt = d.chance(30), sometimes(d, 10, "Keep the numbers.")
	c.LargeResults = sometimes(d, 25, snapshot.LargeResults{Bytes: 1000, Reader: "read"}, snapshot.LargeResults{Bytes: 1 << 20, Reader: "read"})
}

// settleContext adds to a tool's answer what the run's config allows for.
func (w *world) settleContext(e *effect.RunTool, sig *signal.ToolSettled) {
	if e.WholeBytes > 0 && w.chance(30) {
		if sig.Result.Text = hugeText; w.chance(50) {
			sig.Whole, sig.Result = hugeText, sig.Result.Cap(e.ResultBytes)
		}
	}
}

// checkWhole checks that a large result is kept, and that the model is told so.
func (s *step) checkWhole() {
	settled, ok := s.sig.(signal.ToolSettled)
	limit := s.before.Input().Config.LargeResults.Bytes
	if !ok || limit <= 0 {
		s.require(s.facts.Whole.Len() == 0 || is[signal.Rebase](s.sig), "large results", "they are kept only if the config asks")
		return
	}
	call, _ := s.before.Call(settled.Ticket)
	text := cmp.Or(settled.Whole, settled.Result.Text)
	for whole := range s.facts.Whole.All() {
		s.require(whole.Call == call.ID && (whole.Text == text || len(text) > limit && len(whole.Text) <= len(text)),
			"large results", "one is kept as it came, up to the limit")
	}
	for _, e := range only[effect.ToolFinished](s.effects) {
		if r := &e.Call.Result; e.Call.ID == call.ID && r.Outcome != snapshot.OutcomeUnknown && settled.Result.Files.Len() == 0 {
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
