package postgres

import (
	"crypto/sha256"
	"fmt"
	"testing"
)

func TestReleasedMigrationsNeverChange(t *testing.T) {
	pinned := [len(migrations)]string{"1079556881a7d872", "66b65f3c808ae4e8"}
	for i, migration := range migrations {
		if sum := fmt.Sprintf("%.8x", sha256.Sum256([]byte(migration))); sum != pinned[i] {
			t.Errorf("migration %d has the checksum %s, want %s; add a migration instead", i, sum, pinned[i])
		}
	}
}
