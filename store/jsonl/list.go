package jsonl

import (
	"context"
	"encoding/binary"
	"errors"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/pawl/pawl/store"
	"github.com/pawl/pawl/store/internal/contract"
)

// List has the index choose the journals, and takes the records from those.
func (b *backend) List(ctx context.Context, req store.ListRequest) ([]store.Listing, error) {
	if err := contract.CheckLimit(req.Limit); err != nil {
		return nil, err
	}
	for wanted := req.Limit; ; wanted *= 2 {
		candidates, failures, err := b.candidates(ctx, req, wanted)
		if err != nil {
			return nil, err
		}
		var page []store.Listing
		read := map[store.Ref]bool{}
		for _, c := range candidates {
			if read[c.Ref] {
				continue
			}
			if err := ctx.Err(); err != nil {
				return nil, err
			}
			read[c.Ref] = true
			records, err := b.scan(c.Ref, listedKeys, req.Prefix, firstKey(req, c.Ref), req.Limit)
			if err != nil {
				failures = append(failures, err)
			}
			for _, r := range records {
				page = append(page, store.Listing{Ref: c.Ref, Record: r})
			}
		}
		if i := slices.IndexFunc(failures, func(err error) bool { return !isDamage(err) }); i >= 0 {
			return nil, failures[i]
		}
		slices.SortFunc(page, contract.CompareListings)
		page = page[:min(len(page), req.Limit)]
		// A candidate's record may have gone since, and then the page needs more of them.
		if len(candidates) < wanted || len(page) == req.Limit && contract.CompareListings(page[len(page)-1], candidates[wanted-1]) <= 0 {
			return page, errors.Join(failures...)
		}
	}
}

// firstKey returns the least key of one journal that req can return.
func firstKey(req store.ListRequest, ref store.Ref) string {
	if contract.CompareRefs(ref, req.AfterRef) <= 0 {
		return max(req.Prefix, req.AfterKey+"\x00")
	}
	return max(req.Prefix, req.AfterKey)
}

// candidates returns the index's first listings for req, without values, and why
// each journal that might have others cannot be read.
func (b *backend) candidates(ctx context.Context, req store.ListRequest, limit int) (found []store.Listing, failures []error, err error) {
	s, prefix, after := scope{all: true}, allKeys+req.Prefix, allKey(req.AfterKey, req.AfterRef)+"\x00"
	if !req.AllNamespaces {
		start := namespaceKeys + sortable(req.Namespace)
		s, prefix = scope{folder: folderOf(req.Namespace), one: true}, start+req.Prefix
		if after = start + req.AfterKey; req.AfterRef.Namespace == req.Namespace {
			after = namespaceKey(req.AfterKey, req.AfterRef) + "\x00"
		} else if req.AfterRef.Namespace > req.Namespace {
			after += "\x01"
		}
	}
	err = b.withIndex(ctx, s, func(u *update) error {
		found, failures = nil, nil
		for _, path := range slices.Sorted(maps.Keys(u.failures)) {
			if s.all || strings.HasPrefix(path, s.folder+"/") {
				failures = append(failures, u.failures[path])
			}
		}
		return u.tail.ascend(u.tree, prefix, max(prefix, after), limit, func(key string, _ []byte) { found = append(found, parseListing(key)) })
	})
	return found, failures, err
}

// Changed implements [store.Tracker]. A position is an offset in the log.
func (b *backend) Changed(ctx context.Context, req store.ChangedRequest) (changed store.Changed, err error) {
	err = b.withIndex(ctx, scope{folder: folderOf(req.Namespace), one: true, tracked: true}, func(u *update) error {
		changed = store.Changed{}
		prefix, now := changeKeys+sortable(req.Namespace), u.header.Base+u.Offset
		start, since := prefix, int64(0)
		if u.log != nil && u.Complete {
			changed.Position, since = contract.Position(u.Log, now), contract.Since(req.After, u.Log, now)
		}
		if since > 0 {
			start = changeKey(since+1, store.Ref{Namespace: req.Namespace})
		}
		return u.tail.ascend(u.tree, prefix, start, math.MaxInt, func(key string, _ []byte) {
			// A position from the future is an earlier log's, from before the clock was put back.
			if rest := key[len(prefix):]; since == 0 || int64(binary.BigEndian.Uint64([]byte(rest))) <= now {
				changed.Names = append(changed.Names, rest[8:])
			}
		})
	})
	if err != nil {
		return store.Changed{}, err
	}
	slices.Sort(changed.Names)
	return changed, nil
}
