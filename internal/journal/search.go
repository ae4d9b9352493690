package journal

import (
	"context"
	"iter"
	"slices"
	"strings"

	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store"
)

// A search goes through the groups that a [Query] names, side by side.
//
// A place is where a session stands in the query's order: its id, after its age if
// the newest come first. Places sort as strings.
type search struct {
	Query
	ctx     context.Context
	backend store.Backend

	unindexedReads int     // pages of the sessions that are not indexed
	err            error   // ends every set
	unreadable     Skipped // ends none
}

// A set returns the first of its places that is not less than from, or "" if there
// is none. It may leave out places that an earlier call has skipped.
type set func(from string) string

func places(s set, from string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for place := s(from); place != "" && yield(place); {
			place = s(place + "\x00")
		}
	}
}

func union(a, b set) set {
	return func(from string) string {
		x, y := a(from), b(from)
		if x == "" || y == "" {
			return x + y
		}
		return min(x, y)
	}
}

// intersection has each set skip to where the others are, so it costs no more than
// the smallest of them holds.
func intersection(sets ...set) set {
	return func(from string) string {
		for i, agreed := 0, 0; agreed < len(sets); i, agreed = (i+1)%len(sets), agreed+1 {
			place := sets[i](from)
			if place == "" {
				return ""
			} else if place != from {
				from, agreed = place, 0
			}
		}
		return from
	}
}

func sorted(all []string) set {
	slices.Sort(all)
	return func(from string) string {
		if i, _ := slices.BinarySearch(all, from); i < len(all) {
			return all[i]
		}
		return ""
	}
}

func (s *search) journal(place string) Journal {
	if s.Newest {
		place = place[ageDigits:]
	}
	return Journal{s.backend, store.Ref{Namespace: s.Namespace, Name: place}}
}

// candidates iterates over the places of all the sessions that the query chooses,
// and of some that it does not.
func (s *search) candidates() iter.Seq[string] {
	unindexed := s.unindexed() // first, so that one which is indexed meanwhile is not missed
	var sets []set
	if s.Principal != "" {
		sets = append(sets, s.members(principalGroup(s.Principal)))
	}
	if s.Agent != "" {
		sets = append(sets, s.members(agentGroup(s.Agent)))
	}
	switch {
	case s.Phase == snapshot.Dispatching:
		sets = append(sets, union(s.members(heldSessions), s.members(workingSessions)))
	case s.Phase.Active():
		sets = append(sets, s.members(workingSessions))
	case s.Phase != "":
		sets = append(sets, s.members(phaseGroup(s.Phase)))
	}
	if s.Newest && s.Prefix != "" {
		if few, ok := s.fewWithPrefix(); ok {
			sets = append(sets, few)
		}
	}
	if len(sets) == 0 {
		sets = append(sets, s.members(allSessions))
	}
	all, from := union(unindexed, intersection(sets...)), ""
	if s.After != "" {
		from = s.After + "\x00"
	}
	if !s.Newest {
		from = max(from, s.Prefix)
	}
	return func(yield func(string) bool) {
		for place := range places(all, from) {
			prefixed := strings.HasPrefix(s.journal(place).Ref.Name, s.Prefix)
			if s.err != nil || !prefixed && !s.Newest || prefixed && !yield(place) {
				return
			}
		}
	}
}

func (s *search) members(g group) set {
	if s.Newest {
		return s.listed(g.byAge(), true)
	}
	return s.listed(string(g), false)
}

// listed is the set of the sessions that have a listed record with a key, or with that
// key and then their age.
func (s *search) listed(key string, aged bool) set {
	var page []string
	last, seen := false, 0
	return func(from string) string {
		// A session that was indexed after this page was read would be in neither set.
		if key != KeySession && seen != s.unindexedReads {
			page, last, seen = nil, false, s.unindexedReads
		}
		for after := justBefore(from); s.err == nil; {
			if i, _ := slices.BinarySearch(page, from); i < len(page) {
				return page[i]
			} else if last {
				break
			}
			if len(page) > 0 {
				after = max(after, page[len(page)-1])
			}
			listings := s.page(key, aged, after)
			page, last = page[:0], len(listings) < pageSize
			for _, l := range listings {
				page = append(page, l.Record.Key[len(key):]+l.Ref.Name)
			}
			if key == KeySession {
				s.unindexedReads++
			}
		}
		return ""
	}
}

// justBefore returns a string that is less than a place, and seldom less than the
// place before it. A back end lists only what comes after something.
func justBefore(place string) string {
	switch n := len(place) - 1; {
	case n < 0:
		return ""
	case place[n] == 0:
		return place[:n]
	default:
		return place[:n] + string([]byte{place[n] - 1, '~'})
	}
}

// page returns the listings of [search.listed] that come after a place.
func (s *search) page(key string, aged bool, after string) []store.Listing {
	req := store.ListRequest{Namespace: s.Namespace, Prefix: key, Limit: pageSize}
	if after != "" {
		req.AfterKey, req.AfterRef = key, store.Ref{Namespace: s.Namespace, Name: after}
	}
	if aged && after != "" {
		req.AfterKey, req.AfterRef.Name = key+after[:ageDigits], after[ageDigits:]
	}
	listings, err := s.backend.List(s.ctx, req)
	if err != nil && !s.unreadable.Add(err) {
		s.err = err
		return nil
	}
	return slices.DeleteFunc(listings, func(l store.Listing) bool { return !aged && l.Record.Key != key })
}

// unindexed is the set of the sessions that are in no group yet. To put them in order
// of age, it has to read them all.
func (s *search) unindexed() set {
	byID := s.listed(KeySession, false)
	if !s.Newest {
		return byID
	}
	var all []string
	for name := range places(byID, s.Prefix) {
		if !strings.HasPrefix(name, s.Prefix) {
			break
		}
		switch head, err := (Journal{s.backend, store.Ref{Namespace: s.Namespace, Name: name}}).Head(s.ctx); {
		case err == nil:
			all = append(all, ageOf(head.Session.Created)+name)
		case !s.unreadable.Add(err):
			s.err = err
		}
	}
	return sorted(all)
}

// fewWithPrefix is the set, by age, of the sessions whose id has the prefix, unless
// they are so many that it is quicker to meet them among the others.
func (s *search) fewWithPrefix() (set, bool) {
	const few = 16 * pageSize
	var all []string
	for after := justBefore(s.Prefix); len(all) < few; {
		listings := s.page(string(allSessions), false, after)
		for _, l := range listings {
			if after = l.Ref.Name; strings.HasPrefix(after, s.Prefix) {
				var created snapshot.Time
				s.unreadable.Add(Journal{s.backend, l.Ref}.Decoder().Record(s.ctx, l.Record, &created))
				all = append(all, ageOf(created)+after)
			} else if after > s.Prefix {
				return sorted(all), true
			}
		}
		if len(listings) < pageSize {
			return sorted(all), true
		}
	}
	return nil, false
}
