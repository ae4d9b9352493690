package postgres

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/pawl/pawl/store"
	"github.com/pawl/pawl/store/internal/tables"
)

// A database runs statements. Apart from migrations, every transaction is sent
// all at once, so a process that stalls holds no lock in the server.
type database struct {
	pool  *pgxpool.Pool
	place string
	life  context.Context // ends with the back end
}

// repeatable calls do, which must be safe to repeat, until it has had a
// connection that was not lost. After a restart, all in the pool are.
func (d *database) repeatable(ctx context.Context, do func(context.Context, *pgx.Conn) error) error {
	for lost := int32(0); ; lost++ {
		conn, err := d.pool.Acquire(ctx)
		if err != nil {
			return err
		}
		err = do(ctx, conn.Conn())
		dead := conn.Conn().IsClosed()
		conn.Release()
		if err == nil || !dead || ctx.Err() != nil {
			return err
		}
		if lost > d.pool.Stat().MaxConns() {
			return fmt.Errorf("the connection keeps being lost: %w", err)
		}
	}
}

// run calls do as repeatable does, and gives up when the back end closes.
func (d *database) run(ctx context.Context, verb string, do func(context.Context, *pgx.Conn) error) error {
	if d.life.Err() != nil {
		return store.ErrClosed
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(d.life, cancel)()
	switch err := d.repeatable(ctx, do); {
	case tables.Named(err):
		return err
	case d.life.Err() != nil:
		return store.ErrClosed
	default:
		return fmt.Errorf("postgres: cannot %s %s: %w", verb, d.place, err)
	}
}

// once is run for what must not be repeated. It finds a live connection first.
func (d *database) once(ctx context.Context, verb string, do func(context.Context, *pgx.Conn) error) error {
	var failure error
	return d.run(ctx, verb, func(ctx context.Context, conn *pgx.Conn) error {
		if failure != nil {
			return failure
		}
		if err := conn.Ping(ctx); err != nil {
			return err
		}
		failure = do(ctx, conn)
		return failure
	})
}

func (d *database) Query(ctx context.Context, query string, args []any, read func(tables.Rows) error) error {
	return d.run(ctx, "read", func(ctx context.Context, conn *pgx.Conn) error {
		rows, err := conn.Query(ctx, query, args...)
		if err != nil {
			return err
		}
		err = read(rows)
		if rows.Close(); err != nil {
			return err
		}
		return rows.Err()
	})
}

func (d *database) Version(ctx context.Context) (format int, id string, err error) {
	err = d.run(ctx, "read", func(ctx context.Context, conn *pgx.Conn) (err error) {
		format, id, err = version(ctx, conn)
		return err
	})
	return format, id, err
}

func version(ctx context.Context, conn *pgx.Conn) (format int, id string, err error) {
	const query = `SELECT EXISTS (SELECT FROM pg_tables WHERE schemaname = current_schema() AND tablename = 'pawl_store')`
	var exists bool
	if err = conn.QueryRow(ctx, query).Scan(&exists); exists {
		err = conn.QueryRow(ctx, `SELECT format, id FROM pawl_store`).Scan(&format, &id)
	}
	return format, id, err
}

func (*database) Among(values []string) (string, any) { return `= ANY($3)`, values }
