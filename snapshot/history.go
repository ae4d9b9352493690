package snapshot

import (
	"iter"

	"github.com/pawl/pawl/internal/codec"
)

// A History is an immutable sequence of turns. Longer histories share shorter
// ones, so copying and appending cost the same at any length. The zero History
// is empty.
type History struct{ last *node }

type node struct {
	before *node
	turn   Turn
	length int
	cost   cost // of this turn and all before it
}

// Append returns the history with turns added at the end.
func (h History) Append(turns ...Turn) History {
	for i := range turns {
		h = History{&node{h.last, turns[i], h.Len() + 1, h.cost().plus(costOf(turns[i].Blocks.values()))}}
	}
	return h
}

// Len returns the number of turns.
func (h History) Len() int {
	if h.last == nil {
		return 0
	}
	return h.last.length
}

// Tokens estimates what all the turns cost in a request, in constant time.
func (h History) Tokens() int64 { return h.cost().tokens }

// MinTokens is like Tokens, but adds up [Block.MinTokens].
func (h History) MinTokens() int64 { return h.cost().byBytes }

func (h History) cost() cost {
	if h.last == nil {
		return cost{}
	}
	return h.last.cost
}

// Last returns the newest turn, or the zero Turn if there is none.
func (h History) Last() Turn {
	if h.last == nil {
		return Turn{}
	}
	return h.last.turn
}

// Prefix returns the oldest n turns. It costs as much as the turns left out.
func (h History) Prefix(n int) History {
	for h.last != nil && h.last.length > n {
		h.last = h.last.before
	}
	return h
}

// All iterates from the oldest turn to the newest.
func (h History) All() iter.Seq[Turn] { return h.From(0) }

// From iterates like All but skips the oldest n turns, at no cost.
func (h History) From(n int) iter.Seq[Turn] {
	return func(yield func(Turn) bool) {
		nodes := make([]*node, max(h.Len()-max(n, 0), 0))
		for i, at := len(nodes)-1, h.last; i >= 0; i, at = i-1, at.before {
			nodes[i] = at
		}
		for _, at := range nodes {
			if !yield(at.turn) {
				return
			}
		}
	}
}

// Backward iterates from the newest turn to the oldest.
func (h History) Backward() iter.Seq[Turn] {
	return func(yield func(Turn) bool) {
		for at := h.last; at != nil && yield(at.turn); {
			at = at.before
		}
	}
}

// Equal reports whether both hold equal turns.
func (h History) Equal(g History) bool {
	if h.Len() != g.Len() {
		return false
	}
	for a, b := h.last, g.last; a != b; a, b = a.before, b.before {
		if !codec.Equal(&a.turn, &b.turn) {
			return false
		}
	}
	return true
}

// IsZero reports whether there are no turns.
func (h History) IsZero() bool { return h.last == nil }

// MarshalJSON encodes the history as an array, oldest turn first.
func (h History) MarshalJSON() ([]byte, error) {
	turns := make([]Turn, 0, h.Len())
	for turn := range h.All() {
		turns = append(turns, turn)
	}
	return codec.Marshal(turns)
}

// UnmarshalJSON decodes an array of turns.
func (h *History) UnmarshalJSON(data []byte) error {
	var turns []Turn
	err := codec.Unmarshal(data, &turns)
	*h = History{}.Append(turns...)
	return err
}

// through drops the turns deeper than depth.
func (h History) through(depth int) History {
	for h.last != nil && h.last.turn.Depth > depth {
		h.last = h.last.before
	}
	return h
}
