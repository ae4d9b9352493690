// Package storetest checks that a [store.Backend] keeps every rule of its
// contract. Pawl's own back ends pass it, and so should any other.
//
//	func TestConformance(t *testing.T) {
//		storetest.Run(t, func(t *testing.T) func() (store.Backend, error) {
//			dir := t.TempDir()
//			return func() (store.Backend, error) { return acme.Open(dir) }
//		})
//	}
package storetest

import (
	"errors"
	"fmt"
	"reflect"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/pawl/pawl/store"
)

// Run checks a back end, one subtest a rule.
//
// Each subtest calls create for a new, empty store, and then open for a back
// end on it, which Run closes. If the store is durable, open may be called
// again, while other back ends are open or after they have closed. A back end
// that is a [store.Bus] or a [store.Tracker] is checked as one too.
func Run(t *testing.T, create func(t *testing.T) (open func() (store.Backend, error))) {
	for _, rule := range []struct {
		name  string
		check func(*suite)
	}{
		{"Empty", checkEmpty},
		{"Lease", checkLease},
		{"Leased", checkLeased},
		{"Steal", checkSteal},
		{"OneWinner", checkOneWinner},
		{"Sequence", checkSequence},
		{"Bytes", checkBytes},
		{"Names", checkNames},
		{"Limits", checkLimits},
		{"Model", checkModel},
		{"WholeCommits", checkWholeCommits},
		{"ManyWriters", checkManyWriters},
		{"Mail", checkMail},
		{"MailRace", checkMailRace},
		{"Trim", checkTrim},
		{"Delete", checkDelete},
		{"Close", checkClose},
		{"Reopen", checkReopen},
		{"Identity", func(s *suite) { checkIdentity(s, start(s.T, create(s.T))) }},
		{"Bus", checkBus},
		{"Changed", checkChanged},
		{"ChangedRace", checkChangedRace},
	} {
		t.Run(rule.name, func(t *testing.T) { rule.check(start(t, create(t))) })
	}
}

// A suite is one back end under test. Its methods end the test on an error.
type suite struct {
	*testing.T
	b    store.Backend
	open func() (store.Backend, error)
}

var (
	alpha = store.Ref{Name: "alpha"}
	beta  = store.Ref{Namespace: "tenant", Name: "beta"}
)

func start(t *testing.T, open func() (store.Backend, error)) *suite {
	t.Helper()
	s := &suite{T: t, open: open}
	var err error
	s.b, err = open()
	s.ok(err)
	t.Cleanup(func() { s.ok(s.b.Close()) })
	return s
}

// peer returns the store as another process would see it, if one could.
func (s *suite) peer() *suite {
	if !s.b.Info().Durable {
		return s
	}
	return start(s.T, s.open)
}

func (s *suite) ok(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *suite) is(what string, err, want error) {
	s.Helper()
	if !errors.Is(err, want) {
		s.Fatalf("%s: got error %v, want %v", what, err, want)
	}
}

func (s *suite) equal(what string, got, want any) {
	s.Helper()
	if reflect.DeepEqual(got, want) {
		return
	}
	// An empty list may be nil, but a nil value is not an empty one.
	text := cmp.Transformer("text", func(b []byte) any {
		if b == nil {
			return nil
		}
		return string(b)
	})
	lists := cmp.FilterValues(func(a, _ any) bool { _, raw := a.([]byte); return !raw }, cmpopts.EquateEmpty())
	if diff := cmp.Diff(want, got, text, lists); diff != "" {
		s.Fatalf("%s (-want +got):\n%s", what, diff)
	}
}

func (s *suite) acquire(ref store.Ref) store.Lease {
	s.Helper()
	lease, err := s.b.Acquire(s.Context(), store.AcquireRequest{Ref: ref})
	s.ok(err)
	return lease
}

func (s *suite) release(lease store.Lease) {
	s.Helper()
	s.ok(s.b.Release(s.Context(), store.ReleaseRequest{Lease: lease}))
}

