package driver

import (
	"context"
	"errors"
	"fmt"

	"github.com/pawl/pawl/dispatch"
	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/internal/calls"
	"github.com/pawl/pawl/internal/owner"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
)

// maxReplyBytes stops a model that streams for ever.
const maxReplyBytes = 64 << 20

var errLongReply = fmt.Errorf("the reply is longer than %d MiB", maxReplyBytes>>20)

// answer performs an effect and returns what came of it, or nil if nothing did.
func (s *Session) answer(j job) signal.Signal {
	if j.ctx.Err() != nil {
		return nil
	}
	switch j.task.Effect.(type) {
	case effect.InvokeModel:
		return s.invoke(j)
	case effect.RunTool:
		return calls.Run(j.ctx, j.task.Effect, &toolCall{s, j.task, j.agent})
	case effect.Compact:
		return s.compact(j)
	default:
		return s.check(j)
	}
}

// model finds a job's model. If the agent lacks it, the session stops, so that a
// process that has the model can go on.
func (s *Session) model(j job, name string, reviewed *reviewedModel) (Model, bool) {
	model, err := j.agent.model(name, j.task.Model)
	if err != nil {
		s.tell(func(m *owner.Machine) { m.Unfinished(j.task, err) })
	}
	if reviewed != nil { // first, so that an observer sees no more than a subscriber does
		reviewed.Model, model = model, reviewed
	}
	if j.agent.Observer != nil {
		model = observedModel{model, j.agent.Observer}
	}
	return model, err == nil
}

func (s *Session) invoke(j job) (answer signal.Signal) {
	defer failOnPanic(j.task, &answer)
	e, _ := j.task.Effect.(effect.InvokeModel)
	var reviewed *reviewedModel
	if j.agent.Review != nil {
		reviewed = &reviewedModel{agent: j.agent, ref: s.journal.Ref, snap: j.snap}
	}
	model, ok := s.model(j, e.Request.Model.Name, reviewed)
	if !ok {
		return nil
	}
	task, size := j.task, 0
	end, err := model.Stream(j.ctx, e.Request, func(delta snapshot.Delta) {
		if size > maxReplyBytes {
			return
		}
		if size += sizeOf(&delta); size > maxReplyBytes {
			s.cutOff(task)
			return
		}
		s.emit(task, &signal.Emission{Ticket: task.Ticket, Delta: delta})
	})
	if reviewed != nil && err == nil {
		return signal.StreamEnd{At: now(), Ticket: task.Ticket, Completion: end, Review: reviewed.review}
	}
	return endOfReply(task.Ticket, &end, err)
}

func sizeOf(d *snapshot.Delta) int {
	return 1 + len(d.Block.Text) + len(d.Block.Data) + len(d.Block.Provider.Data)
}

func endOfReply(ticket snapshot.Ticket, end *snapshot.Completion, err error) signal.Signal {
	if err != nil {
		return signal.Fault{At: now(), Ticket: ticket, Failure: failureOf(err), Usage: end.Usage}
	}
	return signal.StreamEnd{At: now(), Ticket: ticket, Completion: *end}
}

// emit steps one delta and publishes it, without waiting for the disk.
func (s *Session) emit(task *owner.Task, sig *signal.Emission) {
	s.mu.Lock()
	var ready bool
	s.outbox.events, ready = s.machine.Delta(task, sig, s.outbox.events)
	s.loop.relay.touch(s)
	events := s.outbox.take()
	s.mu.Unlock()
	s.publishAll(events)
	if ready {
		s.work(s.input(func(*owner.Machine) {}))
	}
}

// cutOff fails a reply that is too long, without waiting for its model to stop.
func (s *Session) cutOff(task *owner.Task) {
	answer := endOfReply(task.Ticket, &snapshot.Completion{}, errLongReply)
	s.tell(func(m *owner.Machine) { m.Answer(task, answer) })
	task.Cancel()
}

// failOnPanic is deferred around model calls. A panic in one is a failure like any other.
func failOnPanic(task *owner.Task, answer *signal.Signal) {
	if v := recover(); v != nil {
		*answer = endOfReply(task.Ticket, &snapshot.Completion{}, fmt.Errorf("the model's driver panicked: %v", v))
	}
}

func failureOf(err error) snapshot.Failure {
	if failure, ok := errors.AsType[snapshot.Failure](err); ok {
		return failure
	}
	return snapshot.Failure{Kind: snapshot.FailurePermanent, Message: err.Error()}
}

