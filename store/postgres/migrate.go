package postgres

import (
	"context"
	"crypto/rand"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/pawl/pawl/store"
)

// migrations[n] takes a store from format n to n+1. One that was released never
// changes.
var migrations = [store.Format]string{`
CREATE TABLE pawl_store (
	format integer NOT NULL,
	id     text PRIMARY KEY
);
CREATE SEQUENCE pawl_epochs;
CREATE TABLE pawl_journals (
	id        bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
	namespace bytea NOT NULL,
	name      bytea NOT NULL,
	floor     bigint NOT NULL DEFAULT 1,
	seq       bigint NOT NULL DEFAULT 0,
	commit_id text NOT NULL DEFAULT '',
	epoch     bigint,
	expires   timestamptz,
	UNIQUE (namespace, name)
) WITH (fillfactor = 70);
CREATE TABLE pawl_commits (
	journal bigint NOT NULL,
	seq     bigint NOT NULL,
	line    text NOT NULL,
	PRIMARY KEY (journal, seq)
);
CREATE TABLE pawl_records (
	journal   bigint NOT NULL,
	seq       bigint NOT NULL,
	crc       bigint NOT NULL,
	key       text COLLATE "C" NOT NULL,
	namespace bytea,
	name      bytea,
	value     text NOT NULL,
	PRIMARY KEY (journal, key)
);
CREATE INDEX pawl_listed ON pawl_records (key, namespace, name) WHERE name IS NOT NULL;
CREATE INDEX pawl_listed_in ON pawl_records (namespace, key, name) WHERE name IS NOT NULL;
CREATE TABLE pawl_mail (
	position  bigint GENERATED ALWAYS AS IDENTITY,
	namespace bytea NOT NULL,
	name      bytea NOT NULL,
	id        text COLLATE "C" NOT NULL,
	line      text NOT NULL,
	PRIMARY KEY (namespace, name, id)
);`, `
ALTER TABLE pawl_store ADD COLUMN channel text;
ALTER TABLE pawl_journals ADD COLUMN changed bigint NOT NULL DEFAULT 0;
CREATE INDEX pawl_changed ON pawl_journals (namespace, changed);
ALTER TABLE pawl_records SET (fillfactor = 85);
DO $$ BEGIN
	EXECUTE 'ALTER TABLE pawl_commits ALTER line SET COMPRESSION lz4';
EXCEPTION WHEN feature_not_supported OR syntax_error THEN NULL; -- the server keeps its own, slower kind
END $$;`,
}

// endLeases fences the writers of an older release, which look at the format only
// when they take a lease. The migrations have locked the table by then.
const endLeases = `DELETE FROM pawl_journals WHERE seq = 0;
	UPDATE pawl_journals SET epoch = NULL, expires = NULL WHERE epoch IS NOT NULL`

// lockClass is the first key of every advisory lock: "pawl" in ASCII.
const lockClass = `1885435756`

// create makes the store ready for writing.
func (b *backend) create(ctx context.Context) error {
	if current, err := b.Current(ctx); current || err != nil {
		return err
	}
	err := b.db.allowing(bulkTime).run(ctx, "create or migrate the tables in", func(ctx context.Context, conn *pgx.Conn) error {
		return pgx.BeginTxFunc(ctx, conn, pgx.TxOptions{IsoLevel: pgx.ReadCommitted}, func(pgx.Tx) error { return b.migrate(ctx, conn) })
	})
	switch {
	case err == nil:
		_, err = b.Current(ctx)
	case sqlState(err) == "42501": // the role lacks a right
		err = fmt.Errorf("%w; run pawl migrate, or any first write, as the role that owns the tables", err)
	}
	return err
}

func (b *backend) migrate(ctx context.Context, conn *pgx.Conn) error {
	const lock = `SET LOCAL idle_in_transaction_session_timeout = '30s';
		SELECT pg_advisory_xact_lock(` + lockClass + `, hashtext(current_schema()))`
	if _, err := conn.Exec(ctx, lock); err != nil {
		return err
	}
	format, id, err := version(ctx, conn)
	if err != nil || format >= store.Format {
		return err
	}
	if format == 0 {
		id = b.NewID()
	}
	for _, migration := range migrations[format:] {
		if _, err := conn.Exec(ctx, migration); err != nil {
			return err
		}
	}
	if _, err := conn.Exec(ctx, endLeases); err != nil {
		return err
	}
	const record = `INSERT INTO pawl_store (format, id, channel) VALUES ($1, $2, $3) ON CONFLICT (id) DO UPDATE SET format = $1, channel = $3`
	_, err = conn.Exec(ctx, record, store.Format, id, "pawl_"+rand.Text())
	return err
}
