package replay_test

import (
	"bytes"
	"context"
	"fmt"
	"log"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/driver/script"
	"github.com/pawl/pawl/replay"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/store"
	"github.com/pawl/pawl/store/inmem"
)

// recordedSession returns a store with the session "s1", and the id of its one run.
func recordedSession(ctx context.Context) (store.Backend, string) {
	backend := inmem.New()
	agent := pawl.New(script.New(script.Say("Rain.")), pawl.System("Be brief."), pawl.Store(backend))
	defer agent.Close(ctx)
	run, err := agent.Session("s1").Submit(ctx, pawl.Input{Text: "Weather in Oslo?"})
	if err == nil {
		_, err = run.Wait(ctx)
	}
	if err != nil {
		log.Fatal(err)
	}
	return backend, run.ID()
}

func Example() {
	ctx := context.Background()
	backend, _ := recordedSession(ctx)

	recording := replay.Stored(backend, store.Ref{Name: "s1"})
	for step, err := range recording.Steps(ctx) {
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(step.Number, signal.Name(step.Signal), step.Snapshot.Phase())
	}
	// Output:
	// 1 submit invoking
	// 2 emission streaming
	// 3 stream_end settled
}

func ExampleRecording_Request() {
	ctx := context.Background()
	backend, run := recordedSession(ctx)

	request, err := replay.Stored(backend, store.Ref{Name: "s1"}).Request(ctx, run, 1)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(request.System, request.Turns.Last().Text())
	// Output: Be brief. Weather in Oslo?
}

func ExampleImport() {
	ctx := context.Background()
	from, _ := recordedSession(ctx)
	to := inmem.New()

	var file bytes.Buffer
	if err := replay.Export(ctx, &file, from, store.Ref{Name: "s1"}); err != nil {
		log.Fatal(err)
	}
	ref, err := replay.Import(ctx, &file, to, "archive")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(ref.Namespace, ref.Name)
	// Output: archive s1
}

func ExampleExportRedacted() {
	ctx := context.Background()
	backend, _ := recordedSession(ctx)

	var file bytes.Buffer
	if err := replay.ExportRedacted(ctx, &file, backend, store.Ref{Name: "s1"}); err != nil {
		log.Fatal(err)
	}
	fmt.Println(bytes.Contains(file.Bytes(), []byte("Weather in Oslo?")))
	// Output: false
}
