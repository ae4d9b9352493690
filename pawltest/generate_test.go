package pawltest_test

import (
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/pawl/pawl/fsm"
	"github.com/pawl/pawl/pawltest"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
)

func TestGeneratedValuesAreValid(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		config := pawltest.Configs().Draw(t, "config")
		if s, effects := fsm.Step(snapshot.Snapshot{}, signal.Submit{Run: "r", Blocks: snapshot.ListOf(snapshot.Text("Hi")), Config: config}); s.Phase() == snapshot.Idle {
			t.Fatalf("the config is refused: %v", effects)
		}
		config.System = "The host's own."
		request := pawltest.Requests(config).Draw(t, "request")
		if err := pawltest.CheckRequest(request); err != nil || !strings.HasPrefix(request.System, config.System) {
			t.Fatalf("system prompt %q: %v", request.System, err)
		}
		// A run has no model or prompt before it starts, or on its way to another agent.
		s := pawltest.Snapshots(config).Draw(t, "snapshot")
		if now := s.Input().Config; now.Model.Name != "" && now.System != config.System {
			t.Fatalf("%s has another config", s)
		}
	})
}

func TestCheckRequestRefuses(t *testing.T) {
	turn := func(role snapshot.Role, blocks ...snapshot.Block) snapshot.Turn {
		return snapshot.Turn{Role: role, Blocks: snapshot.ListOf(blocks...)}
	}
	call := func(id string) snapshot.Block { return snapshot.Block{Type: snapshot.BlockToolCall, ID: id} }
	result := func(id string) snapshot.Block {
		return snapshot.Block{Type: snapshot.BlockToolResult, ID: id, Outcome: snapshot.OutcomeSuccess}
	}
	const assistant, tool = snapshot.RoleAssistant, snapshot.RoleTool
	hi := turn(snapshot.RoleUser, snapshot.Text("Hi"))
	for name, turns := range map[string][]snapshot.Turn{
		"no turns":          nil,
		"assistant first":   {turn(assistant, snapshot.Text("Hi"))},
		"blank input":       {turn(snapshot.RoleUser, snapshot.Text(" "))},
		"only reasoning":    {hi, turn(assistant, snapshot.Block{Type: snapshot.BlockReasoning, Text: "Hmm"}), hi},
		"open call":         {hi, turn(assistant, call("a"))},
		"parted result":     {hi, turn(assistant, call("a")), hi, turn(tool, result("a"))},
		"result twice":      {hi, turn(assistant, call("a")), turn(tool, result("a"), result("a"))},
		"results misplaced": {hi, turn(assistant, call("a"), call("b")), turn(tool, result("b"), result("a"))},
		"id twice":          {hi, turn(assistant, call("a"), call("a")), turn(tool, result("a"), result("a"))},
	} {
		if pawltest.CheckRequest(snapshot.Request{Turns: snapshot.History{}.Append(turns...)}) == nil {
			t.Errorf("%s: accepted", name)
		}
	}
}
