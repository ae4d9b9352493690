package pawl_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/driver/script"
)

// An input is scheduled for later, and withdrawn before it starts.
func ExampleSession_Submit_later() {
	ctx := context.Background()
	agent := pawl.New(script.New(script.Say("It has arrived.")))
	defer agent.Close(ctx)
	session := agent.Session("ann")

	run, err := session.Submit(ctx, pawl.Input{Text: "Has the refund arrived?", NotBefore: time.Now().Add(2 * time.Hour)})
	if err != nil {
		log.Fatal(err)
	}
	if err := run.Withdraw(ctx); err != nil {
		log.Fatal(err)
	}
	_, err = run.Wait(ctx)
	fmt.Println(errors.Is(err, pawl.ErrWithdrawn))
	// Output: true
}
