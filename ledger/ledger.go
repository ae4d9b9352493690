// Package ledger fans events out.
//
// A [Ledger] calls handlers as events are published. An [Accumulator] is a
// handler that keeps the latest snapshot, and a [Buffer] is one that lets a
// reader take events at its own pace:
//
//	var events ledger.Buffer
//	defer l.Subscribe(events.Add)()
//	for event := range events.All(ctx) {
//		fmt.Println(effect.Name(event))
//	}
package ledger

import (
	"cmp"
	"log/slog"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/pawl/pawl/effect"
)

// A Ledger hands each event to its handlers. The zero Ledger is ready, and is
// safe for concurrent use.
type Ledger struct {
	// Logger is told of a handler that panics. The default is [slog.Default].
	Logger *slog.Logger

	mu       sync.Mutex                 // orders the changes to handlers
	handlers atomic.Pointer[[]*handler] // replaced, never changed
}

type handler struct{ handle func(effect.Event) }

// Subscribe adds a handler. The function that it returns removes it, and may be
// called more than once, and from a handler.
func (l *Ledger) Subscribe(handle func(effect.Event)) (unsubscribe func()) {
	h := &handler{handle}
	l.change(func(handlers []*handler) []*handler { return append(handlers, h) })
	return func() {
		l.change(func(handlers []*handler) []*handler {
			return slices.DeleteFunc(handlers, func(other *handler) bool { return other == h })
		})
	}
}

// Len returns the number of handlers.
func (l *Ledger) Len() int { return len(l.current()) }

// Clear removes every handler, and may be called from one. An event that is being
// published still reaches them all.
func (l *Ledger) Clear() { l.change(func([]*handler) []*handler { return nil }) }

func (l *Ledger) change(edit func([]*handler) []*handler) {
	l.mu.Lock()
	defer l.mu.Unlock()
	handlers := edit(slices.Clone(l.current()))
	l.handlers.Store(&handlers)
}

func (l *Ledger) current() []*handler {
	if handlers := l.handlers.Load(); handlers != nil {
		return *handlers
	}
	return nil
}

// Publish calls the handlers that are subscribed now, one by one in order of
// subscription, and holds no lock while it does. One that panics is logged,
// and the rest are still called.
func (l *Ledger) Publish(event effect.Event) {
	for _, h := range l.current() {
		l.call(h, event)
	}
}

func (l *Ledger) call(h *handler, event effect.Event) {
	defer func() {
		if v := recover(); v != nil {
			l.panicked(v)
		}
	}()
	h.handle(event)
}

func (l *Ledger) panicked(v any) {
	cmp.Or(l.Logger, slog.Default()).Error("pawl: an event handler panicked", "panic", v, "stack", string(debug.Stack()))
}
