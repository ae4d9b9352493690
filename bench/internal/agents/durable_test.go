package agents

import (
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/pawl/pawl/bench/internal/trial"
	"github.com/pawl/pawl/internal/testenv"
)

func newSchema(t testing.TB) Schema {
	schema, err := NewSchema(testenv.Need(t, "PAWL_TEST_POSTGRES"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := schema.Drop(); err != nil {
			t.Error(err)
		}
	})
	return schema
}

// runOnce does two rounds in each of three sessions.
func runOnce(t *testing.T, r Runtime) {
	w := Durable(3)
	w.Rounds = 2
	s := newScript(w)
	a, err := r.build(s)
	if err != nil {
		t.Fatal(err)
	}
	if err := s.runAll(a); err != nil {
		t.Error(err)
	}
	if err := s.finish(a, 3); err != nil {
		t.Error(err)
	}
}

func count(t *testing.T, schema Schema, table string) (n int) {
	conn, err := pgx.Connect(t.Context(), schema.URL)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close(t.Context())
	if err := conn.QueryRow(t.Context(), "SELECT count(*) FROM "+table).Scan(&n); err != nil {
		t.Fatal(err)
	}
	return n
}

func TestPawlDoesTheWorkInItsSchema(t *testing.T) {
	schema := newSchema(t)
	runOnce(t, PawlOnPostgres(schema))
	if n := count(t, schema, "pawl_journals"); n != 3 {
		t.Errorf("%d sessions were stored", n)
	}
}

func TestDBOSDoesTheWorkAndRecordsEachStep(t *testing.T) {
	schema := newSchema(t)
	runOnce(t, DBOS(schema, 4))
	if n := count(t, schema, "operation_outputs"); n != 3*5 {
		t.Errorf("%d steps were stored, not three replies and two calls for each of three sessions", n)
	}
}

func TestTemporalDoesTheWork(t *testing.T) {
	runOnce(t, Temporal(testenv.Need(t, "PAWL_TEST_TEMPORAL")))
}

// BenchmarkDurable is for profiling one runtime on one of the rows on PostgreSQL.
func BenchmarkDurable(b *testing.B) {
	for name, w := range map[string]Work{"durable": Durable(1), "durable_64": Durable(64)} {
		b.Run("pawl/"+name, func(b *testing.B) { trial.Report(b, PawlOnPostgres(newSchema(b)).Timed(w)) })
		b.Run("dbos/"+name, func(b *testing.B) { trial.Report(b, DBOS(newSchema(b), 20).Timed(w)) })
	}
}
