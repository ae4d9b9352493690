package postgres_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/pawl/pawl/store"
	"github.com/pawl/pawl/store/postgres"
)

func ExampleOpen() {
	ctx := context.Background()
	backend, err := postgres.Open(ctx, os.Getenv("DATABASE_URL"), postgres.LeaseTTL(5*time.Second))
	if err != nil {
		log.Fatal(err)
	}
	defer backend.Close()

	lease, err := backend.Acquire(ctx, store.AcquireRequest{Ref: store.Ref{Name: "chat"}})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(lease.Seq, backend.Info().Durable)

}
