// Package inmem keeps journals in memory, for as long as the process lives. It
// is the default store.
//
//	backend := inmem.New()
//	defer backend.Close()
//
// Appending encodes nothing: a journal is encoded when it is first read, so a
// session that nobody reads back costs little more than its own state.
package inmem

import (
	"context"
	"crypto/rand"
	"maps"
	"slices"
	"sync"

	"github.com/pawl/pawl/store"
	"github.com/pawl/pawl/store/internal/contract"
)

// New returns an empty store.
func New() store.Backend {
	return &backend{id: rand.Text(), journals: map[store.Ref]*journal{}, listings: newListings(), changes: newChanges()}
}

type backend struct {
	id string

	// reading guards what has been encoded, and is taken before mu. Keeping the
	// two apart means that no append waits for a reader to encode.
	reading  sync.Mutex
	listings listings
	changes  changes

	mu       sync.Mutex
	journals map[store.Ref]*journal // nil once closed
	mail     map[store.Ref][]store.Mail
	dirty    []*journal // those appended to since the last List
	epoch    int64
}

type journal struct {
	ref      store.Ref
	epoch    int64 // of the live lease, or 0
	seq      int64
	commitID string
	pending  []pending
	dirtyAt  int // one more than its index in backend.dirty, or 0

	encoded *encoded // guarded by backend.reading
}

// pending is a commit that nobody has read yet.
type pending struct {
	seq     int64
	id      string
	content store.Content
}

func (b *backend) Info() store.Info { return store.Info{ID: b.id} }

func (b *backend) Acquire(_ context.Context, req store.AcquireRequest) (store.Lease, error) {
	if err := contract.CheckRef(req.Ref); err != nil {
		return store.Lease{}, err
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	j := b.journals[req.Ref]
	switch {
	case b.journals == nil:
		return store.Lease{}, store.ErrClosed
	case j == nil:
		j = &journal{ref: req.Ref}
		b.journals[req.Ref] = j
	case j.epoch != 0 && !req.Steal:
		return store.Lease{}, store.ErrLeased
	}
	b.epoch++
	j.epoch = b.epoch
	return store.Lease{Ref: req.Ref, Epoch: j.epoch, Seq: j.seq, CommitID: j.commitID}, nil
}

// Tip lets a driver see that it is up to date without having anything encoded.
func (b *backend) Tip(ref store.Ref) (store.Lease, bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if j := b.journals[ref]; j != nil {
		return store.Lease{Seq: j.seq, CommitID: j.commitID}, true
	}
	return store.Lease{}, false
}

// held returns the journal of a live lease. The caller holds mu.
func (b *backend) held(lease store.Lease) (*journal, error) {
	if b.journals == nil {
		return nil, store.ErrClosed
	}
	j := b.journals[lease.Ref]
	if j == nil || j.epoch == 0 || j.epoch != lease.Epoch {
		return nil, store.ErrFenced
	}
	return j, nil
}

func (b *backend) Release(_ context.Context, req store.ReleaseRequest) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	j, _ := b.held(req.Lease)
	if j == nil {
		return nil
	}
	if !req.Force && len(b.mail[j.ref]) > 0 {
		return store.ErrMail
	}
	j.epoch = 0
	if j.seq == 0 {
		delete(b.journals, j.ref)
	}
	return nil
}

func (b *backend) Append(_ context.Context, req store.AppendRequest) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	j, err := b.held(req.Lease)
	if err != nil {
		return err
	}
	if fresh, err := contract.Follows(req, j.seq, j.commitID); !fresh {
		return err
	}
	j.seq, j.commitID = req.Seq, req.ID
	j.pending = append(j.pending, pending{req.Seq, req.ID, req.Content})
	if j.dirtyAt == 0 {
		b.dirty = append(b.dirty, j)
		j.dirtyAt = len(b.dirty)
	}
	if len(req.Consumes) > 0 {
		b.consume(j.ref, req.Consumes)
	}
	return nil
}

func (b *backend) consume(ref store.Ref, ids []string) {
	left := slices.DeleteFunc(b.mail[ref], func(m store.Mail) bool { return slices.Contains(ids, m.ID) })
	if len(left) == 0 {
		delete(b.mail, ref)
		return
	}
	b.mail[ref] = left
}

func (b *backend) Post(_ context.Context, ref store.Ref, mail store.Mail) error {
	if err := contract.CheckMail(ref, mail); err != nil {
		return err
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.journals == nil {
		return store.ErrClosed
	}
	if b.mail == nil {
		b.mail = map[store.Ref][]store.Mail{}
	}
	if !slices.ContainsFunc(b.mail[ref], func(m store.Mail) bool { return m.ID == mail.ID }) {
		b.mail[ref] = append(b.mail[ref], mail)
	}
	return nil
}

func (b *backend) Inbox(_ context.Context, ref store.Ref) ([]store.Mail, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.journals == nil {
		return nil, store.ErrClosed
	}
	return slices.Clone(b.mail[ref]), nil
}

func (b *backend) Inboxes(context.Context) ([]store.Ref, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.journals == nil {
		return nil, store.ErrClosed
	}
	if len(b.mail) == 0 {
		return nil, nil
	}
	return slices.SortedFunc(maps.Keys(b.mail), contract.CompareRefs), nil
}

func (b *backend) Trim(_ context.Context, req store.TrimRequest) error {
	b.reading.Lock()
	defer b.reading.Unlock()
	b.mu.Lock()
	j, err := b.held(req.Lease)
	if err == nil {
		err = contract.CheckFloor(req.Floor, j.seq)
	}
	b.mu.Unlock()
	if err != nil {
		return err
	}
	e := b.encode(j)
	e.commits = slices.Clone(e.after(max(req.Floor, 1) - 1))
	return nil
}

func (b *backend) Delete(_ context.Context, lease store.Lease) error {
	b.reading.Lock()
	defer b.reading.Unlock()
	b.mu.Lock()
	defer b.mu.Unlock()
	j, err := b.held(lease)
	if err != nil {
		return err
	}
	b.take(j)
	delete(b.journals, j.ref)
	delete(b.mail, j.ref)
	if j.encoded != nil {
		for r := range j.encoded.records.From(store.Record{}) {
			b.listings.delete(store.Listing{Ref: j.ref, Record: r})
		}
		b.changes.latest.Delete(j.encoded.change)
		j.encoded = nil
	}
	return nil
}

func (b *backend) Close() error {
	b.reading.Lock()
	defer b.reading.Unlock()
	b.mu.Lock()
	defer b.mu.Unlock()
	for len(b.dirty) > 0 {
		b.take(b.dirty[0])
	}
	b.journals, b.mail, b.listings, b.changes = nil, nil, newListings(), newChanges()
	return nil
}
