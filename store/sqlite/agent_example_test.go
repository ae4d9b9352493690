package sqlite_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/driver/script"
	"github.com/pawl/pawl/store/sqlite"
)

// An agent with a store keeps its sessions across restarts.
func Example() {
	ctx, model := context.Background(), script.New(script.Say("Hello."))
	dir, err := os.MkdirTemp("", "sessions")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)

	backend, err := sqlite.Open(ctx, filepath.Join(dir, "sessions.db"))
	if err != nil {
		log.Fatal(err)
	}
	defer backend.Close()
	agent := pawl.New(model, pawl.Store(backend))
	defer agent.Close(ctx)

	fmt.Println(agent.Text(ctx, "Hi"))
	// Output: Hello. <nil>
}
