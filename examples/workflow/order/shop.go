package order

import (
	"context"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/driver"
	"github.com/pawl/pawl/tool"
)

// An Order is what a customer wrote.
type Order struct {
	Customer string `json:"customer"`
	Text     string `json:"text"`
}

// An Item is what the classifier makes of an order.
type Item struct {
	Name  string `json:"name"`
	Cents int    `json:"cents"`
}

// A Shop is the workflow's outside world.
type Shop struct {
	Charge func(ctx context.Context, key string, cents int) (receipt string, err error)
	Ship   func(ctx context.Context, to string, item Item) (parcel string, err error)
	Mail   func(ctx context.Context, to, text string) error
}

// Workflow gives an agent the tool "fulfil", and the sub-agents that it asks.
func Workflow(shop Shop, model driver.Model) pawl.Option {
	return pawl.Bundle(
		pawl.Tools(tool.New("fulfil", "Fulfil an order", shop.fulfil, tool.Steps())),
		pawl.SubAgent("classifier", "Reads orders", model, pawl.System("Say what was ordered.")),
		pawl.SubAgent("stock", "Knows the warehouse", model, pawl.System("Is it in stock?")),
		pawl.SubAgent("fraud", "Spots fraud", model, pawl.System("Is it a fraud?")),
		pawl.SubAgent("customs", "Knows the borders", model, pawl.System("Is duty due?")),
	)
}
