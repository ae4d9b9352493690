package sqlite_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/pawl/pawl/store"
	"github.com/pawl/pawl/store/sqlite"
)

func ExampleOpen() {
	ctx := context.Background()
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

	lease, err := backend.Acquire(ctx, store.AcquireRequest{Ref: store.Ref{Name: "chat"}})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(lease.Seq, backend.Info().Durable)
	// Output: 0 true
}
