package pawl_test

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/driver"
	"github.com/pawl/pawl/driver/script"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store"
	"github.com/pawl/pawl/tool"
)

func TestARoundOf64CallsSharesItsCommits(t *testing.T) {
	bubble(t, func(t *testing.T, backend store.Backend) {
		began := time.Now()
		calling(t, slowDisk{durable{backend}}, 64, 8, func() {})
		// Each append takes a minute. Alone, the calls' starts and results would be 128.
		if appends := time.Since(began) / time.Minute; appends > 3+2*8 {
			t.Errorf("the run took %d appends", appends)
		}
	})
}

func TestDelaysKeepTheirLengthWhenTheClockGoesBack(t *testing.T) {
	bubble(t, func(t *testing.T, backend store.Backend) {
		var calls atomic.Int32
		model := &script.Model{Answer: func(ctx context.Context, _ snapshot.Request) (script.Reply, error) {
			if calls.Add(1) == 1 {
				return script.Reply{}, snapshot.Failure{Kind: snapshot.FailureTransient, RetryAfter: time.Second}
			}
			<-ctx.Done()
			return script.Reply{}, ctx.Err()
		}}
		agent := pawl.New(model, pawl.Store(backend), pawl.Limits(snapshot.Limits{Timeout: time.Minute}))
		// The session was last written when the clock was an hour ahead of where it is now.
		ahead := signal.Configure{At: snapshot.TimeOf(time.Now().Add(time.Hour)), Session: "s"}
		ok(t, driver.New(driver.Options{Store: backend}).Session(store.Ref{Name: "s"}).Send(t.Context(), ahead))

		run := submit(t, agent.Session("s"), "go")
		began := time.Now()
		elapse(2 * time.Second)
		equal(t, calls.Load(), 2)
		is(t, errOf(run.Wait(t.Context())), snapshot.Timeout)
		equal(t, time.Since(began), time.Minute)
	})
}

// A restarting store takes no commits while it is down.
type restarting struct {
	durable
	down *atomic.Bool
}

func (r restarting) Append(ctx context.Context, req store.AppendRequest) error {
	if r.down.Load() {
		return fmt.Errorf("restarting: %w", store.ErrUnavailable)
	}
	return r.Backend.Append(ctx, req)
}

func TestAResultIsKeptWhileTheStoreIsUnavailable(t *testing.T) {
	bubble(t, func(t *testing.T, backend store.Backend) {
		var down atomic.Bool
		var paid atomic.Int32
		pay := tool.New("pay", "", func(context.Context, struct{}) (string, error) {
			paid.Add(1)
			down.Store(true)
			return "paid", nil
		})
		model := script.New(script.Use("pay", "{}"), script.Say("done"))
		s := pawl.New(model, pawl.Store(restarting{durable{backend}, &down}), pawl.Tools(pay)).Session("s")
		run := submit(t, s, "go")
		elapse(10 * time.Minute)
		is(t, errOf(s.Submit(t.Context(), pawl.Input{Text: "more"})), store.ErrUnavailable)

		down.Store(false)
		equal(t, must(run.Wait(t.Context()))(t).Text(), "done")
		equal(t, paid.Load(), 1)
		equal(t, len(collect(t, s.Runs(t.Context(), 0))), 1)
	})
}
