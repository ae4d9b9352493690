package pawl_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"strings"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/driver/script"
	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/tool"
)

type City struct {
	Name string `json:"name"`
}

var weather = tool.New("weather", "Current weather", func(_ context.Context, c City) (string, error) {
	return "Sunny in " + c.Name, nil
})

func ExampleAgent_StreamText() {
	model := script.New(script.Use("weather", `{"name": "Oslo"}`), script.Say("It is sunny in Oslo."))
	agent := pawl.New(model, pawl.Tools(weather))
	for text, err := range agent.StreamText(context.Background(), "Weather in Oslo?") {
		if err != nil {
			log.Fatal(err)
		}
		fmt.Print(text)
	}
	// Output: It is sunny in Oslo.
}

func ExampleSession_Stream() {
	ctx := context.Background()
	agent := pawl.New(script.New(script.Use("weather", `{"name": "Oslo"}`), script.Say("Sunny.")), pawl.Tools(weather))

	session := agent.Session("trip")
	for event, err := range session.Stream(ctx, pawl.Input{Text: "Weather in Oslo?"}) {
		if err != nil {
			log.Fatal(err)
		}
		switch e := event.(type) {
		case effect.ToolFinished:
			fmt.Println(e.Call.Name, "said:", e.Call.Result.Text)
		case effect.TextDelta:
			fmt.Println(e.Text)
		case effect.Settled:
			fmt.Println(e.Run.Reason, "after", e.Run.Steps, "steps")
		}
	}
	// Output:
	// weather said: Sunny in Oslo
	// Sunny.
	// stop after 2 steps
}

func ExampleSession_Submit() {
	ctx := context.Background()
	session := pawl.New(script.New(script.Say("Hello."))).Session("chat")

	run, err := session.Submit(ctx, pawl.Input{Text: "Hi", Principal: "user-7", Key: "message-1"})
	if err != nil {
		log.Fatal(err)
	}
	result, err := run.Wait(ctx)
	fmt.Println(result.Text(), err)
	// Output: Hello. <nil>
}

func ExampleObject() {
	ctx := context.Background()
	agent := pawl.New(script.New(script.Say(`{"name": "Oslo"}`)))

	city, err := pawl.Object[City](ctx, agent.NewSession(), pawl.Input{Text: "The capital of Norway?"})
	fmt.Println(city.Name, err)
	// Output: Oslo <nil>
}

func ExampleSubmitObject() {
	ctx := context.Background()
	session := pawl.New(script.New(script.Say(`{"name": "Oslo"}`))).Session("job-7")

	run, err := pawl.SubmitObject[City](ctx, session, pawl.Input{Text: "The capital of Norway?", Key: "capital"})
	if err != nil {
		log.Fatal(err)
	}
	city, err := pawl.WaitObject[City](ctx, run)
	fmt.Println(city.Name, err)
	// Output: Oslo <nil>
}

func ExampleNamedAgent() {
	ctx := context.Background()
	agent := pawl.New(script.New(script.Say("How can I help?")), pawl.Name("triage"),
		pawl.NamedAgent("billing", script.New(script.Say("Your invoice is paid.")), pawl.System("You handle invoices.")))

	session := agent.Session("ann")
	for _, input := range []pawl.Input{{Text: "Hello"}, {Text: "Do I owe you?", Agent: "billing"}, {Text: "Are you sure?"}} {
		run, err := session.Submit(ctx, input)
		if err != nil {
			log.Fatal(err)
		}
		result, err := run.Wait(ctx)
		fmt.Println(result.Text(), err)
	}
	// Output:
	// How can I help? <nil>
	// Your invoice is paid. <nil>
	// Your invoice is paid. <nil>
}

func ExampleBeforeTool() {
	guard := pawl.BeforeTool(func(_ context.Context, req pawl.ToolCall) (pawl.Verdict, error) {
		if strings.Contains(req.Call.Input, "Atlantis") {
			return pawl.HoldCall("an unusual place"), nil
		}
		return pawl.Verdict{}, nil
	})

	agent := pawl.New(script.New(script.Use("weather", `{"name": "Atlantis"}`)), pawl.Tools(weather), guard)
	_, err := agent.Text(context.Background(), "Weather in Atlantis?")
	fmt.Println(errors.Is(err, pawl.ErrHeld))
	// Output: true
}

func ExampleSubAgent() {
	large := script.New(script.Use("forecaster", `{"task": "Find the weather in Oslo."}`), script.Say("Pack sunglasses."))
	small := script.New(script.Use("weather", `{"name": "Oslo"}`), script.Say("Sunny."))

	agent := pawl.New(large,
		pawl.SubAgent("forecaster", "Looks up the weather anywhere", small, pawl.Tools(weather), pawl.Limits(snapshot.Limits{Steps: 5})),
	)
	fmt.Println(agent.Text(context.Background(), "What should I pack for Oslo?"))
	// Output: Pack sunglasses. <nil>
}

func ExampleSession_Revise() {
	ctx := context.Background()
	session := pawl.New(script.New(script.Say("Noted."))).Session("chat")
	first, err := session.Submit(ctx, pawl.Input{Text: "Book a table for two."})
	if err != nil {
		log.Fatal(err)
	}

	run, err := session.Revise(ctx, pawl.Revision{Run: first.ID(), Input: pawl.Input{Text: "Book a table for three."}})
	if err != nil {
		log.Fatal(err)
	}
	if _, err := run.Wait(ctx); err != nil {
		log.Fatal(err)
	}
	for turn, err := range session.Transcript(ctx, 0) {
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(turn.Role, turn.Text())
	}
	// Output:
	// user Book a table for three.
	// assistant Noted.
}
