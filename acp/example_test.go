package acp_test

import (
	"context"
	"log"
	"os"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/acp"
	"github.com/pawl/pawl/driver/script"
	"github.com/pawl/pawl/store/jsonl"
	"github.com/pawl/pawl/tool/workspace"
)

func ExampleServe() {
	ctx, model := context.Background(), script.New(script.Say("Hello."))
	backend, err := jsonl.Open("sessions")
	if err != nil {
		log.Fatal(err)
	}
	defer backend.Close()

	err = acp.Serve(ctx, os.Stdin, os.Stdout, func(_ context.Context, p acp.Project) (acp.Setup, error) {
		ws, err := workspace.Open(p.Dir)
		if err != nil {
			return acp.Setup{}, err
		}
		agent := pawl.New(model, pawl.Name("coder in "+p.Dir), pawl.Store(backend), pawl.Tools(ws.Tools()...))
		return acp.Setup{Agent: agent, Workspace: p.Dir, Close: func() {
			_ = agent.Close(ctx)
			_ = ws.Close()
		}}, nil
	})
	if err != nil {
		log.Print(err)
	}
}