func (s *Session) compact(j job) (answer signal.Signal) {
	defer failOnPanic(j.task, &answer)
	e, _ := j.task.Effect.(effect.Compact)
	model, ok := s.model(j, e.Model.Name, nil)
	if !ok {
		return nil
	}
	done := signal.Compacted{Ticket: e.Ticket}
	var err error
	if read := j.agent.Notes; read != nil {
		if done.Notes, err = read(j.ctx, s.journal.Ref, e.Caller.Principal); err != nil {
			err = snapshot.Failure{Kind: snapshot.FailureTransient, Message: "cannot read the notes: " + err.Error()}
		}
	}
	if own := j.agent.Summarise; err == nil && own != nil {
		done.Summary, err = own(j.ctx, s.journal.Ref, e)
		done.Usage = noUsage
	} else if err == nil {
		done.Summary, done.Usage, err = summarise(j.ctx, model, &e)
	}
	if done.At = now(); err != nil {
		return endOfReply(e.Ticket, &snapshot.Completion{Usage: done.Usage}, err)
	}
	return done
}

func (s *Session) check(j job) signal.Signal {
	e, _ := j.task.Effect.(effect.Check)
	var answer signal.Checked
	if j.agent.Check != nil {
		answer = j.agent.Check(j.ctx, s.journal.Ref, e)
	}
	answer.At, answer.Ticket = now(), e.Ticket
	return answer
}

// A toolCall is a job that runs a tool. It is a calls.Job.
type toolCall struct {
	session *Session
	task    *owner.Task
	agent   *Agent
}

func (c *toolCall) Tool(ctx context.Context) (_ signal.ToolSettled, err error) {
	s, agent := c.session, c.agent
	e, _ := c.task.Effect.(effect.RunTool)
	if agent.Tools == nil {
		return signal.ToolSettled{}, fmt.Errorf("there is no tool named %q", e.Tool.Name)
	}
	req := dispatch.Request{Namespace: s.journal.Ref.Namespace, Caller: e.Caller, Tool: e.Tool, Call: e.Call, Progress: c.progress}
	req.ResultBytes, req.WholeBytes = e.ResultBytes, e.WholeBytes
	if e.Tool.Steps {
		req.Record = c.record
	}
	var res dispatch.Response
	if agent.Observer != nil {
		var observed func(dispatch.Response, error)
		ctx, observed = agent.Observer.Tool(ctx, req)
		err = errPanicked
		defer func() { observed(res, err) }()
	}
	res, err = agent.Tools.Run(ctx, req)
	if why := err; why != nil && e.Tool.Idempotent && errors.Is(why, ErrStopped) && ctx.Err() == nil {
		s.tell(func(m *owner.Machine) { m.Unfinished(c.task, why) })
	}
	return signal.ToolSettled{Result: res.Result, Question: res.Question, Resume: res.Resume, Child: res.Child, Load: res.Load, Waiting: res.Waiting}, err
}

func (c *toolCall) Cut(answer signal.Signal, exited bool) {
	c.session.tell(func(m *owner.Machine) {
		if m.Answer(c.task, answer); exited {
			m.Done(c.task, nil)
		}
	})
}

func (c *toolCall) progress(text string) {
	s := c.session
	if next := s.input(func(m *owner.Machine) { m.Progress(c.task, text) }); next.task != nil {
		go s.work(next)
	}
	s.deliver()
}

// record is the Record of a call's request.
func (c *toolCall) record(ctx context.Context, sig signal.Signal) (snapshot.CallStep, error) {
	s, done := c.session, make(chan struct{})
	req := &owner.Request{Signal: sig, Done: func() { close(done) }}
	s.tell(func(m *owner.Machine) { m.Record(c.task, req) })
	select {
	case <-done:
	case <-ctx.Done():
		return snapshot.CallStep{}, ctx.Err()
	}
	if req.Err != nil {
		return snapshot.CallStep{}, req.Err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.machine.Recorded(c.task, sig)
}

// sendLate puts on record a result that came after its run had ended, unless the
// session, which was created at the given time, has been deleted since.
func (s *Session) sendLate(ctx context.Context, result signal.Signal, created snapshot.Time) {
	snap, err := s.Snapshot(ctx)
	if err == nil && snap.Session().Created == created {
		err = s.send(ctx, result, false)
	}
	if err != nil {
		s.loop.log.Warn("pawl: cannot record a late result", "session", s.journal.Ref.Name, "error", err)
	}
}
