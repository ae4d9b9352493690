package ledger

import (
	"context"
	"iter"
	"slices"
	"sync"

	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/snapshot"
)

// What a Buffer holds before it drops events.
const (
	maxEvents = 4096
	maxBytes  = 8 << 20
)

// A Buffer stands between a publisher and one reader, and never makes the
// publisher wait. While the reader is behind, adjacent deltas of a block merge.
// If it falls 4,096 events or 8 MiB behind, what it has not read gives way to
// an [effect.Lagged], the latest snapshot and the endings. No ending is ever
// dropped, but those lose their Reply.
//
// The zero Buffer is ready.
type Buffer struct {
	mu      sync.Mutex
	events  []effect.Event
	merged  []byte // the whole text of the last event, if deltas were merged into it
	offset  int    // and the offset after that text
	bytes   int
	kept    int // how many of events have survived being dropped
	dropped int
	wake    chan struct{} // set while the reader waits
}

// Add takes an event. It is a handler for [Ledger.Subscribe].
func (b *Buffer) Add(event effect.Event) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.events)-b.kept >= maxEvents || b.bytes > maxBytes {
		b.drop()
	}
	b.bytes += size(event)
	if !b.merge(event) {
		b.seal()
		b.events = append(b.events, event)
	}
	if b.wake != nil {
		b.wake <- struct{}{}
		b.wake = nil
	}
}

// merge adds a delta to the last event, if that is of the same block.
func (b *Buffer) merge(event effect.Event) bool {
	delta, kind := deltaOf(event)
	if kind == "" || len(b.events) == 0 {
		return false
	}
	last, lastKind := deltaOf(b.events[len(b.events)-1])
	if kind != lastKind || delta.Ticket != last.Ticket || delta.Index != last.Index {
		return false
	}
	if b.merged == nil {
		b.merged = append(make([]byte, 0, 2*len(last.Text)+len(delta.Text)+64), last.Text...)
	}
	b.merged, b.offset = append(b.merged, delta.Text...), delta.Offset
	return true
}

// seal writes merged text into its event.
func (b *Buffer) seal() {
	if b.merged == nil {
		return
	}
	last := &b.events[len(b.events)-1]
	delta, kind := deltaOf(*last)
	delta.Text, delta.Offset, b.merged = string(b.merged), b.offset, nil
	switch kind {
	case snapshot.BlockReasoning:
		*last = effect.ReasoningDelta(delta)
	case snapshot.BlockToolCall:
		*last = effect.ArgumentDelta(delta)
	default:
		*last = delta
	}
}

// drop keeps the endings, and the latest snapshot.
func (b *Buffer) drop() {
	events := b.events
	b.events, b.merged, b.bytes = nil, nil, 0
	latest := -1
	for i, event := range slices.Backward(events) {
		if _, ok := event.(effect.Changed); ok {
			latest = i
			break
		}
	}
	for i, event := range events {
		switch e := event.(type) {
		case effect.Settled:
			event = effect.Settled{Run: e.Run}
		case effect.Faulted:
			event = effect.Faulted{Run: e.Run}
		case effect.InputEnded, effect.Stopped:
		default:
			if i != latest {
				b.dropped++
				continue
			}
		}
		b.events = append(b.events, event)
	}
	b.kept = len(b.events)
}

// size returns how much text an event holds.
func size(event effect.Event) int {
	switch e := event.(type) {
	case effect.ToolProgress:
		return len(e.Text)
	case effect.ToolFinished:
		return len(e.Call.Input) + len(e.Call.Result.Text)
	default:
		delta, _ := deltaOf(event)
		return len(delta.Text)
	}
}

// All iterates over the events as they come, until ctx has ended and none is left.
func (b *Buffer) All(ctx context.Context) iter.Seq[effect.Event] {
	return func(yield func(effect.Event) bool) {
		wake := make(chan struct{}, 1)
		for {
			ended := ctx.Err() != nil
			if event := b.next(wake); event != nil {
				if !yield(event) {
					return
				}
				continue
			}
			if ended {
				return
			}
			select {
			case <-wake:
			case <-ctx.Done():
			}
		}
	}
}

// next takes the oldest event. If there is none, the next will signal wake.
func (b *Buffer) next(wake chan struct{}) effect.Event {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch {
	case b.dropped > 0:
		lagged := effect.Lagged{Dropped: b.dropped}
		b.dropped = 0
		return lagged
	case len(b.events) == 0:
		if len(wake) == 0 {
			b.wake = wake
		}
		return nil
	case len(b.events) == 1:
		b.seal()
	}
	event := b.events[0]
	b.events[0], b.events = nil, b.events[1:]
	b.bytes, b.kept = max(b.bytes-size(event), 0), max(b.kept-1, 0)
	return event
}
