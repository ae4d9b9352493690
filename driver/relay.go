package driver

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/internal/codec"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store"
)

const (
	// relayInterval is the least time between two rounds of notices, during
	// which deltas merge.
	relayInterval = 10 * time.Millisecond

	// pollsPerLook is how many polls a follower skips for each that it makes,
	// while the bus does the work.
	pollsPerLook = 20

	maxUnheard = 256 // notices, for each session
	maxUntold  = 16  // reports of progress
)

// A relay tells other processes of commits, deltas, progress and mail as they
// happen. Whatever it loses is in the store, except progress, which is never
// stored. A nil relay does nothing.
type relay struct {
	loop *Loop
	bus  store.Bus

	listening sync.Once
	skips     atomic.Int32 // polls left to skip

	mu      sync.Mutex
	touched map[*Session]bool // nil unless a round of notices is due
	unheard map[*Session][]notice
}

// A notice says how far a session has come, or that it has mail.
type notice struct {
	Mail   bool             `json:"mail,omitzero"`
	Seq    int64            `json:"seq,omitzero"`
	Ticket snapshot.Ticket  `json:"ticket,omitzero"`
	From   int              `json:"from,omitzero"` // the reply's offset before Deltas
	Deltas []snapshot.Delta `json:"deltas,omitzero"`

	Progress []effect.ToolProgress `json:"progress,omitzero"`
}

func (r *relay) announceMail(ctx context.Context, ref store.Ref) {
	if r != nil {
		r.notify(ctx, ref, notice{Mail: true})
	}
}

// notify sends a notice, or only its Seq if the rest does not fit.
func (r *relay) notify(ctx context.Context, ref store.Ref, n notice) {
	payload, err := codec.Marshal(&n)
	if len(payload) >= store.MaxPayload {
		payload, err = codec.Marshal(&notice{Seq: n.Seq})
	}
	if err == nil {
		err = r.bus.Notify(ctx, ref, payload)
	}
	if err != nil {
		r.loop.log.Debug("pawl: cannot notify other processes", "session", ref.Name, "error", err)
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
		r.loop.errand(r.tell)
	}
	r.touched[s] = true
}

// report passes a call's progress on. The caller holds the session's mu.
func (r *relay) report(s *Session, t *tenure, progress effect.ToolProgress) {
	if r != nil {
		t.untold = append(t.untold[max(len(t.untold)-maxUntold+1, 0):], progress)
		r.touch(s)
	}
}

// tell sends rounds of notices until one finds nothing new.
func (r *relay) tell(ctx context.Context) {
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
		for s := range touched {
			r.notify(ctx, s.journal.Ref, s.news())
		}
		time.Sleep(relayInterval)
	}
}

// news returns what followers have not been told. After each commit it starts
// again from there, so that one who missed a notice can join in.
func (s *Session) news() notice {
	s.mu.Lock()
	defer s.mu.Unlock()
	n := notice{Seq: s.seq, Ticket: receiving(s.committed), From: s.committed.Reply().Offset()}
	t := s.tenure
	if t == nil {
		return n
	}
	n.Progress, t.untold = t.untold, nil
	if n.Ticket != 0 && n.Ticket == receiving(s.latest) {
		if t.told.seq == s.seq {
			n.From = max(n.From, t.told.offset)
		}
		n.Deltas = s.latest.Reply().Since(n.From)
		t.told.seq, t.told.offset = s.seq, s.latest.Reply().Offset()
	}
	return n
}

// listen starts to hear other processes, until the loop is closed.
func (r *relay) listen() {
	if r == nil {
		return
	}
	r.listening.Do(func() {
		r.unheard = map[*Session][]notice{}
		go r.bus.Listen(r.loop.ctx, r.hear) //nolint:errcheck // it only says which side closed
	})
}

// suffices reports whether a poll for changes can be skipped.
func (r *relay) suffices() bool {
	if r == nil || r.skips.Add(-1) >= 0 {
		return r != nil
	}
	r.skips.Store(pollsPerLook)
	return false
}

func (r *relay) hear(heard store.Notice) {
	if heard.Missed {
		r.skips.Store(0)
		return
	}
	s := r.loop.loaded(heard.Ref)
	var n notice
	switch {
	case s == nil || codec.Unmarshal(heard.Payload, &n) != nil:
	case n.Mail:
		s.checkMail()
	case r.loop.watching(s) && !s.owned():
		// Each session catches up by itself, so that none holds up the rest.
		r.mu.Lock()
		defer r.mu.Unlock()
		queue, busy := r.unheard[s]
		r.unheard[s] = append(queue[max(len(queue)-maxUnheard, 0):], n)
		if !busy {
			go r.pass(s)
		}
	}
}

func (r *relay) pass(s *Session) {
	for {
		r.mu.Lock()
		queue := r.unheard[s]
		if r.unheard[s] = nil; len(queue) == 0 {
			delete(r.unheard, s)
			r.mu.Unlock()
			return
		}
		r.mu.Unlock()
		for _, n := range queue {
			s.heed(n)
		}
	}
}

func (s *Session) heed(n notice) {
	if s.enter(s.loop.ctx) != nil {
		return
	}
	defer s.leave()
	s.mu.Lock()
	owned, behind := s.tenure != nil, !s.loaded || s.seq < n.Seq
	s.mu.Unlock()
	if owned || behind && s.refresh(s.loop.ctx) != nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	defer s.deliverLater()
	for _, progress := range n.Progress {
		for call := range s.committed.Calls() {
			if call.ID == progress.Call && call.Stage == snapshot.StageRunning {
				s.outbox.add(progress)
			}
		}
	}
	for _, base := range [...]snapshot.Snapshot{s.latest, s.committed} {
		if n.Ticket != 0 && receiving(base) == n.Ticket && base.Reply().Offset() == n.From {
			s.show(folded(base, n.Deltas).Reply())
			return
		}
	}
}
