package pawl_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/driver/script"
	"github.com/pawl/pawl/snapshot"
)

// chatted returns an agent with three sessions, in each of which 10 tokens were read.
func chatted(ctx context.Context) *pawl.Agent {
	agent := pawl.New(script.New(script.Reply{Text: "Hello", Usage: snapshot.Usage{Input: snapshot.Figure{Value: 10}}}))
	for _, chat := range [][2]string{{"refund", "user-7"}, {"login", "user-8"}, {"invoice", "user-7"}} {
		for _, err := range agent.Session(chat[0]).Stream(ctx, pawl.Input{Text: "Hi", Principal: chat[1]}) {
			if err != nil {
				log.Fatal(err)
			}
		}
	}
	return agent
}

func ExampleAgent_FindSessions() {
	ctx := context.Background()
	agent := chatted(ctx)
	defer agent.Close(ctx)

	for found, err := range agent.FindSessions(ctx, pawl.SessionQuery{Principal: "user-7", Phase: snapshot.Settled, Newest: true}) {
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(found.Session.ID, found.TotalUsage.Input)
	}
	// Output:
	// invoice 10
	// refund 10
}

func ExampleAgent_Usage() {
	ctx := context.Background()
	agent := chatted(ctx)
	defer agent.Close(ctx)

	totals, err := agent.Usage(ctx, pawl.UsageQuery{By: pawl.ByPrincipal, Since: time.Now().AddDate(0, 0, -30)})
	if err != nil {
		log.Fatal(err)
	}
	for _, total := range totals {
		fmt.Println(total.Key, total.Usage.Input)
	}
	// Output:
	// user-7 20
	// user-8 10
}
