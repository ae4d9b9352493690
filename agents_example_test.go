package pawl_test

import (
	"context"
	"fmt"
	"log"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/driver"
	"github.com/pawl/pawl/driver/script"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store/inmem"
	"github.com/pawl/pawl/tool"
)

// One build leaves a run held, and the next, which has lost that agent, finds it.
func Example_deploy() {
	ctx, backend := context.Background(), inmem.New()
	model := script.New(script.Use("refund", `{}`), script.Say("Refunded."))
	refund := tool.New("refund", "Refund the order", func(context.Context, struct{}) (string, error) {
		return "Done.", nil
	}, tool.Class(snapshot.ClassAct))

	agent := pawl.New(model, pawl.Name("triage"), pawl.Store(backend),
		pawl.NamedAgent("billing", nil, pawl.System("You handle invoices."), pawl.Tools(refund)))

	run, err := agent.Session("ann").Submit(ctx, pawl.Input{Agent: "billing", Text: "Refund A17."})
	if err != nil {
		log.Fatal(err)
	}
	_, err = run.Wait(ctx)
	fmt.Println(err)

	agent = pawl.New(model, pawl.Name("triage"), pawl.Store(backend))
	for s, err := range agent.Stranded(ctx) {
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(s.Session, s.Agent, s.Reason)
	}
	// Output:
	// the run is waiting for a person, in session ann
	// ann billing it belongs to the agent "billing", which this process does not have
}

// Each tenant has two agents, of which the first transfers to the second.
func ExampleResolve_transfers() {
	models := map[string]driver.Model{"acme": script.New(script.Use("transfer_to_billing", `{}`), script.Say("Billing here."))}
	resolve := pawl.Resolve(func(_ context.Context, id pawl.Identity) (driver.Model, []pawl.Option, error) {
		model, known := models[id.Namespace]
		switch {
		case known && (id.Agent == "" || id.Agent == "triage"):
			return model, []pawl.Option{pawl.Name("triage"), pawl.TransferTo("billing", "Invoices and refunds")}, nil
		case known && id.Agent == "billing":
			return model, []pawl.Option{pawl.Name("billing"), pawl.System("You handle invoices.")}, nil
		default:
			return nil, nil, pawl.ErrNoAgent
		}
	})
	fmt.Println(pawl.New(nil, resolve).In("acme").Text(context.Background(), "My invoice is wrong."))
	// Output: Billing here. <nil>
}
