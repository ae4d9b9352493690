package main

import (
	"context"
	"fmt"
	"log"
	"os"
)

func Example() {
	dir, err := os.MkdirTemp("", "support")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	for _, args := range [][]string{{dir, "ask"}, {dir, "approve", "intern"}, {dir, "approve", "manager"}, {dir, "approve", "manager"}} {
		if err := command(context.Background(), args...); err != nil {
			fmt.Println(err)
		}
	}
	// Output:
	// waiting for approval: refund {"order": "A17", "cents": 4200}
	// "intern" may not decide call c1: refunds need a manager
	// refunding 4200 cents on order A17 for customer
	// Your refund is on its way.
}
