package pawl_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/driver/script"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store"
)

// A slowDisk takes a minute over each append.
type slowDisk struct{ durable }

func (d slowDisk) Append(ctx context.Context, req store.AppendRequest) error {
	elapse(time.Minute)
	return d.Backend.Append(ctx, req)
}

func TestDeltasDoNotWaitForTheDiskButEndingsDo(t *testing.T) {
	bubble(t, func(t *testing.T, backend store.Backend) {
		model := script.New(script.Say("one two three"))
		model.Pace = 2 * time.Second
		s := pawl.New(model, pawl.Store(slowDisk{durable{backend}})).Session("s")
		events := record(t, s)
		run := submit(t, s, "count")
		for _, want := range []string{"one two ", "one two three"} {
			elapse(5 * time.Second)
			snap := must(s.Snapshot(t.Context()))(t)
			equal(t, events(), []string{"> " + want})
			equal(t, []string{string(snap.Phase()), snap.Reply().Text()}, []string{"streaming", want})
		}
		equal(t, must(run.Wait(t.Context()))(t).Run.Phase, snapshot.Settled)
	})
}

func TestASubmitCanGiveUpOnASlowStore(t *testing.T) {
	bubble(t, func(t *testing.T, backend store.Backend) {
		s := pawl.New(echo(), pawl.Store(slowDisk{durable{backend}})).Session("s")
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		input := pawl.Input{Text: "hi", Key: "k"}
		is(t, errOf(s.Submit(ctx, input)), context.DeadlineExceeded)
		must(must(s.Submit(t.Context(), input))(t).Wait(t.Context()))(t)
		equal(t, transcript(t, s), []string{"user: hi", "assistant: re hi"})
	})
}

func TestACommandThatAnOwnerOnlyRecordsIsTakenUpByItsSender(t *testing.T) {
	bubble(t, func(t *testing.T, backend store.Backend) {
		recorder := pawl.New(nil, pawl.Store(slowDisk{durable{backend}})).Session("s")
		go func() { ok(t, recorder.SetMode(t.Context(), snapshot.ModeAuto)) }()
		synctest.Wait()
		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		run := submit(t, pawl.New(echo(), pawl.Store(backend)).Session("s"), "hi")
		equal(t, must(run.Wait(ctx))(t).Text(), "re hi")
	})
}

func TestAOneCallConvenienceAbortsARunThatWasStillBeingStored(t *testing.T) {
	for _, call := range []func(context.Context, *pawl.Agent) error{
		func(ctx context.Context, a *pawl.Agent) error { return errOf(a.Text(ctx, "use look")) },
		func(ctx context.Context, a *pawl.Agent) (last error) {
			for _, err := range a.StreamText(ctx, "use look") {
				last = err
			}
			return last
		},
	} {
		bubble(t, func(t *testing.T, backend store.Backend) {
			look := newProbe("look")
			agent := pawl.New(echo(), pawl.Store(slowDisk{durable{backend}}), pawl.Tools(look))
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()
			is(t, call(ctx, agent), context.DeadlineExceeded)
			elapse(time.Hour)
			equal(t, len(look.calls()), 0)
			equal(t, collect(t, agent.Sessions(t.Context(), ""))[0].Run.Error.Kind, snapshot.Timeout)
		})
	}
}

func TestDriveStopsWhileItsRecoveryIsBeingStored(t *testing.T) {
	bubble(t, func(t *testing.T, backend store.Backend) {
		nowhere := pawl.Handoff(func(context.Context, string, string) error { return nil })
		look := newProbe("look")
		submit(t, pawl.New(echo(), pawl.Store(backend), pawl.Tools(look), nowhere).Session("s"), "use look")
		synctest.Wait()
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		worker := pawl.New(echo(), pawl.Store(slowDisk{durable{backend}}), pawl.Tools(look))
		is(t, errOf(worker.Session("s").Drive(ctx)), context.DeadlineExceeded)
		elapse(time.Hour)
		equal(t, len(look.calls()), 0)
	})
}

// A slowRelease takes two seconds to give up a lease.
type slowRelease struct{ store.Backend }

func (d slowRelease) Release(ctx context.Context, req store.ReleaseRequest) error {
	elapse(2 * time.Second)
	return d.Backend.Release(ctx, req)
}

func TestDriveStopsThoughMailCameAsItWasLeaving(t *testing.T) {
	bubble(t, func(t *testing.T, backend store.Backend) {
		front := pawl.New(echo(), pawl.Store(backend), pawl.Handoff(func(context.Context, string, string) error { return nil })).Session("s")
		submit(t, front, "hi")
		synctest.Wait()
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		time.AfterFunc(time.Second/2, func() { submit(t, front, "more") })
		is(t, errOf(pawl.New(echo(), pawl.Store(slowRelease{backend})).Session("s").Drive(ctx)), context.DeadlineExceeded)
		elapse(time.Minute)
		equal(t, transcript(t, front), []string{"user: hi", "assistant: re hi", "user: more"})
	})
}
