package storetest_test

import (
	"database/sql"
	"fmt"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/pawl/pawl/internal/teststore"
	"github.com/pawl/pawl/store"
	"github.com/pawl/pawl/store/internal/tables"
	"github.com/pawl/pawl/store/postgres"
)

const pageRows = 50

// crowd returns the rows of many sessions, in the order of recordColumns. Half are
// in the namespace "big", and the rest are spread over 500. Each has three records
// that are listed, and three that are not.
func crowd(sessions int) (rows [][]any) {
	for i := range sessions {
		namespace, name := []byte("big"), fmt.Append(nil, "s", 1000000+i)
		if i%2 == 1 {
			namespace = fmt.Append(nil, "tenant", i%1000)
		}
		for _, key := range []string{"session", fmt.Sprint("time/", 1000000+i), fmt.Sprint("by/", i%7, "/")} {
			sum := tables.Checksum(store.Record{Key: key, Value: []byte("true"), Listed: true}, 1)
			rows = append(rows, []any{i, 1, sum, key, namespace, name, "true"}, []any{i, 1, 0, "turn/" + key, nil, nil, "true"})
		}
	}
	return rows
}

var recordColumns = []string{"journal", "seq", "crc", "key", "namespace", "name", "value"}

// pages returns requests for pages at the start, the middle and the end of lists.
func pages(sessions int) (all []store.ListRequest) {
	middle := store.Ref{Namespace: "big", Name: fmt.Sprint("s", 1000000+sessions/2)}
	for _, req := range []store.ListRequest{
		{},
		{Prefix: "session"},
		{Prefix: "session", AfterKey: "session", AfterRef: middle},
		{Prefix: "session", AfterKey: "session", AfterRef: store.Ref{Namespace: "tenant999", Name: "z"}},
		{Prefix: "time/"},
		{Prefix: "time/", AfterKey: fmt.Sprint("time/", 1000000+sessions/2), AfterRef: middle},
		{Prefix: "by/3/"},
		{Prefix: "by/3/", AfterKey: "by/3/", AfterRef: middle},
		{Prefix: "due/"},
	} {
		for _, req.Namespace = range []string{"", "big", "tenant501", "nobody"} {
			req.AllNamespaces, req.Limit = req.Namespace == "", pageRows
			all = append(all, req)
		}
	}
	return all
}

// checkSQLitePlans wants each page to be one search, in order, between two bounds
// that use every column of an index.
func checkSQLitePlans(tb testing.TB, sessions int) {
	s := teststore.New(tb, "sqlite")
	check(s.Open(tb).Post(tb.Context(), chat, store.Mail{ID: "m", Body: text}))
	db := must(sql.Open("sqlite", strings.TrimPrefix(s.Location, "sqlite:")))
	defer db.Close()
	tx := must(db.BeginTx(tb.Context(), nil))
	insert := must(tx.PrepareContext(tb.Context(), `INSERT INTO pawl_records (`+strings.Join(recordColumns, ", ")+`) VALUES (?, ?, ?, ?, ?, ?, ?)`))
	defer insert.Close()
	for _, row := range crowd(sessions) {
		must(insert.ExecContext(tb.Context(), row...))
	}
	check(tx.Commit())
	explain := func(query string, args ...any) (plan string) {
		rows := must(db.QueryContext(tb.Context(), `EXPLAIN QUERY PLAN `+query, args...))
		defer rows.Close()
		for step := ""; rows.Next(); plan += step {
			check(rows.Scan(new(int), new(int), new(int), &step))
		}
		check(rows.Err())
		return plan
	}
	for _, setup := range []string{`SELECT 1`, `ANALYZE`} {
		must(db.ExecContext(tb.Context(), setup))
		for _, req := range pages(sessions) {
			want := `SEARCH pawl_records USING INDEX pawl_listed_in (namespace=? AND (key,name)>(?,?) AND key<?)`
			if req.AllNamespaces {
				want = `SEARCH pawl_records USING INDEX pawl_listed ((key,namespace,name)>(?,?,?) AND key<?)`
			}
			if query, args := tables.ListQuery(req); explain(query, args...) != want {
				tb.Errorf("after %s, %+v has the plan %s", setup, req, explain(query, args...))
			}
		}
		if plan := explain(tables.InboxesQuery); plan != `SCAN pawl_mail USING COVERING INDEX sqlite_autoindex_pawl_mail_1` {
			tb.Errorf("after %s, Inboxes has the plan %s", setup, plan)
		}
	}
}

// checkPostgresPlans counts the blocks that each page reads, with and without
// statistics, and with both the plans that a prepared statement can have.
func checkPostgresPlans(tb testing.TB, sessions int) (most int) {
	ctx := tb.Context()
	pool := must(pgxpool.New(ctx, teststore.New(tb, "postgres").Location+"&pool_max_conns=1"))
	defer pool.Close()
	b := must(postgres.New(ctx, pool))
	defer b.Close()
	check(b.Post(ctx, chat, store.Mail{ID: "m", Body: text}))
	must(pool.Exec(ctx, `ALTER TABLE pawl_records SET (autovacuum_enabled = off)`))
	must(pool.CopyFrom(ctx, pgx.Identifier{"pawl_records"}, recordColumns, pgx.CopyFromRows(crowd(sessions))))
	blocks := func() (n int) {
		must(pool.Exec(ctx, `SELECT pg_stat_force_next_flush()`))
		check(pool.QueryRow(ctx, `SELECT sum(pg_stat_get_blocks_fetched(oid))::int FROM pg_class
			WHERE relnamespace = current_schema()::regnamespace`).Scan(&n))
		return n
	}
	for _, setup := range []string{`SELECT 1`, `ANALYZE pawl_records, pawl_mail`} {
		for _, mode := range []string{"force_custom_plan", "force_generic_plan"} {
			must(pool.Exec(ctx, setup+`; SET plan_cache_mode = `+mode))
			before := blocks()
			measure := func(what any) {
				after := blocks()
				if most = max(most, after-before); after-before > pageRows+20 {
					tb.Errorf("after %s, with %s, %+v read %d blocks", setup, mode, what, after-before)
				}
				before = after
			}
			for _, req := range pages(sessions) {
				must(b.List(ctx, req))
				measure(req)
			}
			must(b.Inboxes(ctx))
			measure("Inboxes")
		}
	}
	if most < pageRows/2 {
		tb.Errorf("no page read more than %d blocks, so they are not being counted", most)
	}
	return most
}

func TestAPageCostsWhatItHolds(t *testing.T) {
	t.Run("sqlite", func(t *testing.T) { checkSQLitePlans(t, 500) })
	t.Run("postgres", func(t *testing.T) { checkPostgresPlans(t, 10_000) })
}

func BenchmarkPlans(b *testing.B) {
	const sessions = 100_000
	b.Run("sqlite", func(b *testing.B) { checkSQLitePlans(b, sessions) })
	b.Run("postgres", func(b *testing.B) { b.ReportMetric(float64(checkPostgresPlans(b, sessions)), "blocks/page") })
}
