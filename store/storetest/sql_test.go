package storetest_test

import (
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	_ "github.com/jackc/pgx/v5/stdlib"

	"github.com/pawl/pawl/internal/teststore"
	"github.com/pawl/pawl/store"
)

// eachSQL runs test on each SQL back end, with three commits and one mail in chat.
func eachSQL(t *testing.T, test func(*testing.T, teststore.Store, store.Backend, *sql.DB)) {
	for kind, driver := range map[string]string{"sqlite": "sqlite", "postgres": "pgx"} {
		t.Run(kind, func(t *testing.T) {
			s := teststore.New(t, kind)
			b, ctx := s.Open(t), t.Context()
			lease := must(b.Acquire(ctx, store.AcquireRequest{Ref: chat}))
			for seq := range int64(3) {
				check(appendTurn(ctx, b, lease, seq+1))
			}
			check(b.Release(ctx, store.ReleaseRequest{Lease: lease}))
			check(b.Post(ctx, chat, store.Mail{ID: "m", Body: text}))
			db := must(sql.Open(driver, strings.TrimPrefix(s.Location, "sqlite:")))
			defer db.Close()
			test(t, s, b, db)
		})
	}
}

func failure[T any](_ T, err error) error { return err }

func TestChangedRowsAreReportedWithTheirPlace(t *testing.T) {
	eachSQL(t, func(t *testing.T, _ teststore.Store, b store.Backend, db *sql.DB) {
		ctx := t.Context()
		commits := func() error { return failure(b.Commits(ctx, store.CommitsRequest{Ref: chat, Limit: 9})) }
		get := func() error { return failure(b.Get(ctx, store.GetRequest{Ref: chat, Keys: []string{"head"}})) }
		list := func() error { return failure(b.List(ctx, store.ListRequest{Limit: 9})) }
		inbox := func() error { return failure(b.Inbox(ctx, chat)) }
		for _, c := range []struct {
			change, place string
			read          func() error
		}{
			{`UPDATE pawl_commits SET line = replace(line, '012', '013') WHERE seq = 3`, "commit 3 in ", commits},
			{`DELETE FROM pawl_commits WHERE seq = 2`, "commit 2 in ", commits},
			{`DELETE FROM pawl_commits WHERE seq = 1`, "commit 1 in ", commits},
			{`UPDATE pawl_records SET value = '4' WHERE key = 'head'`, `record "head" of commit 3 in `, get},
			{`UPDATE pawl_records SET value = '3', seq = 2 WHERE key = 'head'`, `record "head" of commit 2 in `, list},
			{`UPDATE pawl_mail SET line = replace(line, '012', '013')`, "mail m in ", inbox},
		} {
			must(db.ExecContext(ctx, c.change))
			err := c.read()
			if damage, ok := errors.AsType[*store.DamageError](err); !ok || damage.Ref != chat || !strings.HasPrefix(damage.Place, c.place) {
				t.Errorf("after %s: got %v", c.change, err)
			}
		}
	})
}

func TestANewerFormatIsRefusedByName(t *testing.T) {
	eachSQL(t, func(t *testing.T, s teststore.Store, running store.Backend, db *sql.DB) {
		ctx := t.Context()
		must(db.ExecContext(ctx, `UPDATE pawl_store SET format = 7`))
		lease, writing := running.Acquire(ctx, store.AcquireRequest{Ref: chat})
		if writing == nil {
			writing = appendTurn(ctx, running, lease, 4)
		}
		for _, err := range []error{failure(teststore.Connect(ctx, s.Location)), writing} {
			if newer, ok := errors.AsType[*store.FormatError](err); !ok || newer.Format != 7 {
				t.Errorf("got %v", err)
			}
		}
	})
}

func TestDeletedAndUnusedJournalsLeaveNoRows(t *testing.T) {
	eachSQL(t, func(t *testing.T, _ teststore.Store, b store.Backend, db *sql.DB) {
		ctx := t.Context()
		check(b.Delete(ctx, must(b.Acquire(ctx, store.AcquireRequest{Ref: chat}))))
		check(b.Release(ctx, store.ReleaseRequest{Lease: must(b.Acquire(ctx, store.AcquireRequest{Ref: chat}))}))
		must(b.Acquire(ctx, store.AcquireRequest{}))
		check(b.Close())
		for _, table := range []string{"journals", "commits", "records", "mail"} {
			var rows int
			if check(db.QueryRowContext(ctx, `SELECT count(*) FROM pawl_`+table).Scan(&rows)); rows != 0 {
				t.Errorf("%d rows of %s are left", rows, table)
			}
		}
	})
}

