package pawl_test

import (
	"context"
	"fmt"
	"log"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/driver/script"
)

// A session keeps its history, so each input continues the conversation.
func ExampleAgent_Session() {
	ctx := context.Background()
	model := script.New(script.Say("Hello, Ann."), script.Say("Your name is Ann."))

	agent := pawl.New(model)
	defer agent.Close(ctx)

	session := agent.Session("chat")
	for _, text := range []string{"I am Ann.", "What is my name?"} {
		run, err := session.Submit(ctx, pawl.Input{Text: text})
		if err != nil {
			log.Fatal(err)
		}
		result, err := run.Wait(ctx)
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(result.Text())
	}
	// Output:
	// Hello, Ann.
	// Your name is Ann.
}
