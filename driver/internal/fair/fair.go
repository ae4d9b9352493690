// Package fair shares a number of places between parties. Those who find none wait
// in a [Queue]: namespaces take turns, so do the principals in each, and one
// principal's keys go in the order in which they came.
//
// It has no goroutine, lock, clock or I/O.
package fair

import (
	"container/list"
	"iter"
	"time"
)

// A Party is who wants a place, and how many it may have. Zero is no limit.
type Party struct {
	Namespace, Principal             string
	NamespacePlaces, PrincipalPlaces int
}

// A scope is what places are counted for: a whole namespace, or one of its principals.
type scope struct {
	namespace, principal string
	whole                bool
}

func (p Party) namespace() scope { return scope{namespace: p.Namespace, whole: true} }
func (p Party) principal() scope { return scope{namespace: p.Namespace, principal: p.Principal} }

// A Queue has keys that hold places, and keys that wait for one. After each change,
// its user calls [Queue.Next] until that has nothing more.
type Queue[K comparable] struct {
	places, length int

	placed map[K]Party
	counts map[scope]int // of the places that are held

	waiting    map[K]*spot[K]
	lines      map[scope]*line
	namespaces list.List // of *line, in the order of their turns
}

// A line is those who wait in one scope. A namespace's members are its principals'
// lines, and a principal's are spots.
type line struct {
	members list.List
	at      *list.Element // in the list above
	keys    int
}

// A spot is where one key waits.
type spot[K comparable] struct {
	key   K
	party Party
	since time.Time
	at    *list.Element
}

// New returns a queue for a number of places. See [Queue.Refuses] for its length.
func New[K comparable](places, length int) *Queue[K] {
	return &Queue[K]{
		places: places, length: length,
		placed: map[K]Party{}, counts: map[scope]int{}, waiting: map[K]*spot[K]{}, lines: map[scope]*line{},
	}
}

// Placed reports whether a key holds a place.
func (q *Queue[K]) Placed(key K) bool {
	_, ok := q.placed[key]
	return ok
}

// Waits reports whether a key waits for a place.
func (q *Queue[K]) Waits(key K) bool { return q.waiting[key] != nil }

// Full reports whether every place is held.
func (q *Queue[K]) Full() bool { return len(q.placed) >= q.places }

func (q *Queue[K]) within(s scope, limit int) bool { return limit <= 0 || q.counts[s] < limit }

func (q *Queue[K]) hasRoom(p Party) bool {
	return !q.Full() && q.within(p.namespace(), p.NamespacePlaces) && q.within(p.principal(), p.PrincipalPlaces)
}

// Take gives a key a place and reports true, or else has it wait. A key that has a
// place keeps it if its party has room, and one that waits keeps its spot.
func (q *Queue[K]) Take(key K, p Party, now time.Time) bool {
	if had, ok := q.placed[key]; ok && had == p {
		return true
	}
	q.vacate(key)
	if q.hasRoom(p) {
		q.Force(key, p)
		return true
	}
	if s := q.waiting[key]; s != nil && s.party.principal() == p.principal() {
		s.party = p
		return false
	}
	q.withdraw(key)
	s := &spot[K]{key: key, party: p, since: now}
	namespace := q.join(p.namespace(), &q.namespaces)
	s.at, q.waiting[key] = q.join(p.principal(), &namespace.members).members.PushBack(s), s
	return false
}

// Force gives a key a place, even if there is no room.
func (q *Queue[K]) Force(key K, p Party) {
	q.Leave(key)
	q.placed[key] = p
	q.counts[p.namespace()]++
	q.counts[p.principal()]++
}

// Leave gives up a key's place or spot, if it has either.
func (q *Queue[K]) Leave(key K) {
	q.vacate(key)
	q.withdraw(key)
}

func (q *Queue[K]) vacate(key K) {
	p, ok := q.placed[key]
	if !ok {
		return
	}
	delete(q.placed, key)
	for _, s := range [...]scope{p.namespace(), p.principal()} {
		if q.counts[s]--; q.counts[s] == 0 {
			delete(q.counts, s)
		}
	}
}

// join counts one more key in a scope's line. A new line has the last turn.
func (q *Queue[K]) join(s scope, above *list.List) *line {
	l := q.lines[s]
	if l == nil {
		l = new(line)
		l.at, q.lines[s] = above.PushBack(l), l
	}
	l.keys++
	return l
}

func (q *Queue[K]) withdraw(key K) {
	s := q.waiting[key]
	if s == nil {
		return
	}
	delete(q.waiting, key)
	namespace, principal := q.lines[s.party.namespace()], q.lines[s.party.principal()]
	principal.members.Remove(s.at)
	if principal.keys--; principal.keys == 0 {
		namespace.members.Remove(principal.at)
		delete(q.lines, s.party.principal())
	}
	if namespace.keys--; namespace.keys == 0 {
		q.namespaces.Remove(namespace.at)
		delete(q.lines, s.party.namespace())
	}
}

// Next gives a free place to the key whose turn it is, if there are both.
func (q *Queue[K]) Next() (key K, ok bool) {
	if q.Full() || len(q.waiting) == 0 {
		return key, false
	}
	// A line is passed over only if it holds a place, which bounds the search.
	for namespace := range members[*line](&q.namespaces) {
		for principal := range members[*line](&namespace.members) {
			s := first[*spot[K]](principal)
			if !q.within(s.party.namespace(), s.party.NamespacePlaces) {
				break
			}
			if q.hasRoom(s.party) {
				q.namespaces.MoveToBack(namespace.at)
				namespace.members.MoveToBack(principal.at)
				q.Force(s.key, s.party)
				return s.key, true
			}
		}
	}
	return key, false
}

func members[T any](l *list.List) iter.Seq[T] {
	return func(yield func(T) bool) {
		for e := l.Front(); e != nil; e = e.Next() {
			if member, _ := e.Value.(T); !yield(member) {
				return
			}
		}
	}
}

func first[T any](l *line) T {
	member, _ := l.members.Front().Value.(T)
	return member
}

// Refuses reports whether a party should bring no new key. That is so when the queue
// has reached its length and the party's namespace has an equal share of that, unless
// those who wait are only held back by others' limits.
func (q *Queue[K]) Refuses(p Party) bool {
	if len(q.waiting) < q.length {
		return false
	}
	namespace := q.lines[p.namespace()]
	if namespace == nil {
		return q.Full() && q.namespaces.Len() >= q.length
	}
	p.NamespacePlaces = first[*spot[K]](first[*line](namespace)).party.NamespacePlaces
	if q.hasRoom(p) && q.lines[p.principal()] == nil {
		return false
	}
	return namespace.keys >= q.length/q.namespaces.Len()
}

// Load returns how many keys hold places, how many wait, and since when the first has.
func (q *Queue[K]) Load() (placed, waiting int, oldest time.Time) {
	for _, s := range q.waiting {
		if oldest.IsZero() || s.since.Before(oldest) {
			oldest = s.since
		}
	}
	return len(q.placed), len(q.waiting), oldest
}
