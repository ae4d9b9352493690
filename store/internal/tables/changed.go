package tables

import (
	"context"
	"slices"

	"github.com/pawl/pawl/store"
)

// Track answers [store.Tracker] with a query whose $1 is the namespace. Each of
// its rows has the present position and a journal's name, which is null in a row
// that only gives the position.
func (r *Reader) Track(ctx context.Context, namespace, query string, args ...any) (changed store.Changed, err error) {
	if current, err := r.Current(ctx); err != nil {
		return changed, err
	} else if !current {
		query, args = `SELECT '', name FROM pawl_journals WHERE namespace = $1`, nil // format 1 tracks nothing
	}
	names, err := collect(ctx, r, query, append([]any{[]byte(namespace)}, args...), func(scan Scan, _ int) (name *[]byte, err error) {
		err = scan(&changed.Position, &name)
		return name, err
	})
	if err != nil {
		return store.Changed{}, err
	}
	for _, name := range names {
		if name != nil {
			changed.Names = append(changed.Names, string(*name))
		}
	}
	slices.Sort(changed.Names)
	return changed, nil
}
