// Package driver performs what Step asks for. A [Model] answers requests, and
// a [Loop] drives sessions: it leases them, steps their signals, commits before
// it acts, calls models and tools, and publishes the events.
//
//	loop := driver.New(driver.Options{Store: backend, Models: []driver.Model{model}})
//	defer loop.Close(ctx)
//	session := loop.Session(store.Ref{Name: "chat"})
//	err := session.Send(ctx, signal.Submit{Run: "r1", Blocks: prompt, Config: config})
//	...
//	s, err := session.Wait(ctx, "r1")
//
// The decisions about owning a session are made by a machine in internal/owner.
// This package is the shell around it: tasks.go performs what the machine asks for.
//
// Most programs use it through package pawl. The packages below this one each
// connect one outside system.
package driver

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"maps"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"
	"weak"

	"github.com/pawl/pawl/dispatch"
	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/internal/owner"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store"
)

// Options are what a [Loop] works with. Only Store is required.
type Options struct {
	Store store.Backend

	// Models are found by the name in a run's config. A loop that lacks a run's
	// model records commands for it, but leaves the work to another.
	Models []Model

	// Resolve, if set, gives each run an agent of its own, in place of Models,
	// Tools, Concurrency, Check, Nesting and Observer. It is asked whenever the loop
	// takes a run up. An error leaves the run as it is, for another process.
	Resolve func(ctx context.Context, claim Claim) (*Agent, error)

	// Tools runs the calls, up to Concurrency at once in each session (default 8).
	// An idempotent call whose error wraps ErrStopped stops its session too.
	Tools       dispatch.Runner
	Concurrency int

	// Check gives the host's verdict. Without it every check passes.
	Check func(ctx context.Context, ref store.Ref, check effect.Check) signal.Checked

	// Notes returns text for the system prompt, when a session starts and after
	// each compaction.
	Notes func(ctx context.Context, ref store.Ref, principal string) (string, error)

	// Orphaned is told of each call that ends with its outcome unknown, so that
	// the host can stop what the call began. The loop itself aborts a sub-agent
	// that the call has reported.
	Orphaned func(ctx context.Context, ref store.Ref, call snapshot.Call)

	// Handoff, if set, makes the loop only record commands. It is called for
	// each session that then has work or a timer, to have another process
	// [Session.Drive] it. [Loop.Serve] calls it again if that came to nothing.
	Handoff func(ctx context.Context, ref store.Ref) error

	// MaxRuns is how many runs the loop drives at once. The default is what the limit on
	// open files can bear. The others wait for their turn. Once MaxQueued runs wait, which
	// is 10,000 by default, inputs are refused with [ErrOverloaded].
	MaxRuns, MaxQueued int

	// RunQuota, if set, says how many runs the loop drives at once for one namespace, and
	// for one principal in it. Zero means no limit. An error leaves the run as it is.
	RunQuota func(ctx context.Context, namespace, principal string) (ofNamespace, ofPrincipal int, err error)

	// Nesting is that of the sessions that the loop drives: zero, unless it is a
	// sub-agent's.
	Nesting int

	// Observer is used as a [TraceObserver] and a [CommitObserver] even with Resolve.
	Observer Observer
	Logger   *slog.Logger // default: only warnings and errors, to slog.Default
}

// Errors of a [Loop].
var (
	// ErrClosed says that the loop has been closed.
	ErrClosed = errors.New("the agent is closed")

	// ErrStopped wraps the reason why this process stopped driving a session.
	ErrStopped = owner.ErrStopped

	// ErrStranded is one such reason. It says that this process cannot be the run's agent,
	// so the run is left for a process that can.
	ErrStranded = errors.New("this process cannot drive the run")
)

// A Loop drives sessions. It has no goroutine for one that is idle or waits for
// a person. It is safe for concurrent use.
type Loop struct {
	opts    Options
	log     *slog.Logger
	durable bool
	relay   *relay // nil unless the store is a bus

	ctx     context.Context // of the store's calls that outlast a caller
	cancel  context.CancelFunc
	closing atomic.Bool
	started time.Time // the origin of the monotonic clock

	mail, changes poller
	places        places

	mu       sync.Mutex
	sessions map[store.Ref]weak.Pointer[Session]
	owned    map[*Session]bool // that have a lease, or are taking one
	watched  map[*Session]int
	tasks    int           // in the background
	idle     chan struct{} // if set, closed once nothing is owned and no task is left
}

