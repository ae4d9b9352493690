package owner

import (
	"slices"

	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/internal/calls"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
)

// maxWaitingProgress bounds the progress that piles up behind a slow commit.
const maxWaitingProgress = 1024

// newWork returns the task for the work that the latest step has asked for.
func (m *Machine) newWork(e effect.Effect) *Task {
	work := m.Latest.Run().Work
	t := &Task{Kind: Work, Effect: e, Ticket: work.Ticket, Model: work.Model, tenure: m.tenure}
	if _, summary := e.(effect.Compact); summary {
		if config := m.Latest.Input().Config; config.Compaction.Model.Name != "" {
			t.Model = 1 + config.Fallbacks.Len()
		}
	}
	return t
}

// startWork starts the model call, compaction or check that has been recorded,
// unless a later step has called it off.
func (m *Machine) startWork() {
	tn := m.tenure
	switch t := tn.work; {
	case t == nil || t.stage != recorded:
	case t.Ticket != m.Latest.Run().Work.Ticket:
		tn.work = nil
	case m.driving():
		m.start(t)
	}
}

func (m *Machine) cancelWork() {
	if t := m.tenure.work; t != nil && t.stage == started {
		t.stage = cancelled
		m.ready.Cancel = append(m.ready.Cancel, t)
	}
	m.tenure.work = nil
}

// startTools gives the free slots to queued calls, and steps their starts. Each
// tool runs once its start has passed the barrier.
func (m *Machine) startTools() {
	if m.driving() {
		m.fill(&m.slots, m.tenure.agent.Concurrency)
	}
	if m.mayWork() {
		m.fill(&m.background, m.tenure.backgroundSlots)
	}
}

func (m *Machine) fill(slots *calls.Queue[*Task], limit int) {
	for !m.draining() {
		t, ok := slots.Next(limit)
		if !ok {
			return
		}
		before := m.Latest
		if m.step(signal.ToolStarted{At: m.clock.now(), Ticket: t.Ticket}); m.Latest == before {
			slots.Free(t) // a later step has called it off
			continue
		}
		m.tenure.running++
		t.stage, m.tenure.waiting = recorded, append(m.tenure.waiting, waiter{task: t})
	}
}

// startTool runs a tool whose start is durable, unless a later step has called it off.
func (m *Machine) startTool(t *Task) {
	if _, wanted := m.Latest.Call(t.Ticket); wanted && t.stage == recorded {
		m.start(t)
		return
	}
	m.abandon(t)
	m.slotsOf(t).Free(t)
}

// cancel stops the work and the tools that have these tickets.
func (m *Machine) cancel(tickets snapshot.List[snapshot.Ticket]) {
	list := tickets.Slice()
	match := func(t *Task) bool { return t != nil && t.tenure == m.tenure && slices.Contains(list, t.Ticket) }
	if match(m.tenure.work) {
		m.cancelWork()
	}
	m.cancelTools(match)
}

func (m *Machine) cancelTools(match func(*Task) bool) {
	for _, t := range append(m.slots.Cancel(match), m.background.Cancel(match)...) {
		if t.stage == recorded {
			m.slotsOf(t).Free(t) // it never started, so it will never return
		}
		m.abandon(t)
	}
}

// abandon stops waiting for a tool that has a slot, and cancels it if it runs.
func (m *Machine) abandon(t *Task) {
	if t.stage == started {
		m.ready.Cancel = append(m.ready.Cancel, t)
	}
	if t.stage == recorded || t.stage == started {
		t.stage = cancelled
		t.tenure.running--
	}
}

// Answer takes the answer of a Work or Tool task that has not returned, because it
// ran past a limit. Only a task's first answer counts, and nil is none.
func (m *Machine) Answer(t *Task, answer signal.Signal) {
	was := t.stage
	t.stage = answered
	if t.Kind == Tool {
		m.slotsOf(t).Abandon(t)
		if was == started {
			t.tenure.running--
		}
	} else if t.tenure.work == t {
		t.tenure.work = nil
	}
	switch {
	case answer == nil || was == answered || t.tenure.stopped != nil || t.tenure.deletions != m.deletions:
		// What became of work that a stop cut short is for recovery to say.
	case t.Kind == Work && was != started:
	case m.state == Owning:
		m.step(answer)
	case t.Kind == Tool:
		m.ready.Late = append(m.ready.Late, answer)
	}
}

// Done is [Machine.Answer] for a task that has returned.
func (m *Machine) Done(t *Task, answer signal.Signal) {
	m.Answer(t, answer)
	m.slotsOf(t).Free(t)
}

// Progress takes a running tool's report of how it is going.
func (m *Machine) Progress(t *Task, text string) {
	if m.current(t) && t.stage == started && len(m.tenure.waiting) < maxWaitingProgress {
		m.step(signal.ToolProgress{Ticket: t.Ticket, Text: text})
	}
}

// Record steps a running tool's signal.BeginStep or signal.EndStep. Like a command it is
// acknowledged once it is durable, but it waits for as long as the owner does. A closing
// owner lets a step end, and no other begin.
func (m *Machine) Record(t *Task, req *Request) {
	if _, begins := req.Signal.(signal.BeginStep); !m.current(t) || t.stage != started || begins && m.draining() {
		req.Err, m.ready.Acks = ErrStopped, append(m.ready.Acks, req)
		return
	}
	if reject := m.tryStep(req.Signal); reject.Code != "" {
		req.Err = reject
	}
	req.fromTool, m.tenure.waiting = true, append(m.tenure.waiting, waiter{request: req})
}

// Recorded returns the step that an acknowledged [Machine.Record] was about. It fails if
// a later signal has called the tool off, so that the step's code does not run.
func (m *Machine) Recorded(t *Task, sig signal.Signal) (snapshot.CallStep, error) {
	var name string
	switch sig := sig.(type) {
	case signal.BeginStep:
		name = sig.Name
	case signal.EndStep:
		name = sig.Name
	}
	call, wanted := m.Latest.Call(t.Ticket)
	step, ok := m.Committed.Step(call.ID + ":" + name)
	if !wanted || !ok || !m.current(t) {
		return step, ErrStopped
	}
	return step, nil
}

// Unfinished takes word that a started task cannot be done in this process, though
// it can be resumed: its model is missing, or its sub-agent has stopped. That stops
// the tenure, unless a later step has called the task off. A closing owner lets the other
// calls finish.
func (m *Machine) Unfinished(t *Task, why error) {
	switch {
	case !m.current(t) || t.stage != started:
	case m.draining() && t.Kind == Tool, !slices.Contains(m.Latest.Tickets(), t.Ticket):
		m.Answer(t, nil)
	default:
		m.Stop(why)
	}
}
