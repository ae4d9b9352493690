package pawl_test

import (
	"context"
	"fmt"
	"strings"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/driver/script"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/tool"
)

func ExampleDeferTools() {
	ctx := context.Background()
	model := script.New(
		script.Use("search_tools", `{"query": "server log"}`),
		script.Use("fetch_log", `{}`),
		script.Use("read_result", `{"call": "c2", "find": "error"}`),
		script.Say("The disk is full."),
	)
	manyTools := []tool.Tool{tool.New("fetch_log", "Fetches a server's log.", func(context.Context, struct{}) (string, error) {
		quiet := strings.Repeat("all is well\n", 10_000)
		return quiet + "ERROR: disk full\n" + quiet, nil
	})}

	agent := pawl.New(model,
		pawl.DeferTools(manyTools...), // left out until the model searches for them
		pawl.KeepResults(0),           // up to 16 MiB, for the model to search and page
		pawl.Compaction(snapshot.Compaction{StubResults: true}),
	)
	defer agent.Close(ctx)

	session := agent.NewSession()
	run, err := session.Submit(ctx, pawl.Input{Text: "Why is the server down?"})
	if err != nil {
		panic(err)
	}
	result, _ := run.Wait(ctx)
	search, _ := session.Call(ctx, "c3")
	fmt.Println(search.Call.Result.Text)
	fmt.Println(result.Text())
	// Output:
	// line 10001, offset 120000: ERROR: disk full
	// [There are no more matches.]
	// The disk is full.
}
