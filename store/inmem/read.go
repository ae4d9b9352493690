package inmem

import (
	"context"
	"slices"
	"strings"

	"github.com/pawl/pawl/store"
	"github.com/pawl/pawl/store/internal/contract"
	"github.com/pawl/pawl/store/internal/ordered"
)

// encoded is the part of a journal that has been read.
type encoded struct {
	commits []store.Commit
	records ordered.Set[store.Record]
	change  change
}

func compareKeys(a, b store.Record) int { return strings.Compare(a.Key, b.Key) }

func (e *encoded) after(seq int64) []store.Commit {
	if len(e.commits) == 0 || seq < e.commits[0].Seq {
		return e.commits
	}
	return e.commits[min(seq-e.commits[0].Seq+1, int64(len(e.commits))):]
}

// listings holds the listed records in two orders, so that a page of one
// namespace does not step over the others.
type listings struct {
	byKey, byNamespace ordered.Set[store.Listing]
}

func newListings() (l listings) {
	l.byKey.Compare = contract.CompareListings
	l.byNamespace.Compare = func(a, b store.Listing) int {
		if c := strings.Compare(a.Ref.Namespace, b.Ref.Namespace); c != 0 {
			return c
		}
		return contract.CompareListings(a, b)
	}
	return l
}

func (l *listings) put(item store.Listing) {
	l.byKey.Put(item)
	l.byNamespace.Put(item)
}

func (l *listings) delete(item store.Listing) {
	if item.Record.Listed {
		l.byKey.Delete(item)
		l.byNamespace.Delete(item)
	}
}

// take removes and returns j's pending commits. The caller holds mu.
func (b *backend) take(j *journal) []pending {
	if j.dirtyAt != 0 {
		last := b.dirty[len(b.dirty)-1]
		b.dirty[j.dirtyAt-1], last.dirtyAt = last, j.dirtyAt
		b.dirty = slices.Delete(b.dirty, len(b.dirty)-1, len(b.dirty))
		j.dirtyAt = 0
	}
	commits := j.pending
	j.pending = nil
	return commits
}

// encode encodes and indexes j's pending commits. The caller holds reading.
func (b *backend) encode(j *journal) *encoded {
	b.mu.Lock()
	commits := b.take(j)
	b.mu.Unlock()
	if j.encoded == nil {
		j.encoded = &encoded{records: ordered.Set[store.Record]{Compare: compareKeys}}
	}
	e := j.encoded
	if len(commits) > 0 {
		e.change = b.changes.replace(e.change, j.ref)
	}
	for i, p := range commits {
		commits[i].content = nil
		body, records := p.content.Encode()
		records = contract.Stamp(records, p.seq)
		e.commits = append(e.commits, store.Commit{Seq: p.seq, ID: p.id, Body: body, Records: records})
		for _, r := range records {
			old, _ := e.records.Get(r)
			b.listings.delete(store.Listing{Ref: j.ref, Record: old})
			if r.Value == nil {
				e.records.Delete(r)
				continue
			}
			e.records.Put(r)
			if r.Listed {
				b.listings.put(store.Listing{Ref: j.ref, Record: r})
			}
		}
	}
	return e
}

// encodeAll encodes the pending commits of every journal. The caller holds reading.
func (b *backend) encodeAll() error {
	b.mu.Lock()
	dirty, closed := slices.Clone(b.dirty), b.journals == nil
	b.mu.Unlock()
	if closed {
		return store.ErrClosed
	}
	for _, j := range dirty {
		b.encode(j)
	}
	return nil
}

// read calls use with the journal fully encoded, if it has any commit.
func (b *backend) read(ref store.Ref, use func(*encoded)) error {
	b.mu.Lock()
	j, closed := b.journals[ref], b.journals == nil
	empty := j == nil || j.seq == 0
	b.mu.Unlock()
	if closed {
		return store.ErrClosed
	}
	if !empty {
		b.reading.Lock()
		defer b.reading.Unlock()
		use(b.encode(j))
	}
	return nil
}

func (b *backend) Commits(_ context.Context, req store.CommitsRequest) (page []store.Commit, err error) {
	if err := contract.CheckLimit(req.Limit); err != nil {
		return nil, err
	}
	err = b.read(req.Ref, func(e *encoded) {
		rest := e.after(req.After)
		page = slices.Clone(rest[:min(len(rest), req.Limit)])
	})
	return page, err
}

func (b *backend) Get(_ context.Context, req store.GetRequest) ([]store.Record, error) {
	records := make([]store.Record, len(req.Keys))
	for i, key := range req.Keys {
		records[i].Key = key
	}
	err := b.read(req.Ref, func(e *encoded) {
		for i := range records {
			if r, ok := e.records.Get(records[i]); ok {
				records[i] = r
			}
		}
	})
	if err != nil {
		return nil, err
	}
	return records, nil
}

func (b *backend) Scan(_ context.Context, req store.ScanRequest) (page []store.Record, err error) {
	if err := contract.CheckLimit(req.Limit); err != nil {
		return nil, err
	}
	err = b.read(req.Ref, func(e *encoded) {
		for r := range e.records.From(store.Record{Key: contract.ScanStart(req)}) {
			if len(page) == req.Limit || !strings.HasPrefix(r.Key, req.Prefix) {
				break
			}
			page = append(page, r)
		}
	})
	return page, err
}

func (b *backend) List(_ context.Context, req store.ListRequest) ([]store.Listing, error) {
	if err := contract.CheckLimit(req.Limit); err != nil {
		return nil, err
	}
	b.reading.Lock()
	defer b.reading.Unlock()
	if err := b.encodeAll(); err != nil {
		return nil, err
	}

	cursor := contract.Cursor(req)
	set, start := &b.listings.byKey, cursor
	if req.AfterKey < req.Prefix {
		start = store.Listing{Record: store.Record{Key: req.Prefix}}
	}
	if !req.AllNamespaces {
		set = &b.listings.byNamespace
		if start.Ref.Namespace != req.Namespace {
			start.Ref = store.Ref{Namespace: req.Namespace}
		}
	}
	var page []store.Listing
	for l := range set.From(start) {
		outside := !req.AllNamespaces && l.Ref.Namespace != req.Namespace
		if outside || len(page) == req.Limit || !strings.HasPrefix(l.Record.Key, req.Prefix) {
			break
		}
		if contract.CompareListings(l, cursor) > 0 {
			page = append(page, l)
		}
	}
	return page, nil
}
