package pawltest_test

import (
	"context"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/driver/script"
	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/pawltest"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/tool"
)

// desk is two agents with every kind of hook. None of them lets "Oslo" through.
func desk(document string) *pawl.Agent {
	pay := tool.New("pay", "Pays", func(context.Context, payment) (string, error) { return "paid", nil })
	model := script.New(script.Use("transfer_to_billing", "{}"), script.Use("pay", `{"cents":5}`), script.Say("Paid in Oslo."))
	return pawl.New(nil,
		pawl.BeforeInput(func(_ context.Context, m *pawl.InputTurn) error {
			m.Text = strings.ReplaceAll(m.Text, "Oslo", "town")
			return nil
		}),
		pawl.BeforeModel(func(_ context.Context, call *pawl.ModelCall) error {
			call.Context = []string{call.Now.Format("2 January"), document}
			return nil
		}),
		pawl.WithholdReplies(), pawl.AfterModel(func(_ context.Context, r *pawl.ModelReply) error {
			r.Text = strings.ReplaceAll(r.Text, "Oslo", "town")
			return nil
		}),
		pawl.NamedAgent("triage", model, pawl.TransferTo("billing", "")),
		pawl.NamedAgent("billing", model, pawl.Tools(pay), pawl.SubAgent("clerk", "", model, pawl.Name("clerk"))))
}

func TestASimulationTakesAgentsAsTheyAreBuilt(t *testing.T) {
	var reached []string
	err := pawltest.Simulation{Agent: desk("Rules."), Steps: 3000, Invariant: func(_ snapshot.Snapshot, sig signal.Signal, after snapshot.Snapshot, effects []effect.Effect) error {
		if in := after.Input(); in.From.Len() > 0 || in.Config.Agent == "clerk" {
			reached = append(reached, in.Config.Agent)
		}
		if end, ok := sig.(signal.StreamEnd); ok && end.Review.Rewritten {
			reached = append(reached, "rewritten")
		}
		for _, e := range effects {
			switch e := e.(type) {
			case effect.RunTool:
				reached = append(reached, e.Call.Name)
			case effect.InvokeModel:
				reached = append(reached, strings.Fields(e.Request.Turns.Last().Text())...)
			case effect.TextDelta:
				if after.Run().Agent != "clerk" && strings.Contains(e.Text, "Oslo") {
					t.Error("a withheld reply was published")
				}
			}
		}
		return nil
	}}.Run(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{"billing", "clerk", "rewritten", "pay", "Rules."} {
		if !slices.Contains(reached, want) {
			t.Errorf("it never reached %q", want)
		}
	}
}

func TestRerunFollowsTransfersAndAsksTodaysHooks(t *testing.T) {
	ctx, path := t.Context(), filepath.Join(t.TempDir(), "desk.jsonl")
	err := pawltest.Record(ctx, path, func(session *pawl.Session) error {
		run, err := session.Submit(ctx, pawl.Input{Text: "Pay in Oslo."})
		if err == nil {
			_, err = run.Wait(ctx)
		}
		return err
	}, nil, desk("Old rules.").Options())
	if err != nil {
		t.Fatal(err)
	}
	if err := pawltest.Rerun(ctx, path, desk("Old rules.").Options()); err != nil {
		t.Error(err)
	}
	if err := pawltest.Rerun(ctx, path, desk("New rules.").Options()); err == nil || !strings.Contains(err.Error(), "New rules.") {
		t.Errorf("with other context: %v", err)
	}
	changed := pawl.NamedAgent("billing", script.New(), pawl.System("Be curt."))
	if err := pawltest.Rerun(ctx, path, pawl.NamedAgent("triage", script.New(), pawl.TransferTo("billing", "")), changed); err == nil {
		t.Error("agents without the hooks rerun alike")
	}
}

func TestASimulationMakesUpTheStepsOfATool(t *testing.T) {
	model := script.New()
	order := tool.New("order", "Orders", func(context.Context, payment) (string, error) { panic("a simulation runs no tool") }, tool.Steps())
	shop := pawl.New(model, pawl.Tools(order), pawl.Detach("order"), pawl.SubAgent("clerk", "", model, pawl.Name("clerk")))
	missing := []string{"work", "sleep", "approval", "outside", "agent clerk", "detached", "invoked", "outcome"}
	reach := func(what string) { missing = slices.DeleteFunc(missing, func(m string) bool { return m == what }) }
	err := pawltest.Simulation{Agent: shop, Steps: 3000, Invariant: func(_ snapshot.Snapshot, _ signal.Signal, after snapshot.Snapshot, _ []effect.Effect) error {
		for step := range after.Steps() {
			if step.Call.Result.Outcome == snapshot.OutcomeSuccess {
				reach(string(step.Kind))
			}
			if step.Call.Child.Reported != 0 {
				reach("agent " + step.Call.Name)
			}
			if step.Call.Detached {
				reach("detached")
			} else if after.Input().Invoke != "" {
				reach("invoked")
			}
		}
		if after.Input().Call != "" {
			reach("outcome")
		}
		return nil
	}}.Run(t.Context())
	if err != nil || len(missing) > 0 {
		t.Errorf("never reached %q: %v", missing, err)
	}
}
