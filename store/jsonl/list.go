package jsonl

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/pawl/pawl/store"
	"github.com/pawl/pawl/store/internal/contract"
)

const (
	// maxSummary is the most listed records that are remembered for a journal.
	maxSummary = 32

	// settled is the age after which any change to a file changes its time too.
	settled = 3 * time.Second
)

// A summary lets List pass an idle journal with one stat.
type summary struct {
	size     int64
	modified time.Time
	listed   []store.Record
}

func (b *backend) List(ctx context.Context, req store.ListRequest) ([]store.Listing, error) {
	if err := contract.CheckLimit(req.Limit); err != nil {
		return nil, err
	}
	if b.closed.Load() {
		return nil, store.ErrClosed
	}
	refs, err := b.journals(b.namespaceDir(req.Namespace), req.AllNamespaces)
	if err != nil {
		return nil, describe("list", b.dir, err)
	}
	var page []store.Listing
	var damage error
	cut := func() {
		slices.SortFunc(page, contract.CompareListings)
		page = page[:min(len(page), req.Limit)]
	}
	for _, ref := range refs {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		start := req.AfterKey
		if contract.CompareRefs(ref, req.AfterRef) <= 0 {
			start += "\x00"
		}
		records, err := b.listed(ref, req.Prefix, max(start, req.Prefix), req.Limit)
		if _, ok := errors.AsType[*store.DamageError](err); ok {
			damage = cmp.Or(damage, err)
		} else if err != nil {
			return nil, err
		}
		for _, r := range records {
			page = append(page, store.Listing{Ref: ref, Record: r})
		}
		if len(page)/2 > req.Limit {
			cut()
		}
	}
	cut()
	return page, damage
}

// listed returns at least the first limit listed records of one journal.
func (b *backend) listed(ref store.Ref, prefix, start string, limit int) ([]store.Record, error) {
	info, err := os.Stat(b.journalPath(ref))
	if err != nil || time.Since(info.ModTime()) < settled {
		return b.scan(ref, listedKeys, prefix, start, limit)
	}
	s, ok := b.summaries.get(ref)
	if !ok || s.size != info.Size() || !s.modified.Equal(info.ModTime()) {
		s = summary{size: info.Size(), modified: info.ModTime()}
		if s.listed, err = b.scan(ref, listedKeys, "", "", maxSummary+1); err != nil {
			return nil, err
		}
		weight := 0
		for _, r := range s.listed {
			weight += len(r.Key) + len(r.Value) + entryWeight
		}
		b.summaries.put(ref, s, weight)
	}
	if len(s.listed) > maxSummary {
		return b.scan(ref, listedKeys, prefix, start, limit)
	}
	return slices.DeleteFunc(slices.Clone(s.listed), func(r store.Record) bool {
		return r.Key < start || !strings.HasPrefix(r.Key, prefix)
	}), nil
}

// journals returns the journals in one namespace's folder, or in all. It passes
// over files whose names are not those of journals.
func (b *backend) journals(dir string, all bool) (refs []store.Ref, err error) {
	if all {
		dir = b.dir
	}
	entries, err := readDir(dir)
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		var more []store.Ref
		switch {
		case entry.IsDir() && all && strings.HasPrefix(entry.Name(), namespacePrefix):
			more, err = b.journals(path, false)
		case !entry.IsDir() && strings.HasSuffix(entry.Name(), journalSuffix):
			more, err = b.refAt(path)
		}
		if err != nil {
			return nil, err
		}
		refs = append(refs, more...)
	}
	return refs, nil
}

// refAt returns the journal that path holds, or none.
func (b *backend) refAt(path string) ([]store.Ref, error) {
	namespace := escape("")
	if dir := filepath.Dir(path); dir != b.dir {
		namespace = strings.TrimPrefix(filepath.Base(dir), namespacePrefix)
	}
	spelled := namespace + "/" + strings.TrimSuffix(filepath.Base(path), journalSuffix)
	if strings.Contains(spelled, shortened) {
		src, err := openSource(store.Ref{Name: filepath.Base(path)}, path)
		if errors.Is(err, fs.ErrNotExist) {
			return nil, nil
		} else if err != nil {
			return nil, err
		}
		defer src.close()
		for l, err := range src.lines(position{}) {
			if err != nil {
				return nil, err
			}
			spelled = l.Ref
			break
		}
	}
	if ref, ok := parseRef(spelled); ok && b.journalPath(ref) == path {
		return []store.Ref{ref}, nil
	}
	return nil, nil
}
