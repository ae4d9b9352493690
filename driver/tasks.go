package driver

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"runtime"
	"slices"
	"time"

	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/fsm"
	"github.com/pawl/pawl/internal/journal"
	"github.com/pawl/pawl/internal/owner"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store"
)

// A session has no goroutine of its own. Whichever goroutine has something to tell
// the machine does so under the lock, and gets back a job. A goroutine that is free
// performs that job, and tells the machine the outcome in turn.

// saveInterval is how much of a partial reply a crash can lose.
const saveInterval = time.Second

// A job is a task of the machine's, with all that performing it needs. The zero
// job is none.
type job struct {
	task  *owner.Task
	ctx   context.Context
	lease *lease
	agent *Agent

	snap    snapshot.Snapshot // when the task began
	resumed bool              // see Claim
}

// brief reports whether a job is a step towards acknowledging a command, and is
// usually quick: the first try at an append, or finding a just submitted run's agent.
func (j job) brief() bool {
	return j.task != nil && (j.task.Kind == owner.Append && j.task.Delay == 0 || j.task.Kind == owner.Resolve && !j.resumed)
}

// call returns the id of the detached call whose agent a job is to find, if it is.
func (j job) call() string {
	if _, detached := j.task.Detached(); detached {
		return j.task.ID
	}
	return ""
}

// input tells the machine something, and does what the machine then has ready. It
// returns one job for the caller to perform, and starts a goroutine for each other.
// The caller must have the outbox delivered.
func (s *Session) input(what func(*owner.Machine)) (next job) {
	s.mu.Lock()
	defer s.mu.Unlock()
	t := time.Now()
	s.machine.SetClock(snapshot.TimeOf(t), t.Sub(s.loop.started))
	what(&s.machine)
	ready := s.machine.Ready()

	for _, event := range ready.Events {
		s.publish(event)
	}
	for _, task := range ready.Cancel { // first, so that a call cannot begin a sub-agent after its abort
		task.Cancel()
	}
	for _, task := range ready.Start {
		if next.task != nil {
			go s.work(next)
		}
		next = s.prepare(task)
	}
	for _, req := range ready.Acks {
		req.Done()
	}
	s.followUp(&ready)
	return next
}

// followUp does the rest of what is ready. The caller holds mu.
func (s *Session) followUp(ready *owner.Ready) {
	l, held := s.loop, s.lease
	if ready.Committed {
		l.relay.touch(s)
		s.showProgress()
	}
	if ready.SetAlarm {
		stopTimer(held.alarm)
		held.alarm = time.AfterFunc(ready.Alarm, func() { s.work(s.input((*owner.Machine).Alarm)) })
	}
	if ready.SetSave {
		held.save = time.AfterFunc(saveInterval, func() { s.work(s.input((*owner.Machine).Save)) })
	}
	for i := range ready.Orphans {
		if call := &ready.Orphans[i]; l.opts.Orphaned != nil {
			l.background(func(ctx context.Context) { l.opts.Orphaned(ctx, s.journal.Ref, *call) })
		}
	}
	for _, result := range ready.Late {
		created := s.machine.Committed.Session().Created
		l.background(func(ctx context.Context) { s.sendLate(ctx, result, created) })
	}
	if ready.Vacate {
		l.places.vacate(s.journal.Ref, held)
	}
	if ready.Ended != nil {
		s.endLease(ready.Ended)
	}
	if s.released != nil && s.machine.State() != owner.Releasing {
		close(s.released)
		s.released = nil
	}
}

// tell is input for a goroutine that has other things to do. The machine is told at
// once, and a new goroutine does what follows.
func (s *Session) tell(what func(*owner.Machine)) { go s.work(s.input(what)) }

// work performs a job and those that follow from it, and delivers the events
// between them. The store does not wait for a handler: a handler may be waiting
// for the store, and a run's lease is free by the time that its end is heard of.
func (s *Session) work(j job) {
	growStack(false)
	for j.task != nil {
		if task := j.task; task.Kind == owner.Work || task.Kind == owner.Tool {
			s.deliver()
			answer := s.answer(j)
			task.Cancel()
			j = s.input(func(m *owner.Machine) { m.Done(task, answer) })
			continue
		}
		// An append in memory is so quick that events can wait for it.
		if j.task.Kind != owner.Release && (s.loop.durable || !j.brief()) {
			s.deliverLater()
		}
		j = s.perform(j)
	}
	s.deliver()
}

// growStack gives a new goroutine the 16 KiB of stack that Step needs, at once. Go
// would otherwise get there by doubling, and copy every frame each time, which costs
// as much as a short run does. Entering the function is enough, so use is always false.
//
//go:noinline
func growStack(use bool) {
	if use {
		var frame [12 << 10]byte
		runtime.KeepAlive(&frame)
	}
}

