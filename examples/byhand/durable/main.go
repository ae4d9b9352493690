// Durable drives Step itself, and keeps its session in a file of its own format. Run it again
// with the same file, and it goes on from where it stopped. docs/reducer.md explains it.
//
//	go run ./examples/byhand/durable session.jsonl
package main

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/pawl/pawl/driver/script"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
)

var config = snapshot.Config{Tools: snapshot.ListOf(
	snapshot.Tool{Name: "read_bill", Idempotent: true},
	snapshot.Tool{Name: "pay"},
)}

var model = script.New(script.Use("read_bill", `{}`), script.Use("pay", `{"cents": 4200}`), script.Say("The bill is paid."))

// payBill takes the session in a file to its end, and begins it if the file has none.
func payBill(ctx context.Context, h *host, f file) error {
	records, err := f.read()
	if err != nil {
		return err
	}
	if len(records) > 0 {
		err = h.resume(records)
	} else {
		err = h.step(signal.Submit{At: now(), Run: "r1", Blocks: snapshot.ListOf(snapshot.Text("Pay the bill.")), Config: config})
	}
	if err != nil {
		return err
	}
	return h.drive(ctx)
}

func run(ctx context.Context, f file) error {
	h := &host{write: f.write, model: model, tool: func(call snapshot.Call) snapshot.Result {
		fmt.Println("running", call.Name, call.Input)
		return snapshot.Result{Text: "Done."}
	}}
	if err := payBill(ctx, h, f); err != nil {
		return err
	}
	records, err := f.read()
	if err != nil {
		return err
	}
	replayed, err := replay(records)
	if err != nil {
		return err
	}
	fmt.Println(h.s.Phase(), "-", h.s.Context().Last().Text())
	fmt.Println("the replay agrees:", replayed.Equal(h.s))
	return nil
}

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: durable FILE")
	}
	if err := run(context.Background(), file(os.Args[1])); err != nil {
		log.Fatal(err)
	}
}
