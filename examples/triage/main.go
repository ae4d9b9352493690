// Triage is a help desk of two agents. The first transfers a question about money to
// the second. Each call to the model gets the date and the matching house rules, and
// no e-mail address is shown or stored, whether a customer wrote it or the model did.
//
//	go run ./examples/triage ./data "I am ada@example.com, and my invoice is wrong."
//
// Its model is scripted, so it needs no key.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"regexp"
	"strings"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/driver"
	"github.com/pawl/pawl/driver/script"
	"github.com/pawl/pawl/store"
	"github.com/pawl/pawl/store/jsonl"
	"github.com/pawl/pawl/tool"
)

var address = regexp.MustCompile(`[\w.+-]+@[\w-]+(\.[\w-]+)+`)

var privacy = pawl.Bundle(
	pawl.Instructions("E-mail addresses are shown to you as [address]."),
	pawl.BeforeInput(func(_ context.Context, m *pawl.InputTurn) error {
		m.Text = address.ReplaceAllString(m.Text, "[address]")
		return nil
	}),
	pawl.AfterModel(func(_ context.Context, r *pawl.ModelReply) error {
		r.Text = address.ReplaceAllString(r.Text, "[address]")
		r.Reasoning = address.ReplaceAllString(r.Reasoning, "[address]")
		for i := range r.Calls {
			r.Calls[i].Text = address.ReplaceAllString(r.Calls[i].Text, "[address]")
		}
		return nil
	}),
	pawl.WithholdReplies(),
)

var documents = []struct{ topic, text string }{
	{"invoice", "A wrong invoice is corrected within two days."},
	{"parcel", "A parcel counts as lost after ten days."},
}

func retrieve(_ context.Context, call *pawl.ModelCall) error {
	call.Context = append(call.Context, "Today is "+call.Now.Format("2 January 2006")+".")
	for _, doc := range documents {
		if strings.Contains(call.Prompt, doc.topic) {
			call.Context = append(call.Context, doc.text)
		}
	}
	return nil
}

func newAgent(model driver.Model, backend store.Backend) *pawl.Agent {
	lookup := tool.New("latest_invoice", "Look up the customer's latest invoice", func(context.Context, struct{}) (string, error) {
		return "Invoice 17: 42 euros, charged twice.", nil
	}, tool.Idempotent())

	return pawl.New(nil, pawl.Store(backend), privacy, pawl.BeforeModel(retrieve),
		pawl.NamedAgent("triage", model, pawl.System("Find out who can help."), pawl.TransferTo("billing", "Invoices and refunds")),
		pawl.NamedAgent("billing", model, pawl.System("You handle invoices."), pawl.Tools(lookup)))
}

func ask(ctx context.Context, dir, text string) (err error) {
	backend, err := jsonl.Open(dir)
	if err != nil {
		return err
	}
	agent := newAgent(script.New(
		script.Use("transfer_to_billing", `{"message": "The customer disputes an invoice."}`),
		script.Use("latest_invoice", `{}`),
		script.Say("Invoice 17 was charged twice. I have told grace@example.com to refund it."),
	), backend)
	defer func() { err = errors.Join(err, agent.Close(ctx), backend.Close()) }()

	run, err := agent.NewSession().Submit(ctx, pawl.Input{Text: text})
	if err != nil {
		return err
	}
	result, err := run.Wait(ctx)
	if err == nil {
		fmt.Printf("%s: %s\n", result.Run.Agent, result.Text())
	}
	return err
}

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: triage FOLDER MESSAGE")
	}
	if err := ask(context.Background(), os.Args[1], os.Args[2]); err != nil {
		log.Fatal(err)
	}
}
