package owner

import (
	"time"

	"github.com/pawl/pawl/fsm"
	"github.com/pawl/pawl/signal"
)

// A process drives only so many runs at once. Before the host resolves a run's agent,
// it looks for a place for the run. Without one the machine records commands and gives
// the lease up, as it does for another agent's run. Its ending then tells the host to
// take the session over again when the run's turn comes.
//
// A run that only waits for a time gives up its place. It keeps its lease, and with that
// its alarm, its mail and its agent. It looks for a place again before the tick that ends
// the wait, so if there is none, it leaves no work to be recovered.

// longWait is the longest that a run waits for a time without giving up its place.
const longWait = 5 * time.Second

// Awaits reports whether the machine still waits for the outcome of a Resolve or Place task.
// The host takes no place for one that it does not.
func (m *Machine) Awaits(t *Task) bool { return m.current(t) && t.tenure.resolve == t }

// NoPlace takes the outcome of a Resolve or Place task whose run has to wait for its turn.
func (m *Machine) NoPlace(t *Task) {
	if m.Awaits(t) {
		t.tenure.resolve, t.tenure.noPlace = nil, true
		t.tenure.unresolveClaims()
	}
}

// Placed takes the outcome of a Place task that found a place, or could not look for one.
func (m *Machine) Placed(t *Task, err error) { m.Resolved(t, t.tenure.agent, err) }

// unresolveClaims makes each detached call find a place again before it does any work.
func (tn *tenure) unresolveClaims() {
	for _, c := range tn.claims {
		c.resolved = false
	}
}

// vacate gives up the place of a run that has begun a long wait. A sub-agent has none.
func (m *Machine) vacate() {
	tn := m.tenure
	if tn.alarm != 0 && !tn.vacated && !m.uncommitted() && m.driving() && m.onlyWaits(longWait) && m.Latest.Session().Parent.Session == "" {
		tn.vacated, m.ready.Vacate = true, true
		tn.unresolveClaims()
	}
}

// onlyWaits reports whether the session has no work, and its run asks the model
// again only after more than d.
func (m *Machine) onlyWaits(d time.Duration) bool {
	work := m.Latest.Run().Work
	return work.Ticket == 0 && work.RetryAt > m.clock.now().Add(d) && len(fsm.DetachedWork(m.Latest)) == 0
}

// queued reports whether the tenure leaves work that needs a place. A run that waits
// for a person needs none until a hold is overdue.
func (m *Machine) queued() bool {
	tn, s := m.tenure, m.Committed
	if !tn.noPlace || tn.stopped != nil || tn.stopNext != nil || m.draining() {
		return false
	}
	unfinished := HasNext(s)
	return unfinished && !s.Held() || m.due(s) || len(fsm.DetachedWork(s)) > 0
}

// noteUnbegun remembers the work that a tenure asked for and had no place to begin.
func (m *Machine) noteUnbegun() {
	if ticket := m.Committed.Run().Work.Ticket; m.queued() && ticket != m.tenure.inherited {
		m.Unbegun = ticket
	}
}

// withUnbegun has a recovery say if the work that it found had only waited for a place.
func (m *Machine) withUnbegun(sig signal.Signal) signal.Signal {
	if recovery, ok := sig.(signal.Recover); ok && m.Unbegun != 0 && m.Unbegun == m.tenure.inherited {
		recovery.Unbegun = true
		return recovery
	}
	return sig
}