func TestManyMayCreateAStoreAtOnce(t *testing.T) {
	teststore.EachDurable(t, func(t *testing.T, s teststore.Store) {
		var backends []store.Backend
		for range 6 {
			backends = append(backends, s.Open(t))
		}
		var group sync.WaitGroup
		for _, b := range backends {
			group.Go(func() {
				if err := b.Post(t.Context(), chat, store.Mail{ID: "m", Body: text}); err != nil {
					t.Error(err)
				}
			})
		}
		group.Wait()
		for _, b := range backends {
			if b.Info() != backends[0].Info() {
				t.Errorf("one store is both %v and %v", b.Info(), backends[0].Info())
			}
		}
	})
}

// changedSince returns the journals whose latest commit may be at or after a
// position, and the position to ask from next, as docs/storage.md describes.
func changedSince(t *testing.T, s teststore.Store, db *sql.DB, position int64) (names []string, next int64) {
	horizon := `SELECT txid_snapshot_xmin(txid_current_snapshot())`
	if s.Kind == "sqlite" {
		horizon = `SELECT max(changed) FROM (SELECT changed FROM pawl_journals WHERE namespace = x'' UNION SELECT changed FROM pawl_store)`
	}
	check(db.QueryRowContext(t.Context(), horizon).Scan(&next))
	const query = `SELECT name FROM pawl_journals WHERE namespace = $1 AND changed >= $2 ORDER BY name`
	rows := must(db.QueryContext(t.Context(), query, []byte{}, position))
	defer rows.Close()
	for rows.Next() {
		var name []byte
		check(rows.Scan(&name))
		names = append(names, string(name))
	}
	check(rows.Err())
	return names, max(next, position)
}

func TestTheTablesTellWhichJournalsChanged(t *testing.T) {
	eachSQL(t, func(t *testing.T, s teststore.Store, b store.Backend, db *sql.DB) {
		ctx := t.Context()
		lease := func(name string) store.Lease {
			return must(b.Acquire(ctx, store.AcquireRequest{Ref: store.Ref{Name: name}}))
		}
		kept, gone := lease("kept"), lease("gone")
		check(appendTurn(ctx, b, kept, 1))
		check(appendTurn(ctx, b, gone, 1))
		// Any transaction in a PostgreSQL server holds the position back while it lasts.
		names, position := changedSince(t, s, db, 0)
		for slices.Contains(names, "chat") || slices.Contains(names, "kept") {
			names, position = changedSince(t, s, db, position)
		}
		check(b.Delete(ctx, gone))
		for seq := int64(2); seq <= 3; seq++ {
			check(appendTurn(ctx, b, kept, seq))
			if names, position = changedSince(t, s, db, position); !slices.Equal(names, []string{"kept"}) {
				t.Errorf("after commit %d of kept, %q have changed", seq, names)
			}
		}

		// A reader that goes on while others write misses nobody's last commit.
		const writers, commits = 8, 20
		var group sync.WaitGroup
		for i := range writers {
			group.Go(func() {
				for l, seq := lease(fmt.Sprint(i)), int64(1); seq <= commits; seq++ {
					check(appendTurn(ctx, b, l, seq))
				}
			})
		}
		var done atomic.Bool
		go func() { group.Wait(); done.Store(true) }()
		seen := map[string]int64{}
		for last := false; !last; {
			last = done.Load()
			names, position = changedSince(t, s, db, position)
			for _, name := range names {
				seen[name] = must(b.Get(ctx, store.GetRequest{Ref: store.Ref{Name: name}, Keys: []string{"head"}}))[0].Seq
			}
		}
		for i := range writers {
			if seq := seen[fmt.Sprint(i)]; seq != commits {
				t.Errorf("journal %d was last seen at commit %d", i, seq)
			}
		}
	})
}