// prepare makes a job of a task. The caller holds mu.
func (s *Session) prepare(task *owner.Task) job {
	held := s.lease
	j := job{task: task, ctx: s.loop.ctx, lease: held, agent: held.agent, snap: s.machine.Latest}
	switch task.Kind {
	case owner.Work, owner.Tool:
		if agent, detached := task.Detached(); detached {
			j.agent, _ = agent.Value.(*Agent)
			j.ctx, task.Cancel = context.WithCancel(s.detachedContext(j))
		} else {
			j.ctx, task.Cancel = context.WithCancel(s.runContext())
		}
	case owner.AbortChild:
		j.snap = s.machine.Committed
	case owner.Resolve:
		held.cancelResolve() // nobody waits for the last one any more
		if j.resumed = !slices.ContainsFunc(held.origins, func(o origin) bool { return o.run == task.ID }); j.resumed {
			j.ctx, held.stopResolve = context.WithCancel(j.ctx)
		}
	default:
	}
	return j
}

// perform performs a job that is not an effect of Step's, tells the machine its
// outcome, and returns the next job.
func (s *Session) perform(j job) job {
	task := j.task
	if task.Delay > 0 {
		_ = journal.Pause(j.ctx, task.Delay) // if the loop has closed, the task fails by itself
	}
	switch task.Kind {
	case owner.Append:
		err := s.loop.append(j.ctx, task.Commit.Request(j.lease.Lease))
		return s.input(func(m *owner.Machine) { m.Appended(task, err) })
	case owner.Release:
		err := s.release(j.lease.Lease, task.Force)
		return s.input(func(m *owner.Machine) { m.Released(task, err) })
	case owner.ReadMail:
		mail, err := s.inbox(j.ctx)
		return s.input(func(m *owner.Machine) { m.MailRead(task, mail, err) })
	case owner.Resolve:
		return s.findAgent(j)
	case owner.Place:
		placed, err := s.findPlace(j)
		if !placed && err == nil {
			return s.input(func(m *owner.Machine) { m.NoPlace(task) })
		}
		return s.input(func(m *owner.Machine) { m.Placed(task, err) })
	default: // owner.AbortChild
		err := s.loop.Session(store.Ref{Namespace: s.journal.Ref.Namespace, Name: task.ID}).abort(j.ctx, j.snap)
		return s.input(func(m *owner.Machine) { m.ChildAborted(task, err) })
	}
}

func (s *Session) findAgent(j job) job {
	if placed, err := s.findPlace(j); err != nil {
		return s.input(func(m *owner.Machine) { m.Resolved(j.task, owner.Agent{}, err) })
	} else if !placed {
		return s.input(func(m *owner.Machine) { m.NoPlace(j.task) })
	}
	agent, err := s.loop.resolve(j.ctx, &Claim{Ref: s.journal.Ref, Snapshot: j.snap, Call: j.call(), Resumed: j.resumed, ByServe: j.resumed && j.lease.swept})
	var known owner.Agent
	if err == nil {
		known = owner.Agent{Checks: agent.Checks, Concurrency: agent.Concurrency, Value: agent}
	}
	if err == nil && j.resumed && j.call() == "" && len(j.snap.Tickets()) > 0 {
		s.loop.log.Info("pawl: taking up a run", "session", s.journal.Ref.Name, "run", j.snap.Session().Run)
	}
	return s.input(func(m *owner.Machine) {
		if m.Resolved(j.task, known, err) {
			j.lease.agent = agent
		}
	})
}

// abort ends the run of a sub-agent's session for good.
func (s *Session) abort(ctx context.Context, parent snapshot.Snapshot) (err error) {
	// The end of its call stops the sub-agent too, which can come between a command
	// and its commit. So each is tried more than once.
	for range 5 {
		var child snapshot.Snapshot
		if child, err = s.Snapshot(ctx); err != nil {
			break
		}
		sig := fsm.ChildAbort(parent, s.journal.Ref.Name, child, now())
		if sig == nil {
			return s.abortChildren(ctx, child)
		}
		err = cmp.Or(s.send(ctx, sig, true), errors.New("it is still under way"))
	}
	s.loop.log.Warn("pawl: cannot abort a sub-agent yet", "session", s.journal.Ref.Name, "error", err)
	return err
}

// abortChildren aborts the sub-agents of an aborted one. Its own owner does that too, but
// may have been stopped with its call, and then nobody would wait for it.
func (s *Session) abortChildren(ctx context.Context, snap snapshot.Snapshot) (err error) {
	for _, id := range snap.ChildrenToAbort() {
		err = cmp.Or(s.loop.Session(store.Ref{Namespace: s.journal.Ref.Namespace, Name: id}).abort(ctx, snap), err)
	}
	return err
}

// publish adds an event to the outbox, and does what else follows from it. The
// caller holds mu.
func (s *Session) publish(event effect.Event) {
	s.outbox.add(event)
	switch e := event.(type) {
	case effect.Settled:
		s.endRun(&e.Run)
	case effect.Faulted:
		s.endRun(&e.Run)
	case effect.InputEnded:
		s.lease.takeOrigin(e.Run)
	case effect.ReplyDiscarded:
		s.log().Info("pawl: a model call failed", "session", s.journal.Ref.Name, "run", e.Run, "kind", e.Failure.Kind, "error", e.Failure)
	case effect.ToolProgress:
		if s.loop.relay != nil {
			s.progress = append(s.progress[max(len(s.progress)-maxProgress+1, 0):], e)
			s.loop.relay.touch(s)
		}
	}
}

func (s *Session) log() *slog.Logger {
	if agent := s.lease.agent; agent != nil && agent.Logger != nil {
		return agent.Logger
	}
	return s.loop.log
}
