// Package order is a workflow in plain Go. It can be stopped anywhere, and goes on from there.
package order

import (
	"context"
	"fmt"

	"github.com/pawl/pawl/tool"
)

// fulfil takes an order from the customer's own words to their door.
func (shop Shop) fulfil(ctx context.Context, order Order) (string, error) {
	item, err := tool.Delegate[Item](ctx, "classify", "classifier", order.Text)
	if err != nil {
		return "", err
	}

	var stock, fraud, customs string
	ask := func(expert string, view *string) func(context.Context) error {
		return func(ctx context.Context) (err error) {
			*view, err = tool.Delegate[string](ctx, expert, expert, order.Text)
			return err
		}
	}
	if err := tool.Parallel(ctx, ask("stock", &stock), ask("fraud", &fraud), ask("customs", &customs)); err != nil {
		return "", err
	}

	question := fmt.Sprintf("Sell a %s for %d cents? %s %s %s", item.Name, item.Cents, stock, fraud, customs)
	if err := tool.Approval(ctx, "approve", question); err != nil {
		return "", err
	}

	// The bank knows a repeat by its key, so this step may run again if a crash cuts it short.
	receipt, err := tool.Step(ctx, "charge", func(ctx context.Context) (string, error) {
		return shop.Charge(ctx, tool.Request(ctx).Key(), item.Cents)
	}, tool.Idempotent())
	if err != nil {
		return "", err
	}

	parcel, err := tool.Step(ctx, "ship", func(ctx context.Context) (string, error) {
		return shop.Ship(ctx, order.Customer, item)
	})
	if err != nil {
		return "", err
	}

	return tool.Step(ctx, "mail", func(ctx context.Context) (string, error) {
		text := fmt.Sprintf("Your %s is in parcel %s. Your receipt is %s.", item.Name, parcel, receipt)
		return text, shop.Mail(ctx, order.Customer, text)
	})
}
