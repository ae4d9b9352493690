package sqlite

import (
	"crypto/sha256"
	"fmt"
	"testing"
)

func TestReleasedMigrationsNeverChange(t *testing.T) {
	pinned := [len(migrations)]string{"f93f358eeab915bf", "c643bf5d94629e9b"}
	for i, migration := range migrations {
		if sum := fmt.Sprintf("%.8x", sha256.Sum256([]byte(migration))); sum != pinned[i] {
			t.Errorf("migration %d has the checksum %s, want %s; add a migration instead", i, sum, pinned[i])
		}
	}
}
