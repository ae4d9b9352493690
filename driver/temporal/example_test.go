package temporal_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/signal"
	"syscall"

	"go.temporal.io/sdk/client"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/driver/script"
	"github.com/pawl/pawl/driver/temporal"
	"github.com/pawl/pawl/store/postgres"
)

// One program is either a worker or a server, with the same agent in both.
func Example() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	model := script.New(script.Say("Hello from a worker."))

	backend, err := postgres.Open(ctx, os.Getenv("DATABASE_URL"))
	if err != nil {
		log.Fatal(err)
	}
	defer backend.Close()
	c, err := client.DialContext(ctx, client.Options{HostPort: os.Getenv("TEMPORAL_ADDRESS")})
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()
	cluster, err := temporal.New(ctx, c, backend)
	if err != nil {
		log.Fatal(err)
	}

	if os.Getenv("ROLE") == "worker" {
		if err := cluster.Work(ctx, pawl.New(model, pawl.Store(backend))); err != nil {
			log.Print(err)
		}
		return
	}

	agent := pawl.New(model, pawl.Store(backend), pawl.Handoff(cluster.Wake))
	defer agent.Close(ctx)
	go func() { log.Print(agent.Serve(ctx)) }()
	fmt.Println(agent.Text(ctx, "Who is there?"))
}
