package sqlite

import (
	"path/filepath"
	"testing"

	"github.com/pawl/pawl/store"
)

func TestEveryConnectionOfOursSyncsFully(t *testing.T) {
	b, err := Open(t.Context(), filepath.Join(t.TempDir(), "pawl.db"))
	if err != nil {
		t.Fatal(err)
	}
	defer b.Close()
	if _, err := b.Acquire(t.Context(), store.AcquireRequest{Ref: store.Ref{Name: "s"}}); err != nil {
		t.Fatal(err)
	}
	for range connections {
		conn, err := b.(*backend).db.pool.Conn(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		defer conn.Close()
		var level, full int
		if err := conn.QueryRowContext(t.Context(), `SELECT * FROM pragma_synchronous, pragma_fullfsync`).Scan(&level, &full); err != nil || level != 2 || full != 1 {
			t.Errorf("synchronous %d, fullfsync %d: %v", level, full, err)
		}
	}
}
