package runview_test

import (
	"errors"
	"testing"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/driver/script"
	"github.com/pawl/pawl/internal/feed"
	"github.com/pawl/pawl/internal/runview"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/tool"
)

func TestAViewGoesOnFromWhereItCaughtUp(t *testing.T) {
	ctx := t.Context()
	agent := pawl.New(script.New(script.Use("show", "{}"), script.Say("done")), pawl.Tools(tool.Client[struct{}]("show", "", tool.Class(snapshot.ClassAct))))
	defer agent.Close(ctx)
	session, inputs := agent.Session("s"), 0
	v := runview.All(func(_ string, e runview.Event) {
		if _, is := e.(runview.Input); is {
			inputs++
		}
	})
	run, err := session.Submit(ctx, pawl.Input{Text: "go"})
	if err != nil {
		t.Fatal(err)
	}
	if _, err := run.Wait(ctx); !errors.Is(err, pawl.ErrHeld) || v.AtRest() {
		t.Fatalf("%v, and at rest: %v", err, v.AtRest())
	}
	at, err := v.CatchUp(ctx, session)
	if asks := v.Asks(); err != nil || !v.AtRest() || len(asks) != 1 || asks[0].Pending.Kind != snapshot.HoldApproval {
		t.Fatalf("%v, with the asks %+v", err, asks)
	}
	f := feed.Open(session, at)
	defer f.Close()
	for i, step := range []struct {
		kind snapshot.HoldKind
		asks int
	}{{snapshot.HoldApproval, 1}, {snapshot.HoldApproval, 1}, {snapshot.HoldClient, 0}} {
		err := runview.Respond(ctx, session, "ann", runview.Response{ID: "c1", Kind: step.kind, Approved: true})
		_, _ = run.Wait(ctx)
		if err = errors.Join(err, f.Next(ctx, v.Take)); err != nil || !v.AtRest() || len(v.Asks()) != step.asks || inputs != 1 {
			t.Fatalf("response %d: %v, with %d inputs and the asks %+v", i, err, inputs, v.Asks())
		}
	}
}
