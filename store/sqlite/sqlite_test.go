package sqlite_test

import (
	"context"
	"database/sql"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/pawl/pawl/store"
	"github.com/pawl/pawl/store/sqlite"
	"github.com/pawl/pawl/store/storetest"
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

func add(t *testing.T, b store.Backend, lease store.Lease, seq int64) error {
	c := store.Commit{Body: []byte(`"body"`), Records: []store.Record{{Key: "k", Value: []byte(`"value"`), Listed: true}}}
	return b.Append(t.Context(), store.AppendRequest{Lease: lease, Seq: seq, ID: "c", Content: c})
}

func open(t *testing.T, file string) store.Backend {
	b := must(sqlite.Open(t.Context(), file))
	t.Cleanup(func() { check(b.Close()) })
	return b
}

func TestTheHostsDatabaseWithOneConnection(t *testing.T) {
	storetest.Run(t, func(t *testing.T) func() (store.Backend, error) {
		db := must(sql.Open("sqlite", filepath.Join(t.TempDir(), "app.db")))
		db.SetMaxOpenConns(1)
		must(db.Exec(`PRAGMA synchronous = OFF; CREATE TABLE orders (n); INSERT INTO orders VALUES (7)`))
		t.Cleanup(func() {
			var n int
			if err := db.QueryRow(`SELECT n FROM orders`).Scan(&n); err != nil || n != 7 {
				t.Errorf("the host's table has %d; error %v", n, err)
			}
			check(db.Close())
		})
		return func() (store.Backend, error) { return sqlite.New(t.Context(), db) }
	})
}

func TestWritesAreFullySynced(t *testing.T) {
	db := must(sql.Open("sqlite", filepath.Join(t.TempDir(), "app.db")))
	defer db.Close()
	db.SetMaxOpenConns(1)
	b := must(sqlite.New(t.Context(), db))
	defer b.Close()
	lease := must(b.Acquire(t.Context(), store.AcquireRequest{Ref: chat}))
	must(db.Exec(`PRAGMA synchronous = OFF`))
	check(add(t, b, lease, 1))
	var mode string
	var level int
	check(db.QueryRow(`SELECT * FROM pragma_journal_mode, pragma_synchronous`).Scan(&mode, &level))
	if mode != "wal" || level != 2 {
		t.Errorf("the journal mode is %s and the sync level %d", mode, level)
	}
}

func TestBadPlaces(t *testing.T) {
	dir := t.TempDir()
	notes, content := filepath.Join(dir, "notes.txt"), strings.Repeat("my own notes\n", 100)
	check(os.WriteFile(notes, []byte(content), 0o600))
	for file, want := range map[string]string{"": "no file", ":memory:": "inmem", dir: "is a folder", notes: "not a database"} {
		if _, err := sqlite.Open(t.Context(), file); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Open(%q): got %v, want %q", file, err, want)
		}
	}
	if string(must(os.ReadFile(notes))) != content {
		t.Error("a file that is no database was changed")
	}
	db := must(sql.Open("sqlite", ":memory:"))
	defer db.Close()
	if _, err := sqlite.New(t.Context(), db); err == nil || !strings.Contains(err.Error(), "inmem") {
		t.Errorf("New in memory: got %v", err)
	}
}

func TestOddPathsAndLinksLeadToOnePrivateStore(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows has other rules for names, links and modes")
	}
	file, link := filepath.Join(t.TempDir(), "new folder", "a?b#c%41é.db"), filepath.Join(t.TempDir(), "link.db")
	b := open(t, file)
	check(add(t, b, must(b.Acquire(t.Context(), store.AcquireRequest{Ref: chat})), 1))
	for _, path := range []string{file, file + "-wal"} {
		if mode := must(os.Stat(path)).Mode(); mode != 0o600 {
			t.Errorf("%s has mode %v", path, mode)
		}
	}
	check(os.Symlink(file, link))
	if _, err := open(t, link).Acquire(t.Context(), store.AcquireRequest{Ref: chat}); !errors.Is(err, store.ErrLeased) {
		t.Errorf("through a link: got %v", err)
	}
}

func TestAWriteThatGivesUpWaitingIsNeverMade(t *testing.T) {
	file := filepath.Join(t.TempDir(), "sessions.db")
	b := open(t, file)
	lease := must(b.Acquire(t.Context(), store.AcquireRequest{Ref: chat}))
	other := must(sql.Open("sqlite", file+"?_txlock=immediate"))
	defer other.Close()
	tx := must(other.Begin())

	patient := make(chan error)
	go func() { patient <- add(t, b, lease, 1) }()
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	if err := b.Post(ctx, chat, store.Mail{ID: "m", Body: []byte("1")}); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("Post: got %v", err)
	}
	check(tx.Rollback())
	check(<-patient)
	check(b.Release(t.Context(), store.ReleaseRequest{Lease: lease}))
}

func TestLinesAndValuesAreStoredAsText(t *testing.T) {
	db := must(sql.Open("sqlite", filepath.Join(t.TempDir(), "app.db")))
	defer db.Close()
	b := must(sqlite.New(t.Context(), db))
	defer b.Close()
	lease := must(b.Acquire(t.Context(), store.AcquireRequest{Ref: chat}))
	for seq := range int64(2) { // the second replaces the record
		check(add(t, b, lease, seq+1))
		var line, value string
		check(db.QueryRow(`SELECT typeof(line), typeof(value) FROM pawl_commits, pawl_records`).Scan(&line, &value))
		if line != "text" || value != "text" {
			t.Errorf("the line is %s and the value %s", line, value)
		}
	}
}

func TestAHolderWhoseLockWasRemovedCannotWriteOverAnother(t *testing.T) {
	other := store.Ref{Name: "other"}
	for name, meanwhile := range map[string]func(*testing.T, store.Backend, store.Lease){
		"appended": func(t *testing.T, b store.Backend, lease store.Lease) { check(add(t, b, lease, 2)) },
		"trimmed": func(t *testing.T, b store.Backend, lease store.Lease) {
			check(errors.Join(add(t, b, lease, 2), add(t, b, lease, 3), b.Trim(t.Context(), store.TrimRequest{Lease: lease, Floor: 3})))
		},
		"gave its number to another journal": func(t *testing.T, b store.Backend, lease store.Lease) {
			check(b.Delete(t.Context(), lease))
			lease = must(b.Acquire(t.Context(), store.AcquireRequest{Ref: other}))
			check(b.Append(t.Context(), store.AppendRequest{Lease: lease, Seq: 1, ID: "other", Content: store.Commit{Body: []byte("1")}}))
		},
	} {
		t.Run(name, func(t *testing.T) {
			if runtime.GOOS == "windows" {
				t.Skip("a lock that is held cannot be removed")
			}
			file := filepath.Join(t.TempDir(), "sessions.db")
			first, second := open(t, file), open(t, file)
			lease := must(first.Acquire(t.Context(), store.AcquireRequest{Ref: chat}))
			check(add(t, first, lease, 1))
			check(os.RemoveAll(file + "-locks"))
			meanwhile(t, second, must(second.Acquire(t.Context(), store.AcquireRequest{Ref: chat})))
			err := first.Append(t.Context(), store.AppendRequest{Lease: lease, Seq: 2, ID: "late", Content: store.Commit{Body: []byte("1")}})
			if !errors.Is(err, store.ErrSequence) {
				t.Errorf("got %v", err)
			}
		})
	}
}
