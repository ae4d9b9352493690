package sqlite

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/pawl/pawl/store"
)

// migrations[n] takes a store from format n to n+1. One that was released never
// changes.
var migrations = [store.Format]string{`
CREATE TABLE pawl_store (
	format INTEGER NOT NULL,
	id     TEXT NOT NULL
);
CREATE TABLE pawl_journals (
	id        INTEGER PRIMARY KEY,
	namespace BLOB NOT NULL,
	name      BLOB NOT NULL,
	floor     INTEGER NOT NULL DEFAULT 1,
	UNIQUE (namespace, name)
);
CREATE TABLE pawl_commits (
	journal INTEGER NOT NULL,
	seq     INTEGER NOT NULL,
	id      TEXT NOT NULL,
	line    TEXT NOT NULL,
	PRIMARY KEY (journal, seq)
);
CREATE TABLE pawl_records (
	journal   INTEGER NOT NULL,
	key       TEXT NOT NULL,
	seq       INTEGER NOT NULL,
	crc       INTEGER NOT NULL,
	namespace BLOB,
	name      BLOB,
	value     TEXT NOT NULL,
	PRIMARY KEY (journal, key)
);
CREATE INDEX pawl_listed ON pawl_records (key, namespace, name) WHERE name IS NOT NULL;
CREATE INDEX pawl_listed_in ON pawl_records (namespace, key, name) WHERE name IS NOT NULL;
CREATE TABLE pawl_mail (
	position  INTEGER PRIMARY KEY,
	namespace BLOB NOT NULL,
	name      BLOB NOT NULL,
	id        TEXT NOT NULL,
	line      TEXT NOT NULL,
	UNIQUE (namespace, name, id)
);`, `
ALTER TABLE pawl_store ADD COLUMN changed INTEGER NOT NULL DEFAULT 1;
ALTER TABLE pawl_journals ADD COLUMN changed INTEGER NOT NULL DEFAULT 0;
CREATE INDEX pawl_changed ON pawl_journals (namespace, changed);`,
}

// create makes the store ready for writing, and returns the folder of its locks.
func (b *backend) create(ctx context.Context) (locks string, err error) {
	b.mu.Lock()
	locks = b.locks
	b.mu.Unlock()
	if locks != "" && !b.Closed() {
		return locks, nil
	}
	select {
	case b.leader <- struct{}{}:
		defer func() { <-b.leader }()
	case <-ctx.Done():
		return "", ctx.Err()
	}
	if locks, err = b.prepare(ctx); err != nil {
		return "", b.db.describe("write to", err)
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.locks = locks
	return locks, nil
}

func (b *backend) prepare(ctx context.Context) (locks string, err error) {
	exists, err := b.Exists(ctx)
	if err != nil || b.locks != "" {
		return b.locks, err
	}
	if b.db.readOnly {
		return "", errors.New("the file or its folder is read-only")
	}
	if b.db.owned && !exists {
		if err := createFile(b.db.file); err != nil {
			return "", err
		}
	}
	if err := whileBusy(ctx, func() error { return b.migrate(ctx, exists) }); err != nil {
		return "", err
	}
	if _, err := b.Current(ctx); err != nil {
		return "", err
	}
	// Preparing these in a transaction would need a second connection.
	for _, query := range writes {
		if err := whileBusy(ctx, func() error { _, err := b.db.statement(ctx, query); return err }); err != nil {
			return "", err
		}
	}
	if locks, err = lockFolder(b.db.file); err != nil {
		return "", err
	}
	return locks, os.MkdirAll(locks, 0o700)
}

// createFile never opens a file that exists, as closing it would drop the locks
// that SQLite holds in this process.
func createFile(path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return nil
	} else if err != nil {
		return err
	}
	return file.Close()
}

// migrate applies the missing migrations in one transaction. If another process
// does so first, it fails as busy, and finds nothing missing when it is repeated.
func (b *backend) migrate(ctx context.Context, exists bool) error {
	conn, err := b.db.pool.Conn(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	settings := fullSync + `; PRAGMA journal_mode = WAL`
	if b.db.owned && !exists {
		// This lets the file shrink, and only takes effect on an empty one.
		settings = `PRAGMA auto_vacuum = FULL; ` + settings
	}
	if _, err := conn.ExecContext(ctx, settings); err != nil {
		return err
	}
	tx, err := conn.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }()
	format, id, err := version(ctx, tx.QueryRowContext)
	if err != nil || format >= store.Format {
		return err
	}
	if format == 0 {
		id = b.NewID()
	}
	for _, migration := range migrations[format:] {
		if _, err := tx.ExecContext(ctx, migration); err != nil {
			return err
		}
	}
	const record = `INSERT INTO pawl_store (rowid, format, id) VALUES (1, $1, $2) ON CONFLICT DO UPDATE SET format = $1`
	if _, err := tx.ExecContext(ctx, record, store.Format, id); err != nil {
		return err
	}
	return tx.Commit()
}
