package owner

import (
	"slices"

	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/internal/journal"
	"github.com/pawl/pawl/snapshot"
)

// The owner writes before it acts. Whatever a step asks for waits behind a barrier
// until the step is durable. One append is under way at a time, and all that is
// stepped meanwhile shares the next.
//
// So an abort that comes during an append is stepped at once, and waits for the
// next. When the first append is done, startTool and startWork compare what it
// covered with the latest snapshot, which no longer wants it, and so it never starts.
// Work that is running already is cancelled when the second append is done.

// A waiter waits behind the barrier. One of its fields is set.
type waiter struct {
	effect  effect.Effect // an event to publish, or an effect.Cancel
	task    *Task         // work or a tool to start
	request *Request      // to acknowledge
}

// uncommitted reports whether there are steps that are not yet durable.
func (m *Machine) uncommitted() bool { return m.tenure.append != nil || m.Writer.Pending() }

// awaitsAgent reports whether the next commit waits until the run's agent is
// known. After a takeover it does, so that callers hear of a session that has
// been recovered. Receipts do too, since they say whether anyone does the work.
func (m *Machine) awaitsAgent() bool {
	tn := m.tenure
	return tn.resolve != nil && (tn.takingOver || len(tn.mail.receipts) > 0)
}

// passBarrier lets everything through if there is nothing to commit first.
func (m *Machine) passBarrier() {
	if tn := m.tenure; len(tn.waiting) > 0 && !m.uncommitted() && !m.awaitsAgent() && len(tn.mail.receipts) == 0 {
		m.pass(len(tn.waiting))
		m.startTools() // a cancelled call may have made room
	}
}

// pass lets the first n waiters through the barrier.
func (m *Machine) pass(n int) {
	tn := m.tenure
	for _, w := range tn.waiting[:n] {
		switch e := w.effect.(type) {
		case effect.Cancel:
			m.cancel(e.Tickets)
		case effect.Event:
			m.ready.Events = append(m.ready.Events, e)
			m.noteOrphan(e)
		}
		switch {
		case w.request != nil:
			w.request.Stranded = m.stranded()
			m.ready.Acks = append(m.ready.Acks, w.request)
		case w.task != nil && w.task.Kind == Tool:
			m.startTool(w.task)
		case w.task != nil:
			m.cancelWork()
			w.task.stage, tn.work = recorded, w.task
		}
	}
	tn.waiting = slices.Delete(tn.waiting, 0, n)
}

func (m *Machine) noteOrphan(e effect.Effect) {
	if finished, ok := e.(effect.ToolFinished); ok && finished.Call.Result.Outcome == snapshot.OutcomeUnknown {
		m.ready.Orphans = append(m.ready.Orphans, finished.Call)
	}
}

// commit starts an append, if there is something to store and none is under way.
func (m *Machine) commit() {
	tn := m.tenure
	if tn.append != nil || m.awaitsAgent() {
		return
	}
	m.writeReceipts()
	if !m.Writer.Pending() && !tn.saveDue {
		return
	}
	tn.saveDue = false
	if c := m.Writer.Take(m.Latest); c != nil {
		tn.appendTask = Task{Kind: Append, Commit: c, tenure: tn}
		tn.append, tn.covered, tn.appended = m.start(&tn.appendTask), len(tn.waiting), m.Latest
	}
}

// Appended takes the outcome of an Append task.
func (m *Machine) Appended(t *Task, err error) {
	if err != nil && (t.retry != nil || !final(err)) {
		err = journal.Unsure(err) // a try that failed may have been stored even so
	}
	switch tn := t.tenure; {
	case !m.current(t):
		// The tenure has stopped. If the commit stands, its callers are told so, and
		// no later owner will see its calls end.
		if err != nil {
			m.acknowledge(tn.waiting, StoppedBy(err))
			return
		}
		m.acknowledge(tn.waiting, nil)
		for _, w := range tn.waiting {
			m.noteOrphan(w.effect)
		}
	case err == nil:
		m.Committed, m.Seq, m.ready.Committed = tn.appended, t.Commit.Seq, true
		tn.append = nil
		m.pass(tn.covered)
	case !m.tryAgain(t, err):
		tn.append = nil
		m.acknowledge(tn.waiting[:tn.covered], StoppedBy(err))
		m.Stop(err)
	case m.failingFor(t) >= patience:
		// The owner goes on trying, but its callers have waited long enough. Its tools have not.
		for i, w := range tn.waiting {
			if w.request != nil && !w.request.fromTool {
				m.acknowledge(tn.waiting[i:i+1], err)
			}
		}
	}
}

// acknowledge answers the requests among some waiters ahead of their turn,
// with an error if there is one.
func (m *Machine) acknowledge(waiters []waiter, err error) {
	for i, w := range waiters {
		if w.request != nil {
			if err != nil {
				w.request.Err = err
			}
			m.ready.Acks, waiters[i].request = append(m.ready.Acks, w.request), nil
		}
	}
}
