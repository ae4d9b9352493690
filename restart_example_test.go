package pawl_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/driver/script"
	"github.com/pawl/pawl/store/jsonl"
)

// A service that has restarted resumes its runs, and an input with a key can be sent twice.
func ExampleAgent_Serve() {
	ctx, model := context.Background(), script.New(script.Say("Your order has shipped."))
	dir, err := os.MkdirTemp("", "sessions")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)

	service := func() (*pawl.Run, error) {
		backend, err := jsonl.Open(dir)
		if err != nil {
			return nil, err
		}
		defer backend.Close()
		agent := pawl.New(model, pawl.Name("shop"), pawl.Store(backend))
		defer agent.Close(ctx)
		go func() { log.Println(agent.Serve(ctx)) }() // resumes the runs that the last process left

		run, err := agent.Session("ada").Submit(ctx, pawl.Input{Text: "Where is my order?", Key: "message-17"})
		if err != nil {
			return nil, err
		}
		result, err := run.Wait(ctx)
		fmt.Println(result.Text())
		return run, err
	}

	first, err := service()
	if err != nil {
		log.Fatal(err)
	}
	second, err := service()
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("the same run:", first.ID() == second.ID())
	// Output:
	// Your order has shipped.
	// Your order has shipped.
	// the same run: true
}
