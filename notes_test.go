package pawl_test

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/driver"
	"github.com/pawl/pawl/driver/script"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store"
)

func TestASessionThatBeganElsewhereGetsNotes(t *testing.T) {
	bubble(t, func(t *testing.T, backend store.Backend) {
		ctx := t.Context()
		model := &script.Model{Answer: func(_ context.Context, req snapshot.Request) (script.Reply, error) {
			return script.Say("Told: " + req.System), nil
		}}
		agent := pawl.New(model, pawl.Store(backend), pawl.Notes(func(_ context.Context, _, principal string) (string, error) {
			return map[string]string{"ann": "Ann lives in Oslo.", "bob": "Bob lives in Bergen."}[principal], nil
		}))
		told := func(id, principal string) string {
			return must(must(agent.Session(id).Submit(ctx, pawl.Input{Text: "hi", Principal: principal}))(t).Wait(ctx))(t).Text()
		}
		seeded := agent.Session("seeded")
		ok(t, seeded.Seed(ctx, snapshot.Turn{Role: snapshot.RoleUser, Blocks: snapshot.ListOf(snapshot.Text("Hello"))}))
		equal(t, told("seeded", "ann"), "Told: Ann lives in Oslo.")

		ok(t, seeded.Fork(ctx, "", agent.Session("bobs")))
		ok(t, seeded.Fork(ctx, "", agent.Session("strangers")))
		equal(t, told("bobs", "bob"), "Told: Bob lives in Bergen.")
		equal(t, told("strangers", "stranger"), "Told: ")

		ask(t, pawl.New(model, pawl.Store(backend)).Session("older"), "hi")
		equal(t, told("older", "ann"), "Told: Ann lives in Oslo.")
	})
}

func TestNoModelIsCalledAfterACloseThatCameWhileNotesWereRead(t *testing.T) {
	for name, start := range map[string]func(*testing.T, *pawl.Agent){
		"for a submit":     func(t *testing.T, a *pawl.Agent) { is(t, errOf(a.Text(t.Context(), "hi")), driver.ErrClosed) },
		"for a compaction": func(t *testing.T, a *pawl.Agent) { must(a.Session("s").Compact(t.Context()))(t) },
		"for a sub-agent":  func(t *testing.T, a *pawl.Agent) { submit(t, a.Session("s"), nested(1)) },
	} {
		for _, lasting := range []bool{false, true} {
			t.Run(name, func(t *testing.T) {
				bubble(t, func(t *testing.T, backend store.Backend) {
					if lasting {
						backend = durable{backend}
					}
					var slow, closed atomic.Bool
					model := planner("model")
					answer := model.Answer
					model.Answer = func(ctx context.Context, req snapshot.Request) (script.Reply, error) {
						if closed.Load() {
							t.Error("the model was called after Close had returned")
						}
						return answer(ctx, req)
					}
					notes := pawl.Notes(func(context.Context, string, string) (string, error) {
						if slow.Load() {
							elapse(time.Minute)
						}
						return "Notes.", nil
					})
					agent := pawl.New(model, pawl.Store(backend), notes, pawl.Compaction(snapshot.Compaction{KeepTurns: 1}), pawl.SubAgent("helper", "", model, notes))
					ask(t, agent.Session("s"), "one")
					ask(t, agent.Session("s"), "two")

					slow.Store(true)
					go start(t, agent)
					synctest.Wait()
					_ = closeWithin(t, agent, time.Second) // whether that cuts work short depends on the case
					closed.Store(true)
					elapse(time.Hour)
				})
			})
		}
	}
}
