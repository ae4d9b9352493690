package storetest

import (
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/pawl/pawl/store"
)

func (s *suite) changed(namespace, after string) store.Changed {
	s.Helper()
	tracker, ok := s.b.(store.Tracker)
	if !ok {
		s.Skip("the back end is not a Tracker")
	}
	changed, err := tracker.Changed(s.Context(), store.ChangedRequest{Namespace: namespace, After: after})
	s.ok(err)
	if !slices.IsSorted(changed.Names) || len(slices.Compact(slices.Clone(changed.Names))) < len(changed.Names) {
		s.Fatalf("the names are out of order, or repeat: %q", changed.Names)
	}
	return changed
}

// settle returns a position after which at most one journal has changed.
func (s *suite) settle(namespace, position string) string {
	s.Helper()
	for range 3 {
		changed := s.changed(namespace, position)
		if position = changed.Position; len(changed.Names) <= 1 {
			return position
		}
	}
	s.Fatal("journals go on being named while nothing is written")
	return ""
}

func checkChanged(s *suite) {
	peer, empty := s.peer(), s.changed("tenant", "")
	s.equal("the names in an empty store", empty.Names, []string(nil))
	s.append(s.acquire(alpha), commit(1))
	s.acquire(store.Ref{Namespace: "tenant", Name: "no commit"})
	names, leases := []string{"", "A", "a", "b", "\xff\x00"}, map[string]store.Lease{}
	for _, name := range names {
		leases[name] = s.acquire(store.Ref{Namespace: "tenant", Name: name})
		s.append(leases[name], commit(1))
	}
	for _, unknown := range []string{"", empty.Position, "nonsense", "x.1", "x,1,2"} {
		s.equal(fmt.Sprintf("the names after %q", unknown), peer.changed("tenant", unknown).Names, names)
	}

	position := s.settle("tenant", "")
	s.ok(s.b.Delete(s.Context(), leases[names[4]]))
	// The same journal twice running, then others, and then a deleted one anew.
	for i, name := range []string{"a", "a", "", "A", names[4]} {
		lease := leases[name]
		if name == names[4] {
			lease = s.acquire(lease.Ref)
		} else {
			lease.Seq++
			leases[name] = lease
		}
		s.append(lease, commit(lease.Seq+1))
		changed := []*suite{s, peer}[i%2].changed("tenant", position)
		if !slices.Contains(changed.Names, name) || len(changed.Names) > 3 {
			s.Fatalf("after a commit of %q, the names are %q", name, changed.Names)
		}
		position = s.settle("tenant", changed.Position)
	}
	s.ok(s.b.Close())
	tracker, _ := s.b.(store.Tracker)
	_, err := tracker.Changed(s.Context(), store.ChangedRequest{})
	s.is("Changed after Close", err, store.ErrClosed)
}

// checkChangedRace has a reader go on while others write. It must miss nobody's
// last commit.
func checkChangedRace(s *suite) {
	const writers, commits = 8, 10
	reader, position := s.peer(), s.changed("", "").Position
	var group sync.WaitGroup
	defer group.Wait()
	var finished atomic.Int32
	want, seen := map[string]int64{}, map[string]int64{}
	for i := range writers {
		lease := s.acquire(store.Ref{Name: fmt.Sprint(i)})
		want[lease.Ref.Name] = commits
		group.Go(func() {
			defer finished.Add(1)
			for seq := int64(1); seq <= commits; seq++ {
				if err := s.try(lease, commit(seq, record("k", "1"))); err != nil {
					s.Error(err)
					return
				}
			}
		})
	}
	for last := false; !last; {
		last = finished.Load() == writers
		changed := reader.changed("", position)
		position = changed.Position
		for _, name := range changed.Names {
			seen[name] = reader.get(store.Ref{Name: name}, "k")[0].Seq
		}
	}
	s.equal("the last commits seen", seen, want)
}
