package driver

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/pawl/pawl/driver/internal/fair"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store"
)

// A run needs a place to be driven. One that finds none is stored like any other,
// and its lease is given up. All that is then kept of it is a spot in the queue.
// When its turn comes the loop takes it over, as it would after a crash.
// A run that waits for a time gives up only its place.

// ErrOverloaded says that too many runs wait for their turn. Nothing was stored.
var ErrOverloaded = errors.New("too many runs are waiting for their turn; try again later")

const (
	defaultMaxQueued = 10_000

	maxFiles     = 1 << 16 // the defaults count on no more
	spareFiles   = 512     // at most, for all that is not a run's
	maxRecording = 64      // leases that are held without a place, only to record commands
)

// places guards the queue, and sets going the runs whose turn has come. Its mu is
// taken after a session's.
type places struct {
	loop       *Loop
	max        int
	maxVacated int           // bounds vacated, since a lease may keep files open
	recording  chan struct{} // has an element for each lease without a place

	mu      sync.Mutex
	queue   *fair.Queue[store.Ref]
	turns   map[store.Ref]*turn // of the sessions that wait, or have yet to use the place that they were given
	vacated map[store.Ref]bool  // the sessions that have kept their lease and given up their place
	closed  bool
}

// A turn is what a session that waits will need when it is taken over.
type turn struct {
	origins []origin
	unbegun snapshot.Ticket // see owner.Machine
	named   bool            // somebody asked for the run; see Claim.ByServe
	over    chan struct{}   // closed when the wait is
}

func (p *places) init(l *Loop) {
	// A run has a connection to its model and perhaps one from a client. With a
	// durable store it may also have a lock and a journal.
	files, perRun := fileLimit(), 2
	if l.durable {
		perRun = 4
	}
	if p.max = l.opts.MaxRuns; p.max <= 0 {
		p.max = max((files-min(files/2, spareFiles))/perRun, 1)
	}
	length := l.opts.MaxQueued
	if length <= 0 {
		length = defaultMaxQueued
	}
	p.loop, p.queue, p.turns = l, fair.New[store.Ref](p.max, length), map[store.Ref]*turn{}
	p.recording = make(chan struct{}, max(min(files/16, maxRecording), 1))
	p.vacated, p.maxVacated = map[store.Ref]bool{}, files/8
}

// load returns the part of the loop's load that the queue knows.
func (p *places) load() Load {
	p.mu.Lock()
	defer p.mu.Unlock()
	load := Load{MaxRuns: p.max}
	var since time.Time
	if load.Running, load.Queued, since = p.queue.Load(); load.Queued > 0 {
		load.OldestWait = time.Since(since)
	}
	return load
}

// unlock gives the free places to those who wait, and then unlocks mu.
func (p *places) unlock() {
	defer p.mu.Unlock()
	for !p.closed && (!p.loop.durable || !p.loop.closing.Load()) {
		ref, ok := p.queue.Next()
		if !ok {
			return
		}
		p.start(ref)
	}
}

// start has a session that was given a place taken over. The caller holds mu.
func (p *places) start(ref store.Ref) {
	named := p.turns[ref].named
	p.loop.background(func(ctx context.Context) { p.loop.Session(ref).takeTurn(ctx, named) })
}

// wait notes that a session has to wait. The caller holds mu.
func (p *places) wait(ref store.Ref, named bool) {
	if p.turns[ref] == nil {
		p.turns[ref] = &turn{over: make(chan struct{})}
	}
	p.turns[ref].named = p.turns[ref].named || named
}

// endWait forgets a session's turn, and returns its origins. The caller holds mu.
func (p *places) endWait(ref store.Ref) []origin {
	t := p.turns[ref]
	if t == nil {
		return nil
	}
	delete(p.turns, ref)
	close(t.over)
	return t.origins
}

// take finds a place for the run of a lease, or else a spot in the queue. Each run
// takes its own turn, so that a session with many inputs cannot keep a place.
func (p *places) take(ref store.Ref, held *lease, run string, party fair.Party, force bool) bool {
	p.mu.Lock()
	defer p.unlock()
	if delete(p.vacated, ref); held.placed != "" {
		p.queue.Leave(ref)
		p.unlock()
		p.mu.Lock()
	}
	if held.placed = ""; force {
		p.queue.Force(ref, party)
	} else if p.closed || !p.queue.Take(ref, party, time.Now()) {
		p.wait(ref, !held.swept)
		return false
	}
	held.placed, held.origins = run, append(held.origins, p.endWait(ref)...)
	return true
}

// vacate gives up the place of a lease whose run waits for a time, unless too many have.
func (p *places) vacate(ref store.Ref, held *lease) {
	p.mu.Lock()
	defer p.unlock()
	if len(p.vacated) < p.maxVacated {
		held.placed, p.vacated[ref] = "", true
		p.queue.Leave(ref)
	}
}

// leave gives up a session's place, or its spot in the queue.
func (p *places) leave(ref store.Ref) {
	p.mu.Lock()
	defer p.unlock()
	p.queue.Leave(ref)
	p.endWait(ref)
	delete(p.vacated, ref)
}

// park keeps what a session will need when its turn comes, now that its lease has
// ended. It returns a channel that is closed when the wait is over.
func (p *places) park(ref store.Ref, held *lease, unbegun snapshot.Ticket) <-chan struct{} {
	p.mu.Lock()
	defer p.unlock()
	t := p.turns[ref]
	t.origins, t.unbegun = append(t.origins, held.origins...), unbegun
	if p.queue.Placed(ref) {
		p.start(ref) // its turn came while the lease was being given up
	}
	return t.over
}

// unbegun returns the ticket that a session was parked with, or zero.
func (p *places) unbegun(ref store.Ref) snapshot.Ticket {
	p.mu.Lock()
	defer p.mu.Unlock()
	if t := p.turns[ref]; t != nil {
		return t.unbegun
	}
	return 0
}

// putOff queues a session that nobody has asked for, without opening it, if every
// place is held. It reports whether the session now waits.
func (p *places) putOff(ref store.Ref) bool {
	p.mu.Lock()
	defer p.unlock()
	if p.turns[ref] == nil && p.queue.Full() && !p.queue.Placed(ref) {
		p.queue.Take(ref, fair.Party{Namespace: ref.Namespace}, time.Now())
		p.wait(ref, false)
	}
	return p.turns[ref] != nil
}

// hurry gives a place to a session that waits, even if there is none.
func (p *places) hurry(ref store.Ref) {
	p.mu.Lock()
	defer p.unlock()
	if p.queue.Waits(ref) {
		p.queue.Force(ref, fair.Party{Namespace: ref.Namespace})
		p.start(ref)
	}
}

// waits reports whether a session waits for its turn.
func (p *places) waits(ref store.Ref) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.turns[ref] != nil
}

// refuses reports whether the queue is too long for a principal to add a session.
func (p *places) refuses(ref store.Ref, principal string) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.queue.Refuses(fair.Party{Namespace: ref.Namespace, Principal: principal}) && p.turns[ref] == nil
}

// close gives out no more places, and returns the sessions that still wait.
func (p *places) close() (left []store.Ref) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closed = true
	for ref := range p.turns {
		left = append(left, ref)
	}
	return left
}
