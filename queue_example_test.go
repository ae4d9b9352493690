package pawl_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/driver/script"
	"github.com/pawl/pawl/snapshot"
)

func ExampleMaxRuns() {
	ctx, answer := context.Background(), make(chan struct{})
	slowModel := &script.Model{Answer: func(context.Context, snapshot.Request) (script.Reply, error) {
		<-answer
		return script.Say("Hello."), nil
	}}

	agent := pawl.New(slowModel, pawl.MaxRuns(1), pawl.MaxQueued(1))
	defer agent.Close(ctx)
	for _, user := range []string{"ada", "bob", "cy"} {
		_, err := agent.Session(user).Submit(ctx, pawl.Input{Text: "Hi"})
		if errors.Is(err, pawl.ErrOverloaded) {
			fmt.Println(user, "must try again later")
		} else if err != nil {
			log.Fatal(err)
		}
	}
	load, err := agent.Load(ctx)
	fmt.Println(load.Running, "running,", load.Queued, "queued", err)

	close(answer)
	// Output:
	// cy must try again later
	// 1 running, 1 queued <nil>
}
