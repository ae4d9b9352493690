package owner

import (
	"github.com/pawl/pawl/fsm"
	"github.com/pawl/pawl/signal"
)

// A process drives only so many runs at once. Before the host resolves a run's agent,
// it looks for a place for the run. Without one the machine records commands and gives
// the lease up, as it does for another agent's run. Its ending then tells the host to
// take the session over again when the run's turn comes.

// Awaits reports whether the machine still waits for the outcome of a Resolve task.
// The host takes no place for one that it does not.
func (m *Machine) Awaits(t *Task) bool { return m.current(t) && t.tenure.resolve == t }

// NoPlace takes the outcome of a Resolve task whose run has to wait for its turn.
func (m *Machine) NoPlace(t *Task) {
	if m.Awaits(t) {
		t.tenure.resolve, t.tenure.noPlace = nil, true
		for _, c := range t.tenure.claims {
			c.resolved = false // it has to find a place again
		}
	}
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
