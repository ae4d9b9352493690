package pawltest

import (
	"errors"
	"fmt"
	"slices"

	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/fsm"
	"github.com/pawl/pawl/internal/owner"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store"
)

// An activity is one of the machine's tasks while it is being performed.
type activity struct {
	*owner.Task
	job
	node  *node
	lease store.Lease
	quick bool // it is done in the move that started it

	answered bool              // a tool has timed out, and not returned yet
	report   func()            // gives the machine an outcome that is known already
	covers   commit            // of an append
	child    *node             // of a call that is a sub-agent
	pending  *owner.Request    // of such a call, or of a tool with steps
	parent   snapshot.Snapshot // of the sub-agent that it aborts
}

var (
	errUnavailable = fmt.Errorf("the database is restarting: %w", store.ErrUnavailable)
	errBroken      = errors.New("the disk is full")
	errNotOurs     = errors.New("the run is another agent's")
)

func (n *node) start(started *owner.Task) {
	c := n.cluster
	t := &activity{Task: started, job: job{effect: started.Effect}, node: n, lease: n.lease, parent: n.machine.Committed}
	t.quick = t.Kind != owner.Work && t.Kind != owner.Tool && t.Delay == 0 && c.chance(85)
	t.Cancel = func() { t.cancelled = true }
	n.checkStart(t)
	n.tasks = append(n.tasks, t)
}

// done gives the machine the task's outcome.
func (t *activity) done(tell func(*owner.Machine)) {
	t.node.tasks = slices.DeleteFunc(t.node.tasks, func(other *activity) bool { return other == t })
	t.node.input(tell)
}

// doneSoon is done, though sometimes only in a later move, as when the store has
// acted and its answer is on the way.
func (t *activity) doneSoon(tell func(*owner.Machine)) {
	if t.report = func() { t.done(tell) }; t.quick || t.node.cluster.chance(50) {
		t.report()
	}
}

// failure returns the error that a call to the store meets, if any. A store that
// has failed tends to fail again.
func (t *activity) failure() error {
	c := t.node.cluster
	switch n := c.IntN(100); {
	case c.healed:
		return nil
	case t.Delay > 0 && n < 70 && t.node.broken, n < 1:
		t.node.broken, t.node.mayStop = true, true
		return errBroken
	case t.Delay > 0 && n < 70, n < 4:
		return errUnavailable
	default:
		return nil
	}
}

// perform takes a task one move further.
func (t *activity) perform() {
	n, c := t.node, t.node.cluster
	if t.report != nil {
		t.report()
		return
	}
	c.elapsed += t.Delay
	c.s, c.now = n.machine.Latest, c.wall(n.process)
	switch t.Kind {
	case owner.Append:
		t.append()
	case owner.Release:
		err := c.backend.Release(c.ctx, store.ReleaseRequest{Lease: t.lease, Force: t.Force})
		if err == nil && n.session.holder == n {
			n.session.holder = nil
		}
		t.doneSoon(func(m *owner.Machine) { m.Released(t.Task, err) })
	case owner.ReadMail:
		var mail []owner.Letter
		err := t.failure()
		if err == nil {
			mail = n.inbox()
		} else {
			n.notified = 0 // it is polled for again
		}
		t.doneSoon(func(m *owner.Machine) {
			wanted := mail
			if t.lease != n.lease || m.State() != owner.Owning {
				wanted = nil // the tenure that asked for it is over
			}
			n.checkMail(wanted, func() { m.MailRead(t.Task, mail, err) })
		})
	case owner.Resolve:
		t.resolve()
	case owner.Place:
		t.place()
	case owner.AbortChild:
		t.abortChild()
	case owner.Tool:
		t.runTool()
	default:
		t.callModel()
	}
}

func (t *activity) append() {
	n, c := t.node, t.node.cluster
	err := t.failure()
	if err == nil || c.chance(50) {
		switch refused := c.backend.Append(c.ctx, t.Commit.Request(t.lease)); {
		case refused != nil:
			c.require(errors.Is(refused, store.ErrFenced), "commits are appended in order")
			c.note(n.process, "has lost the lease")
			err, n.mayStop = refused, true
		case err != nil:
			c.note(n.process, "has its commit stored, but is told that it failed")
			fallthrough
		default:
			n.reachedStore(t)
		}
	} else {
		c.note(n.process, "fails to commit")
	}
	if !c.healed && c.chance(1) {
		c.note(n.process, "crashes before it hears of its commit")
		c.restart(n.process)
		return
	}
	t.doneSoon(func(m *owner.Machine) {
		n.heard(t, err)
		m.Appended(t.Task, err)
	})
}

