package memory

import (
	"context"
	"errors"
	"time"

	"github.com/pawl/pawl/internal/journal"
	"github.com/pawl/pawl/store"
)

const defaultRetention = 90 * 24 * time.Hour

// Prune drops, from every set in a store, the versions that were replaced or
// deleted before a time, and returns how many. The zero time means 90 days ago.
// It is safe to stop at any point. A set that fails holds up no other.
func Prune(ctx context.Context, backend store.Backend, before time.Time) (int, error) {
	if before.IsZero() {
		before = time.Now().Add(-defaultRetention)
	}
	total := 0
	var errs []error
	for listing, err := range journal.List(ctx, backend, store.ListRequest{AllNamespaces: true, Prefix: keyHead}) {
		if err == nil {
			set := Set{journal.Journal{Backend: backend, Ref: listing.Ref}}
			var n int
			n, err = set.prune(ctx, before)
			total += n
		}
		if errs = append(errs, err); ctx.Err() != nil {
			break
		}
	}
	return total, errors.Join(errs...)
}

func (s *Set) prune(ctx context.Context, before time.Time) (int, error) {
	j := s.journal
	lease, err := j.Lock(ctx)
	if err != nil {
		return 0, err
	}
	defer j.Release(ctx, lease)
	h, err := s.head(ctx)
	if err != nil {
		return 0, err
	}
	var dead []store.Record
	floor, latest := h.Floor, map[string]version{}
	for rev, err := range journal.Scan[revision](ctx, j, keyRevision) {
		if err != nil {
			return 0, err
		}
		if !rev.At.Time().Before(before) {
			break
		}
		for _, v := range rev.Versions {
			if was := latest[v.Path]; was.exists() && rev.Number > floor {
				dead, h.Floor = append(dead, store.Record{Key: was.textKey()}), rev.Number
			}
			latest[v.Path] = v
		}
	}
	if len(dead) > 0 {
		if err := j.Append(ctx, &lease, append(dead, record(keyHead, &h))...); err != nil {
			return 0, err
		}
	}
	// Commits hold the text too. An earlier call may have stopped short of this.
	oldest, err := j.Floor(ctx)
	if err == nil && h.Floor != 0 && oldest.Seq < lease.Seq {
		err = j.Backend.Trim(ctx, store.TrimRequest{Lease: lease, Floor: lease.Seq})
	}
	return len(dead), err
}
