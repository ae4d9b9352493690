// Workflow runs the workflow in order/order.go, with no model in charge of it. Each
// command is a process of its own, so the approval comes after a restart:
//
//	go run ./examples/workflow ./data order
//	go run ./examples/workflow ./data approve
//
// The model of its sub-agents is scripted, so it needs no key.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/driver/script"
	"github.com/pawl/pawl/examples/workflow/order"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store/jsonl"
)

var shop = order.Shop{
	Charge: func(_ context.Context, _ string, cents int) (string, error) {
		fmt.Println("charging", cents, "cents")
		return "R1", nil
	},
	Ship: func(_ context.Context, to string, item order.Item) (string, error) {
		fmt.Println("shipping a", item.Name, "to", to)
		return "P7", nil
	},
	Mail: func(_ context.Context, to, text string) error {
		fmt.Printf("mail to %s: %s\n", to, text)
		return nil
	},
}

var model = &script.Model{Answer: func(_ context.Context, req snapshot.Request) (script.Reply, error) {
	return script.Say(map[string]string{
		"Say what was ordered.": `{"name": "kettle", "cents": 4200}`,
		"Is it in stock?":       "Three are left.",
		"Is it a fraud?":        "Ada is a regular.",
		"Is duty due?":          "No duty is due.",
	}[req.System]), nil
}}

func command(ctx context.Context, args ...string) (err error) {
	if len(args) != 2 || args[1] != "order" && args[1] != "approve" {
		return errors.New("usage: workflow FOLDER order, or workflow FOLDER approve")
	}
	backend, err := jsonl.Open(args[0])
	if err != nil {
		return err
	}
	agent := pawl.New(nil, pawl.Store(backend), order.Workflow(shop, model))
	defer func() { err = errors.Join(err, agent.Close(ctx), backend.Close()) }()

	var run *pawl.Run
	if session := agent.Session("order-1"); args[1] == "order" {
		run, err = session.Invoke(ctx, "fulfil", order.Order{Customer: "Ada", Text: "The blue kettle, please."}, pawl.Input{Key: "order-1"})
	} else {
		run, err = session.Decide(ctx, pawl.Decision{Call: "c1:approve", Choice: pawl.Approve})
	}
	if err != nil {
		return err
	}
	result, err := run.Wait(ctx)
	if errors.Is(err, pawl.ErrHeld) {
		fmt.Println("waiting for approval:", result.Pending[0].Hold.Prompt)
		return nil
	}
	return err
}

func main() {
	if err := command(context.Background(), os.Args[1:]...); err != nil {
		log.Fatal(err)
	}
}
