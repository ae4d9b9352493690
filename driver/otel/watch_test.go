package otel_test

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	sdkmetric "go.opentelemetry.io/otel/sdk/metric"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/driver/otel"
	"github.com/pawl/pawl/driver/script"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store"
	"github.com/pawl/pawl/store/inmem"
	"github.com/pawl/pawl/tool"
)

func watch(t *testing.T, agent *pawl.Agent) collector {
	c := collector{metrics: sdkmetric.NewManualReader()}
	t.Cleanup(otel.WatchLoad(agent, otel.MeterProvider(sdkmetric.NewMeterProvider(sdkmetric.WithReader(c.metrics)))))
	return c
}

func TestWatch(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		model := &script.Model{Answer: func(ctx context.Context, req snapshot.Request) (script.Reply, error) {
			if name := req.Turns.Last().Text(); name != "think" {
				return script.Use(name, `{}`), nil
			}
			<-ctx.Done()
			return script.Reply{}, ctx.Err()
		}}
		work := tool.New("work", "", func(ctx context.Context, _ struct{}) (string, error) { <-ctx.Done(); return "", ctx.Err() })
		agent := pawl.New(model, pawl.MaxRuns(3), pawl.Tools(work), weather(sunny, tool.Class(snapshot.ClassAct)))
		for i, text := range []string{"weather", "weather", "work", "think", "think", "think"} {
			_, err := agent.In(fmt.Sprint(i)).NewSession().Submit(t.Context(), pawl.Input{Text: text})
			equal(t, nil, err)
			time.Sleep(time.Minute)
		}
		equal(t, map[string]float64{
			"pawl.runs invoking": 2, "pawl.runs streaming": 0, "pawl.runs dispatching": 1, "pawl.runs compacting": 0, "pawl.runs.limit": 3,
			"pawl.queue.length": 1, "pawl.queue.oldest_wait": 60, "pawl.held.runs": 2, "pawl.held.oldest_wait": 360,
		}, watch(t, agent).series(t, "pawl."))
		now, cancel := context.WithCancel(t.Context())
		cancel()
		_ = agent.Close(now)
	})
}

// A meteredStore counts the records that are listed, or else hangs.
type meteredStore struct {
	store.Backend
	listed atomic.Int64
	hangs  bool
}

func (s *meteredStore) List(ctx context.Context, req store.ListRequest) ([]store.Listing, error) {
	if s.hangs {
		<-ctx.Done()
		return nil, ctx.Err()
	}
	page, err := s.Backend.List(ctx, req)
	s.listed.Add(int64(len(page)))
	return page, err
}

func TestWatchReadsNothingOfIdleSessions(t *testing.T) {
	backend := &meteredStore{Backend: inmem.New()}
	agent := pawl.New(script.New(script.Say("Hello.")), pawl.Store(backend))
	for range 20 {
		_, err := agent.Text(t.Context(), "Hi.")
		equal(t, nil, err)
	}
	equal(t, map[string]float64{"pawl.held.runs": 0, "pawl.held.oldest_wait": 0}, watch(t, agent).series(t, "pawl.held"))
	equal(t, 0, backend.listed.Load())
}

func TestWatchOutlastsAStoreThatHangs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := watch(t, pawl.New(nil, pawl.Store(&meteredStore{Backend: inmem.New(), hangs: true})))
		equal(t, map[string]float64{}, c.series(t, "pawl.held"))
		equal(t, map[string]float64{"pawl.queue.length": 0}, c.series(t, "pawl.queue.length"))
	})
}
