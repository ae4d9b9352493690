//go:build unix

package durabilitytest

import (
	"context"
	"database/sql"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	_ "github.com/jackc/pgx/v5/stdlib"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/internal/changes"
	"github.com/pawl/pawl/internal/codec"
	"github.com/pawl/pawl/internal/journal"
	"github.com/pawl/pawl/internal/teststore"
	"github.com/pawl/pawl/store"
)

// A share is so many of every hundred sessions. One of them is really run, and the
// others are copies of its file or rows under other names.
type share struct {
	name    string
	percent int
}

// The old are what gc prunes, alice's are what a page is filtered for, and the
// timed wait for a time far off.
var shares = []share{{"old", 1}, {"alice", 10}, {"timed", 2}, {"bob", 87}}

// A town is a store of many idle sessions, with a consumer that has read them all.
type town struct {
	teststore.Store
	backend  store.Backend
	agent    *pawl.Agent
	sessions int
	old      time.Time // only the old sessions are from before this
}

func newTown(t testing.TB, kind string, sessions int) *town {
	ctx, w := t.Context(), &town{Store: teststore.New(t, kind), sessions: sessions}
	w.backend = w.Open(t)
	w.agent = newAgent(t, w.backend, okay)
	runner := newAgent(t, w.backend, okay)
	for _, s := range shares {
		finish(runner.Session(s.name).Submit(ctx, pawl.Input{Text: message, Principal: s.name}))
		if w.old.IsZero() {
			for w.old = time.Now(); time.Since(w.old) < 2*time.Millisecond; {
			}
		}
	}
	check(runner.Close(ctx))
	check(journal.Journal{Backend: w.backend, Ref: store.Ref{Name: "timed"}}.Update(ctx, func(store.Lease) ([]store.Record, error) {
		return []store.Record{{Key: journal.KeyDue + strings.Repeat("9", 19), Value: []byte("true"), Listed: true}}, nil
	}))
	consume(w.agent, "c")

	// The consumer is given the copies' cursors, which it would sync one by one.
	consumer := changes.Consumer(w.backend, "", "c")
	lease := must(consumer.Lock(ctx))
	defer consumer.Release(ctx, lease)
	cursor := func(name string) string { return "cursor/" + codec.Hash("key", name)[:32] }
	for _, s := range shares {
		copies := sessions*s.percent/100 - 1
		w.copy(t, s.name, copies)
		at := must(w.backend.Get(ctx, store.GetRequest{Ref: consumer.Ref, Keys: []string{cursor(s.name)}}))[0]
		var records []store.Record
		for i := 1; i <= copies; i++ {
			if records = append(records, store.Record{Key: cursor(fmt.Sprint(s.name, i)), Value: at.Value}); len(records) == 5000 || i == copies {
				check(consumer.Append(ctx, &lease, records...))
				records = nil
			}
		}
	}
	if kind == "postgres" {
		w.exec(t, `VACUUM ANALYZE pawl_journals, pawl_commits, pawl_records`) // or the server would, in mid-measurement
	}
	position := must(w.backend.(store.Tracker).Changed(ctx, store.ChangedRequest{})).Position
	check(consumer.Append(ctx, &lease, store.Record{Key: "progress", Value: fmt.Appendf(nil, `{"position":%q,"sessions":%d}`, position, sessions)}))
	return w
}

func (w *town) exec(t testing.TB, statements string) {
	db := must(sql.Open(map[string]string{"sqlite": "sqlite", "postgres": "pgx"}[w.Kind], strings.TrimPrefix(w.Location, "sqlite:")))
	defer db.Close()
	must(db.ExecContext(t.Context(), statements))
}

// copy makes the sessions name1, name2 and so on.
func (w *town) copy(t testing.TB, name string, copies int) {
	if copies == 0 {
		return
	}
	if w.Kind == "jsonl" {
		text := must(os.ReadFile(filepath.Join(w.Location, name+".jsonl")))
		for i := 1; i <= copies; i++ {
			check(os.WriteFile(filepath.Join(w.Location, fmt.Sprint(name, i, ".jsonl")), text, 0o600))
		}
		return
	}
	dialect := strings.NewReplacer("BYTES", "BLOB", "SETUP", "PRAGMA cache_size = -500000;", "HEAD", "changed", "COMMIT", "seq, id, line")
	if w.Kind == "postgres" {
		dialect = strings.NewReplacer("BYTES", "bytea", "SETUP", "", "HEAD", "changed, seq, commit_id", "COMMIT", "seq, line")
	}
	w.exec(t, fmt.Sprintf(dialect.Replace(`SETUP
		CREATE TEMP TABLE original AS SELECT * FROM pawl_journals WHERE name = CAST('%[1]s' AS BYTES);
		WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < %[2]d)
			INSERT INTO pawl_journals (namespace, name, HEAD) SELECT namespace, CAST('%[1]s' || n AS BYTES), HEAD FROM original, numbers;
		CREATE TEMP TABLE copies AS SELECT id AS copy, name AS called FROM pawl_journals
			WHERE name > CAST('%[1]s' AS BYTES) AND name < CAST('%[1]sa' AS BYTES) ORDER BY id;
		CREATE TEMP TABLE commits AS SELECT * FROM pawl_commits WHERE journal = (SELECT id FROM original);
		CREATE TEMP TABLE records AS SELECT * FROM pawl_records WHERE journal = (SELECT id FROM original);
		INSERT INTO pawl_commits (journal, COMMIT) SELECT copy, COMMIT FROM copies CROSS JOIN commits;
		INSERT INTO pawl_records (journal, key, seq, crc, namespace, name, value)
			SELECT copy, key, seq, crc, namespace, CASE WHEN name IS NOT NULL THEN called END, value FROM copies CROSS JOIN records`), name, copies))
}

