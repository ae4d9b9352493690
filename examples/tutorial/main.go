// Tutorial is the program that docs/tutorial.md ends with: an agent whose refund waits for an
// approval, survives a crash and replays. It keeps its sessions in ./data, and needs no key.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/replay"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/store/jsonl"
)

func main() {
	if len(os.Args) < 3 {
		fmt.Println("usage: ask SESSION | approve SESSION CALL | resume SESSION | replay SESSION")
	} else if err := command(context.Background(), os.Args[1], os.Args[2], os.Args[len(os.Args)-1]); err != nil {
		fmt.Println("error:", err)
		os.Exit(1)
	}
}

func command(ctx context.Context, verb, id, call string) error {
	backend, err := jsonl.Open("data")
	if err != nil {
		return err
	}
	defer backend.Close()
	agent := pawl.New(model, pawl.Tools(refund, closeTicket), pawl.Store(backend))
	defer agent.Close(ctx)
	session := agent.Session(id)

	var run *pawl.Run
	switch verb {
	case "ask":
		run, err = session.Submit(ctx, pawl.Input{Text: "Order A17 arrived broken. Refund it and close the ticket."})
	case "approve":
		run, err = session.Decide(ctx, pawl.Decision{Call: call, Choice: pawl.Approve, By: "ann"})
	case "resume":
		run, err = session.Resume(ctx)
	case "replay":
		for step, err := range replay.Stored(session.Store()).Steps(ctx) {
			if err != nil {
				return err
			}
			fmt.Println(step.Number, signal.Name(step.Signal), "->", step.Snapshot.Phase())
		}
		return nil
	default:
		err = errors.New("unknown command " + verb)
	}
	if err != nil {
		return err
	}
	result, err := run.Wait(ctx)
	if errors.Is(err, pawl.ErrHeld) {
		fmt.Println("waiting for approval:", result.Pending[0].ID, result.Pending[0].Name, result.Pending[0].Input)
		return nil
	} else if err == nil {
		fmt.Println(result.Text())
	}
	return err
}
