package agents

import (
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/pawl/pawl/bench/internal/trial"
	"github.com/pawl/pawl/dispatch"
	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
)

// allocateCall allocates the values that Pawl's API hands out for one call, and does
// nothing with them. No engine behind that API can cost less.
func allocateCall(values []any, id string) []any {
	call, facts := snapshot.Call{ID: id}, snapshot.Facts{Session: snapshot.Session{ID: id}}
	return append(values,
		new(snapshot.Block), new(call), effect.RunTool{Call: call},
		effect.Persist{Facts: facts}, new(call), effect.ToolStarted{Call: call}, &dispatch.Request{Call: call},
		signal.ToolSettled{Question: id}, effect.Persist{Facts: facts}, new(call), effect.ToolFinished{Call: call}, new(snapshot.Block))
}

// BenchmarkFloor sets those allocations, for the 64 calls of a fan-out, beside all the
// work of the best peer.
func BenchmarkFloor(b *testing.B) {
	var values []any
	floor := trial.Contender{Name: "floor", Sample: func() (trial.Sample, error) {
		return trial.Time(1, 0, func() error {
			values = values[:0]
			for range 64 {
				values = allocateCall(values, b.Name())
			}
			return nil
		})
	}}
	trial.ReportAll(b, floor, Fantasy.Timed(Fanout(64)), Pawl.Timed(Fanout(64)))
}

// BenchmarkDurableFloor sets the least that a round on PostgreSQL can cost, which is two
// transactions of one small row, beside Pawl and DBOS.
func BenchmarkDurableFloor(b *testing.B) {
	ctx := b.Context()
	conn, err := pgx.Connect(ctx, newSchema(b).URL)
	if err == nil {
		defer conn.Close(ctx)
		_, err = conn.Exec(ctx, `CREATE TABLE log (line text)`)
	}
	if err != nil {
		b.Fatal(err)
	}
	floor := trial.Contender{Name: "floor", Sample: func() (trial.Sample, error) {
		return trial.Time(1, 0, func() (err error) {
			for i := 0; i < 2 && err == nil; i++ {
				_, err = conn.Exec(ctx, `INSERT INTO log VALUES ($1)`, message)
			}
			return err
		})
	}}
	trial.ReportAll(b, floor, DBOS(newSchema(b), 20).Timed(Durable(1)), PawlOnPostgres(newSchema(b)).Timed(Durable(1)))
}
