package driver

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/pawl/pawl/internal/owner"
)

// pollInterval is how soon an owner notices mail, and a follower a commit, when
// the store has no bus to tell them.
const pollInterval = 100 * time.Millisecond

// A poller calls poll at intervals for as long as that finds a reason to go on.
// Between calls it is a timer, not a goroutine.
type poller struct {
	poll func() (again bool)

	mu      sync.Mutex
	timer   *time.Timer // nil while it rests
	wanted  bool        // start was called since poll last began
	stopped bool
}

func (p *poller) start() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.wanted = true; p.timer == nil && !p.stopped {
		p.timer = time.AfterFunc(pollInterval, p.fire)
	}
}

func (p *poller) fire() {
	p.mu.Lock()
	p.wanted = false
	p.mu.Unlock()
	began := time.Now()
	again := p.poll()
	p.mu.Lock()
	defer p.mu.Unlock()
	if (again || p.wanted) && !p.stopped {
		// However much there is to look at, it takes a tenth of the time at most.
		p.timer.Reset(min(max(pollInterval, 10*time.Since(began)), 20*pollInterval))
	} else {
		p.timer = nil
	}
}

func (p *poller) stop() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.stopped = true; p.timer != nil {
		p.timer.Stop()
	}
}

func (l *Loop) pollMail() bool {
	l.mu.Lock()
	owning := len(l.owned) > 0
	l.mu.Unlock()
	if !owning {
		return false
	}
	refs, err := l.opts.Store.Inboxes(l.ctx)
	if err != nil {
		l.log.Debug("pawl: cannot look for mail", "error", err)
	}
	for _, ref := range refs {
		if s := l.loaded(ref); s != nil {
			s.tell((*owner.Machine).Notify)
		}
	}
	return true
}

// watch counts a session's subscribers and waiters.
func (l *Loop) watch(s *Session, change int) {
	l.mu.Lock()
	if l.watched[s] += change; l.watched[s] == 0 {
		delete(l.watched, s)
	}
	l.mu.Unlock()
	if change > 0 {
		l.changes.start()
		l.relay.listen()
	}
}

func (l *Loop) watching(s *Session) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.watched[s] > 0
}

func (l *Loop) pollChanges() bool {
	l.mu.Lock()
	watched := slices.Collect(maps.Keys(l.watched))
	l.mu.Unlock()
	skip := l.relay.suffices()
	for _, s := range watched {
		if !skip {
			s.pollStore()
		}
		s.serveTimer()
		s.serveCompletion()
		s.watchForStranding()
	}
	return len(watched) > 0
}
