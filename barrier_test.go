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
