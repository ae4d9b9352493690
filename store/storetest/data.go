package storetest

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/pawl/pawl/store"
	"github.com/pawl/pawl/store/internal/contract"
)

func sortedRefs(refs []store.Ref) []store.Ref {
	return slices.SortedFunc(slices.Values(refs), contract.CompareRefs)
}

func checkBytes(s *suite) {
	values := []string{
		`null`, `0`, `""`, `{}`, `[]`, `1.50e+300`, `123456789012345678901234567890`, `{"b":1,"a":2,"b":3}`,
		`"\u0000\ud800\n"`, "\"<&>\u2028 é 🦀\"", `"\\"`, `"\"}],{["`, `[[{"a":"\\\""}]]`,
		`"` + strings.Repeat("large ", 200_000) + `"`,
	}
	keys := []string{" ", "~", `"`, `\`, "'", "%", "_", "a", "A", "a ", "{}", ",", "NULL", strings.Repeat("k", 512)}
	lease := s.acquire(alpha)
	var want []store.Commit
	var records []store.Record
	for i, value := range values {
		c := commit(int64(i+1), record(keys[i], value))
		c.Body, c.ID = []byte(value), fmt.Sprintf(`%d "\' %%`, i)
		want, records = append(want, s.append(lease, c)), append(records, c.Records...)
	}
	peer := s.peer()
	s.equal("Commits", peer.commits(alpha, 0, 100), want)
	s.equal("Get", peer.get(alpha, keys...), records)
	s.equal("Get of repeated and impossible keys", peer.get(alpha, "a", "", "\x00\xff", "a"),
		[]store.Record{records[7], {}, {Key: "\x00\xff"}, records[7]})
	s.equal("Scan by a wildcard", peer.scan(store.ScanRequest{Ref: alpha, Prefix: "%", Limit: 9}), records[5:6])
	s.equal("Scan by an impossible prefix", peer.scan(store.ScanRequest{Ref: alpha, Prefix: "\xff", Limit: 9}), records[:0])
	slices.SortFunc(records, func(a, b store.Record) int { return cmp.Compare(a.Key, b.Key) })
	s.equal("Scan", peer.scan(store.ScanRequest{Ref: alpha, Limit: 100}), records)
}

func checkNames(s *suite) {
	long := strings.Repeat("n", 254)
	var refs []store.Ref
	for _, name := range []string{
		"a", "A", "a ", "a.", ".", "..", "../x", "/", `..\x`, "a/b", "%", "%61", "+a", "@a", "a.jsonl", "con", "NUL.txt",
		"\x00", "a\x00b", "\xff\xfe", "é", "e\u0301", "'; --", "\n", "1", "01", long + "a", long + "b", strings.Repeat("\xff", 255),
	} {
		refs = append(refs, store.Ref{Name: name}, store.Ref{Namespace: name, Name: "same"})
	}
	refs = sortedRefs(append(refs, store.Ref{}, store.Ref{Namespace: "a", Name: "b"}, store.Ref{Namespace: long, Name: long}))
	var all []store.Listing
	for i, ref := range refs {
		c := s.append(s.acquire(ref), commit(1, listed("k", strconv.Itoa(i))))
		s.post(ref, strconv.Itoa(i))
		all = append(all, store.Listing{Ref: ref, Record: c.Records[0]})
	}
	peer := s.peer()
	for i, l := range all {
		s.equal(fmt.Sprintf("Get in %q", l.Ref), peer.get(l.Ref, "k"), []store.Record{l.Record})
		s.equal(fmt.Sprintf("Commits in %q", l.Ref), peer.commits(l.Ref, 0, 9), []store.Commit{commit(1, l.Record)})
		peer.wantInbox(l.Ref, strconv.Itoa(i))
		if i == 0 || l.Ref.Namespace != "" {
			own := slices.DeleteFunc(slices.Clone(all), func(o store.Listing) bool { return o.Ref.Namespace != l.Ref.Namespace })
			s.equal(fmt.Sprintf("List in %q", l.Ref.Namespace), peer.list(store.ListRequest{Namespace: l.Ref.Namespace, Limit: 100}), own)
		}
	}
	peer.wantInboxes(refs...)
	req := store.ListRequest{AllNamespaces: true, Limit: 7}
	for want := range slices.Chunk(all, req.Limit) {
		s.equal("a page of List", peer.list(req), want)
		req.AfterKey, req.AfterRef = "k", want[len(want)-1].Ref
	}
	s.equal("List past the end", peer.list(req), all[:0])
}

func checkLimits(s *suite) {
	ctx, long := s.Context(), strings.Repeat("n", 256)
	second := func(_ any, err error) error { return err }
	for name, err := range map[string]error{
		"a long name":         second(s.b.Acquire(ctx, store.AcquireRequest{Ref: store.Ref{Name: long}})),
		"a long namespace":    s.b.Post(ctx, store.Ref{Namespace: long}, mail("m")),
		"an empty mail id":    s.b.Post(ctx, alpha, mail("")),
		"a path as a mail id": s.b.Post(ctx, alpha, mail("../m")),
		"a long mail id":      s.b.Post(ctx, alpha, mail(long)),
		"Commits of none":     second(s.b.Commits(ctx, store.CommitsRequest{Ref: alpha})),
		"Scan of none":        second(s.b.Scan(ctx, store.ScanRequest{Ref: alpha})),
		"List of none":        second(s.b.List(ctx, store.ListRequest{Limit: -1})),
	} {
		if err == nil {
			s.Errorf("%s was accepted", name)
		}
	}
	s.wantInboxes()
}

