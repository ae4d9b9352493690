package pawl_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/driver/script"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/tool"
)

type Order struct {
	ID    string `json:"id"`
	Cents int    `json:"cents"`
}

func ExampleDetach() {
	ctx := context.Background()
	refund := tool.New("refund", "Refund an order", func(_ context.Context, o Order) (string, error) {
		fmt.Println("refunding", o.Cents)
		return "refunded", nil
	}, tool.Class(snapshot.ClassAct))
	model := script.New(script.Use("refund", `{"id":"A1","cents":9000}`), script.Say("I have asked a manager."), script.Say("You get $50 back."))

	agent := pawl.New(model, pawl.Tools(refund), pawl.Detach("refund"))
	session := agent.Session("chat")
	run, err := session.Submit(ctx, pawl.Input{Text: "Refund order A1", Principal: "customer"})
	if err != nil {
		log.Fatal(err)
	}
	result, err := run.Wait(ctx) // it settles, although the refund has not run
	fmt.Println(result.Text(), err)

	outcome, err := session.Decide(ctx, pawl.Decision{Call: "c1", Choice: pawl.Approve, By: "manager", Input: `{"id":"A1","cents":5000}`})
	if err != nil {
		log.Fatal(err)
	}
	result, err = outcome.Wait(ctx) // the refund runs, and the model is told
	fmt.Println(result.Text(), err)
	// Output:
	// I have asked a manager. <nil>
	// refunding 5000
	// You get $50 back. <nil>
}

func ExampleSession_Invoke() {
	ctx := context.Background()
	charge := func(context.Context, string, int) (string, error) { return "R7", nil }
	ship := func(context.Context, string) (string, error) { return "parcel 12", nil }

	fulfil := tool.New("fulfil", "Charge for an order and ship it", func(ctx context.Context, o Order) (string, error) {
		receipt, err := tool.Step(ctx, "charge", func(ctx context.Context) (string, error) {
			return charge(ctx, tool.Request(ctx).Key(), o.Cents)
		}, tool.Idempotent())
		if err != nil {
			return "", err
		}
		if err := tool.Sleep(ctx, "cool-off", time.Millisecond); err != nil {
			return "", err
		}
		parcel, err := tool.Step(ctx, "ship", func(ctx context.Context) (string, error) { return ship(ctx, o.ID) })
		return receipt + ", " + parcel, err
	}, tool.Steps())

	agent := pawl.New(nil, pawl.Tools(fulfil))
	run, err := agent.Session("order-A1").Invoke(ctx, "fulfil", Order{ID: "A1", Cents: 9000}, pawl.Input{Key: "A1"})
	if err != nil {
		log.Fatal(err)
	}
	result, err := run.Wait(ctx)
	fmt.Println(result.Text(), err)
	// Output: R7, parcel 12 <nil>
}

func ExampleAgent_Complete() {
	ctx, tokens := context.Background(), make(chan string, 1)
	startReview := func(ctx context.Context, _, token string) error { tokens <- token; return ctx.Err() }
	type Review struct{ Passed bool }

	check := tool.New("check", "Have an order reviewed", func(ctx context.Context, o Order) (Review, error) {
		return tool.Await[Review](ctx, "review", func(ctx context.Context, token string) error {
			return startReview(ctx, o.ID, token)
		}, tool.Timeout(48*time.Hour))
	}, tool.Steps())

	agent := pawl.New(nil, pawl.Tools(check))
	run, err := agent.NewSession().Invoke(ctx, "check", Order{ID: "A1"}, pawl.Input{})
	if err != nil {
		log.Fatal(err)
	}
	token := <-tokens
	if err := agent.Complete(ctx, pawl.Completion{Token: token, Result: `{"Passed":true}`}); err != nil {
		log.Fatal(err)
	}
	review, err := pawl.WaitObject[Review](ctx, run)
	fmt.Println(review, err)
	// Output: {true} <nil>
}
