package anthropic

import (
	"cmp"

	"github.com/pawl/pawl/driver/internal/wire"
	"github.com/pawl/pawl/snapshot"
)

// inTotals lists the kinds of iteration that a reply's counts include. The
// others, such as a compaction or an adviser's turn, are billed on top.
var inTotals = map[string]bool{"message": true, "fallback_message": true, "": true}

// A meter follows the usage of a reply, which may take several passes.
type meter struct {
	plain    snapshot.Figure // input tokens that the cache had no part in
	first    snapshot.Figure // the input of the first pass
	latest   object          // the last usage that listed the passes
	searched bool            // the server ran tools of its own
}

// count takes the counts that usage has, and keeps the earlier ones that it lacks.
func (m *meter) count(u *snapshot.Usage, usage object) {
	m.plain = cmp.Or(wire.Reported(usage.Int("input_tokens")), m.plain)
	u.CacheRead = cmp.Or(wire.Reported(usage.Int("cache_read_input_tokens")), u.CacheRead)
	u.CacheWrite = cmp.Or(wire.Reported(usage.Int("cache_creation_input_tokens")), u.CacheWrite)
	u.Output = cmp.Or(wire.Reported(usage.Int("output_tokens")), u.Output)
	u.Reasoning = cmp.Or(wire.Reported(usage.Object("output_tokens_details").Int("thinking_tokens")), u.Reasoning)
	u.Input = wire.Sum(m.plain, u.CacheRead, u.CacheWrite)
}

func (m *meter) read(s *wire.Stream, usage object) {
	m.count(&s.Usage, usage)
	s.SetCost(usage)
	m.first = cmp.Or(m.first, s.Usage.Input)
	if usage.Array("iterations") != nil {
		m.latest = usage
	}
	switch m.searched = m.searched || wire.AnyCount(usage.Object("server_tool_use")); {
	case !m.searched:
	case m.first.Value < s.Usage.Input.Value:
		s.Summed(m.first, snapshot.Figure{})
	default: // the only count is already the sum
		s.Summed(snapshot.Figure{}, snapshot.Figure{})
	}
}

// finish reads the list of passes, if the reply had one.
func (m *meter) finish(s *wire.Stream) {
	var first, last snapshot.Figure
	for iteration := range m.latest.Objects("iterations") {
		var u snapshot.Usage
		new(meter).count(&u, iteration)
		if inTotals[iteration.String("type")] {
			first, last = cmp.Or(first, u.Input), u.Input
		} else {
			s.Apart(iteration.String("model"), u)
		}
		if iteration.String("type") == "compaction" {
			first = snapshot.Figure{} // the context begins again
		}
	}
	if last.Known() {
		s.Summed(first, last)
	}
}