// page reads the first of alice's sessions, newest first.
func page(t testing.TB, agent *pawl.Agent, size int) {
	for found, err := range agent.FindSessions(t.Context(), pawl.SessionQuery{Principal: "alice", Newest: true}) {
		equal(t, "the principal", must(found, err).Principal, "alice")
		if size--; size == 0 {
			return
		}
	}
	t.Fatal("the page is short")
}

// A oneLook ends a server once it has looked for work.
type oneLook struct {
	store.Backend
	stop context.CancelFunc
}

func (o *oneLook) Inboxes(ctx context.Context) ([]store.Ref, error) {
	defer o.stop()
	return o.Backend.Inboxes(ctx)
}

// jobs returns what should cost the same in a town of any size.
func (w *town) jobs(t testing.TB, pageSize int) map[string]func() {
	look := &oneLook{Backend: w.backend}
	server := newAgent(t, look, okay)
	return map[string]func(){
		"page": func() { page(t, w.agent, pageSize) },
		"open-and-page": func() {
			cold := must(teststore.Connect(t.Context(), w.Location))
			defer cold.Close()
			page(t, pawl.New(nil, pawl.Store(cold)), pageSize)
		},
		"server": func() {
			var ctx context.Context
			ctx, look.stop = context.WithCancel(t.Context())
			wantErr(t, server.Serve(ctx), context.Canceled)
		},
		"consumer": func() { equal(t, "changes", len(consume(w.agent, "c")), 0) },
	}
}

func (w *town) prune(t testing.TB) {
	equal(t, "sessions pruned", must(w.agent.Prune(t.Context(), pawl.Retention{Before: w.old})).Sessions, w.sessions/100)
}

// A cpuTimer adds up the CPU time that this process spends in a job, which a busy
// machine changes less than it does the time that passes.
type cpuTimer struct{ used time.Duration }

func (m *cpuTimer) of(job func()) func() {
	now := func() time.Duration {
		var usage syscall.Rusage
		check(syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
		return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	return func() {
		before := now()
		job()
		m.used += now() - before
	}
}

// report gives the CPU time for each of so many units in a small and a large town.
func report(b *testing.B, timers [2]cpuTimer, small, large int) {
	first, second := timers[0].used.Seconds()*1e6/float64(small), timers[1].used.Seconds()*1e6/float64(large)
	b.ReportMetric(first, "cpu-µs-10k")
	b.ReportMetric(second, "cpu-µs-100k")
	b.ReportMetric(second/first, "cpu-ratio")
}

func TestATownOfCopiesWorks(t *testing.T) {
	teststore.EachDurable(t, func(t *testing.T, s teststore.Store) {
		w := newTown(t, s.Kind, 200)
		for _, job := range w.jobs(t, 20) {
			job()
		}
		w.prune(t)
		equal(t, "sessions", len(must(collect(w.agent.Sessions(t.Context(), "")))), 200)
	})
}

// BenchmarkCapacity compares stores of 10,000 and 100,000 sessions.
func BenchmarkCapacity(b *testing.B) {
	for _, kind := range teststore.Durable {
		b.Run(kind, func(b *testing.B) {
			small, large := newTown(b, kind, 10_000), newTown(b, kind, 100_000)
			first, second := small.jobs(b, 50), large.jobs(b, 50)
			for _, name := range []string{"page", "open-and-page", "server", "consumer"} {
				b.Run(name, func(b *testing.B) {
					first[name]()
					second[name]()
					var timers [2]cpuTimer
					compare(b, 1, [2]string{"10k", "100k"}, timers[0].of(first[name]), timers[1].of(second[name]))
					report(b, timers, b.N, b.N)
				})
			}
			b.Run("gc", func(b *testing.B) {
				var timers [2]cpuTimer
				timers[0].of(func() { small.prune(b) })()
				timers[1].of(func() { large.prune(b) })()
				for b.Loop() { // this keeps the function from being called again, with nothing left to prune
				}
				b.ReportMetric(0, "ns/op")
				report(b, timers, small.sessions, large.sessions)
			})
		})
	}
}
