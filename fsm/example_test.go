package fsm_test

import (
	"fmt"

	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/fsm"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
)

// The smallest host answers two effects and ignores the rest.
func ExampleStep() {
	model := func(r snapshot.Request) snapshot.Block {
		if last := r.Turns.Last(); last.Role == snapshot.RoleTool {
			return snapshot.Text("It is " + last.Blocks.At(0).Text + ".")
		}
		return snapshot.Block{Type: snapshot.BlockToolCall, Name: "weather", Text: `{"city":"Oslo"}`}
	}

	var s snapshot.Snapshot
	inbox := []signal.Signal{signal.Submit{
		Run:    "r1",
		Blocks: snapshot.ListOf(snapshot.Text("Weather in Oslo?")),
		Config: snapshot.Config{Tools: snapshot.ListOf(snapshot.Tool{Name: "weather"})},
	}}
	for ; len(inbox) > 0; inbox = inbox[1:] {
		var effects []effect.Effect
		s, effects = fsm.Step(s, inbox[0])
		fmt.Println(signal.Name(inbox[0]), "->", s.Phase())
		for _, e := range effects {
			switch e := e.(type) {
			case effect.InvokeModel:
				delta := snapshot.Delta{Block: model(e.Request)}
				inbox = append(inbox, signal.Emission{Ticket: e.Ticket, Delta: delta}, signal.StreamEnd{Ticket: e.Ticket})
			case effect.RunTool:
				inbox = append(inbox, signal.ToolSettled{Ticket: e.Ticket, Result: snapshot.Result{Text: "4 °C"}})
			}
		}
	}
	fmt.Println(s.Context().Last().Text())
	// Output:
	// submit -> invoking
	// emission -> streaming
	// stream_end -> dispatching
	// tool_settled -> invoking
	// emission -> streaming
	// stream_end -> settled
	// It is 4 °C.
}

// A snapshot is a value, so one state can have two futures.
func ExampleStep_twice() {
	s, _ := fsm.Step(snapshot.Snapshot{}, signal.Submit{Run: "r1", Blocks: snapshot.ListOf(snapshot.Text("Hi"))})
	_, ticket := s.Receiving()
	s, _ = fsm.Step(s, signal.Emission{Ticket: ticket, Delta: snapshot.Delta{Block: snapshot.Text("Hello")}})

	ended, _ := fsm.Step(s, signal.StreamEnd{Ticket: ticket})
	aborted, _ := fsm.Step(s, signal.Abort{Run: "r1"})
	fmt.Println(s)
	fmt.Println(ended)
	fmt.Println(aborted)
	// Output:
	// streaming run=r1 steps=0 turns=1
	// settled(stop) run=r1 steps=1 turns=2
	// faulted(aborted) run=r1 steps=0 turns=2
}

func ExampleCutPoint() {
	var turns snapshot.History
	for _, role := range []snapshot.Role{"user", "assistant", "user", "assistant", "tool", "assistant", "tool"} {
		turns = turns.Append(snapshot.Turn{Role: role, Blocks: snapshot.ListOf(snapshot.Text("Some words."))})
	}
	fmt.Println(fsm.CutPoint(turns, 6, 1000)) // before the second user turn
	fmt.Println(fsm.CutPoint(turns, 1, 1000)) // before the last reply, which keeps its results
	// Output:
	// 2
	// 5
}

func ExampleShouldCompact() {
	s, _ := fsm.Step(snapshot.Snapshot{}, signal.Submit{Run: "r1", Blocks: snapshot.ListOf(snapshot.Text("Sixteen letters."))})
	estimate, policy := fsm.Estimate(s), snapshot.Compaction{Enabled: true}
	fmt.Println(estimate, fsm.ShouldCompact(estimate, 10, policy), fsm.ShouldCompact(estimate, 100, policy), fsm.ShouldCompact(estimate, 0, policy))
	// Output: 8 true false false
}
