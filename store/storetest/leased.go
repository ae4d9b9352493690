package storetest

import (
	"context"
	"sync"

	"github.com/pawl/pawl/store"
)

func checkLeased(s *suite) {
	leases, ok := s.peer().b.(store.LeaseReader)
	if !ok {
		s.Log("the back end is not a store.LeaseReader")
		return
	}
	odd := store.Ref{Namespace: "\x00\xff", Name: alpha.Name}
	refs := []store.Ref{alpha, beta, odd, alpha}
	want := func(when string, want ...bool) {
		s.Helper()
		got, err := leases.Leased(s.Context(), refs)
		s.ok(err)
		s.equal("Leased "+when, got, want)
	}
	want("in an empty store", false, false, false, false)
	first, second := s.acquire(alpha), s.acquire(odd)
	want("before any commit", true, false, true, true)
	s.append(first, commit(1))
	s.release(first)
	want("after Release", false, false, true, false)
	s.ok(s.b.Delete(s.Context(), second))
	want("after Delete", false, false, false, false)
	none, err := leases.Leased(s.Context(), nil)
	s.ok(err)
	s.equal("Leased of no journals", none, []bool(nil))

	// Asking must never stand in the way of a writer.
	asking, stop := context.WithCancel(s.Context())
	var group sync.WaitGroup
	defer group.Wait()
	defer stop()
	group.Go(func() {
		for asking.Err() == nil {
			if _, err := leases.Leased(s.Context(), refs); err != nil {
				s.Error(err)
				return
			}
		}
	})
	for range 50 {
		s.release(s.acquire(alpha))
	}
	stop()
	group.Wait()

	s.acquire(beta)
	s.ok(s.b.Close())
	if s.b.Info().Durable {
		want("after Close", false, false, false, false)
	}
	leases, _ = s.b.(store.LeaseReader)
	_, err = leases.Leased(s.Context(), refs)
	s.is("Leased of a closed back end", err, store.ErrClosed)
}
