package owner

import (
	"errors"
	"time"

	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/internal/journal"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store"
)

// Kind says what a task is, and so which method takes its outcome.
type Kind uint8

// The kinds of task.
const (
	Work       Kind = iota // perform Effect, which is a model call, a compaction or a check; see [Machine.Done]
	Tool                   // run the call in Effect; see [Machine.Done]
	Resolve                // find the agent of ID, which is the run of [NextInput] or a detached call; see [Machine.Resolved]
	Place                  // find a place again for the run ID, whose agent is known; see [Machine.Placed]
	AbortChild             // abort the run of the session ID; see [Machine.ChildAborted]
	ReadMail               // read the inbox; see [Machine.MailRead]
	Append                 // append Commit; see [Machine.Appended]
	Release                // give up the lease, even over mail if Force is set; see [Machine.Released]
)

// A Task is something slow that the host does for the machine. The host reports
// the outcome of each task that it started, also of one that was cancelled.
type Task struct {
	Kind   Kind
	Force  bool
	stage  stage
	Effect effect.Effect
	Ticket snapshot.Ticket // of Effect
	Model  int             // of Effect: 0 for the main model, then the fallbacks, then the summariser
	ID     string
	Commit *journal.Commit
	Delay  time.Duration // to wait first, because the last try failed

	Cancel func() // for the host's use

	tenure *tenure
	claim  *claim // if it is for a detached call
	retry  *retry
}

func (t *Task) exclusive() bool {
	call, _ := t.Effect.(effect.RunTool)
	return call.Tool.Exclusive
}

// A stage says how far a piece of work or a tool has come.
type stage uint8

const (
	asked     stage = iota // Step has asked for it
	recorded               // that is durable, so it may start
	started                // the host has been told to start it
	cancelled              // nobody waits for it, though a tool's result is still put on record
	answered
)

// newTask returns a task of the current tenure.
func (m *Machine) newTask(kind Kind) *Task { return &Task{Kind: kind, tenure: m.tenure} }

func (m *Machine) start(t *Task) *Task {
	t.stage = started
	m.ready.Start = append(m.ready.Start, t)
	return t
}

// current reports whether a task belongs to a tenure that still has the lease.
func (m *Machine) current(t *Task) bool { return t.tenure == m.tenure && m.state == Owning }

const (
	// patience is how long a caller waits for a store that is failing, and how long
	// the owner does unless the store says that it is only unavailable.
	patience = 2 * time.Second

	// outagePatience is how long the owner keeps its lease, its tools and their
	// unsaved results while the store is unavailable.
	outagePatience = 15 * time.Minute

	firstPause, longestPause = 10 * time.Millisecond, time.Second
)

// A retry is how a task for the store has fared so far.
type retry struct {
	since time.Duration // of the first failure, on the monotonic clock
	err   error         // of the last
}

// tryAgain starts a failed task for the store again, after a pause, and reports
// whether that is worth doing. Repeating such a task is safe.
func (m *Machine) tryAgain(t *Task, err error) bool {
	if t.retry == nil {
		t.retry = &retry{since: m.clock.elapsed}
	}
	t.retry.err = err
	limit := patience
	if errors.Is(err, store.ErrUnavailable) {
		limit = outagePatience
	}
	if final(err) || m.failingFor(t) >= limit {
		return false
	}
	t.Delay = min(max(5*t.Delay, firstPause), longestPause)
	m.start(t)
	return true
}

func (m *Machine) failingFor(t *Task) time.Duration {
	if t == nil || t.retry == nil {
		return 0
	}
	return m.clock.elapsed - t.retry.since
}

func final(err error) bool {
	return errors.Is(err, store.ErrFenced) || errors.Is(err, store.ErrSequence) || errors.Is(err, store.ErrClosed)
}
