package sqlite

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/pawl/pawl/store"
	"github.com/pawl/pawl/store/internal/tables"
)

// patience is how long to wait for another process to finish writing.
const patience = 30 * time.Second

// A database is a pool and the statements that were prepared on it.
type database struct {
	pool       *sql.DB
	file       string
	owned      bool
	readOnly   bool
	statements sync.Map // from text to *sql.Stmt
}

func (d *database) statement(ctx context.Context, query string) (*sql.Stmt, error) {
	kept, ok := d.statements.Load(query)
	if !ok {
		fresh, err := d.pool.PrepareContext(ctx, query)
		if err != nil {
			return nil, err
		}
		if kept, ok = d.statements.LoadOrStore(query, fresh); ok {
			_ = fresh.Close()
		}
	}
	statement, _ := kept.(*sql.Stmt)
	return statement, nil
}

func (d *database) close() (err error) {
	for _, kept := range d.statements.Range {
		if statement, ok := kept.(*sql.Stmt); ok {
			err = errors.Join(err, statement.Close())
		}
	}
	if d.owned {
		err = errors.Join(err, d.pool.Close())
	}
	return err
}

func (d *database) Query(ctx context.Context, query string, args []any, read func(tables.Rows) error) error {
	return d.describe("read", whileBusy(ctx, func() error {
		statement, err := d.statement(ctx, query)
		if err != nil {
			return err
		}
		rows, err := statement.QueryContext(ctx, args...)
		if err != nil {
			return err
		}
		defer rows.Close()
		if err := read(rows); err != nil {
			return err
		}
		return rows.Err()
	}))
}

func (d *database) Version(ctx context.Context) (format int, id string, err error) {
	if _, err := os.Stat(d.file); d.owned && errors.Is(err, fs.ErrNotExist) {
		return 0, "", nil
	}
	err = whileBusy(ctx, func() (err error) {
		format, id, err = version(ctx, d.pool.QueryRowContext)
		return err
	})
	return format, id, d.describe("read", err)
}

func version(ctx context.Context, query func(context.Context, string, ...any) *sql.Row) (format int, id string, err error) {
	var exists bool
	err = query(ctx, `SELECT count(*) FROM sqlite_master WHERE name = 'pawl_store'`).Scan(&exists)
	if exists {
		err = query(ctx, `SELECT format, id FROM pawl_store`).Scan(&format, &id)
	}
	return format, id, err
}

func (*database) Among(values []string) (string, any) {
	list, _ := json.Marshal(append([]string{}, values...)) // strings always encode
	return `IN (SELECT value FROM json_each($3))`, string(list)
}

// describe says what could not be done. SQLite's errors are told apart by their
// text, which is the same whichever driver the host chose.
func (d *database) describe(verb string, err error) error {
	switch {
	case tables.Named(err):
		return err
	case strings.Contains(err.Error(), "disk image is malformed"):
		return &store.DamageError{Ref: store.Ref{Name: "the database"}, Place: d.file, Cause: err.Error()}
	}
	return fmt.Errorf("sqlite: cannot %s %s: %w", verb, d.file, err)
}

const locked = "database is locked"

// whileBusy repeats try while another connection holds the database. SQLite's
// own waiting is a setting of the host's connection, and skips some cases.
func whileBusy(ctx context.Context, try func() error) error {
	deadline := time.Now().Add(patience)
	for pause := 100 * time.Microsecond; ; pause = min(2*pause, 5*time.Millisecond) {
		err := try()
		if err == nil || !strings.Contains(err.Error(), locked) {
			return err
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("%w: something else has been writing to it for %v: %w", store.ErrUnavailable, patience, err)
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pause):
		}
	}
}
