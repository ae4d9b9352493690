package driver

import "github.com/pawl/pawl/effect"

// An outbox holds the events that are ready to be published. Whichever
// goroutine finds nobody delivering them does so, which keeps them in order
// without a goroutine of their own.
type outbox struct {
	events, spare []effect.Event
	delivering    bool

	// Wait is woken only by what it could be waiting for. These count such
	// things, as they are added and once handlers have seen them.
	notable, told int
	waiters       []chan struct{}
}

func (o *outbox) add(event effect.Event) {
	o.events = append(o.events, event)
	switch e := event.(type) {
	case effect.Settled, effect.Faulted, effect.InputEnded, effect.Stopped, effect.Lagged:
		o.notable++
	case effect.Changed:
		if e.Snapshot.Held() {
			o.notable++
		}
	}
}

// addEvents adds the effects that are events, and leaves the rest unperformed.
func (o *outbox) addEvents(effects []effect.Effect) {
	for _, e := range effects {
		if event, ok := e.(effect.Event); ok {
			o.add(event)
		}
	}
}

// deliverAndUnlock publishes the outbox, unless another goroutine is doing so.
func (s *Session) deliverAndUnlock() {
	o := &s.outbox
	for !o.delivering && len(o.events) > 0 {
		events, notable := o.events, o.notable
		o.events, o.delivering = o.spare, true
		s.mu.Unlock()
		for i, event := range events {
			s.ledger.Publish(event)
			events[i] = nil
		}
		s.mu.Lock()
		o.spare, o.delivering = events[:0], false
		if o.told < notable {
			o.told = notable
			for _, wake := range o.waiters {
				if len(wake) == 0 {
					wake <- struct{}{}
				}
			}
		}
	}
	s.mu.Unlock()
}

// deliverLater has the outbox published without keeping the caller waiting.
// The caller holds mu.
func (s *Session) deliverLater() {
	if !s.outbox.delivering && len(s.outbox.events) > 0 {
		go func() {
			s.mu.Lock()
			s.deliverAndUnlock()
		}()
	}
}
