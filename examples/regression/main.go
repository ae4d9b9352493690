// Regression is a support agent, and a test that keeps one of its recorded runs
// from changing unnoticed. Run it with go run, and its test with go test.
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"log"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/dispatch"
	"github.com/pawl/pawl/driver/script"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/tool"
)

const complaint = "Order 1042 came broken. I paid $80 and want it all back."

// model stands in for a real one, which only recording needs.
var model = script.New(
	script.Use("refund", `{"order":1042,"dollars":80}`),
	script.Use("refund", `{"order":1042,"dollars":50}`),
	script.Say("I have refunded $50, and asked a manager about the rest."),
)

type refund struct {
	Order   int `json:"order"`
	Dollars int `json:"dollars"`
}

// options is the agent without its model, so that the program and its test share it.
func options(limit int) []pawl.Option {
	return []pawl.Option{
		pawl.System("You help customers of a shop with their orders."),
		pawl.Tools(tool.New("refund", "Pays money back", func(_ context.Context, r refund) (string, error) {
			return fmt.Sprintf("Refunded $%d for order %d.", r.Dollars, r.Order), nil
		})),
		pawl.BeforeTool(func(_ context.Context, req dispatch.Request) (signal.Verdict, error) {
			var r refund
			if err := json.Unmarshal([]byte(req.Call.Input), &r); err != nil || r.Dollars <= limit {
				return signal.Verdict{}, err
			}
			return signal.Verdict{Action: signal.ActionDeny, Reason: fmt.Sprintf("Refunds over $%d need a manager.", limit)}, nil
		}),
	}
}

const refundLimit = 50

// complain has a session deal with the complaint, and returns its answer.
func complain(ctx context.Context, s *pawl.Session) (string, error) {
	run, err := s.Submit(ctx, pawl.Input{Text: complaint})
	if err != nil {
		return "", err
	}
	result, err := run.Wait(ctx)
	return result.Text(), err
}

func main() {
	answer, err := complain(context.Background(), pawl.New(model, options(refundLimit)...).NewSession())
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(answer)
}
