package journal

import (
	"context"
	"errors"

	"github.com/pawl/pawl/store"
)

// archive returns the journal that keeps a principal's charges from deleted sessions.
func archive(backend store.Backend, namespace, principal string) Journal {
	return Plain(backend, namespace, "usage", principal)
}

// Archive copies charges to where they outlive their sessions. It can be repeated.
func Archive(ctx context.Context, backend store.Backend, namespace string, charges []Charge) error {
	byPrincipal := map[string]map[string]Charge{}
	for _, c := range charges {
		if byPrincipal[c.Principal] == nil {
			byPrincipal[c.Principal] = map[string]Charge{}
		}
		c.Sub = false
		byPrincipal[c.Principal][c.entry().key] = c
	}
	for principal, byKey := range byPrincipal {
		err := archive(backend, namespace, principal).Update(ctx, func(store.Lease) (records []store.Record, _ error) {
			for key, c := range byKey {
				records = append(records, store.Record{Key: key, Value: mustEncode(&c, nil), Listed: true})
			}
			return records, nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// anonymise makes the charges in a principal's archive those of no principal, and leaves
// nothing that names the principal. It can be repeated.
func (j Journal) anonymise(ctx context.Context) error {
	lease, err := j.Lock(ctx)
	if err != nil {
		return err
	}
	charges, err := j.Charges(ctx)
	for i := range charges {
		charges[i].Principal = ""
	}
	if err == nil {
		err = Archive(ctx, j.Backend, j.Ref.Namespace, charges)
	}
	if err == nil {
		err = j.Backend.Delete(ctx, lease)
	}
	if err != nil {
		j.Release(ctx, lease)
	}
	return err
}

// Memory returns the journal of a principal's own set of memory files.
func Memory(backend store.Backend, namespace, principal string) Journal {
	return Plain(backend, namespace, "memory", principal)
}

// Forget removes all that is kept of a principal outside sessions. It can be repeated.
// If there is nothing, it takes no lease, which would create or migrate the store.
func Forget(ctx context.Context, backend store.Backend, namespace, principal string) error {
	remove := func(j Journal, how func(Journal, context.Context) error) error {
		if floor, err := j.Floor(ctx); floor.Seq == 0 && err == nil {
			return nil
		}
		return how(j, ctx)
	}
	return errors.Join(
		remove(Memory(backend, namespace, principal), Journal.Delete),
		remove(settings(backend, namespace, principal), Journal.Delete),
		remove(archive(backend, namespace, principal), Journal.anonymise),
	)
}
