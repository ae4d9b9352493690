package pawl_test

import (
	"context"
	"fmt"
	"log"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/driver/script"
	"github.com/pawl/pawl/snapshot"
)

func ExampleLimits() {
	ctx := context.Background()
	ask := script.Use("weather", `{"name": "Oslo"}`)
	model := script.New(ask, ask, ask, ask) // it never gets to an answer

	agent := pawl.New(model, pawl.Tools(weather), pawl.Limits(snapshot.Limits{Steps: 3}))
	defer agent.Close(ctx)

	run, err := agent.Session("trip").Submit(ctx, pawl.Input{Text: "Weather in Oslo?"})
	if err != nil {
		log.Fatal(err)
	}
	result, err := run.Wait(ctx)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.Run.Reason, result.Run.Detail)
	// Output: policy max_steps
}
