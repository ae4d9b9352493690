package storetest

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/pawl/pawl/store"
)

func checkEmpty(s *suite) {
	s.wantNothing(alpha)
	s.wantInboxes()
	s.equal("Get of no keys", s.get(alpha), []store.Record(nil))
	lease := s.acquire(beta)
	s.equal("a first lease", lease, store.Lease{Ref: beta, Epoch: lease.Epoch})
	s.wantNothing(beta)
	s.release(lease)
	s.wantNothing(beta)
}

// wantStale checks that a lease can change nothing. The journal's next commit
// would be seq.
func (s *suite) wantStale(lease store.Lease, seq int64) {
	s.Helper()
	s.is("Append under a stale lease", s.try(lease, commit(seq)), store.ErrFenced)
	s.is("repeating a commit under a stale lease", s.try(lease, commit(seq-1)), store.ErrFenced)
	s.is("Trim under a stale lease", s.b.Trim(s.Context(), store.TrimRequest{Lease: lease, Floor: seq - 1}), store.ErrFenced)
	s.is("Delete under a stale lease", s.b.Delete(s.Context(), lease), store.ErrFenced)
	s.release(lease)
}

func (s *suite) wantLeased(ref store.Ref) {
	s.Helper()
	_, err := s.b.Acquire(s.Context(), store.AcquireRequest{Ref: ref})
	s.is("Acquire of a held journal", err, store.ErrLeased)
}

func checkLease(s *suite) {
	peer := s.peer()
	unused := s.acquire(alpha)
	s.release(unused)
	first := s.acquire(alpha)
	s.wantStale(unused, 1)
	s.wantLeased(alpha)
	peer.wantLeased(alpha)
	peer.release(peer.acquire(beta))
	one := s.append(first, commit(1))
	s.release(first)
	s.wantStale(first, 2)

	second := peer.acquire(alpha)
	s.equal("the next lease", second, store.Lease{Ref: alpha, Epoch: second.Epoch, Seq: 1, CommitID: one.ID})
	if first.Epoch <= unused.Epoch || second.Epoch <= first.Epoch {
		s.Fatalf("the epochs %d, %d and %d do not rise", unused.Epoch, first.Epoch, second.Epoch)
	}
	s.wantStale(first, 2)
	s.wantLeased(alpha)
	two := peer.append(second, commit(2))
	s.equal("Commits", s.commits(alpha, 0, 10), []store.Commit{one, two})
}

func checkSteal(s *suite) {
	peer := s.peer()
	first := s.acquire(alpha)
	s.append(first, commit(1))
	second, err := peer.b.Acquire(s.Context(), store.AcquireRequest{Ref: alpha, Steal: true})
	if errors.Is(err, store.ErrLeased) {
		s.append(first, commit(2)) // Steal was ignored, so it must have done no harm
		return
	}
	s.ok(err)
	if second.Epoch <= first.Epoch || second.Seq != 1 {
		s.Fatalf("stole %+v from %+v", second, first)
	}
	s.wantStale(first, 2)
	s.wantLeased(alpha)
	peer.append(second, commit(2))
}

func checkOneWinner(s *suite) {
	rivals := []*suite{s, s.peer()}
	for round := range 5 {
		var wins atomic.Int32
		var group sync.WaitGroup
		for i := range 8 {
			group.Go(func() {
				_, err := rivals[i%2].b.Acquire(s.Context(), store.AcquireRequest{Ref: store.Ref{Name: fmt.Sprint(round)}})
				if err == nil {
					wins.Add(1)
				} else if !errors.Is(err, store.ErrLeased) {
					s.Error(err)
				}
			})
		}
		group.Wait()
		s.equal("leases granted at once", wins.Load(), int32(1))
	}
}

func checkSequence(s *suite) {
	lease := s.acquire(alpha)
	for _, c := range []store.Commit{commit(-1), commit(0), {Body: []byte("0")}, commit(2)} {
		s.is("a first commit that is not 1", s.try(lease, c), store.ErrSequence)
	}
	want := []store.Commit{s.append(lease, commit(1)), s.append(lease, commit(2, record("k", "2")))}
	s.post(alpha, "m")
	other := commit(2)
	other.ID = "other"
	for _, c := range []store.Commit{commit(1), other, commit(4, record("k", "4"))} {
		s.is("a commit out of sequence", s.try(lease, c, "m"), store.ErrSequence)
	}
	s.append(lease, commit(2, record("k", `"a repeat does nothing"`)), "m")
	s.wantInbox(alpha, "m")
	s.ok(s.b.Release(s.Context(), store.ReleaseRequest{Lease: lease, Force: true}))
	lease = s.acquire(alpha)
	s.append(lease, want[1])
	want = append(want, s.append(lease, commit(3)))
	s.equal("Commits", s.commits(alpha, 0, 10), want)
	s.equal("Get", s.get(alpha, "k"), want[1].Records)
}

func checkClose(s *suite) {
	ctx, b := s.Context(), s.b
	lease := s.acquire(alpha)
	s.append(lease, commit(1))
	info := b.Info()
	s.ok(b.Close())
	second := func(_ any, err error) error { return err }
	for name, err := range map[string]error{
		"Acquire": second(b.Acquire(ctx, store.AcquireRequest{Ref: beta})),
		"Append":  s.try(lease, commit(2)),
		"Commits": second(b.Commits(ctx, store.CommitsRequest{Ref: alpha, Limit: 1})),
		"Get":     second(b.Get(ctx, store.GetRequest{Ref: alpha, Keys: []string{"k"}})),
		"Scan":    second(b.Scan(ctx, store.ScanRequest{Ref: alpha, Limit: 1})),
		"List":    second(b.List(ctx, store.ListRequest{Limit: 1})),
		"Post":    b.Post(ctx, alpha, mail("m")),
		"Inbox":   second(b.Inbox(ctx, alpha)),
		"Inboxes": second(b.Inboxes(ctx)),
		"Trim":    b.Trim(ctx, store.TrimRequest{Lease: lease, Floor: 1}),
		"Delete":  b.Delete(ctx, lease),
	} {
		s.is(name+" after Close", err, store.ErrClosed)
	}
	s.release(lease)
	s.ok(b.Close())
	s.equal("Info after Close", b.Info(), info)
}

func checkReopen(s *suite) {
	if !s.b.Info().Durable {
		s.Skip("the store is not durable")
	}
	early := s.peer()
	lease := s.acquire(beta)
	s.post(beta, "read", "unread")
	one := s.append(lease, commit(1, listed("k", "1")), "read")
	info := s.b.Info()
	s.ok(s.b.Close())

	for _, again := range []*suite{early, s.peer()} {
		next := again.acquire(beta)
		s.equal("the lease after Close", next, store.Lease{Ref: beta, Epoch: next.Epoch, Seq: 1, CommitID: one.ID})
		s.equal("Info", again.b.Info(), info)
		s.equal("Commits", again.commits(beta, 0, 10), []store.Commit{one})
		s.equal("Get", again.get(beta, "k"), one.Records)
		again.wantInbox(beta, "unread")
		s.ok(again.b.Close())
	}
}

func checkIdentity(s, other *suite) {
	s.append(s.acquire(alpha), commit(1, listed("k", "1")))
	other.acquire(alpha)
	other.wantNothing(alpha)
	if id := s.b.Info().ID; id == "" || id == other.b.Info().ID {
		s.Fatalf("two stores have the ids %q and %q", id, other.b.Info().ID)
	}
}
