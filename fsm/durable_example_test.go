package fsm_test

import (
	"fmt"

	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/fsm"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
)

// A host that can crash stores a call's start before it runs the tool. After a
// crash, Step then knows not to run the tool again.
func ExampleStep_durable() {
	var stored []snapshot.Facts // stands for the host's own storage
	var s snapshot.Snapshot
	step := func(sig signal.Signal) (effects []effect.Effect) {
		s, effects = fsm.Step(s, sig)
		for _, e := range effects {
			if persist, ok := e.(effect.Persist); ok {
				stored = append(stored, persist.Facts) // durably, before any later effect
			}
		}
		return effects
	}
	runTool := func(e effect.RunTool) {
		step(signal.ToolStarted{Ticket: e.Ticket})
		if call, _ := s.Call(e.Ticket); call.Stage == snapshot.StageRunning {
			fmt.Println("paying")
		}
	}

	config := snapshot.Config{Tools: snapshot.ListOf(snapshot.Tool{Name: "pay"})}
	step(signal.Submit{Run: "r1", Blocks: snapshot.ListOf(snapshot.Text("Pay the bill.")), Config: config})
	_, ticket := s.Receiving()
	step(signal.Emission{Ticket: ticket, Delta: snapshot.Delta{Block: snapshot.Block{Type: snapshot.BlockToolCall, Name: "pay"}}})
	for _, e := range step(signal.StreamEnd{Ticket: ticket}) {
		if e, ok := e.(effect.RunTool); ok {
			runTool(e)
		}
	}

	// The process dies here, before it has stored the result.
	s = snapshot.Snapshot{}
	for _, facts := range stored {
		s = s.Apply(facts)
	}
	for _, sig := range fsm.Takeover(s, s, config.Checks, 0) {
		step(sig)
	}
	fmt.Println(s)
	// Output:
	// paying
	// faulted(tool_indeterminate) run=r1 steps=1 turns=3
}
