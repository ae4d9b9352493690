package journal

import (
	"context"

	"github.com/pawl/pawl/store"
)

// Leased reports, for each of refs in order, whether the session has a live
// owner. If the back end cannot tell, or fails, known is false and so is each answer.
func Leased(ctx context.Context, backend store.Backend, refs []store.Ref) (leased []bool, known bool, err error) {
	if leases, ok := backend.(store.LeaseReader); ok {
		if leased, err = leases.Leased(ctx, refs); err == nil {
			return leased, true, nil
		}
	}
	return make([]bool, len(refs)), false, err
}
