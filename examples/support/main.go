// Support is an agent whose refunds need a manager's approval. Each command is
// a process of its own, so the approval comes after a restart:
//
//	go run ./examples/support ./data ask
//	go run ./examples/support ./data approve manager
//
// Its model is scripted, so it needs no key.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/driver/script"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store"
	"github.com/pawl/pawl/store/jsonl"
	"github.com/pawl/pawl/tool"
)

type Refund struct {
	Order string `json:"order"`
	Cents int    `json:"cents"`
}

func newAgent(backend store.Backend) *pawl.Agent {
	refund := tool.New("refund", "Refund an order", func(ctx context.Context, r Refund) (string, error) {
		fmt.Printf("refunding %d cents on order %s for %s\n", r.Cents, r.Order, tool.Request(ctx).Caller.Principal)
		return "refunded", nil
	}, tool.Class(snapshot.ClassAct))

	onlyManagers := func(_ context.Context, _ pawl.Pending, d pawl.Decision) error {
		if d.By != "manager" {
			return errors.New("refunds need a manager")
		}
		return nil
	}

	model := script.New(script.Use("refund", `{"order": "A17", "cents": 4200}`), script.Say("Your refund is on its way."))
	return pawl.New(model, pawl.Store(backend), pawl.Tools(refund), pawl.MayDecide(onlyManagers))
}

func ask(ctx context.Context, agent *pawl.Agent) error {
	run, err := agent.Session("ticket-1").Submit(ctx, pawl.Input{Text: "Order A17 arrived broken.", Principal: "customer"})
	if err != nil {
		return err
	}
	result, err := run.Wait(ctx)
	if !errors.Is(err, pawl.ErrHeld) {
		return err
	}
	for _, call := range result.Pending {
		fmt.Println("waiting for approval:", call.Name, call.Input)
	}
	return nil
}

func approve(ctx context.Context, agent *pawl.Agent, by string) error {
	for p, err := range agent.Pending(ctx, "") {
		if err != nil {
			return err
		}
		run, err := agent.Session(p.Session).Decide(ctx, pawl.Decision{Call: p.Call.ID, Choice: pawl.Approve, By: by})
		if err != nil {
			return err
		}
		result, err := run.Wait(ctx)
		if err != nil {
			return err
		}
		fmt.Println(result.Text())
	}
	return nil
}

func command(ctx context.Context, args ...string) (err error) {
	asks, approves := len(args) == 2 && args[1] == "ask", len(args) == 3 && args[1] == "approve"
	if !asks && !approves {
		return errors.New("usage: support FOLDER ask, or support FOLDER approve PRINCIPAL")
	}
	backend, err := jsonl.Open(args[0])
	if err != nil {
		return err
	}
	agent := newAgent(backend)
	defer func() { err = errors.Join(err, agent.Close(ctx), backend.Close()) }()
	if asks {
		return ask(ctx, agent)
	}
	return approve(ctx, agent, args[2])
}

func main() {
	if err := command(context.Background(), os.Args[1:]...); err != nil {
		log.Fatal(err)
	}
}
