package owner

import (
	"errors"
	"fmt"

	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store"
)

// ErrStopped is driver.ErrStopped.
var ErrStopped = errors.New("the run has stopped, and can be resumed")

// StoppedBy returns an error that wraps [ErrStopped] and says why.
func StoppedBy(why error) error {
	if errors.Is(why, ErrStopped) {
		return why
	}
	return fmt.Errorf("%w: %w", ErrStopped, why)
}

// draining reports whether the process is closing and can leave work for later. It
// then starts no more tools, and waits only for what is under way.
func (m *Machine) draining() bool { return m.closing && m.Durable }

// Held reports whether a run can only wait, and no hold of it is
// known to be overdue.
func Held(s snapshot.Snapshot) bool {
	if !s.Held() {
		return false
	}
	session := s.Session()
	return session.WakeAt == 0 || session.WakeAt > session.Now
}

// resting reports whether the session needs nothing more of this tenure.
func (m *Machine) resting() bool {
	switch tn, s := m.tenure, m.Latest; {
	case tn.resolve != nil:
		return false
	case !m.mayWork():
		return true
	case m.draining():
		return tn.running == 0 && (!m.driving() || s.Run().Work.Ticket == 0)
	case m.RunsDetached():
		return false
	case tn.run == "":
		return !m.due(s)
	default:
		return !m.driving() || Held(s)
	}
}

// due reports whether one of a session's timers has run out.
func (m *Machine) due(s snapshot.Snapshot) bool {
	wake := s.Session().WakeAt
	return wake != 0 && wake <= m.clock.now()
}

func (m *Machine) releaseIfResting() {
	tn := m.tenure
	if m.uncommitted() || len(tn.waiting) > 0 || tn.aborting > 0 || tn.mail.reading != nil || !m.resting() {
		return
	}
	m.state, tn.alarm = Releasing, 0
	m.start(m.newTask(Release)).Force = m.closing
}

// Released takes the outcome of a Release task.
func (m *Machine) Released(t *Task, err error) {
	tn := m.tenure
	switch {
	case err != nil && !t.Force && errors.Is(err, store.ErrMail):
		m.state, tn.mail.needed = Owning, true
		if tn.stopNext != nil {
			m.Stop(tn.stopNext)
		}
		m.Notify()
	case err != nil && !t.Force:
		t.Force = true
		m.start(t)
	default:
		// If even that failed, the lease lapses.
		m.state, m.ready.Ended = Free, &Ending{Stopped: tn.stopped, Stranded: m.stranded(), Queued: m.queued()}
		m.noteUnbegun()
		unstarted := func(t *Task) bool { return t.stage == asked }
		m.slots.Cancel(unstarted)
		m.background.Cancel(unstarted)
	}
}

// Stop ends the tenure at once, and leaves the run as its last commit has it. The
// host calls it when it must give up the session, or has lost the lease.
func (m *Machine) Stop(why error) {
	tn := m.tenure
	if m.state == Releasing {
		tn.stopNext = why
	}
	if m.state != Owning {
		return
	}
	tn.stopped = StoppedBy(why)
	m.cancelWork()
	m.cancelTools(func(*Task) bool { return true })
	covered := 0
	if tn.append != nil {
		covered = tn.covered // only its outcome can say what became of these
	}
	m.acknowledge(tn.waiting[covered:], tn.stopped)
	tn.waiting = tn.waiting[:covered]
	m.state, m.Latest, m.Writer = Releasing, m.Committed, nil
	m.start(m.newTask(Release)).Force = true
}

// Close tells the machine that its process is closing. From now on it releases
// the lease even over mail, and with a durable store it drains.
func (m *Machine) Close() { m.closing = true }

// ShutDown ends a tenure whose time to close is over. With a durable store the
// run can be resumed. With any other it cannot, so it faults.
func (m *Machine) ShutDown(why error) {
	if m.Durable || m.state != Owning {
		m.Stop(why)
		return
	}
	m.tenure.shutDown, m.tenure.resolve = true, nil
	m.step(signal.Cancel{At: m.clock.now(), All: true, Reason: "The agent was closed."})
	if input, ok := NextInput(m.Latest); ok {
		m.step(signal.Abort{At: m.clock.now(), Run: input.Run, Kind: snapshot.Shutdown, Withdraw: true})
	}
}
