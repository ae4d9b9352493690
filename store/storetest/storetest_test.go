package storetest_test

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/pawl/pawl/internal/teststore"
	"github.com/pawl/pawl/store"
)

var chat = store.Ref{Name: "chat"}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

var text = []byte(`"` + strings.Repeat("0123456789", 20) + `"`)

// turn is a commit of about 500 bytes. One key is set again and again, and the
// other falls anywhere, as a hash would.
func turn(seq int64) store.Commit {
	return store.Commit{Seq: seq, ID: fmt.Sprint("c", seq), Body: fmt.Appendf(nil, `[%d,%s]`, seq, text), Records: []store.Record{
		{Key: "head", Value: fmt.Append(nil, seq), Listed: true},
		{Key: turnKey(seq), Value: text},
	}}
}

func turnKey(seq int64) string { return fmt.Sprintf("turn/%016x", uint64(seq)*0x9e3779b97f4a7c15) }

func appendTurn(ctx context.Context, b store.Backend, lease store.Lease, seq int64) error {
	c := turn(seq)
	return b.Append(ctx, store.AppendRequest{Lease: lease, Seq: seq, ID: c.ID, Content: c})
}

// diskUse returns the bytes that a durable store takes.
func diskUse(t testing.TB, s teststore.Store) (size int64) {
	if s.Kind == "postgres" {
		conn := must(pgx.Connect(t.Context(), s.Location))
		defer conn.Close(t.Context())
		const query = `SELECT coalesce(sum(pg_total_relation_size(oid)), 0)::bigint FROM pg_class
			WHERE relnamespace = current_schema()::regnamespace AND relkind = 'r'`
		check(conn.QueryRow(t.Context(), query).Scan(&size))
		return size
	}
	check(fs.WalkDir(os.DirFS(filepath.Dir(strings.TrimPrefix(s.Location, "sqlite:"))), ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && path != "." {
			size += must(entry.Info()).Size()
		}
		return err
	}))
	return size
}

func TestReadingCreatesNothing(t *testing.T) {
	teststore.EachDurable(t, func(t *testing.T, s teststore.Store) {
		b, ctx := s.Open(t), t.Context()
		b.Info()
		must(b.Commits(ctx, store.CommitsRequest{Ref: chat, Limit: 1}))
		must(b.Get(ctx, store.GetRequest{Ref: chat, Keys: []string{"k"}}))
		must(b.Scan(ctx, store.ScanRequest{Ref: chat, Limit: 1}))
		must(b.List(ctx, store.ListRequest{AllNamespaces: true, Limit: 1}))
		must(b.Inbox(ctx, chat))
		must(b.Inboxes(ctx))
		if size := diskUse(t, s); size != 0 {
			t.Errorf("reading made %d bytes", size)
		}
	})
}

func TestTrimAndDeleteGiveSpaceBack(t *testing.T) {
	for _, kind := range []string{"jsonl", "sqlite"} { // PostgreSQL does when it vacuums
		t.Run(kind, func(t *testing.T) {
			s, ctx := teststore.New(t, kind), t.Context()
			after := func(change func(store.Backend, store.Lease) error) int64 {
				b := s.Open(t)
				check(change(b, must(b.Acquire(ctx, store.AcquireRequest{Ref: chat}))))
				check(b.Close())
				return diskUse(t, s)
			}
			const size = 500_000
			add := func(b store.Backend, lease store.Lease) error {
				c := store.Commit{Body: fmt.Appendf(nil, "%q", strings.Repeat("x", size))}
				return b.Append(ctx, store.AppendRequest{Lease: lease, Seq: lease.Seq + 1, ID: "c", Content: c})
			}
			after(add)
			full := after(add)
			trimmed := after(func(b store.Backend, lease store.Lease) error {
				return b.Trim(ctx, store.TrimRequest{Lease: lease, Floor: 2})
			})
			deleted := after(func(b store.Backend, lease store.Lease) error { return b.Delete(ctx, lease) })
			if full-trimmed < size*9/10 || trimmed-deleted < size*9/10 {
				t.Errorf("%d bytes, then %d after Trim and %d after Delete", full, trimmed, deleted)
			}
		})
	}
}
