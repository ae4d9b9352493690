package pawltest_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/driver/script"
	"github.com/pawl/pawl/pawltest"
)

func ExampleRerun() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "golden") // a test would use testdata
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	golden := filepath.Join(dir, "greeting.jsonl")

	play := func(session *pawl.Session) error {
		run, err := session.Submit(ctx, pawl.Input{Text: "Hi"})
		if err == nil {
			_, err = run.Wait(ctx)
		}
		return err
	}
	fmt.Println("recorded:", pawltest.Record(ctx, golden, play, script.New(script.Say("Hello.")), pawl.System("Be brief.")))
	fmt.Println("the same agent departs:", pawltest.Rerun(ctx, golden, pawl.System("Be brief.")) != nil)
	fmt.Println("a new prompt departs:", pawltest.Rerun(ctx, golden, pawl.System("Be thorough.")) != nil)
	// Output:
	// recorded: <nil>
	// the same agent departs: false
	// a new prompt departs: true
}