// checkWholeCommits reads while each commit sets two records to its own Seq.
func checkWholeCommits(s *suite) {
	const last = 60
	peer, lease := s.peer(), s.acquire(alpha)
	s.append(lease, commit(1, listed("a", "1"), listed("b", "1")))
	acknowledged := make(chan int64, last)
	var group sync.WaitGroup
	defer group.Wait()
	group.Go(func() {
		defer close(acknowledged)
		for seq := int64(2); seq <= last; seq++ {
			value := strconv.FormatInt(seq, 10)
			if err := s.try(lease, commit(seq, listed("a", value), listed("b", value))); err != nil {
				s.Error(err)
				return
			}
			acknowledged <- seq
		}
	})
	for seq := range acknowledged {
		var found []store.Record
		for _, l := range peer.list(store.ListRequest{Limit: 9}) {
			found = append(found, l.Record)
		}
		for _, r := range [][]store.Record{found, peer.get(alpha, "a", "b"), peer.scan(store.ScanRequest{Ref: alpha, Limit: 9})} {
			if len(r) != 2 || r[0].Seq < seq || r[0].Seq != r[1].Seq || string(r[0].Value) != string(r[1].Value) {
				s.Fatalf("after commit %d was acknowledged, read %+v", seq, r)
			}
		}
	}
}

// checkManyWriters also shows that a refused append harms none beside it.
func checkManyWriters(s *suite) {
	var leases []store.Lease
	for i := range 30 {
		leases = append(leases, s.acquire(store.Ref{Name: strconv.Itoa(i)}))
	}
	want := func(lease store.Lease) []store.Commit {
		return []store.Commit{commit(1), commit(2, record("k", lease.Ref.Name)), commit(3)}
	}
	var group sync.WaitGroup
	for _, lease := range leases {
		group.Go(func() {
			for _, c := range want(lease) {
				if err := s.try(lease, commit(9)); err == nil {
					s.Error("a commit out of sequence was accepted")
				}
				if err := s.try(lease, c); err != nil {
					s.Error(err)
				}
			}
		})
	}
	group.Wait()
	for _, lease := range leases {
		s.equal("Commits", s.commits(lease.Ref, 0, 9), want(lease))
	}
}

func checkTrim(s *suite) {
	peer, lease := s.peer(), s.acquire(beta)
	trim := func(floor int64) error { return s.b.Trim(s.Context(), store.TrimRequest{Lease: lease, Floor: floor}) }
	s.ok(trim(0))
	s.is("Trim of an empty journal", trim(1), store.ErrSequence)
	all := []store.Commit{
		s.append(lease, commit(1, listed("kept", "1"), record("replaced", "1"), record("deleted", "1"))),
		s.append(lease, commit(2, record("replaced", "2"))),
		s.append(lease, commit(3, store.Record{Key: "deleted"}, record("late", "3"))),
		s.append(lease, commit(4, record("late", "4"))),
	}
	s.is("Trim past the last commit", trim(5), store.ErrSequence)
	for _, step := range [][2]int64{{-1, 1}, {1, 1}, {3, 3}, {2, 3}, {4, 4}} {
		s.ok(trim(step[0]))
		s.equal("Commits after Trim", peer.commits(beta, 0, 1), all[step[1]-1:])
		s.equal("Scan after Trim", peer.scan(store.ScanRequest{Ref: beta, Limit: 9}),
			[]store.Record{all[0].Records[0], all[3].Records[0], all[1].Records[0]})
		s.equal("List after Trim", peer.list(store.ListRequest{AllNamespaces: true, Limit: 9}),
			[]store.Listing{{Ref: beta, Record: all[0].Records[0]}})
	}
	s.append(lease, all[3])
	five := s.append(lease, commit(5))
	s.release(lease)
	s.equal("Seq after Trim", peer.acquire(beta).Seq, int64(5))
	s.equal("Commits", peer.commits(beta, 1, 9), []store.Commit{all[3], five})
}

func checkDelete(s *suite) {
	peer := s.peer()
	bystander := store.Ref{Name: beta.Name}
	kept := s.append(s.acquire(bystander), commit(1, listed("k", "0")))
	s.post(bystander, "m")
	s.ok(s.b.Delete(s.Context(), s.acquire(beta)))

	lease := s.acquire(beta)
	s.append(lease, commit(1, listed("k", "1")))
	s.append(lease, commit(2, listed("l", "2")))
	s.post(beta, "m")
	s.equal("commits before Delete", len(peer.commits(beta, 0, 9)), 2)
	s.ok(s.b.Delete(s.Context(), lease))
	s.wantStale(lease, 3)
	s.wantNothing(beta)
	peer.wantNothing(beta)
	peer.wantInboxes(bystander)
	s.equal("a journal of the same name", peer.commits(bystander, 0, 9), []store.Commit{kept})

	fresh := peer.acquire(beta)
	s.equal("the lease after Delete", fresh, store.Lease{Ref: beta, Epoch: fresh.Epoch})
	s.wantStale(lease, 1)
	one := peer.append(fresh, commit(1, record("new", "1")))
	s.equal("Scan after Delete", s.scan(store.ScanRequest{Ref: beta, Limit: 9}), one.Records)
}
