//go:build !race

package pawl_test

import (
	"context"
	"runtime"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store"
	"github.com/pawl/pawl/store/inmem"
	"github.com/pawl/pawl/tool"
)

// These tests guard what bench measures. The race detector allocates too, so
// they do not run under it.

// A chatter answers each prompt with rounds of calls, and then with text alone.
// It allocates nothing itself.
type chatter struct{ rounds, calls, deltas int }

func (chatter) Describe() snapshot.Model { return snapshot.Model{Name: "chatter"} }

func (c chatter) Stream(_ context.Context, req snapshot.Request, emit func(snapshot.Delta)) (snapshot.Completion, error) {
	for range c.deltas {
		emit(snapshot.Delta{Block: snapshot.Text("word ")})
	}
	for i := 0; i < c.calls && req.Turns.Len() < 2*c.rounds; i++ {
		emit(snapshot.Delta{Index: 1 + i, Block: snapshot.Block{Type: snapshot.BlockToolCall, Name: "lookup", Text: `{"key":"k"}`}})
	}
	return snapshot.Completion{}, nil
}

func (c chatter) agent(t *testing.T, opts ...pawl.Option) *pawl.Agent {
	type query struct {
		Key string `json:"key"`
	}
	agent := pawl.New(c, append(opts, pawl.Tools(tool.New("lookup", "", func(context.Context, query) (string, error) { return "ok", nil })))...)
	t.Cleanup(func() { ok(t, agent.Close(context.Background())) })
	return agent
}

type cost struct{ allocations, bytes, kept float64 }

// costOf returns what one of the units in a run costs, with a subscriber.
func costOf(t *testing.T, units int, session func() *pawl.Session) cost {
	const runs = 20
	measure := func(runs int) (stats runtime.MemStats) {
		for range runs {
			s := session()
			unsubscribe := s.Subscribe(func(effect.Event) {})
			must(must(s.Submit(t.Context(), pawl.Input{Text: "go"}))(t).Wait(t.Context()))(t)
			unsubscribe()
		}
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return stats
	}
	before, after, n := measure(1), measure(runs), float64(runs*units)
	return cost{
		float64(after.Mallocs-before.Mallocs) / n, float64(after.TotalAlloc-before.TotalAlloc) / n,
		(float64(after.HeapAlloc) - float64(before.HeapAlloc)) / n,
	}
}

func TestAllocations(t *testing.T) {
	for name, c := range map[string]struct {
		chatter
		units int
		limit cost
	}{
		"delta":         {chatter{deltas: 10_000}, 10_000, cost{1.1, 90, 10}},
		"turn":          {chatter{rounds: 50, calls: 1, deltas: 20}, 50, cost{90, 14_000, 2500}},
		"call among 64": {chatter{rounds: 1, calls: 64}, 64, cost{37, 7800, 1200}},
	} {
		got := costOf(t, c.units, c.agent(t).NewSession)
		if got.allocations > c.limit.allocations || got.bytes > c.limit.bytes || got.kept > c.limit.kept {
			t.Errorf("a %s costs %+v; the limit is %+v", name, got, c.limit)
		}
	}
}

func TestARunAllocatesTheSameAfterAnyHistory(t *testing.T) {
	after := func(messages int) cost {
		turns := make([]snapshot.Turn, messages)
		for i := range turns {
			turns[i] = snapshot.Turn{Role: [...]snapshot.Role{snapshot.RoleUser, snapshot.RoleAssistant}[i%2], Blocks: snapshot.ListOf(snapshot.Text("hi"))}
		}
		s := chatter{deltas: 20}.agent(t).NewSession()
		ok(t, s.Seed(t.Context(), turns...))
		return costOf(t, 1, func() *pawl.Session {
			must(s.Snapshot(t.Context()))(t) // which must not have the store encode the journal
			return s
		})
	}
	short, long := after(10), after(10_000)
	if long.allocations > 100 || long.bytes > 1.25*short.bytes {
		t.Errorf("a run costs %+v after 10 messages, and %+v after 10,000", short, long)
	}
}

// An encoding store encodes each commit at once, as a durable one does, and counts them and their records.
type encoding struct {
	store.Backend
	commits, records atomic.Int64
}

func (*encoding) Info() store.Info { return store.Info{ID: "encoding", Durable: true} }

func (e *encoding) Append(ctx context.Context, req store.AppendRequest) error {
	_, records := req.Content.Encode()
	e.commits.Add(1)
	e.records.Add(int64(len(records)))
	return e.Backend.Append(ctx, req)
}

func TestADurableRoundIsTwoSmallCommits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) { // in which no reply takes long enough to be saved in parts
		const rounds, runs = 50, 21
		backend := &encoding{Backend: inmem.New()}
		got := costOf(t, rounds, chatter{rounds: rounds, calls: 1, deltas: 20}.agent(t, pawl.Store(backend)).NewSession)
		equal(t, backend.commits.Load(), runs*(2*rounds+2))
		if records := backend.records.Load() / (runs * rounds); records > 13 || got.allocations > 270 || got.bytes > 30_000 {
			t.Errorf("a round writes %d records, and costs %+v", records, got)
		}
	})
}
