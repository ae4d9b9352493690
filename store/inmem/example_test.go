package inmem_test

import (
	"context"
	"fmt"
	"log"

	"github.com/pawl/pawl/store"
	"github.com/pawl/pawl/store/inmem"
)

func ExampleNew() {
	backend := inmem.New()
	defer backend.Close()

	lease, err := backend.Acquire(context.Background(), store.AcquireRequest{Ref: store.Ref{Name: "chat"}})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(lease.Seq, backend.Info().Durable)
	// Output: 0 false
}
