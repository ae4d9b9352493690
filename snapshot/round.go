package snapshot

import "slices"

const pageCalls = 8

type page [pageCalls]*Call

func (p *page) find(ticket Ticket) *Call {
	for _, call := range p {
		if call != nil && call.Ticket == ticket {
			return call
		}
	}
	return nil
}

// A round is the calls of one reply. It is kept in pages, so that a step which
// changes one call of many copies little.
type round struct {
	first         page
	rest          []*page
	n, held, done int32
}

func (r *round) len() int { return int(r.n) }

func (r *round) at(i int) **Call {
	if i < pageCalls {
		return &r.first[i]
	}
	return &r.rest[i/pageCalls-1][i%pageCalls]
}

func (r *round) each(yield func(*Call) bool) {
	for i := 0; i < r.len() && yield(*r.at(i)); {
		i++
	}
}

// put replaces the call with the same index, or else adds one at the end. It
// changes nothing that r shares with was, of which it began as a copy.
func (r *round) put(call *Call, was *round) {
	i := min(call.Index, r.len())
	if p := i/pageCalls - 1; p >= 0 {
		if len(r.rest) > 0 && len(was.rest) > 0 && &r.rest[0] == &was.rest[0] {
			r.rest = slices.Clone(r.rest)
		}
		if p == len(r.rest) {
			r.rest = append(r.rest, new(page))
		} else if p < len(was.rest) && r.rest[p] == was.rest[p] {
			r.rest[p] = new(*r.rest[p])
		}
	}
	if i < r.len() {
		r.count(*r.at(i), -1)
	} else {
		r.n++
	}
	*r.at(i) = call
	r.count(call, 1)
}

func (r *round) count(call *Call, n int32) {
	switch call.Stage {
	case StageHeld:
		r.held += n
	case StageDone:
		r.done += n
	default:
	}
}
