package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"slices"

	"github.com/pawl/pawl/store"
)

const (
	fullSync = `PRAGMA synchronous = FULL; PRAGMA fullfsync = ON`

	// maxGroup bounds how long one transaction keeps other processes waiting.
	maxGroup = 256
)

// A change waits in the queue for a transaction. Apply may refuse, before it has
// written anything, by returning an error; the rest of its group goes on.
type change struct {
	apply func(*transaction) error
	done  chan error
}

// A transaction does nothing more after its first failure, which then fails
// every change in the group.
type transaction struct {
	db         *database
	conn       *sql.Conn
	tx         *sql.Tx
	statements map[string]*sql.Stmt
	err        error
}

// write returns once apply has been committed. Whichever caller finds nobody
// writing does so for all that are waiting, so they share one sync.
func (b *backend) write(ctx context.Context, apply func(*transaction) error) error {
	c := &change{apply, make(chan error, 1)}
	b.mu.Lock()
	b.queue = append(b.queue, c)
	b.mu.Unlock()
	var failure error
	for failure == nil && len(c.done) == 0 {
		select {
		case err := <-c.done:
			return err
		case <-ctx.Done():
			failure = ctx.Err()
		case b.leader <- struct{}{}:
			if len(c.done) == 0 {
				failure = b.lead(ctx)
			}
			<-b.leader
		}
	}
	if failure != nil && b.withdraw(c) {
		return b.db.describe("write to", failure)
	}
	return <-c.done
}

// withdraw takes c from the queue, unless a transaction already has.
func (b *backend) withdraw(c *change) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	waiting := len(b.queue)
	b.queue = slices.DeleteFunc(b.queue, func(other *change) bool { return other == c })
	return len(b.queue) < waiting
}

// lead commits one group. It takes the group only once it has the database, so
// the end of ctx fails nobody else.
func (b *backend) lead(ctx context.Context) error {
	var t *transaction
	err := whileBusy(ctx, func() (err error) {
		if b.Closed() {
			return store.ErrClosed
		}
		t, err = b.db.begin(ctx)
		return err
	})
	if err != nil {
		return err
	}
	b.mu.Lock()
	group := slices.Clone(b.queue[:min(len(b.queue), maxGroup)])
	b.queue = slices.Delete(b.queue, 0, len(group))
	b.mu.Unlock()

	refusals := make([]error, len(group))
	for i, c := range group {
		refusals[i] = c.apply(t)
	}
	err = b.db.describe("write to", t.finish())
	for i, c := range group {
		if err != nil {
			refusals[i] = err
		}
		c.done <- refusals[i]
	}
	return nil
}

// begin returns a transaction that holds the database's write lock.
func (d *database) begin(ctx context.Context) (*transaction, error) {
	conn, err := d.pool.Conn(ctx)
	if err != nil {
		return nil, err
	}
	ctx = context.WithoutCancel(ctx)
	t := &transaction{db: d, conn: conn, statements: map[string]*sql.Stmt{}}
	if !d.owned { // ours are opened so, since setting it has SQLite compile every statement again
		_, err = conn.ExecContext(ctx, fullSync)
	}
	if err == nil {
		t.tx, err = conn.BeginTx(ctx, nil)
	}
	if err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	var format int
	if t.exec(lockStore, store.Format) > 0 && t.row(selectFormat, nil, &format) {
		t.err = &store.FormatError{Place: d.file, Format: format}
	}
	if t.err != nil {
		return nil, t.finish()
	}
	return t, nil
}

func (t *transaction) finish() error {
	defer t.conn.Close()
	if t.err != nil {
		_ = t.tx.Rollback() // SQLite may have done so already
		return t.err
	}
	return t.tx.Commit()
}

// statement returns one of writes, or nil after a failure.
func (t *transaction) statement(query string) *sql.Stmt {
	if t.err == nil && t.statements[query] == nil {
		var prepared *sql.Stmt
		if prepared, t.err = t.db.statement(context.Background(), query); t.err == nil {
			t.statements[query] = t.tx.Stmt(prepared)
		}
	}
	if t.err != nil {
		return nil
	}
	return t.statements[query]
}

// exec runs a statement, and returns how many rows it changed.
func (t *transaction) exec(query string, args ...any) (rows int64) {
	statement := t.statement(query)
	if statement == nil {
		return 0
	}
	var result sql.Result
	if result, t.err = statement.Exec(args...); t.err == nil {
		rows, t.err = result.RowsAffected()
	}
	return rows
}

// row reads the first row of a query, and reports whether there is one.
func (t *transaction) row(query string, args []any, into ...any) bool {
	statement := t.statement(query)
	if statement == nil {
		return false
	}
	err := statement.QueryRow(args...).Scan(into...)
	if !errors.Is(err, sql.ErrNoRows) {
		t.err = err
	}
	return err == nil
}
