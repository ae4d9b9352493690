package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/pawl/pawl/store"
	"github.com/pawl/pawl/store/internal/tables"
)

const (
	// firstTry is how long a statement may go unanswered before its connection
	// counts as silent. If a new connection is no quicker, the statement or the
	// server is slow, so the second try has slowFactor times as long.
	firstTry   = 5 * time.Second
	slowFactor = 6

	// bulkTime is allowed for work that grows with a whole journal or store.
	bulkTime = 10 * time.Minute
)

// timeToSend is allowed for a statement's data, at a megabyte a second.
func timeToSend(bytes int) time.Duration { return time.Duration(bytes) * time.Microsecond }

// A database runs statements. Apart from migrations, every transaction is sent
// all at once, so a process that stalls holds no lock in the server.
type database struct {
	pool  *pool
	place string
	life  context.Context // ends with the back end
	extra time.Duration   // added to the deadline of each statement
}

// allowing returns the same database, with more time for each statement.
func (d database) allowing(extra time.Duration) *database {
	d.extra = extra
	return &d
}

// repeat makes tries until one has had a sound connection, or there is none to
// be had. A failure that is expected to pass wraps [store.ErrUnavailable].
func (d *database) repeat(ctx context.Context, do func(context.Context, *try) error) error {
	wait, limit := firstTry, firstTry+d.extra
	for lost := int32(0); ; {
		t := &try{wait: wait, limit: limit}
		err := d.pool.attempt(ctx, t, do)
		switch {
		case err == nil || ctx.Err() != nil || t.final && !readOnly(err):
			return err
		case errors.Is(err, errLost) && lost <= d.pool.Stat().MaxConns():
			lost++ // after a restart, every connection in the pool is lost
		case stale(err) && wait == firstTry:
			wait, limit = slowFactor*wait, slowFactor*limit
		default:
			return err
		}
	}
}

// call is repeat with errors that say what was being done. It gives up when the
// back end closes.
func (d *database) call(ctx context.Context, verb string, do func(context.Context, *try) error) error {
	if d.life.Err() != nil {
		return store.ErrClosed
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(d.life, cancel)()
	switch err := d.repeat(ctx, do); {
	case tables.Named(err):
		return err
	case d.life.Err() != nil:
		return store.ErrClosed
	default:
		return fmt.Errorf("postgres: cannot %s %s: %w", verb, d.place, err)
	}
}

// run calls do, which must be safe to repeat.
func (d *database) run(ctx context.Context, verb string, do func(context.Context, *pgx.Conn) error) error {
	return d.call(ctx, verb, func(ctx context.Context, t *try) error { return do(ctx, t.conn) })
}

// once is run for what must not be repeated. It finds a live connection first.
func (d *database) once(ctx context.Context, verb string, do func(context.Context, *pgx.Conn) error) error {
	return d.call(ctx, verb, func(ctx context.Context, t *try) error {
		t.allow(t.wait)
		if err := t.conn.Ping(ctx); err != nil {
			return err
		}
		t.final = true
		t.allow(slowFactor * (firstTry + d.extra))
		return do(ctx, t.conn)
	})
}

// inIndexOrder keeps the planner from reading and sorting all that matches, as it
// does for a page whenever it expects few rows. Forbidding a sort that cannot be
// avoided inflates the plan's cost, which would have it compiled.
const inIndexOrder = `SELECT set_config('enable_sort', 'off', true), set_config('jit', 'off', true)`

func (d *database) Query(ctx context.Context, query string, args []any, read func(tables.Rows) error) error {
	return d.call(ctx, "read", func(ctx context.Context, t *try) error {
		batch := &pgx.Batch{}
		if strings.Contains(query, " LIMIT ") {
			batch.Queue(inIndexOrder)
		}
		var failure error // pgx would take it for a reason to prepare the statements again
		batch.Queue(query, args...).Query(func(rows pgx.Rows) error {
			failure = read(timedRows{rows, t})
			return nil
		})
		return cmp.Or(t.conn.SendBatch(ctx, batch).Close(), failure)
	})
}

// timedRows give each row the whole deadline, since the size of a result is not
// known beforehand.
type timedRows struct {
	pgx.Rows
	try *try
}

func (r timedRows) Next() bool {
	r.try.allow(r.try.limit)
	return r.Rows.Next()
}

func (d *database) Version(ctx context.Context) (format int, id string, err error) {
	err = d.run(ctx, "read", func(ctx context.Context, conn *pgx.Conn) (err error) {
		format, id, err = version(ctx, conn)
		return err
	})
	return format, id, err
}

func (*database) Among(values []string) (string, any) { return `= ANY($3)`, values }
