package snapshot

import (
	"cmp"
	"iter"
	"slices"
)

// A queue is the inputs that wait, by their Order.
type queue struct {
	inputs []*Input
	bytes  int // the sum of their sizes
}

func queueOf(inputs []Input) *queue {
	q := &queue{inputs: pointers(inputs)}
	for _, input := range q.inputs {
		q.bytes += input.Size()
	}
	return q
}

// with returns the queue once some inputs have come to its state, or left it.
func (q *queue) with(changed []Input, state InputState) *queue {
	if len(q.inputs) == 0 && !slices.ContainsFunc(changed, func(in Input) bool { return in.State == state }) {
		return q
	}
	next := &queue{append(make([]*Input, 0, len(q.inputs)+1), q.inputs...), q.bytes}
	for i := range changed {
		input := &changed[i]
		at, found := slices.BinarySearchFunc(next.inputs, input.Order, func(in *Input, order int64) int {
			return cmp.Compare(in.Order, order)
		})
		if found && next.inputs[at].Run == input.Run {
			next.remove(at)
		}
		if input.State == state {
			next.inputs, next.bytes = slices.Insert(next.inputs, at, input), next.bytes+input.Size()
		}
	}
	return next
}

func (q *queue) remove(at int) {
	q.bytes -= q.inputs[at].Size()
	if at == 0 { // as when all are withdrawn, which must not move the rest each time
		q.inputs[0], q.inputs = nil, q.inputs[1:]
	} else {
		q.inputs = slices.Delete(q.inputs, at, at+1)
	}
}

// Waiting iterates over the inputs that wait, in the order they will start.
func (s Snapshot) Waiting() iter.Seq[Input] { return values(s.read().later.waiting.inputs) }

// Scheduled iterates over the inputs whose time has not come, oldest first.
func (s Snapshot) Scheduled() iter.Seq[Input] { return values(s.read().later.scheduled.inputs) }

// FindWaiting iterates over the waiting and scheduled inputs that have the given run id
// or idempotency key. An empty key matches none. It does not copy the other inputs.
func (s Snapshot) FindWaiting(run, key string) iter.Seq[Input] {
	return func(yield func(Input) bool) {
		for _, q := range [...]*queue{s.read().later.waiting, s.read().later.scheduled} {
			for _, input := range q.inputs {
				if (input.Run == run || key != "" && input.Key == key) && !yield(*input) {
					return
				}
			}
		}
	}
}

// QueueSize returns how many inputs wait or are scheduled, and the sum of their [Input.Size].
func (s Snapshot) QueueSize() (inputs, bytes int) {
	waiting, scheduled := s.read().later.waiting, s.read().later.scheduled
	return len(waiting.inputs) + len(scheduled.inputs), waiting.bytes + scheduled.bytes
}