// commit returns a commit as reads return it.
func commit(seq int64, records ...store.Record) store.Commit {
	c := store.Commit{Seq: seq, ID: fmt.Sprint("c", seq), Body: fmt.Appendf(nil, `{"n":%d}`, seq)}
	for _, r := range records {
		r.Seq = seq
		c.Records = append(c.Records, r)
	}
	return c
}

func record(key, value string) store.Record { return store.Record{Key: key, Value: []byte(value)} }

func listed(key, value string) store.Record {
	return store.Record{Key: key, Value: []byte(value), Listed: true}
}

func (s *suite) try(lease store.Lease, c store.Commit, consumes ...string) error {
	content := store.Commit{Body: c.Body}
	for _, r := range c.Records {
		r.Seq = -1 // to be ignored
		content.Records = append(content.Records, r)
	}
	return s.b.Append(s.Context(), store.AppendRequest{Lease: lease, Seq: c.Seq, ID: c.ID, Consumes: consumes, Content: content})
}

func (s *suite) append(lease store.Lease, c store.Commit, consumes ...string) store.Commit {
	s.Helper()
	s.ok(s.try(lease, c, consumes...))
	return c
}

func (s *suite) commits(ref store.Ref, after int64, limit int) (all []store.Commit) {
	s.Helper()
	for {
		page, err := s.b.Commits(s.Context(), store.CommitsRequest{Ref: ref, After: after, Limit: limit})
		s.ok(err)
		if len(page) == 0 {
			return all
		}
		if len(page) > limit || page[0].Seq <= after {
			s.Fatalf("asked for %d commits after %d, got %d from %d on", limit, after, len(page), page[0].Seq)
		}
		all, after = append(all, page...), page[len(page)-1].Seq
	}
}

func (s *suite) get(ref store.Ref, keys ...string) []store.Record {
	s.Helper()
	records, err := s.b.Get(s.Context(), store.GetRequest{Ref: ref, Keys: keys})
	s.ok(err)
	return records
}

func (s *suite) scan(req store.ScanRequest) []store.Record {
	s.Helper()
	page, err := s.b.Scan(s.Context(), req)
	s.ok(err)
	return page
}

func (s *suite) list(req store.ListRequest) []store.Listing {
	s.Helper()
	page, err := s.b.List(s.Context(), req)
	s.ok(err)
	return page
}

func mail(id string) store.Mail { return store.Mail{ID: id, Body: fmt.Appendf(nil, `{"id":%q}`, id)} }

func (s *suite) post(ref store.Ref, ids ...string) {
	s.Helper()
	for _, id := range ids {
		s.ok(s.b.Post(s.Context(), ref, mail(id)))
	}
}

func (s *suite) wantInbox(ref store.Ref, ids ...string) {
	s.Helper()
	var want []store.Mail
	for _, id := range ids {
		want = append(want, mail(id))
	}
	got, err := s.b.Inbox(s.Context(), ref)
	s.ok(err)
	s.equal("Inbox", got, want)
}

func (s *suite) wantInboxes(want ...store.Ref) {
	s.Helper()
	got, err := s.b.Inboxes(s.Context())
	s.ok(err)
	s.equal("Inboxes", sortedRefs(got), sortedRefs(want))
}

// wantNothing checks that no read finds a trace of a journal.
func (s *suite) wantNothing(ref store.Ref) {
	s.Helper()
	s.equal("Commits", s.commits(ref, 0, 10), []store.Commit(nil))
	s.equal("Get", s.get(ref, "k"), []store.Record{{Key: "k"}})
	s.equal("Scan", s.scan(store.ScanRequest{Ref: ref, Limit: 10}), []store.Record(nil))
	s.equal("List", s.list(store.ListRequest{Namespace: ref.Namespace, Limit: 10}), []store.Listing(nil))
	s.wantInbox(ref)
}
