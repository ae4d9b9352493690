package driver

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pawl/pawl/internal/codec"
	"github.com/pawl/pawl/internal/follow"
	"github.com/pawl/pawl/internal/owner"
	"github.com/pawl/pawl/store"
)

const (
	// relayInterval is the least time between two rounds of notices, during
	// which deltas merge.
	relayInterval = 10 * time.Millisecond

	// pollsPerLook is how many polls a follower skips for each that it makes,
	// while the bus does the work.
	pollsPerLook = 20

	maxReceived = 256 // notices that wait for one session
	maxProgress = 16  // reports of progress in one notice
)

// A relay tells other processes of commits, deltas, progress and mail as they
// happen. Whatever it loses is in the store, except progress, which is never
// stored. A nil relay does nothing.
type relay struct {
	loop *Loop
	bus  store.Bus

	listening sync.Once
	hearing   atomic.Bool  // the bus has begun to deliver; behind some poolers it never does
	skips     atomic.Int32 // polls left to skip

	mu       sync.Mutex
	touched  map[*Session]bool // nil unless a round of notices is due
	received map[*Session][]follow.Notice
}

// A roundBus is a [store.Bus] that can send many notices for the cost of one.
type roundBus interface {
	NotifyAll(ctx context.Context, notices []store.Notice) error
}

func (r *relay) announceMail(ctx context.Context, ref store.Ref) {
	if r != nil {
		r.notify(ctx, appendNotice(nil, ref, follow.Notice{Mail: true}))
	}
}

// appendNotice adds a notice to a round, or only its Seq if the rest does not fit.
func appendNotice(round []store.Notice, ref store.Ref, n follow.Notice) []store.Notice {
	payload, err := codec.Marshal(&n)
	if err != nil || len(payload) >= store.MaxPayload {
		payload, _ = codec.Marshal(&follow.Notice{Seq: n.Seq}) // a number always encodes
	}
	return append(round, store.Notice{Ref: ref, Payload: payload})
}

func (r *relay) notify(ctx context.Context, round []store.Notice) {
	var err error
	if bus, ok := r.bus.(roundBus); ok {
		err = bus.NotifyAll(ctx, round)
	} else {
		for _, n := range round {
			err = cmp.Or(r.bus.Notify(ctx, n.Ref, n.Payload), err)
		}
	}
	if err != nil {
		r.loop.log.Debug("pawl: cannot notify other processes", "error", err)
	}
}

// touch notes that a session has something new to tell.
func (r *relay) touch(s *Session) {
	if r == nil {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.touched == nil {
		r.touched = map[*Session]bool{}
		r.loop.background(r.send)
	}
	r.touched[s] = true
}

// send sends rounds of notices until one finds nothing new.
func (r *relay) send(ctx context.Context) {
	for {
		r.mu.Lock()
		touched := r.touched
		if r.touched = nil; len(touched) > 0 {
			r.touched = map[*Session]bool{}
		}
		r.mu.Unlock()
		if len(touched) == 0 {
			return
		}
		round := make([]store.Notice, 0, len(touched))
		for s := range touched {
			s.mu.Lock()
			n := s.machine.Notice(&s.sent)
			n.Progress, s.progress = s.progress, nil
			s.mu.Unlock()
			round = appendNotice(round, s.journal.Ref, n)
		}
		r.notify(ctx, round)
		time.Sleep(relayInterval)
	}
}

// listen starts to hear other processes, until the loop is closed.
func (r *relay) listen() {
	if r == nil {
		return
	}
	r.listening.Do(func() {
		r.received = map[*Session][]follow.Notice{}
		go r.bus.Listen(r.loop.ctx, r.hear) //nolint:errcheck // it only says which side closed
	})
}

// suffices reports whether a poll for changes can be skipped.
func (r *relay) suffices() bool {
	if r == nil || !r.hearing.Load() {
		return false
	}
	if r.skips.Add(-1) >= 0 {
		return true
	}
	r.skips.Store(pollsPerLook)
	return false
}

func (r *relay) hear(heard store.Notice) {
	if heard.Missed {
		r.skips.Store(0)
		r.hearing.Store(true)
		return
	}
	s := r.loop.loaded(heard.Ref)
	var n follow.Notice
	switch {
	case s == nil || codec.Unmarshal(heard.Payload, &n) != nil:
	case n.Mail:
		s.tell((*owner.Machine).Notify)
	case r.loop.watching(s) && !s.owned():
		// Each session catches up by itself, so that none holds up the rest.
		r.mu.Lock()
		defer r.mu.Unlock()
		queue, busy := r.received[s]
		r.received[s] = append(queue[max(len(queue)-maxReceived, 0):], n)
		if !busy {
			go r.deliver(s)
		}
	}
}

// deliver gives a session the notices that were received for it, in order.
func (r *relay) deliver(s *Session) {
	for {
		r.mu.Lock()
		queue := r.received[s]
		if r.received[s] = nil; len(queue) == 0 {
			delete(r.received, s)
			r.mu.Unlock()
			return
		}
		r.mu.Unlock()
		for _, n := range queue {
			s.hear(n)
		}
	}
}
