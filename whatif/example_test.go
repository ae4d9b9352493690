package whatif_test

import (
	"context"
	"fmt"
	"log"
	"strings"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/driver/script"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/tool"
	"github.com/pawl/pawl/whatif"
)

// recordedSession returns a session in which an agent has made a refund.
func recordedSession(ctx context.Context) *pawl.Session {
	model := &script.Model{Answer: func(_ context.Context, req snapshot.Request) (script.Reply, error) {
		switch {
		case req.Turns.Len() > 1:
			return script.Say("I have refunded it."), nil
		case strings.Contains(req.System, "looked"):
			return script.Use("lookup", `{"order":7}`), nil
		default:
			return script.Use("refund", `{"order":7}`), nil
		}
	}}
	act := func(context.Context, order) (string, error) { return "Done.", nil }
	session := pawl.New(model, pawl.Tools(tool.New("lookup", "", act), tool.New("refund", "", act))).NewSession()
	run, err := session.Submit(ctx, pawl.Input{Text: "Order 7 came broken."})
	if err == nil {
		_, err = run.Wait(ctx)
	}
	if err != nil {
		log.Fatal(err)
	}
	return session
}

func Example() {
	ctx := context.Background()
	session := recordedSession(ctx)
	agent := session.Agent()

	eval := whatif.Eval{Agent: agent, Options: []pawl.Option{pawl.System("Never refund before you have looked the order up.")}}
	report, err := eval.Run(ctx, whatif.Stored(session.Store()))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(report.Results[0].Status, report.Results[0].Comparisons[0].Differences)
	// Output: changed [it calls lookup {"order":7}, not refund {"order":7} it ends as other_call, not stop]
}

func ExampleScorer() {
	ctx := context.Background()
	session := recordedSession(ctx)

	brief := whatif.Scorer{Name: "brief", Score: func(_ context.Context, s whatif.Sample) (whatif.Score, error) {
		return whatif.Score{Value: 1 - min(float64(len(s.Text))/1000, 1)}, nil
	}}
	model := script.New(script.Use("refund", `{"order":7}`), script.Say(strings.Repeat("So sorry. ", 50)))
	report, err := whatif.Eval{Model: model, Scorers: []whatif.Scorer{brief}}.Run(ctx, whatif.Stored(session.Store()))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(*report.Scores[0].Recorded, report.Scores[0].Trial)
	// Output: 0.981 0.5
}
