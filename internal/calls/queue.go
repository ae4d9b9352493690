// Package calls holds what dispatch.Scheduler and a session's owner share: the
// order in which tool calls get to run, and the running of one call.
package calls

import "slices"

// DefaultLimit is how many calls run at once unless the host says otherwise.
const DefaultLimit = 8

// A Queue gives calls a bounded number of slots, in the order that they were
// added. An exclusive call has the slots to itself. The zero Queue is empty. It has
// no lock and starts nothing.
type Queue[T comparable] struct {
	waiting, slots []entry[T]
}

type entry[T comparable] struct {
	call      T
	exclusive bool
}

// Add puts a call at the end of the queue.
func (q *Queue[T]) Add(call T, exclusive bool) {
	q.waiting = append(q.waiting, entry[T]{call, exclusive})
}

// Next gives a slot to the call at the head of the queue, if one is free for it.
func (q *Queue[T]) Next(limit int) (call T, ok bool) {
	if limit <= 0 {
		limit = DefaultLimit
	}
	if len(q.waiting) == 0 || len(q.slots) >= limit || len(q.slots) > 0 && (q.waiting[0].exclusive || q.slots[0].exclusive) {
		return call, false
	}
	head := q.waiting[0]
	q.waiting[0] = entry[T]{}
	q.waiting, q.slots = q.waiting[1:], append(q.slots, head)
	return head.call, true
}

// Free takes back the slot of a call whose tool has returned, or never ran.
func (q *Queue[T]) Free(call T) {
	q.slots = slices.DeleteFunc(q.slots, func(e entry[T]) bool { return e.call == call })
}

// Abandon takes back the slot of a call that nobody waits for any more, although
// its tool may still be running. An exclusive call keeps its slot until Free.
func (q *Queue[T]) Abandon(call T) {
	q.slots = slices.DeleteFunc(q.slots, func(e entry[T]) bool { return e.call == call && !e.exclusive })
}

// Cancel drops the waiting calls that match. It abandons those that have a slot,
// and returns them.
func (q *Queue[T]) Cancel(match func(T) bool) (slotted []T) {
	q.waiting = slices.DeleteFunc(q.waiting, func(e entry[T]) bool { return match(e.call) })
	for _, e := range q.slots {
		if match(e.call) {
			slotted = append(slotted, e.call)
		}
	}
	for _, call := range slotted {
		q.Abandon(call)
	}
	return slotted
}
