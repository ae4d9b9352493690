//go:build unix

package postgres_test

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/driver/script"
	"github.com/pawl/pawl/internal/teststore"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store"
	"github.com/pawl/pawl/store/postgres"
)

// stream starts runs whose endless replies gain a word at each pace, and returns
// once all have called the model.
func stream(tb testing.TB, backend store.Backend, runs int, pace time.Duration) {
	var called sync.WaitGroup
	called.Add(runs)
	words := strings.Repeat("word ", 100_000)
	model := &script.Model{Pace: pace, Answer: func(context.Context, snapshot.Request) (script.Reply, error) {
		called.Done()
		return script.Say(words), nil
	}}
	agent := pawl.New(model, pawl.Store(backend), pawl.MaxRuns(runs))
	tb.Cleanup(func() { _ = agent.Close(tb.Context()) }) // that context has ended, so the runs are cut short
	for i := range runs {
		must(agent.Session(fmt.Sprint("s", i)).Submit(tb.Context(), pawl.Input{Text: "Talk."}))
	}
	called.Wait()
}

// rate reports how fast a count rises, over a second for each iteration.
func rate(b *testing.B, unit string, count func() int64) {
	before := count()
	for b.Loop() {
		time.Sleep(time.Second)
	}
	b.ReportMetric(float64(count()-before)/b.Elapsed().Seconds(), unit)
}

// BenchmarkStreams counts the transaction ids that 40 replies of 50 words a second use.
func BenchmarkStreams(b *testing.B) {
	s := teststore.Store{Location: teststore.NewServer(b).URL()}
	pool := must(pgxpool.New(b.Context(), s.Location))
	defer pool.Close()
	stream(b, s.Open(b), 40, 20*time.Millisecond)
	rate(b, "ids/s", func() (id int64) {
		check(pool.QueryRow(b.Context(), `SELECT txid_current()`).Scan(&id))
		return id
	})
}

// BenchmarkBystander counts the transactions of an idle server, beside another that has 1,000 runs.
func BenchmarkBystander(b *testing.B) {
	s := teststore.New(b, "postgres")
	stream(b, s.Open(b), 1000, time.Hour)
	pool := must(pgxpool.New(b.Context(), s.Location+"&pool_max_conns=10"))
	defer pool.Close()
	backend := must(postgres.New(b.Context(), pool))
	defer backend.Close()
	idle := pawl.New(script.New(), pawl.Store(backend))
	defer idle.Close(b.Context())
	go func() { _ = idle.Serve(b.Context()) }()
	rate(b, "transactions/s", func() int64 { return pool.Stat().AcquireCount() })
}
