package pawl_test

import (
	"context"
	"fmt"
	"log"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/driver/script"
	"github.com/pawl/pawl/snapshot"
)

func ExampleSession_Compact() {
	ctx := context.Background()
	model := script.New(script.Say("Hello, Ann."), script.Say("It is sunny."))
	summarise := func(_ context.Context, old pawl.OldTurns) (string, error) {
		return fmt.Sprintf("In %d turns, the user said that she is Ann.", old.Turns.Len()), nil
	}
	agent := pawl.New(model, pawl.Compaction(snapshot.Compaction{KeepTurns: 2}), pawl.SummariserFunc(summarise))
	defer agent.Close(ctx)

	session := agent.NewSession()
	for _, text := range []string{"I am Ann.", "How is the weather?"} {
		if _, err := session.Submit(ctx, pawl.Input{Text: text}); err != nil {
			log.Fatal(err)
		}
	}

	run, err := session.Compact(ctx)
	if err != nil {
		log.Fatal(err)
	}
	if _, err := run.Wait(ctx); err != nil {
		log.Fatal(err)
	}

	state, err := session.Snapshot(ctx)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(state.Checkpoint().Summary)
	// Output: In 2 turns, the user said that she is Ann.
}
