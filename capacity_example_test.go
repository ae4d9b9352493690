package pawl_test

import (
	"context"
	"errors"
	"fmt"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/driver/script"
	"github.com/pawl/pawl/store/inmem"
)

func ExampleQuotas() {
	ctx, model, backend := context.Background(), script.New(script.Say("Hello.")), inmem.New()

	agent := pawl.New(model, pawl.Store(backend), pawl.MaxRuns(200),
		pawl.Quotas(func(_ context.Context, namespace, _ string) (ofNamespace, ofPrincipal pawl.Quota, err error) {
			if namespace == "trial" {
				return pawl.Quota{Runs: 2, Tokens: 1}, pawl.Quota{}, nil
			}
			return pawl.Quota{Runs: 50, Cost: 500e9, Monthly: true}, pawl.Quota{Runs: 5}, nil // $500
		}))

	for range 2 {
		text, err := agent.In("trial").Text(ctx, "Hi")
		if spent, ok := errors.AsType[*pawl.QuotaError](err); ok {
			text = "No " + spent.Limit + " are left."
		}
		fmt.Println(text)
	}
	// Output:
	// Hello.
	// No tokens are left.
}
