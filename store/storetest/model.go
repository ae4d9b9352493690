package storetest

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/pawl/pawl/store"
	"github.com/pawl/pawl/store/internal/contract"
)

// A model is what a store ought to hold, kept in the plainest way.
type model struct {
	random  *rand.Rand
	refs    []store.Ref
	commits map[store.Ref][]store.Commit
	records map[store.Ref]map[string]store.Record
}

// checkModel compares every kind of read with a model, over random writes. The
// seed is fixed, so a failure repeats.
func checkModel(s *suite) {
	m := &model{
		random:  rand.New(rand.NewPCG(1, 2)),
		refs:    []store.Ref{alpha, {Name: "Z"}, beta, {Namespace: "tenant", Name: "alpha"}, {Namespace: "u", Name: "a"}},
		commits: map[store.Ref][]store.Commit{},
		records: map[store.Ref]map[string]store.Record{},
	}
	readers := []*suite{s, s.peer()}
	leases := map[store.Ref]store.Lease{}
	for _, ref := range m.refs {
		leases[ref], m.records[ref] = s.acquire(ref), map[string]store.Record{}
	}
	for step := range 200 {
		ref := m.ref()
		s.append(leases[ref], m.next(ref))
		switch m.random.IntN(25) {
		case 0:
			m.commits[ref] = m.commits[ref][m.random.IntN(len(m.commits[ref])):]
			s.ok(s.b.Trim(s.Context(), store.TrimRequest{Lease: leases[ref], Floor: m.commits[ref][0].Seq}))
		case 1, 2:
			s.release(leases[ref])
			leases[ref] = s.acquire(ref)
		}
		m.compare(readers[step%2])
	}
	for _, ref := range m.refs {
		s.equal("Commits", readers[1].commits(ref, 0, math.MaxInt), m.commits[ref])
		s.equal("Commits after the greatest Seq", s.commits(ref, math.MaxInt64, 1), []store.Commit(nil))
	}
}

func (m *model) ref() store.Ref { return m.refs[m.random.IntN(len(m.refs))] }

// key returns a key of at most n bytes, from so few that they often collide.
func (m *model) key(n int) (key string) {
	for range m.random.IntN(n + 1) {
		key += string(" Ba~"[m.random.IntN(4)])
	}
	return key
}

func (m *model) next(ref store.Ref) store.Commit {
	seq := int64(1)
	if all := m.commits[ref]; len(all) > 0 {
		seq = all[len(all)-1].Seq + 1
	}
	c := commit(seq)
	for range m.random.IntN(7) {
		r := store.Record{Key: m.key(3), Seq: seq}
		if r.Key == "" || slices.ContainsFunc(c.Records, func(o store.Record) bool { return o.Key == r.Key }) {
			continue
		}
		delete(m.records[ref], r.Key)
		if m.random.IntN(4) > 0 {
			r.Value, r.Listed = fmt.Appendf(nil, "%d", m.random.Int()), m.random.IntN(2) == 0
			m.records[ref][r.Key] = r
		}
		c.Records = append(c.Records, r)
	}
	m.commits[ref] = append(m.commits[ref], c)
	return c
}

func (m *model) compare(s *suite) {
	ref, limit := m.ref(), 1+m.random.IntN(12)
	all := m.commits[ref]
	if from := max(len(all)-limit, 0); len(all) > 0 {
		s.equal("Commits", s.commits(ref, all[from].Seq-1, 5), all[from:])
	}

	keys := []string{m.key(1), m.key(2), m.key(3)}
	var records []store.Record
	for _, key := range keys {
		r := m.records[ref][key]
		r.Key = key
		records = append(records, r)
	}
	s.equal("Get", s.get(ref, keys...), records)

	scan := store.ScanRequest{Ref: ref, Prefix: m.key(1), After: m.key(2), Limit: limit}
	records = nil
	for _, key := range slices.Sorted(maps.Keys(m.records[ref])) {
		if strings.HasPrefix(key, scan.Prefix) && key > scan.After && len(records) < limit {
			records = append(records, m.records[ref][key])
		}
	}
	s.equal(fmt.Sprintf("Scan %+v", scan), s.scan(scan), records)

	list := store.ListRequest{
		Namespace: ref.Namespace, AllNamespaces: m.random.IntN(2) == 0,
		Prefix: m.key(1), AfterKey: m.key(2), AfterRef: m.ref(), Limit: limit,
	}
	var listings []store.Listing
	for ref, records := range m.records {
		for _, r := range records {
			l := store.Listing{Ref: ref, Record: r}
			if r.Listed && (list.AllNamespaces || ref.Namespace == list.Namespace) &&
				strings.HasPrefix(r.Key, list.Prefix) && contract.CompareListings(l, contract.Cursor(list)) > 0 {
				listings = append(listings, l)
			}
		}
	}
	slices.SortFunc(listings, contract.CompareListings)
	s.equal(fmt.Sprintf("List %+v", list), s.list(list), listings[:min(len(listings), limit)])
}
