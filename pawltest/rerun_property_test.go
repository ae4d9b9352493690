package pawltest

import (
	"context"
	"testing"

	"pgregory.net/rapid"

	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/fsm"
	"github.com/pawl/pawl/internal/agent"
	"github.com/pawl/pawl/internal/journal"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store"
	"github.com/pawl/pawl/store/inmem"
)

// Whatever was recorded, aborts, crashes and branches included, an agent that
// has not changed does the same again.
func TestAnUnchangedAgentPassesItsRerun(t *testing.T) {
	ctx, ref := t.Context(), store.Ref{Name: sessionID}
	rapid.Check(t, func(t *rapid.T) {
		config, backend := Configs().Draw(t, "config"), inmem.New()
		writer, answers := journal.NewWriter(journal.State{}, fsm.Rules), map[snapshot.Ticket]signal.Checked{}
		var s snapshot.Snapshot
		for _, sig := range Signals(config).Draw(t, "signals") {
			next, effects := fsm.Step(s, sig)
			if checked, ok := sig.(signal.Checked); ok && journal.Persists(effects) {
				answers[checked.Ticket] = checked
			}
			writer.Record(s, sig, next, effects)
			s = next
		}
		commit := writer.Take(s)
		if commit == nil {
			t.Skip("nothing was accepted")
		}
		lease, err := backend.Acquire(ctx, store.AcquireRequest{Ref: ref})
		if err == nil {
			err = commit.Append(ctx, backend, lease)
		}
		if err == nil {
			check := func(_ *agent.Definition, _ context.Context, _ store.Ref, e effect.Check) signal.Checked {
				return answers[e.Ticket]
			}
			err = rerunSession(ctx, backend, ref, always(&agent.Definition{Spec: agent.Spec{Config: config}}), check)
		}
		if err != nil {
			t.Fatal(err)
		}
	})
}
