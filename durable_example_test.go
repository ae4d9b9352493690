package pawl_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/driver/script"
	"github.com/pawl/pawl/effect"
)

// answered returns an agent with a session that has had one run.
func answered(ctx context.Context) *pawl.Agent {
	agent := pawl.New(script.New(script.Say("Hello.")))
	run, err := agent.Session("chat").Submit(ctx, pawl.Input{Text: "Hi"})
	if err == nil {
		_, err = run.Wait(ctx)
	}
	if err != nil {
		log.Fatal(err)
	}
	return agent
}

func ExampleAgent_Consume() {
	ctx := context.Background()
	agent := answered(ctx)
	defer agent.Close(ctx)

	err := agent.Consume(ctx, "notifier", func(ctx context.Context, c pawl.Change) error {
		for _, event := range c.Events {
			if e, ok := event.(effect.Settled); ok && e.Run.Invalidated == 0 {
				fmt.Println(c.Session.ID, "replied:", e.Reply.Text())
			}
		}
		return nil
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: chat replied: Hello.
}

func ExampleAgent_Watch() {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	agent := answered(ctx)
	defer agent.Close(context.Background())

	err := agent.Watch(ctx, "notifier", func(ctx context.Context, c pawl.Change) error {
		for _, turn := range c.Turns {
			if turn.Text() == "Hello." {
				fmt.Println(c.Session.ID, "replied")
				stop()
			}
		}
		return nil
	})
	fmt.Println(err)
	// Output:
	// chat replied
	// context canceled
}

func ExampleAgent_Prune() {
	ctx := context.Background()
	agent := answered(ctx)
	defer agent.Close(ctx)

	pruned, err := agent.Prune(ctx, pawl.Retention{Before: time.Now()})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("dropped", pruned.Commits, "commits")
	for turn, err := range agent.Session("chat").Transcript(ctx, 0) {
		fmt.Println(turn.Text(), err)
	}
	// Output:
	// dropped 2 commits
	// Hi <nil>
	// Hello. <nil>
}
