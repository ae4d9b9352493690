package sqlite

import (
	"context"
	"math"

	"github.com/pawl/pawl/store"
	"github.com/pawl/pawl/store/internal/contract"
)

// selectChanged includes the journal that was at the front at position $2, since
// that one keeps its number when it gains a commit. A position from the future
// was taken before the file was restored.
const selectChanged = `WITH now AS MATERIALIZED (
		SELECT id, ` + latestChange + ` AS latest FROM pawl_store)
	SELECT now.id || '.' || latest, name FROM now LEFT JOIN pawl_journals INDEXED BY pawl_changed
	ON namespace = $1 AND changed >= iif($2 <= latest, $2, 0)`

// Changed implements [store.Tracker].
func (b *backend) Changed(ctx context.Context, req store.ChangedRequest) (store.Changed, error) {
	return b.Track(ctx, req.Namespace, selectChanged, contract.Since(req.After, b.Reader.Info(ctx).ID, math.MaxInt64))
}
