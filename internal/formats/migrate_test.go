package formats_test

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	_ "github.com/jackc/pgx/v5/stdlib"

	"github.com/pawl/pawl/internal/teststore"
	"github.com/pawl/pawl/store"
)

// migrate makes the smallest write that there is, which leaves no journal behind.
func migrate(ctx context.Context, backend store.Backend) error {
	lease, err := backend.Acquire(ctx, store.AcquireRequest{Ref: store.Ref{Name: fmt.Sprintf("%p", backend)}})
	if err != nil {
		return err
	}
	return backend.Release(ctx, store.ReleaseRequest{Lease: lease})
}

// database connects to the tables of a SQL store. The caller closes it.
func database(s teststore.Store) *sql.DB {
	driver := map[string]string{"sqlite": "sqlite", "postgres": "pgx"}[s.Kind]
	return must(sql.Open(driver, strings.TrimPrefix(s.Location, "sqlite:")))
}

// formatOf reads a store's format without a back end.
func formatOf(t *testing.T, s teststore.Store) int {
	var identity struct{ Format int }
	if s.Kind == "jsonl" {
		ok(json.Unmarshal(must(os.ReadFile(filepath.Join(s.Location, ".pawl", "store.json"))), &identity))
		return identity.Format
	}
	db := database(s)
	defer db.Close()
	ok(db.QueryRowContext(t.Context(), `SELECT format FROM pawl_store`).Scan(&identity.Format))
	return identity.Format
}

// raw describes every byte of a store that no back end has open.
func raw(t *testing.T, s teststore.Store) string {
	if s.Kind == "postgres" {
		return string(dump(t, s))
	}
	var text strings.Builder
	ok(filepath.WalkDir(filepath.Dir(strings.TrimPrefix(s.Location, "sqlite:")), func(path string, entry fs.DirEntry, err error) error {
		var data []byte
		if err == nil && !entry.IsDir() {
			data, err = os.ReadFile(path)
		}
		fmt.Fprintf(&text, "%s %x\n", path, sha256.Sum256(data))
		return err
	}))
	return text.String()
}

func TestManyMayMigrateAtOnce(t *testing.T) {
	eachStored(t, func(t *testing.T, dir string, s teststore.Store) {
		reader := s.Open(t)
		var backends []store.Backend
		for range 6 {
			backends = append(backends, s.Open(t))
		}
		var group sync.WaitGroup
		defer group.Wait()
		for _, backend := range backends {
			group.Go(func() {
				if err := migrate(t.Context(), backend); err != nil {
					t.Error(err)
				}
			})
		}
		expect(t, filepath.Join(dir, s.Kind+".want"), contents(t, reader))
		group.Wait()
		expect(t, filepath.Join(dir, s.Kind+".want"), contents(t, reader))
		resume(t, reader)
	})
}
