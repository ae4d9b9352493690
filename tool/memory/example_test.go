package memory_test

import (
	"context"
	"fmt"
	"log"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/driver/script"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store/inmem"
	"github.com/pawl/pawl/tool/memory"
)

func Example() {
	ctx, backend := context.Background(), inmem.New()
	model := script.New(
		script.Use("save_memory", `{"base": 0, "message": "Units", "write": [{"path": "MEMORY.md", "text": "Use Celsius."}]}`),
		script.Say("Noted."),
	)

	mem := memory.PerPrincipal(backend)
	agent := pawl.New(model, pawl.Store(backend), pawl.Tools(mem.Tools()...), pawl.Notes(mem.Notes),
		pawl.Approval(snapshot.Approval{Mode: snapshot.ModeAcceptEdits}))
	defer agent.Close(ctx)

	run, err := agent.NewSession().Submit(ctx, pawl.Input{Text: "I prefer Celsius.", Principal: "user-1"})
	if err == nil {
		_, err = run.Wait(ctx)
	}
	if err != nil {
		log.Fatal(err)
	}
	file, err := mem.Set("", "user-1").Read(ctx, "MEMORY.md", memory.AsOf{})
	fmt.Println(file.Text, err)
	// Output: Use Celsius. <nil>
}

func ExampleSet_Save() {
	ctx := context.Background()
	set := memory.PerNamespace(inmem.New()).Set("acme", "")
	for _, path := range []string{"plan.md", "people.md", "plan.md"} {
		revision, err := set.Save(ctx, memory.Save{Base: 0, Author: "user-1", Write: map[string]string{path: "…"}})
		fmt.Println(revision.Number, err)
	}
	// Output:
	// 1 <nil>
	// 2 <nil>
	// 0 memory: plan.md changed after the base revision; read again, merge, and save with the base 2
}