func (t *activity) resolve() {
	n, c := t.node, t.node.cluster
	agent := owner.Agent{Concurrency: 1 + c.IntN(3), Checks: snapshot.Checks{Calls: c.chance(5), Stop: c.chance(3)}}
	if agent.Checks.Model = c.varied && c.chance(3); c.team != nil {
		agent.Checks = snapshot.Checks{} // each config has all that its agent wants
	}
	var err error
	if n.session != c.sessions[0] && n.parent == nil || !c.healed && c.chance(4) {
		err = errNotOurs
	}
	full := n.session == c.sessions[0] && !c.healed && c.chance(6) // its turn comes with a later sweep
	_, detached := t.Detached()
	t.done(func(m *owner.Machine) {
		awaited := m.Awaits(t.Task)
		keeps := n.placed && (detached || m.RunsDetached()) // a session keeps its place for detached calls
		full = full && !keeps
		if awaited {
			n.placed = !full
		}
		switch {
		case full:
			if n.noPlace = n.noPlace || awaited; awaited && detached {
				c.note(n.process, "has no place for a detached call")
			}
			m.NoPlace(t.Task)
		case m.Resolved(t.Task, agent, err):
			input, _ := owner.NextInput(m.Latest)
			n.agent, n.drives, n.name = agent, input.Run, input.Config.Agent
		case awaited && detached:
			if n.claims[t.ID], n.background = err, max(n.background, agent.Concurrency); err != nil {
				c.note(n.process, "is not the agent of a detached call")
			}
		}
	})
}

// place looks for a place for a run that gave its own up.
func (t *activity) place() {
	n, c := t.node, t.node.cluster
	full := !c.healed && c.chance(25)
	t.done(func(m *owner.Machine) {
		if m.Awaits(t.Task) {
			n.placed, n.noPlace = !full, n.noPlace || full
		}
		if full {
			c.note(n.process, "has no place after a wait")
			m.NoPlace(t.Task)
		} else {
			c.note(n.process, "finds a place after a wait")
			m.Placed(t.Task, nil)
		}
	})
}

// callModel streams a reply, writes a summary or answers a check.
func (t *activity) callModel() {
	n, c := t.node, t.node.cluster
	var sig signal.Signal
	switch e, invokes := t.effect.(effect.InvokeModel); {
	case invokes && c.healed:
		sig = signal.Fault{At: c.now, Ticket: e.Ticket} // which ends the run soon
	case t.cancelled && c.chance(50):
		sig = signal.Fault{At: c.now, Ticket: t.Ticket, Failure: snapshot.Failure{Message: cancelledText}}
	default:
		sig = c.work(&t.job)
	}
	if delta, ok := sig.(signal.Emission); ok {
		n.input(func(m *owner.Machine) {
			events, _ := m.Delta(t.Task, &delta, nil)
			n.checkEvents(events)
		})
		return
	}
	t.done(func(m *owner.Machine) { m.Done(t.Task, sig) })
}

const cancelledText = "context canceled"

func (t *activity) runTool() {
	n, c := t.node, t.node.cluster
	e, _ := t.effect.(effect.RunTool)
	var answer signal.Signal
	switch {
	case c.team == nil && isSubAgent(&e), c.team != nil && c.team.child(c.s, e.Call) != nil:
		t.runChild(&e)
		return
	case t.answered || t.cancelled && c.chance(50):
	case e.Tool.Steps && (t.pending != nil || c.chance(95)):
		t.runSteps(&e)
		return
	case c.chance(10):
		n.input(func(m *owner.Machine) { m.Progress(t.Task, c.text()) })
		return
	case !c.healed && e.Tool.Timeout > 0 && c.chance(10):
		t.answered, answer = true, signal.ToolSettled{At: c.now, Ticket: e.Ticket, Cut: true}
		n.input(func(m *owner.Machine) { m.Answer(t.Task, answer) })
		return
	case c.healed:
		answer = signal.ToolSettled{At: c.now, Ticket: e.Ticket}
	default:
		answer = c.settle(&e)
	}
	t.done(func(m *owner.Machine) { m.Done(t.Task, answer) })
}

// isSubAgent picks some calls to run a real session. A call that is run again after
// a crash is picked again.
func isSubAgent(e *effect.RunTool) bool {
	share := uint32(8)
	if e.Call.Index < 0 {
		share = 2
	}
	return e.Tool.Idempotent && !e.Tool.Steps && e.Caller.Nesting < 2 && hashOf(e)%share == 0
}

