// Package sqlite keeps journals in one SQLite file, without cgo.
//
//	backend, err := sqlite.Open(ctx, "sessions.db")
//	if err != nil {
//		return err
//	}
//	defer backend.Close()
//
// Any number of processes on one machine may share the file. A lease is a file
// lock, so it ends the moment that its process does. Writes that arrive together
// share one transaction and one sync. The tables are described in docs/storage.md.
package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"

	_ "modernc.org/sqlite" // the driver

	"github.com/pawl/pawl/store"
	"github.com/pawl/pawl/store/internal/tables"
)

// connections bounds the pool: one writes while the others read.
const connections = 8

// Open returns the store in file. Nothing is created until something is written,
// and then only the current user can read it. A file that the user may not write,
// or whose folder they may not, is opened for reading only.
func Open(ctx context.Context, file string) (store.Backend, error) {
	if file == "" || file == ":memory:" {
		return nil, errors.New(`sqlite: no file was given; name one, such as "sessions.db", or use package inmem`)
	}
	file, err := filepath.Abs(file)
	if err != nil {
		return nil, fmt.Errorf("sqlite: cannot open the store: %w", err)
	}
	if info, err := os.Stat(file); err == nil && info.IsDir() {
		return nil, fmt.Errorf("sqlite: %s is a folder; name a file in it", file)
	}
	mode := accessMode(file)
	source := url.URL{
		Scheme:   "file",
		Path:     "/" + strings.TrimPrefix(filepath.ToSlash(file), "/"),
		RawQuery: mode + "&_pragma=secure_delete(on)&_pragma=journal_size_limit(8388608)&_pragma=synchronous(full)&_pragma=fullfsync(on)",
	}
	db, err := sql.Open("sqlite", source.String())
	if err != nil {
		return nil, fmt.Errorf("sqlite: cannot open %s: %w", file, err)
	}
	db.SetMaxOpenConns(connections)
	db.SetMaxIdleConns(connections)
	return start(ctx, &database{pool: db, file: file, owned: true, readOnly: mode != readWrite})
}

// New returns the store in the host's own database, which must be a file. Its
// tables start with "pawl_". The first write puts the database in WAL mode, and
// each write leaves its connection at full sync. Close leaves db open.
func New(ctx context.Context, db *sql.DB) (store.Backend, error) {
	if db == nil {
		return nil, errors.New("sqlite: no database was given")
	}
	d := &database{pool: db}
	err := whileBusy(ctx, func() error {
		return db.QueryRowContext(ctx, `SELECT file FROM pragma_database_list WHERE name = 'main'`).Scan(&d.file)
	})
	if err != nil {
		return nil, fmt.Errorf("sqlite: cannot open the database: %w", err)
	}
	if d.file == "" {
		return nil, errors.New("sqlite: the database is not in a file; use package inmem to keep sessions in memory")
	}
	return start(ctx, d)
}

func start(ctx context.Context, db *database) (store.Backend, error) {
	b := &backend{Reader: tables.NewReader(db, db.file), db: db, leader: make(chan struct{}, 1), holders: map[store.Ref]*holder{}}
	if _, err := b.Exists(ctx); err != nil {
		return nil, errors.Join(err, db.close())
	}
	return b, nil
}

type backend struct {
	*tables.Reader
	db *database

	// leader is held by the one caller that is writing for all in the queue.
	leader chan struct{}

	deleted atomic.Bool // a journal has been trimmed or deleted

	mu      sync.Mutex
	locks   string // the folder of lock files, once the store is ready for writing
	queue   []*change
	holders map[store.Ref]*holder
	epoch   int64
}

func (b *backend) Info() store.Info { return b.Reader.Info(context.Background()) }

func (b *backend) Close() error {
	b.mu.Lock()
	first, holders := b.Reader.Close(), maps.Clone(b.holders)
	b.mu.Unlock()
	if !first {
		return nil
	}
	for _, h := range holders {
		h.mu.Lock()
		b.end(h)
		h.mu.Unlock()
	}
	b.leader <- struct{}{}
	defer func() { <-b.leader }()
	if b.deleted.Load() {
		_ = b.vacuum(context.Background()) // if another process is writing, the copies stay
	}
	return b.db.describe("close", b.db.close())
}
