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

// anonymise makes a principal's archived charges those of no principal, and leaves
// nothing that names the principal. It can be repeated.
func anonymise(ctx context.Context, backend store.Backend, namespace, principal string) error {
	j := archive(backend, namespace, principal)
	lease, err := j.Lock(ctx)
	if err != nil {
		return err
	}
	charges, err := j.Charges(ctx)
	for i := range charges {
		charges[i].Principal = ""
	}
	if err == nil {
		err = Archive(ctx, backend, namespace, charges)
	}
	if err == nil {
		err = backend.Delete(ctx, lease)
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
func Forget(ctx context.Context, backend store.Backend, namespace, principal string) error {
	return errors.Join(
		Memory(backend, namespace, principal).Delete(ctx),
		settings(backend, namespace, principal).Delete(ctx),
		anonymise(ctx, backend, namespace, principal),
	)
}
