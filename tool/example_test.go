package tool_test

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/pawl/pawl/dispatch"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/tool"
)

func ExampleNew() {
	type City struct {
		Name string `json:"name" jsonschema:"such as Oslo"`
		Days int    `json:"days,omitzero"`
	}
	weather := tool.New("weather", "Current weather", func(ctx context.Context, c City) (string, error) {
		return "Sunny in " + c.Name, nil
	})

	fmt.Println(weather.Describe().Schema)
	resp, err := weather.Run(context.Background(), dispatch.Request{Call: snapshot.Call{Input: `{"name":"Oslo"}`}})
	fmt.Println(resp.Result.Text, err)
	// Output:
	// {"type":"object","properties":{"name":{"type":"string","description":"such as Oslo"},"days":{"type":"integer"}},"required":["name"],"additionalProperties":false}
	// Sunny in Oslo <nil>
}

func ExampleNew_tags() {
	type Forecast struct {
		Unit string `json:"unit" pawl:"enum=celsius|fahrenheit"`
		Days int    `json:"days" pawl:"minimum=1,maximum=14,default=3"`
	}
	forecast := tool.New("forecast", "The coming days", func(ctx context.Context, f Forecast) (string, error) {
		return fmt.Sprint(f.Days, " days in ", f.Unit), nil
	})

	fmt.Println(forecast.Validate(`{"unit":"kelvin","days":30}`))
	resp, _ := forecast.Run(context.Background(), dispatch.Request{Call: snapshot.Call{Input: `{"unit":"celsius"}`}})
	fmt.Println(resp.Result.Text)
	// Output:
	// invalid arguments: "days" must be at most 14, not 30; "unit" must be "celsius" or "fahrenheit", not the string "kelvin"
	// 3 days in celsius
}

func ExampleRequest() {
	type Order struct {
		ID string `json:"id"`
	}
	sendRefund := func(_ context.Context, order, key string) error {
		fmt.Println("refunding", order, "with key", key)
		return io.ErrUnexpectedEOF
	}

	refund := tool.New("refund", "Refund an order", func(ctx context.Context, o Order) (string, error) {
		req := tool.Request(ctx)
		req.Progress("asking the bank")
		if err := sendRefund(ctx, o.ID, req.Key()); err != nil {
			return "", fmt.Errorf("%w: %w", tool.ErrOutcomeUnknown, err)
		}
		return "Refunded.", nil
	}, tool.Class(snapshot.ClassAct), tool.Timeout(time.Minute))

	resp, _ := refund.Run(context.Background(), dispatch.Request{
		Caller: snapshot.Caller{Session: "s1", Run: "r1"},
		Call:   snapshot.Call{ID: "c1", Input: `{"id":"A7"}`},
	})
	fmt.Println(resp.Result.Outcome)
	// Output:
	// refunding A7 with key s1/r1/c1
	// unknown
}

func ExampleAsk() {
	book := tool.New("pick_seat", "Let the user pick a seat", func(context.Context, struct{}) (string, error) {
		return "", tool.Ask("Window or aisle?")
	})

	resp, _ := book.Run(context.Background(), dispatch.Request{})
	fmt.Println(resp.Question)
	// Output: Window or aisle?
}
