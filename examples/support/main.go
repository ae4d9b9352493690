// Support is an agent whose refunds need a manager's approval. A refund is detached, so
// the customer chats on while it waits, and the manager may lower the amount. Each
// command is a process of its own, so each comes after a restart:
//
//	go run ./examples/support ./data say "Order A17 arrived broken."
//	go run ./examples/support ./data say "Thanks. When are you open?"
//	go run ./examples/support ./data approve manager 3000
//
// Its model is scripted, so it needs no key.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"strconv"
	"strings"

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

// answer stands in for a model.
func answer(_ context.Context, req snapshot.Request) (script.Reply, error) {
	switch last := req.Turns.Last(); {
	case last.Role == snapshot.RoleTool: // the receipt of the detached call
		return script.Say("I have asked a manager to approve your refund."), nil
	case last.Status == snapshot.TurnRuntime: // its outcome, which ends with the tool's result
		text := last.Text()
		return script.Say("News of your refund: " + text[strings.LastIndex(text, "\n")+1:]), nil
	case strings.Contains(last.Text(), "broken"):
		return script.Use("refund", `{"order": "A17", "cents": 4200}`), nil
	default:
		return script.Say("We are open from nine to five."), nil
	}
}

func newAgent(backend store.Backend) *pawl.Agent {
	refund := tool.New("refund", "Refund an order", func(ctx context.Context, r Refund) (string, error) {
		fmt.Printf("refunding %d cents on order %s for %s\n", r.Cents, r.Order, tool.Request(ctx).Caller.Principal)
		return fmt.Sprintf("%d cents are on their way.", r.Cents), nil
	}, tool.Class(snapshot.ClassAct))

	onlyManagers := func(_ context.Context, _ pawl.Pending, d pawl.Decision) error {
		if d.By != "manager" {
			return errors.New("refunds need a manager")
		}
		return nil
	}

	return pawl.New(&script.Model{Answer: answer}, pawl.Store(backend),
		pawl.Tools(refund), pawl.Detach("refund"), pawl.MayDecide(onlyManagers))
}

func say(ctx context.Context, agent *pawl.Agent, text string) error {
	run, err := agent.Session("ticket-1").Submit(ctx, pawl.Input{Text: text, Principal: "customer"})
	if err != nil {
		return err
	}
	return printReply(ctx, run)
}

// approve approves each refund that waits, for so many cents at most.
func approve(ctx context.Context, agent *pawl.Agent, by string, limit int) error {
	for p, err := range agent.Pending(ctx, "") {
		if err != nil {
			return err
		}
		var r Refund
		if err := json.Unmarshal([]byte(p.Call.Input), &r); err != nil {
			return err
		}
		decision := pawl.Decision{Call: p.Call.ID, Choice: pawl.Approve, By: by}
		if r.Cents > limit {
			lower, _ := json.Marshal(Refund{r.Order, limit})
			decision.Input = string(lower)
		}
		outcome, err := agent.Session(p.Session).Decide(ctx, decision)
		if err != nil {
			return err
		}
		if err := printReply(ctx, outcome); err != nil {
			return err
		}
	}
	return nil
}

func printReply(ctx context.Context, run *pawl.Run) error {
	result, err := run.Wait(ctx)
	if err == nil {
		fmt.Println(result.Text())
	}
	return err
}

func command(ctx context.Context, args ...string) (err error) {
	says, approves := len(args) == 3 && args[1] == "say", len(args) == 4 && args[1] == "approve"
	if !says && !approves {
		return errors.New("usage: support FOLDER say TEXT, or support FOLDER approve PRINCIPAL CENTS")
	}
	backend, err := jsonl.Open(args[0])
	if err != nil {
		return err
	}
	agent := newAgent(backend)
	defer func() { err = errors.Join(err, agent.Close(ctx), backend.Close()) }()
	if says {
		return say(ctx, agent, args[2])
	}
	limit, err := strconv.Atoi(args[3])
	if err != nil {
		return err
	}
	return approve(ctx, agent, args[2], limit)
}

func main() {
	if err := command(context.Background(), os.Args[1:]...); err != nil {
		log.Fatal(err)
	}
}
