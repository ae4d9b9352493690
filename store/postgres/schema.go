package postgres

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"
)

// version returns the format and id of the store in the current schema, or
// format 0 if the schema has no tables yet.
func version(ctx context.Context, conn *pgx.Conn) (format int, id string, err error) {
	const query = `SELECT EXISTS (SELECT FROM pg_tables WHERE schemaname = current_schema() AND tablename = 'pawl_store')`
	var exists bool
	if err = conn.QueryRow(ctx, query).Scan(&exists); err != nil {
		return 0, "", err
	} else if !exists {
		return 0, "", checkSchema(ctx, conn)
	}
	err = conn.QueryRow(ctx, `SELECT format, id FROM pawl_store`).Scan(&format, &id)
	return format, id, err
}

// checkSchema fails unless the current schema is the first that search_path names.
// PostgreSQL silently passes over one that is missing or that the role may not use,
// which would look like an empty store. Only "$user" is expected to be missing.
func checkSchema(ctx context.Context, conn *pgx.Conn) error {
	const query = `SELECT coalesce(schema::text, entry[1]), quote_ident(current_user), has_schema_privilege(schema, 'USAGE')
		FROM regexp_matches(current_setting('search_path'), '(?:"[^"]+")+|[^",[:space:]]+', 'g') WITH ORDINALITY AS path (entry, position),
			to_regnamespace(CASE WHEN entry[1] IN ('$user', '"$user"') THEN quote_ident(current_user) ELSE entry[1] END) AS schema
		WHERE schema IS NOT NULL OR entry[1] NOT IN ('$user', '"$user"', 'pg_temp')
		ORDER BY position LIMIT 1`
	var schema, role string
	var usable *bool
	switch err := conn.QueryRow(ctx, query).Scan(&schema, &role, &usable); {
	case errors.Is(err, pgx.ErrNoRows):
		return errors.New("search_path names no schema that exists; name one, as in ?search_path=public")
	case err != nil:
		return err
	case usable == nil:
		return fmt.Errorf("search_path names the schema %s, which does not exist; correct the name, or run CREATE SCHEMA %[1]s", schema)
	case !*usable:
		return fmt.Errorf("the role %s may not use the schema %s; run GRANT USAGE ON SCHEMA %[2]s TO %[1]s", role, schema)
	}
	return nil
}
