package ledger

import (
	"sync"

	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/snapshot"
)

// An Accumulator holds the latest snapshot among the events that it is given,
// with the text that has been streamed since. The zero Accumulator is ready,
// and is safe for concurrent use.
type Accumulator struct {
	mu     sync.Mutex
	latest snapshot.Snapshot
	offset int // of the reply, as far as latest has it
}

// Add takes an event. It is a handler for [Ledger.Subscribe].
func (a *Accumulator) Add(event effect.Event) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if changed, ok := event.(effect.Changed); ok {
		a.change(changed.Snapshot)
	} else if delta, kind := deltaOf(event); kind != "" && delta.Ticket == receiving(a.latest) && delta.Offset > a.offset {
		// A merged delta may begin with text that came in a snapshot.
		text := delta.Text[max(len(delta.Text)-(delta.Offset-a.offset), 0):]
		a.latest = a.latest.Fold(snapshot.Delta{Index: delta.Index, Block: snapshot.Block{Type: kind, Text: text}})
		a.offset = delta.Offset
	}
}

func (a *Accumulator) change(s snapshot.Snapshot) {
	// Deltas do not wait for the disk, so they can overtake a snapshot.
	if ticket := receiving(s); ticket != 0 && ticket == receiving(a.latest) && s.Reply().Offset() < a.offset {
		for _, delta := range a.latest.Reply().Since(s.Reply().Offset()) {
			s = s.Fold(delta)
		}
	} else {
		a.offset = s.Reply().Offset()
	}
	a.latest = s
}

// Snapshot returns the latest snapshot, or the zero one if there is none yet.
func (a *Accumulator) Snapshot() snapshot.Snapshot {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.latest
}

// Reset forgets all that the accumulator was given, so that it can follow another
// session. It ignores deltas until the next snapshot.
func (a *Accumulator) Reset() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.latest, a.offset = snapshot.Snapshot{}, 0
}

func receiving(s snapshot.Snapshot) snapshot.Ticket {
	_, ticket := s.Receiving()
	return ticket
}

// deltaOf returns an event's delta and the type of its block, if it is a delta.
func deltaOf(event effect.Event) (effect.TextDelta, snapshot.BlockType) {
	switch e := event.(type) {
	case effect.TextDelta:
		return e, snapshot.BlockText
	case effect.ReasoningDelta:
		return effect.TextDelta(e), snapshot.BlockReasoning
	case effect.ArgumentDelta:
		return effect.TextDelta(e), snapshot.BlockToolCall
	default:
		return effect.TextDelta{}, ""
	}
}
