// Package owner makes every decision about owning one session, as fsm does about
// its runs. A [Machine] has no goroutine, lock, clock or I/O. Its host tells it the
// time and what happened, and then asks what to do:
//
//	m.SetClock(now)
//	m.Command(request) // or Delta, Done, Alarm, Stop and so on
//	ready := m.Ready() // tasks to start and cancel, events, acknowledgements, timers
//
// Package driver is the host that really does those things, and package pawltest
// has one that pretends to. The files in testdata show the rules one by one.
package owner

import (
	"time"

	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/internal/calls"
	"github.com/pawl/pawl/internal/follow"
	"github.com/pawl/pawl/internal/journal"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
)

// State says whether the machine has the session's lease.
type State uint8

// The states.
const (
	Free      State = iota // it has no lease
	Owning                 // it has the lease, and takes commands
	Releasing              // it is giving the lease up
)

// A Machine owns a session, whenever there is work, for one process. The zero
// Machine is free. It is not safe for concurrent use.
type Machine struct {
	// View is the session. While the machine is free, the host keeps it up to date.
	follow.View

	// Writer, if not nil, continues from the view. The host sets it before Acquire.
	Writer *journal.Writer

	Durable bool // the store outlives the process, so closing can leave runs for later
	Passive bool // commands are only recorded, and other processes do the work

	// Unbegun is the ticket of work that was left, without being begun, when its run
	// found no place. A host that forgets the machine meanwhile sets it before Acquire.
	Unbegun snapshot.Ticket

	// Observe, if set, sees each step. It is how the simulator checks invariants.
	Observe func(before snapshot.Snapshot, sig signal.Signal, after snapshot.Snapshot, effects []effect.Effect)

	state      State
	tenure     *tenure            // the current one, or the last
	slots      calls.Queue[*Task] // outlasts a tenure, as a cancelled tool can
	background calls.Queue[*Task] // likewise, for detached calls
	clock      clock
	closing    bool
	deletions  int // how often the session was deleted
	ready      Ready
}

// A tenure is one spell of owning the session: from taking its lease until there
// is nothing to do but wait.
type tenure struct {
	stopped   error // why it ended early; its tasks then count for nothing
	stopNext  error // why it is to stop, if mail keeps it from being released
	deletions int   // that came before it

	// The run under way, or the one that is next, and what is known of its agent.
	run      string
	resolve  *Task // not nil until the run has a place, and its agent is known
	agent    Agent
	stranded error // why this process cannot be that agent
	noPlace  bool  // the process drives as many runs as it may
	vacated  bool  // the run has given up its place, to wait for a time
	checked  bool  // the run has been given the checks that the agent wants

	claims          map[string]*claim // by the id of a detached call
	backgroundSlots int
	lastInherited   snapshot.Ticket // the highest that an earlier owner gave out

	stored     snapshot.Snapshot // as the tenure found it, until it has taken over
	storedAt   snapshot.Time
	takingOver bool
	inherited  snapshot.Ticket // of the work that it found

	// The barrier: what waits for a commit, in order. The first covered of them
	// wait for the append under way, and the rest for the next.
	waiting    []waiter
	covered    int
	append     *Task // nil, or appendTask while that is under way
	appendTask Task
	appended   snapshot.Snapshot // the session as that append has it

	work     *Task             // the model call, compaction or check
	running  int               // tools that were started and still count
	streamed snapshot.Snapshot // the last with a reply, before the step that ended it
	children map[string]*Task  // the aborts of sub-agents that have been tried
	aborting int               // how many of those are under way

	priors   map[string]signal.Prior // idempotency keys that were accepted
	mail     mailbox
	alarm    snapshot.Time // that the host's timer is set for
	rang     snapshot.Time // when it last went off
	saving   bool          // the host's save timer is set
	saveDue  bool
	shutDown bool
}

// An Agent is what the machine needs to know of the agent that drives a run.
type Agent struct {
	Checks      snapshot.Checks
	Concurrency int

	Value any // for the host's use
}

// A Request is a command from a caller who waits for it to be durable. Without a
// signal it only waits until the session has been taken over.
type Request struct {
	Signal signal.Signal

	// These are set when the request is acknowledged.
	Err      error // an effect.Reject, or why it may not have been stored
	Stranded error // why this process does not drive the session's run

	Done func() // for the host's use

	fromTool bool
}

// Ready is what the host has to do now. Its slices are good until the next input.
type Ready struct {
	Cancel []*Task
	Start  []*Task // a task for the store comes last
	Events []effect.Event
	Acks   []*Request

	Committed bool            // the view has a new commit
	Orphans   []snapshot.Call // calls that have ended with their outcome unknown
	Late      []signal.Signal // results that came when there was no lease, to be sent as commands

	// SetAlarm replaces the alarm by one that calls [Machine.Alarm] after Alarm.
	SetAlarm bool
	Alarm    time.Duration

	// SetSave asks for a call of [Machine.Save] in a little while.
	SetSave bool

	// Vacate says that the session needs no place until a task asks for one.
	Vacate bool

	Ended *Ending // the lease has been given up
}

// An Ending says how a tenure ended.
type Ending struct {
	Stopped  error // why it ended before the session was at rest
	Stranded error // why this process did not drive the session's run
	Queued   bool  // the run found no place, and is to be taken over when its turn comes
}

// State says whether the machine has the lease.
func (m *Machine) State() State { return m.state }

// Acquire tells a free machine that the host has taken the lease, and has brought
// the view and the writer up to date. The mail is stepped first, since it is older
// than any command. Nothing is recovered until the next call of Ready, so an abort
// that is given before then does not first set the run going.
func (m *Machine) Acquire(mail []Letter) {
	m.Latest = m.Committed // without the deltas that the last owner never stored
	m.clock.reset(m.Latest.Session().Now)
	m.state, m.tenure = Owning, &tenure{deletions: m.deletions, stored: m.Latest, storedAt: m.clock.now(), takingOver: true}
	m.tenure.inherited = m.Latest.Run().Work.Ticket
	m.tenure.lastInherited = m.Latest.Session().Counters.Tickets
	m.stepMail(mail)
}

// Forget tells a free machine that the session was deleted. Its tickets will be
// given out again, so the results of tools that still run must not count.
func (m *Machine) Forget() { m.deletions++ }

// Visible returns the session as of its last commit, with what has been streamed
// since. Deltas are published at once, so a snapshot must not be behind them.
func (m *Machine) Visible() snapshot.Snapshot {
	if m.state != Owning || !m.uncommitted() {
		return m.Latest
	}
	return follow.WithReply(follow.WithReply(m.Committed, m.tenure.streamed), m.Latest)
}

// Ready works out all that the inputs so far call for, and returns it once.
func (m *Machine) Ready() Ready {
	if m.state == Owning {
		m.findAgents()
		m.startTools()
		m.passBarrier()
		m.startWork()
		m.abortChildren()
		m.setAlarm()
		m.commit()
		m.vacate()
		m.releaseIfResting()
	}
	r := m.ready
	m.ready = Ready{Cancel: r.Cancel[:0], Start: r.Start[:0], Events: r.Events[:0], Acks: r.Acks[:0]}
	return r
}
