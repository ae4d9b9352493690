package main

import (
	"context"
	"fmt"
	"os"

	"github.com/pawl/pawl/driver/script"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/tool"
)

type Order struct{ ID string }

var refund = tool.New("refund", "Refund an order", func(_ context.Context, o Order) (string, error) {
	fmt.Println("bank: refunded", o.ID)
	crashIn("refund")
	return "Refunded.", nil
}, tool.Class(snapshot.ClassAct))

var closeTicket = tool.New("close_ticket", "Close an order's ticket", func(_ context.Context, o Order) (string, error) {
	crashIn("close_ticket")
	fmt.Println("desk: closed the ticket for", o.ID)
	return "Closed.", nil
}, tool.Idempotent())

var model = script.New(
	script.Use("refund", `{"ID": "A17"}`),
	script.Use("close_ticket", `{"ID": "A17"}`),
	script.Say("Your refund is on its way."),
)

func crashIn(name string) {
	if os.Getenv("CRASH") == name {
		os.Exit(1)
	}
}
