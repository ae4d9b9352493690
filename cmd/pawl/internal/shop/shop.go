// Package shop is the agent of pawl demo --console: the help desk of a shop that
// does not exist. Its models are scripted, and its tools touch nothing.
package shop

import (
	"context"
	"fmt"
	"time"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/tool"
)

const system = "You are the help desk of a kitchen shop. Look an order up before you act on it."

type order struct {
	Order  string  `json:"order"`
	Item   string  `json:"item"`
	Amount float64 `json:"amount"`
	Status string  `json:"status"`
}

var orders = map[string]order{
	"1042": {"1042", "cast-iron pan", 49.5, "delivered"},
	"1057": {"1057", "coffee grinder", 129, "delivered"},
	"1063": {"1063", "bread knife", 34, "on its way"},
	"1071": {"1071", "stand mixer", 389, "delivered"},
}

type lookup struct {
	Order string `json:"order"`
}

type refund struct {
	Order  string  `json:"order"`
	Amount float64 `json:"amount"`
}

func findOrder(_ context.Context, in lookup) (order, error) {
	found, ok := orders[in.Order]
	if !ok {
		return found, fmt.Errorf("there is no order %s", in.Order)
	}
	return found, nil
}

func payRefund(_ context.Context, in refund) (string, error) {
	return fmt.Sprintf("Refunded $%.2f for order %s.", in.Amount, in.Order), nil
}

func trackParcel(_ context.Context, in lookup) (string, error) {
	return "Order " + in.Order + " left the depot this morning, and is due tomorrow.", nil
}

// New returns the agent, whose models pause before each word.
func New(pace time.Duration, opts ...pawl.Option) *pawl.Agent {
	small := newModel("script:small", 1, pace)
	return pawl.New(newModel("script:large", 5, pace),
		pawl.Name("desk"), pawl.System(system), pawl.ExtraModels(small),
		pawl.Tools(
			tool.New("find_order", "Looks up an order", findOrder, tool.Idempotent()),
			tool.New("refund", "Pays money back", payRefund, tool.Class(snapshot.ClassAct)),
			tool.AskUser(),
		),
		pawl.SubAgent("courier", "Traces a parcel", small,
			pawl.Tools(tool.New("track", "Says where a parcel is", trackParcel, tool.Idempotent()))),
		pawl.Bundle(opts...),
	)
}
