package mcp_test

import (
	"context"
	"fmt"
	"log"
	"net/http/httptest"

	"github.com/pawl/pawl/tool/mcp"
)

func ExampleConnect() {
	shop := httptest.NewServer(handlerOf(serverWith("find_order", "orders.refund")))
	defer shop.Close()
	ctx := context.Background()

	client, err := mcp.Connect(ctx, map[string]mcp.Server{"shop": {URL: shop.URL}})
	if err != nil {
		log.Fatal(err)
	}
	defer client.Close()
	tools := client.Tools()

	for _, t := range tools {
		fmt.Println(t.Describe().Name, t.Describe().Class)
	}
	// Output:
	// find_order act
	// orders_refund act
}
