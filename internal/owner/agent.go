package owner

import (
	"errors"

	"github.com/pawl/pawl/fsm"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
)

// Each run is driven by its own agent. Whenever another run is under way or next,
// the machine has the host resolve that agent, and until then starts no work. If
// the host cannot be that agent, the machine only records commands.

// ErrRecordsOnly marks why a host that has no model does not drive a run. Such a host
// leaves that to others, so its callers go on waiting.
var ErrRecordsOnly = errors.New("this agent has no model")

// NextInput returns the input of the run that is under way, or else of the one
// that is next. It reports false if there is neither.
func NextInput(s snapshot.Snapshot) (snapshot.Input, bool) {
	if s.Phase().Active() {
		return s.Input(), true
	}
	for input := range s.Waiting() {
		return input, true
	}
	return snapshot.Input{}, false
}

// HasNext reports whether there is a [NextInput], without copying it.
func HasNext(s snapshot.Snapshot) bool {
	for range s.Waiting() {
		return true
	}
	return s.Phase().Active()
}

// NextModel returns the model that the run of [NextInput] uses now, or will begin
// with, unless a hook picks another. It is zero while the run moves to another agent.
func NextModel(s snapshot.Snapshot) snapshot.Model {
	input, _ := NextInput(s)
	return ModelOf(s, &input)
}

// ModelOf is [NextModel] for a caller that has the next input.
func ModelOf(s snapshot.Snapshot, input *snapshot.Input) snapshot.Model {
	switch phase, fallback := s.Phase(), s.Run().Work.Model; {
	case phase == snapshot.Compacting && input.Config.Compaction.Model.Name != "":
		return input.Config.Compaction.Model
	case phase.Active() && fallback > 0 && fallback <= input.Config.Fallbacks.Len():
		return input.Config.Fallbacks.At(fallback - 1)
	default:
		return input.Config.Model
	}
}

// mayWork reports whether the machine may start any work.
func (m *Machine) mayWork() bool {
	tn := m.tenure
	return tn.resolve == nil && !tn.noPlace && !m.Passive && !tn.shutDown
}

// driving reports whether the machine may start the work of the run.
func (m *Machine) driving() bool { return m.tenure.run != "" && m.keepsTime() }

// keepsTime reports whether the machine may step ticks. One can set a run going, so that
// is left to the run's agent if there is a run.
func (m *Machine) keepsTime() bool { return m.mayWork() && m.tenure.stranded == nil }

// findAgents has the agents of the run and of the detached calls resolved.
func (m *Machine) findAgents() {
	m.findAgent()
	m.findDetachedAgents()
	if m.findAgent(); m.tenure.resolve == nil { // a recovery may have left an outcome, which is then the next run
		m.tenure.stored, m.tenure.takingOver = snapshot.Snapshot{}, false
	}
}

func (m *Machine) findAgent() {
	tn, active := m.tenure, m.Latest.Phase().Active()
	run, _ := m.Latest.Receiving()
	if !active {
		run = ""
		for input := range m.Latest.Waiting() {
			run = input.Run
			break
		}
	}
	if run != tn.run {
		tn.run, tn.resolve, tn.stranded, tn.noPlace, tn.vacated, tn.checked = run, nil, nil, false, false, false
		if run != "" && !m.Passive && !tn.shutDown {
			tn.resolve = m.start(&Task{Kind: Resolve, ID: run, tenure: tn})
		}
	}
	if tn.vacated && m.mayWork() && !m.onlyWaits(0) {
		tn.vacated, tn.resolve = false, m.start(&Task{Kind: Place, ID: run, tenure: tn})
	}
	if active && m.driving() && !tn.checked {
		// The tick is for the time of the takeover. A decision that was mailed since
		// has not been read, and must not be overtaken by an expiry.
		for _, sig := range fsm.Takeover(tn.stored, m.Latest, tn.agent.Checks, tn.storedAt) {
			m.step(m.withUnbegun(sig))
		}
		tn.checked = true
		m.findAgent() // the recovery may have ended the run
	}
}

// Resolved takes the outcome of a Resolve task, and reports whether the agent is
// the one that drives the run from now on.
func (m *Machine) Resolved(t *Task, agent Agent, err error) bool {
	tn := t.tenure
	if !m.Awaits(t) {
		return false
	}
	if tn.resolve = nil; t.claim != nil {
		t.claim.resolved, t.claim.agent, t.claim.stranded = true, agent, err
		return false
	}
	tn.agent, tn.stranded = agent, err
	return err == nil
}

// abortChildren aborts the sub-agents that an ended run has left. That needs no
// agent, so any owner does it. An abort that fails is left to the next tenure.
func (m *Machine) abortChildren() {
	tn := m.tenure
	for _, child := range m.Committed.ChildrenToAbort() {
		if tn.children[child] == nil {
			if tn.children == nil {
				tn.children = map[string]*Task{}
			}
			tn.children[child] = m.start(&Task{Kind: AbortChild, ID: child, tenure: tn})
			tn.aborting++
		}
	}
}

// ChildAborted takes the outcome of an AbortChild task.
func (m *Machine) ChildAborted(t *Task, err error) {
	t.tenure.aborting--
	if m.current(t) && err == nil {
		m.step(signal.ChildEnded{At: m.clock.now(), Session: t.ID})
	}
}