// runSteps does what a tool with steps does, a piece at a time.
func (t *activity) runSteps(e *effect.RunTool) {
	n, c := t.node, t.node.cluster
	if req := t.pending; req != nil {
		var step snapshot.CallStep
		err := req.Err
		if t.pending = nil; n.requests[req] != 0 {
			t.done(func(m *owner.Machine) { m.Done(t.Task, nil) }) // it was cancelled while it waited
			return
		} else if err == nil {
			step, err = n.machine.Recorded(t.Task, req.Signal)
		}
		if errors.Is(err, owner.ErrStopped) {
			if n.process.closing {
				c.note(n.process, "leaves a tool between two steps")
			}
			t.done(func(m *owner.Machine) {
				m.Unfinished(t.Task, err)
				m.Done(t.Task, signal.ToolSettled{At: c.now, Ticket: e.Ticket, Result: snapshot.Result{Outcome: snapshot.OutcomeError}})
			})
			return
		}
		if t.workflow.hear(&step); runsCode(&step) && step.Call.Stage == snapshot.StageRunning {
			n.checkCode(&step)
		}
	}
	sig := c.takeStep(&t.job, e, c.healed)
	if is[signal.ToolSettled](sig) {
		t.done(func(m *owner.Machine) { m.Done(t.Task, sig) })
		return
	}
	t.pending = &owner.Request{Signal: sig}
	n.input(func(m *owner.Machine) {
		m.Record(t.Task, t.pending)
		n.expect(t.pending)
	})
}

// blocked reports whether a task can only wait for a command or a sub-agent.
func (t *activity) blocked() bool {
	if t.cancelled {
		return false
	}
	if t.pending != nil && slices.ContainsFunc(t.node.cluster.nodes(), func(n *node) bool { return n.requests[t.pending] != 0 }) {
		return true
	}
	return t.started && t.child != nil && t.child.machine.State() != owner.Free && t.child.session.state.Run().Usage == t.reported()
}

// reported returns the usage that a call has reported of its sub-agent.
func (t *activity) reported() snapshot.Usage {
	progress, _ := t.pending.Signal.(signal.ChildProgress)
	return progress.Usage
}

// runChild does what a sub-agent's tool does, a piece at a time.
func (t *activity) runChild(e *effect.RunTool) {
	n, c := t.node, t.node.cluster
	if t.child == nil {
		t.child = c.node(n.process, c.session(fsm.ChildID(e.Caller.Session, e.Call)))
	}
	child, state := t.child, t.child.session.state
	finish := func(tell func(*owner.Machine)) {
		if child.parent == t {
			child.parent = nil
		}
		t.done(tell)
	}
	switch {
	case t.cancelled:
		if child.parent == t {
			child.stop()
		}
		finish(func(m *owner.Machine) { m.Done(t.Task, nil) })
	case t.pending == nil || t.started && state.Run().Usage != t.reported():
		t.pending = &owner.Request{Signal: signal.ChildProgress{At: c.now, Ticket: e.Ticket, Session: child.session.journal.Ref.Name, Usage: state.Run().Usage}}
		n.input(func(m *owner.Machine) {
			m.Command(t.pending)
			n.expect(t.pending)
		})
	case !t.started && t.pending.Err == nil && !n.process.closing:
		t.started, child.parent = true, t
		submit := signal.Submit{At: c.now, Blocks: snapshot.ListOf(snapshot.Text("Do it.")), Config: pick(c.dice, c.configs...)}
		if c.team != nil {
			submit.Config = c.team.child(n.machine.Latest, e.Call).Config
		}
		commands, err := fsm.ChildCommands(n.machine.Visible(), e.Ticket, state, submit)
		c.check(err)
		for _, sig := range append(commands, nil) {
			if req := c.send(n.process, child.session, sig, true); req != nil {
				reject, _ := errors.AsType[effect.Reject](req.Err)
				c.require(reject.Code != effect.Expired, "a decision that the parent took in time counts in its sub-agent")
			}
		}
	case t.started && state.Run().ID != "" && (!state.Phase().Active() || owner.Held(state)):
		answer := signal.ToolSettled{At: c.now, Ticket: e.Ticket}
		answer.Result, answer.Child = fsm.ChildResult(state)
		finish(func(m *owner.Machine) { m.Done(t.Task, answer) })
	default:
		n.mayStop = true
		finish(func(m *owner.Machine) {
			m.Unfinished(t.Task, errStop)
			m.Done(t.Task, signal.ToolSettled{At: c.now, Ticket: e.Ticket, Result: snapshot.Result{Text: cancelledText}})
		})
	}
}

func (t *activity) abortChild() {
	n, c := t.node, t.node.cluster
	t.quick = false
	var err error
	child := c.session(t.ID)
	switch sig := fsm.ChildAbort(t.parent, t.ID, child.state, c.now); {
	case sig == nil:
	case t.pending != nil && t.pending.Err != nil:
		err = t.pending.Err
	default:
		if t.pending = c.send(n.process, child, sig, true); t.pending != nil {
			return
		}
		err = errStop
	}
	t.done(func(m *owner.Machine) { m.ChildAborted(t.Task, err) })
}
