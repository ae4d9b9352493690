package pawl_test

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/driver"
	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store"
)

func TestBusyPolicies(t *testing.T) {
	begun := []string{"user: use slow", "assistant: slow{}"}
	for policy, c := range map[snapshot.BusyPolicy]struct {
		first error
		rest  []string
	}{
		snapshot.BusyQueue:     {nil, []string{"tool: done", "assistant: re done", "user: more", "assistant: re more"}},
		snapshot.BusyInject:    {nil, []string{"tool: done", "user: more", "assistant: re more"}},
		snapshot.BusyInterrupt: {snapshot.Interrupted, []string{"tool: <unknown>", "user: more", "assistant: re more"}},
		snapshot.BusySupersede: {snapshot.Superseded, []string{"tool: <unknown>", "user: more", "assistant: re more"}},
	} {
		// The second input comes from the owner's process, and then from another, by mail.
		for _, remote := range []bool{false, true} {
			t.Run(fmt.Sprint(policy, " ", remote), func(t *testing.T) {
				bubble(t, func(t *testing.T, backend store.Backend) {
					ctx, slow := t.Context(), newProbe("slow").gated()
					open := func() *pawl.Session { return pawl.New(echo(), pawl.Store(backend), pawl.Tools(slow)).Session("s") }
					s := open()
					first := submit(t, s, "use slow")
					if synctest.Wait(); remote {
						s = open()
					}
					is(t, errOf(s.Submit(ctx, pawl.Input{Text: "no", Busy: snapshot.BusyReject})), effect.Busy)
					second := must(s.Submit(ctx, pawl.Input{Text: "more", Busy: policy}))(t)
					close(slow.gate)
					result := must(second.Wait(ctx))(t)
					is(t, errOf(first.Wait(ctx)), c.first)
					equal(t, result.Text(), "re more")
					equal(t, result.Run.ID == first.ID(), policy == snapshot.BusyInject)
					equal(t, transcript(t, s), append(begun, c.rest...))
					elapse(time.Second) // for a late result to be posted
				})
			})
		}
	}
}

func TestWaitingInputsCanBeWithdrawn(t *testing.T) {
	bubble(t, func(t *testing.T, backend store.Backend) {
		ctx, s := t.Context(), pawl.New(echo(), pawl.Store(backend)).Session("s")
		first, second, third := submit(t, s, "wait"), submit(t, s, "b"), submit(t, s, "c")
		equal(t, must(third.Result(ctx))(t).Run.Phase, snapshot.Idle)
		is(t, first.Withdraw(ctx), effect.Unknown)
		ok(t, second.Withdraw(ctx))
		is(t, errOf(second.Wait(ctx)), pawl.ErrWithdrawn)
		ok(t, first.AbortAll(ctx))
		is(t, errOf(third.Wait(ctx)), pawl.ErrWithdrawn)
		equal(t, transcript(t, s), []string{"user: wait"})
	})
}

func TestAKeyGivesOneRunHoweverOftenItIsSubmitted(t *testing.T) {
	bubble(t, func(t *testing.T, backend store.Backend) {
		ctx, input := t.Context(), pawl.Input{Text: "hi", Key: "k"}
		agents := []*pawl.Agent{pawl.New(echo(), pawl.Store(backend)), pawl.New(echo(), pawl.Store(backend))}
		ids := make([]string, 16)
		var all sync.WaitGroup
		for i := range ids {
			all.Go(func() {
				run := must(agents[i%2].Session("s").Submit(ctx, input))(t)
				ids[i] = must(run.Wait(ctx))(t).Run.ID
			})
		}
		all.Wait()
		s := agents[0].Session("s")
		ask(t, s, "later")
		for _, id := range ids {
			equal(t, id, must(s.Submit(ctx, input))(t).ID())
		}
		is(t, errOf(s.Submit(ctx, pawl.Input{Text: "other", Key: "k"})), effect.Conflict)
		equal(t, len(collect(t, s.Runs(ctx, 0))), 2)
	})
}

func TestASubmitCanExpectAVersion(t *testing.T) {
	bubble(t, func(t *testing.T, backend store.Backend) {
		ctx, s := t.Context(), pawl.New(echo(), pawl.Store(backend)).Session("s")
		must(must(s.Submit(ctx, pawl.Input{Text: "a", Expect: new(int64)}))(t).Wait(ctx))(t)
		is(t, errOf(s.Submit(ctx, pawl.Input{Text: "b", Expect: new(int64)})), effect.Stale)
		version := must(s.Snapshot(ctx))(t).Session().Version
		ok(t, errOf(s.Submit(ctx, pawl.Input{Text: "b", Expect: &version})))
	})
}

func TestManyProcessesShareOneHistory(t *testing.T) {
	bubble(t, func(t *testing.T, backend store.Backend) {
		var all sync.WaitGroup
		for range 4 {
			agent := pawl.New(echo(), pawl.Store(backend))
			for range 3 {
				all.Go(func() {
					for i := range 10 {
						text := fmt.Sprint(i)
						equal(t, ask(t, agent.Session("s"), text).Text(), "re "+text)
					}
				})
			}
		}
		all.Wait()
		equal(t, len(transcript(t, pawl.New(nil, pawl.Store(backend)).Session("s"))), 240)
	})
}

func TestASubscriberSeesWhatAnotherProcessDoes(t *testing.T) {
	bubble(t, func(t *testing.T, backend store.Backend) {
		model := echo()
		model.Pace = 700 * time.Millisecond
		s := pawl.New(model, pawl.Store(backend), pawl.Tools(newProbe("look"))).Session("s")
		ask(t, s, "before")
		follower := pawl.New(nil, pawl.Store(backend)).Session("s")
		near, far := record(t, s), record(t, follower)
		must(follower.Snapshot(t.Context()))(t)
		must(follower.Run(submit(t, s, "use look").ID()).Wait(t.Context()))(t)
		equal(t, far(), []string{"tool_started", "tool_finished", "> re done", "settled"})
		equal(t, far(), near())
	})
}

func TestAPanicInNotesFailsOnlyItsSubmit(t *testing.T) {
	bubble(t, func(t *testing.T, backend store.Backend) {
		s := pawl.New(echo(), pawl.Store(backend), pawl.Notes(func(_ context.Context, _, principal string) (string, error) {
			return principal[:1], nil
		})).Session("s")
		if _, err := s.Submit(t.Context(), pawl.Input{Text: "hi"}); err == nil {
			t.Fatal("the submit was accepted without its notes")
		}
		must(must(s.Submit(t.Context(), pawl.Input{Text: "hi", Principal: "p"}))(t).Wait(t.Context()))(t)
	})
}

func TestAPointerToASubmitKeepsItsKey(t *testing.T) {
	bubble(t, func(t *testing.T, backend store.Backend) {
		ctx, model := t.Context(), echo()
		s := driver.New(driver.Options{Store: backend, Models: []driver.Model{model}}).Session(store.Ref{Name: "s"})
		send := func(run, key string) error {
			defer synctest.Wait()
			return s.Send(ctx, &signal.Submit{Session: "s", Run: run, Key: key, Blocks: snapshot.ListOf(snapshot.Text("hi")), Config: snapshot.Config{Model: model.Describe()}})
		}
		ok(t, send("first", "k"))
		ok(t, send("second", "another"))
		repeat := rejection(t, send("third", "k"))
		equal(t, []string{string(repeat.Code), repeat.Run}, []string{string(effect.Duplicate), "first"})
		is(t, s.Send(ctx, (*signal.Submit)(nil)), effect.Invalid)
	})
}
