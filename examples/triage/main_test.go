package main

import (
	"context"
	"log"
	"os"
)

func Example() {
	dir, err := os.MkdirTemp("", "triage")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	if err := ask(context.Background(), dir, "I am ada@example.com, and my invoice is wrong."); err != nil {
		log.Print(err)
	}
	// Output: billing: Invoice 17 was charged twice. I have told [address] to refund it.
}
