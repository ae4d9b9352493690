package main

import (
	"context"
	"fmt"
	"os"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/store/jsonl"
)

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](v T, err error) T {
	check(err)
	return v
}

func Example() {
	dir := must(os.MkdirTemp("", "support"))
	defer os.RemoveAll(dir)
	for _, args := range [][]string{
		{dir, "say", "Order A17 arrived broken."},
		{dir, "say", "Thanks. When are you open?"},
		{dir, "approve", "intern", "4200"},
		{dir, "approve", "manager", "3000"},
		{dir, "approve", "manager", "4200"},
	} {
		if err := command(context.Background(), args...); err != nil {
			fmt.Println(err)
		}
	}
	// Output:
	// I have asked a manager to approve your refund.
	// We are open from nine to five.
	// "intern" may not decide call c1: refunds need a manager
	// refunding 3000 cents on order A17 for customer
	// News of your refund: 3000 cents are on their way.
}

// The process that takes the decision ends before the refund has run, and the next one serves it.
func Example_restart() {
	ctx, dir := context.Background(), must(os.MkdirTemp("", "support"))
	defer os.RemoveAll(dir)
	check(command(ctx, dir, "say", "Order A17 arrived broken."))
	check(command(ctx, dir, "say", "Thanks. When are you open?"))

	backend := must(jsonl.Open(dir))
	desk := pawl.New(nil, pawl.Store(backend)) // it has no tool, so it only records
	must(desk.Session("ticket-1").Decide(ctx, pawl.Decision{Call: "c1", Choice: pawl.Approve, By: "manager", Input: `{"order": "A17", "cents": 2500}`}))
	check(desk.Close(ctx))
	check(backend.Close())

	for range 2 {
		fmt.Println("restart")
		backend := must(jsonl.Open(dir))
		agent := newAgent(backend)
		go agent.Serve(ctx) //nolint:errcheck // it ends with the agent
		check(printReply(ctx, agent.Session("ticket-1").Outcome("c1")))
		check(agent.Close(ctx))
		check(backend.Close())
	}
	// Output:
	// I have asked a manager to approve your refund.
	// We are open from nine to five.
	// restart
	// refunding 2500 cents on order A17 for customer
	// News of your refund: 2500 cents are on their way.
	// restart
	// News of your refund: 2500 cents are on their way.
}
