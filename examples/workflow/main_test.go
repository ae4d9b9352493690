package main

import (
	"context"
	"fmt"
	"log"
	"os"
)

func Example() {
	dir, err := os.MkdirTemp("", "workflow")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	for _, verb := range []string{"order", "approve", "order", "approve"} {
		if err := command(context.Background(), dir, verb); err != nil {
			fmt.Println(err)
		}
	}
	// Output:
	// waiting for approval: Sell a kettle for 4200 cents? Three are left. Ada is a regular. No duty is due.
	// charging 4200 cents
	// shipping a kettle to Ada
	// mail to Ada: Your kettle is in parcel P7. Your receipt is R1.
	// call c1:approve was already approved
}
