package pawltest_test

import (
	"context"
	"errors"
	"fmt"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/driver/script"
	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/fsm"
	"github.com/pawl/pawl/pawltest"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/tool"
)

// Whatever the model, the people and the machine do, no refund runs unless a
// person has approved it.
func ExampleSimulation() {
	type order struct {
		Cents int `json:"cents"`
	}
	refund := tool.New("refund", "Refund an order", func(context.Context, order) (string, error) { return "refunded", nil })
	agent := pawl.New(script.New(), pawl.Tools(refund),
		pawl.BeforeTool(func(context.Context, pawl.ToolCall) (pawl.Verdict, error) { return pawl.HoldCall("Is it due?"), nil }))

	sim := pawltest.Simulation{
		Agent: agent,
		Steps: 2000,
		Invariant: func(_ snapshot.Snapshot, _ signal.Signal, _ snapshot.Snapshot, effects []effect.Effect) error {
			for _, e := range effects {
				if run, ok := e.(effect.RunTool); ok && run.Call.Hold.State == "" {
					return errors.New("a refund ran without being held")
				}
			}
			return nil
		},
	}
	fmt.Println(sim.Run(context.Background()))
	// Output: <nil>
}

func ExampleCheckStep() {
	var before snapshot.Snapshot
	submit := signal.Submit{Run: "r1", Blocks: snapshot.ListOf(snapshot.Text("Hi"))}
	after, effects := fsm.Step(before, submit)

	fmt.Println(pawltest.CheckStep(before, submit, after, effects))
	fmt.Println(pawltest.CheckStep(before, submit, after, effects[:2])) // without the model call
	// Output:
	// <nil>
	// tickets: only what was asked for is waited for (idle turns=0, then submit, gives invoking run=r1 steps=0 turns=1)
}
