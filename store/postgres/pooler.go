package postgres

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// poolerAdvice says how to choose a schema where the URL cannot.
const poolerAdvice = "take it out of the URL, and set it with ALTER ROLE … SET"

// pooled reports whether connections go through a pooler, which greets its clients
// with a process id of its own making. It fails if the pooler has dropped the
// search_path that was asked for, since that would lead to another store.
func (d *database) pooled(ctx context.Context) (pooled bool, err error) {
	err = d.run(ctx, "read", func(ctx context.Context, conn *pgx.Conn) error {
		var process uint32
		var path string
		const query = `SELECT pg_backend_pid(), current_setting('search_path')`
		if err := conn.QueryRow(ctx, query, pgx.QueryExecModeExec).Scan(&process, &path); err != nil {
			return err
		}
		pooled = process != conn.PgConn().PID()
		if asked := conn.Config().RuntimeParams["search_path"]; pooled && !strings.Contains(bare(path), bare(asked)) {
			return fmt.Errorf("a pooler has ignored search_path=%s; %s", asked, poolerAdvice)
		}
		return nil
	})
	return pooled, err
}

// bare leaves out the differences between two spellings of a search_path.
func bare(path string) string {
	return strings.ToLower(strings.NewReplacer(`"`, "", " ", "").Replace(path))
}

// poolerRefusal returns err with advice if it comes from a pooler and will not pass,
// and otherwise nil. PgBouncer gives the same SQLSTATE to all its own errors.
func poolerRefusal(err error) error {
	refusal, ok := errors.AsType[*pgconn.PgError](err)
	switch {
	case !ok:
	case refusal.Code == "42P05" || refusal.Code == "26000": // a prepared statement is repeated, or missing
		return fmt.Errorf("%w; behind a pooler in transaction mode, give the pool default_query_exec_mode=cache_describe", err)
	case refusal.Code != "08P01":
	case strings.Contains(refusal.Message, "unsupported startup parameter"):
		return fmt.Errorf("%w; %s", err, poolerAdvice)
	case strings.Contains(refusal.Message, "authentication failed") || strings.HasPrefix(refusal.Message, "no such "):
		return err
	}
	return nil
}