// New returns a loop.
func New(opts Options) *Loop {
	l := &Loop{
		opts: opts, log: cmp.Or(opts.Logger, slog.New(warnings{})), durable: opts.Store.Info().Durable,
		sessions: map[store.Ref]weak.Pointer[Session]{}, owned: map[*Session]bool{}, watched: map[*Session]int{},
	}
	l.ctx, l.cancel = context.WithCancel(context.Background())
	l.started = time.Now()
	l.places.init(l)
	l.mail.poll, l.changes.poll = l.pollMail, l.pollChanges
	if bus, ok := opts.Store.(store.Bus); ok {
		l.relay = &relay{loop: l, bus: bus}
	}
	return l
}

// Session returns a handle on a session, which need not exist yet. While any
// handle on it is kept, its next run does not have to read it from the store.
func (l *Loop) Session(ref store.Ref) *Session {
	l.mu.Lock()
	defer l.mu.Unlock()
	s := l.sessions[ref].Value()
	if s == nil {
		s = newSession(l, ref)
		l.sessions[ref] = weak.Make(s)
		runtime.AddCleanup(s, l.forget, ref)
	}
	return s
}

// loaded returns a session if it is in memory.
func (l *Loop) loaded(ref store.Ref) *Session {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.sessions[ref].Value()
}

func (l *Loop) forget(ref store.Ref) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.sessions[ref].Value() == nil {
		delete(l.sessions, ref)
	}
}

// drives reports whether the loop has any agent, or only reads and records.
func (l *Loop) drives() bool { return l.opts.Resolve != nil || len(l.opts.Models) > 0 }

// background runs a task on a goroutine of its own. Close waits for it.
func (l *Loop) background(task func(context.Context)) {
	l.track(func() { l.tasks++ })
	go func() {
		defer l.track(func() { l.tasks-- })
		task(l.ctx)
	}()
}

func (l *Loop) owners() []*Session {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Collect(maps.Keys(l.owned))
}

// track changes what the loop is busy with.
func (l *Loop) track(change func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	change()
	if l.idle != nil && len(l.owned)+l.tasks == 0 {
		close(l.idle)
		l.idle = nil
	}
}

// Close refuses further commands and waits, until ctx ends, for the work under
// way. With a durable store it starts no more tools, and leaves every run
// resumable. With any other, runs go on until they end or ctx does, and then
// fault as shutdown. It returns ctx's error if it had to cut work short, and then
// waits ten seconds at most for a store or a handler that hangs. It does not
// close the store.
func (l *Loop) Close(ctx context.Context) error {
	l.closing.Store(true)
	defer l.cancel()
	var idle chan struct{}
	l.track(func() {
		if l.idle == nil {
			l.idle = make(chan struct{})
		}
		idle = l.idle
	})
	for _, s := range l.owners() {
		s.tell((*owner.Machine).Close)
	}
	select {
	case <-idle:
	case <-ctx.Done():
	}

	// Parents go first, or they would take a sub-agent's shutdown for its answer.
	var err error
	queued := l.places.close()
	for _, over := range append(l.shutDown(false), l.shutDown(true)...) {
		err = ctx.Err()
		select {
		case <-over:
		case <-l.ctx.Done():
		case <-time.After(2 * releaseTimeout):
			l.cancel() // the store or a handler hangs
		}
	}
	last, cancel := context.WithTimeout(l.ctx, releaseTimeout)
	defer cancel()
	for _, ref := range queued {
		l.Session(ref).dismiss(last)
	}
	l.mail.stop()
	l.changes.stop()
	return err
}

// shutDown ends the tenures of the sub-agents' sessions, or of all others. It returns
// a channel for each, which is closed once the lease is free and handlers are told.
func (l *Loop) shutDown(children bool) (ends []chan struct{}) {
	for _, s := range l.owners() {
		var held *lease
		next := s.input(func(m *owner.Machine) {
			if (m.Latest.Session().Parent.Session != "") == children && s.lease != nil {
				held = s.lease
				m.ShutDown(ErrClosed)
			}
		})
		if held == nil {
			go s.work(next)
			continue
		}
		over := make(chan struct{})
		ends = append(ends, over)
		go func() {
			defer close(over)
			s.work(next)
			<-held.done
		}()
	}
	return ends
}
