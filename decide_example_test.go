package pawl_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/driver/script"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/tool"
)

func ExampleSession_Decide() {
	ctx := context.Background()
	deploy := tool.New("deploy", "Deploy the site", func(context.Context, struct{}) (string, error) {
		return "deployed", nil
	}, tool.Class(snapshot.ClassAct))
	session := pawl.New(script.New(script.Use("deploy", "{}"), script.Say("It is live.")), pawl.Tools(deploy)).NewSession()

	run, err := session.Submit(ctx, pawl.Input{Text: "Ship it."})
	if err != nil {
		log.Fatal(err)
	}
	result, err := run.Wait(ctx)
	for errors.Is(err, pawl.ErrHeld) {
		call := result.Pending[0]
		fmt.Println("approving", call.Name)
		if _, err := session.Decide(ctx, pawl.Decision{Call: call.ID, Choice: pawl.Approve, By: "ann"}); err != nil {
			log.Fatal(err)
		}
		result, err = run.Wait(ctx)
	}
	fmt.Println(result.Text(), err)
	// Output:
	// approving deploy
	// It is live. <nil>
}
