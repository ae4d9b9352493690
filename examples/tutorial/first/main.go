// First is the first stage of docs/tutorial.md: an agent that keeps nothing and asks nobody.
package main

import (
	"context"
	"fmt"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/snapshot"
)

func main() {
	agent := pawl.New(model, pawl.Tools(refund, closeTicket), pawl.Approval(snapshot.Approval{Mode: snapshot.ModeAuto}))
	fmt.Println(agent.Text(context.Background(), "Order A17 arrived broken. Refund it and close the ticket."))
}
