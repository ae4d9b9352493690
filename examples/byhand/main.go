// Byhand drives Step itself, with no agent, store or goroutine. It answers the
// two effects that every run has, and ignores the rest.
package main

import (
	"context"
	"fmt"

	"github.com/pawl/pawl/driver/script"
	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/fsm"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
)

func main() {
	model := script.New(script.Use("weather", `{"city": "Oslo"}`), script.Say("It is sunny in Oslo."))
	config := snapshot.Config{Tools: snapshot.ListOf(snapshot.Tool{Name: "weather"})}

	var s snapshot.Snapshot
	inbox := []signal.Signal{signal.Submit{Run: "r1", Blocks: snapshot.ListOf(snapshot.Text("Weather in Oslo?")), Config: config}}
	for ; len(inbox) > 0; inbox = inbox[1:] {
		var effects []effect.Effect
		s, effects = fsm.Step(s, inbox[0])
		for _, e := range effects {
			switch e := e.(type) {
			case effect.InvokeModel:
				end, err := model.Stream(context.Background(), e.Request, func(d snapshot.Delta) {
					inbox = append(inbox, signal.Emission{Ticket: e.Ticket, Delta: d})
				})
				if err != nil {
					inbox = append(inbox, signal.Fault{Ticket: e.Ticket, Failure: snapshot.Failure{Message: err.Error()}})
				} else {
					inbox = append(inbox, signal.StreamEnd{Ticket: e.Ticket, Completion: end})
				}
			case effect.RunTool:
				fmt.Println("running", e.Call.Name, e.Call.Input)
				inbox = append(inbox, signal.ToolSettled{Ticket: e.Ticket, Result: snapshot.Result{Text: "Sunny"}})
			}
		}
	}
	fmt.Println(s.Phase(), "-", s.Context().Last().Text())
}
