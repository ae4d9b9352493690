package journal

import (
	"context"

	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store"
)

// CountHeld returns how many sessions, of all namespaces, have one of the oldest
// held calls up to a limit, and when the very oldest was held. It passes over
// sessions that are damaged.
func CountHeld(ctx context.Context, backend store.Backend, limit int) (sessions int, oldest snapshot.Time, err error) {
	seen := map[store.Ref]bool{}
	for listing, err := range List(ctx, backend, store.ListRequest{AllNamespaces: true, Prefix: KeyHeld}) {
		if err == nil && len(seen) == 0 {
			var call snapshot.Call
			err = Journal{backend, listing.Ref}.Decoder().Record(ctx, listing.Record, &call)
			oldest = call.Hold.AskedAt
		}
		if Damaged(err) {
			continue
		} else if err != nil {
			return 0, 0, err
		}
		seen[listing.Ref] = true
		if limit--; limit == 0 {
			break
		}
	}
	return len(seen), oldest, nil
}
