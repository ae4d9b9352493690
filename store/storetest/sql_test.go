package storetest_test

import (
	"database/sql"
	"errors"
	"strings"
	"sync"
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
