package pawl

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/hex"
	"fmt"
	"iter"
	"regexp"
	"time"

	"github.com/pawl/pawl/driver"
	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/internal/journal"
	"github.com/pawl/pawl/internal/owner"
	"github.com/pawl/pawl/ledger"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store"
)

// A Session is a handle on one conversation. It is safe for concurrent use, and
// any number of handles, in any number of processes, may share a session.
type Session struct {
	agent   *Agent
	journal journal.Journal
	driver  *driver.Session
	invalid error // what is wrong with the id
}

var validID = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9_.:@-]{0,127}$`)

// Session returns a handle on a session, which comes to exist with its first
// input. An id is up to 128 ASCII letters, digits and "_.:@-", and starts with
// a letter, a digit or "_". With any other, each method fails as effect.Invalid.
//
// Keeping the handle between runs saves reading the session from the store.
func (a *Agent) Session(id string) *Session {
	s := a.session(id)
	if !validID.MatchString(id) {
		s.invalid = reject(effect.Invalid, `%.140q cannot be a session id; use up to 128 letters, digits and "_.:@-", starting with a letter, a digit or "_"`, id)
	}
	return s
}

// NewSession returns a handle on a session with a new, random id.
func (a *Agent) NewSession() *Session { return a.session(newID('s')) }

func (a *Agent) session(id string) *Session {
	ref := store.Ref{Namespace: a.namespace, Name: id}
	return &Session{agent: a, journal: journal.Journal{Backend: a.backend(), Ref: ref}, driver: a.host.Loop.Session(ref)}
}

func newID(kind byte) string {
	var random [10]byte
	_, _ = rand.Read(random[:]) // it never fails
	return string(hex.AppendEncode(append(make([]byte, 0, 32), kind, '_'), random[:]))
}

func reject(code effect.Code, format string, args ...any) error {
	return effect.Reject{Code: code, Message: fmt.Sprintf(format, args...)}
}

func now() snapshot.Time { return snapshot.TimeOf(time.Now()) }

// ID returns the session's id.
func (s *Session) ID() string { return s.journal.Ref.Name }

// Agent returns the agent that the handle came from.
func (s *Session) Agent() *Agent { return s.agent }

// Store returns the back end that keeps the session, and its name there. The two can be
// passed on together, as in replay.Stored(session.Store()).
func (s *Session) Store() (store.Backend, store.Ref) { return s.journal.Backend, s.journal.Ref }

func (s *Session) send(ctx context.Context, sig signal.Signal) error {
	if s.invalid != nil {
		return s.invalid
	}
	return s.driver.Send(ctx, sig)
}

func (s *Session) notFound() error { return fmt.Errorf("session %q: %w", s.ID(), ErrNotFound) }

// Snapshot returns the session as it is now, or [ErrNotFound] if it does not
// exist yet.
func (s *Session) Snapshot(ctx context.Context) (snapshot.Snapshot, error) {
	if s.invalid != nil {
		return snapshot.Snapshot{}, s.invalid
	}
	snap, err := s.driver.Snapshot(ctx)
	if err == nil && snap.Session().Version == 0 {
		err = s.notFound()
	}
	return snap, err
}

// Subscribe calls a handler with each of the session's events, in order, until
// the function that it returns is called. The run waits for the handler, which
// may submit, decide or abort, but must not wait for a run.
//
// What other processes do to the session is published too, a little later. To
// see all of that from a known state on, subscribe and then call Snapshot.
func (s *Session) Subscribe(handler func(effect.Event)) (unsubscribe func()) {
	if s.invalid != nil {
		return func() {}
	}
	return s.driver.Subscribe(handler)
}

// Events is [Session.Subscribe] for a reader that may be slow: the run never
// waits for it, and it gets what a [ledger.Buffer] keeps. It has the events from
// this call on, and can be ranged over once. Ending ctx or the loop only
// detaches it.
func (s *Session) Events(ctx context.Context) iter.Seq[effect.Event] {
	var buffer ledger.Buffer
	unsubscribe := s.Subscribe(buffer.Add)
	stop := context.AfterFunc(ctx, unsubscribe)
	return func(yield func(effect.Event) bool) {
		defer stop()
		defer unsubscribe()
		buffer.All(ctx)(yield)
	}
}

// Resume continues a session after a crash, a shutdown or an import, and
// returns its latest run, or the one that is next. It fails with
// [store.ErrLeased] if another process is driving the session, and with
// [ErrStranded] if the run is another agent's.
func (s *Session) Resume(ctx context.Context) (*Run, error) {
	snap, err := s.Snapshot(ctx)
	if err != nil {
		return nil, err
	}
	next, _ := owner.NextInput(snap)
	run := cmp.Or(next.Run, snap.Session().Run)
	for input := range snap.Scheduled() {
		run = cmp.Or(run, input.Run)
	}
	if run == "" {
		return nil, fmt.Errorf("session %q has had no input, so its run is %w", s.ID(), ErrNotFound)
	}
	if err := s.driver.Resume(ctx); err != nil {
		return nil, err
	}
	return s.Run(run), nil
}

// Drive is for a scheduler that places sessions on machines; see [Handoff]. It
// takes the session, even from a live owner, and drives it until it is idle or
// waits for a person. It returns when it next needs driving, or the zero time.
// If ctx ends first, it stops and leaves the run resumable.
func (s *Session) Drive(ctx context.Context) (wake time.Time, err error) {
	if s.invalid != nil {
		return wake, s.invalid
	}
	at, err := s.driver.Drive(ctx)
	if at != 0 {
		wake = at.Time()
	}
	return wake, err
}

// SetMetadata replaces the host's own data on the session.
func (s *Session) SetMetadata(ctx context.Context, metadata map[string]string) error {
	return s.send(ctx, signal.Configure{At: now(), Session: s.ID(), Metadata: snapshot.MetadataOf(metadata), ClearMetadata: len(metadata) == 0})
}
