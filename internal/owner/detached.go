package owner

import (
	"slices"

	"github.com/pawl/pawl/fsm"
	"github.com/pawl/pawl/internal/calls"
	"github.com/pawl/pawl/snapshot"
)

// A detached call is run by the agent of the run that made it, which need not be that of
// the run under way. So the machine has the host resolve an agent for each that has work,
// one at a time and after the run's. The calls then share slots of their own, and the
// session's one place.

// A claim is what a tenure knows of the agent of a detached call.
type claim struct {
	resolved bool
	agent    Agent
	stranded error   // why this process cannot be that agent
	asked    []*Task // tools that wait until it is known that it can
}

func (c *claim) ours() bool { return c != nil && c.resolved && c.stranded == nil }

func (tn *tenure) claimOf(call string) *claim {
	if tn.claims == nil {
		tn.claims = map[string]*claim{}
	}
	if tn.claims[call] == nil {
		tn.claims[call] = new(claim)
	}
	return tn.claims[call]
}

// Detached returns the agent of a Tool task, if the task is a detached call's.
func (t *Task) Detached() (Agent, bool) {
	if t.claim == nil {
		return Agent{}, false
	}
	return t.claim.agent, true
}

// slotsOf returns the queue in which a tool waits for its slot.
func (m *Machine) slotsOf(t *Task) *calls.Queue[*Task] {
	if t.claim != nil {
		return &m.background
	}
	return &m.slots
}

// findDetachedAgents recovers the detached calls that this process can run and lets their
// tools ask for slots, or else has the next one's agent resolved.
func (m *Machine) findDetachedAgents() {
	tn := m.tenure
	for id := range tn.claims {
		if _, counts := m.Latest.DetachedCall(id); !counts {
			delete(tn.claims, id)
		}
	}
	for _, id := range fsm.DetachedWork(m.Latest) {
		switch c := tn.claimOf(id); {
		case !m.mayWork():
			return
		case !c.resolved && !m.draining():
			tn.resolve = m.start(&Task{Kind: Resolve, ID: id, claim: c, tenure: tn})
		case c.ours():
			for _, sig := range fsm.TakeoverDetached(m.Latest, id, tn.lastInherited, m.clock.now()) {
				m.step(sig)
			}
			for _, t := range c.asked {
				m.background.Add(t, t.exclusive())
			}
			c.asked, tn.backgroundSlots = nil, c.agent.Concurrency
		}
	}
}

// RunsDetached reports whether the machine has work of a detached call to do. The session
// then keeps its place, also from one run to the next.
func (m *Machine) RunsDetached() bool {
	return len(m.tenure.claims) > 0 && slices.ContainsFunc(fsm.DetachedWork(m.Latest), func(id string) bool { return m.tenure.claims[id].ours() })
}

// stranded says why this process does not do the session's work: that of its run, or if
// the run has none, that of a detached call.
func (m *Machine) stranded() error {
	tn := m.tenure
	if tn.stranded != nil || len(tn.claims) == 0 || tn.run != "" && !m.Latest.Held() {
		return tn.stranded
	}
	for _, id := range fsm.DetachedWork(m.Latest) {
		if c := tn.claims[id]; c != nil && c.stranded != nil {
			return c.stranded
		}
	}
	return nil
}

// InputOf returns the input that says whose agent is wanted: for a detached call, or with
// no id, for the run under way or next.
func InputOf(s snapshot.Snapshot, call string) snapshot.Input {
	if call != "" {
		if x, ok := s.DetachedCall(call); ok {
			return x.Origin
		}
	}
	if s.Phase().Active() {
		return s.Input()
	}
	input, _ := NextInput(s)
	return input
}
