// Package teststore gives tests a fresh store of each kind.
//
//	teststore.Each(t, func(t *testing.T, s teststore.Store) {
//		backend := s.Open(t)
//		…
//	})
package teststore

import (
	"context"
	"crypto/rand"
	"net/url"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pawl/pawl/internal/testenv"
	"github.com/pawl/pawl/store"
	"github.com/pawl/pawl/store/inmem"
	"github.com/pawl/pawl/store/jsonl"
	"github.com/pawl/pawl/store/postgres"
	"github.com/pawl/pawl/store/sqlite"
)

// The kinds of store, by the names of their packages.
var (
	Kinds   = []string{"inmem", "jsonl", "sqlite", "postgres"}
	Durable = Kinds[1:]
)

// A Store is empty at first, and is removed when its test ends.
type Store struct {
	Kind string

	// Location is a folder, "sqlite:FILE" or "postgres://…", for [Connect] and
	// the command line. It is empty for a store in memory.
	Location string
}

// New returns a store of one kind. PostgreSQL's is a schema of its own, and
// needs the server of scripts/with-services.
func New(t testing.TB, kind string) Store {
	t.Helper()
	s := Store{Kind: kind}
	switch kind {
	case "inmem":
	case "jsonl":
		s.Location = filepath.Join(t.TempDir(), "sessions")
	case "sqlite":
		s.Location = "sqlite:" + filepath.Join(t.TempDir(), "sessions.db")
	case "postgres":
		s.Location = newSchema(t)
	default:
		t.Fatalf("no kind of store is called %q", kind)
	}
	return s
}

// Each runs test on a store of each kind.
func Each(t *testing.T, test func(*testing.T, Store)) { each(t, Kinds, test) }

// EachDurable runs test on a store of each kind that outlives a process.
func EachDurable(t *testing.T, test func(*testing.T, Store)) { each(t, Durable, test) }

func each(t *testing.T, kinds []string, test func(*testing.T, Store)) {
	for _, kind := range kinds {
		t.Run(kind, func(t *testing.T) { test(t, New(t, kind)) })
	}
}

// Open returns a new back end on the store, and closes it when the test ends.
// In memory, each is a new store. Only PostgreSQL takes the options.
func (s Store) Open(t testing.TB, options ...postgres.Option) store.Backend {
	t.Helper()
	b, err := Connect(t.Context(), s.Location, options...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := b.Close(); err != nil {
			t.Error(err)
		}
	})
	return b
}

// Connect opens a store by its location, as a second process would.
func Connect(ctx context.Context, location string, options ...postgres.Option) (store.Backend, error) {
	switch scheme, file, _ := strings.Cut(location, ":"); scheme {
	case "":
		return inmem.New(), nil
	case "sqlite":
		return sqlite.Open(ctx, file)
	case "postgres", "postgresql":
		return postgres.Open(ctx, location, options...)
	}
	return jsonl.Open(location)
}

func newSchema(t testing.TB) string {
	t.Helper()
	server := testenv.Need(t, "PAWL_TEST_POSTGRES")
	location, err := url.Parse(server)
	if err != nil {
		t.Fatal("PAWL_TEST_POSTGRES is not a URL")
	}
	schema := "test_" + strings.ToLower(rand.Text())
	administer(t, "CREATE SCHEMA "+schema)
	t.Cleanup(func() { administer(t, "DROP SCHEMA "+schema+" CASCADE") })
	query := location.Query()
	query.Set("search_path", schema)
	location.RawQuery = query.Encode()
	return location.String()
}
