package driver

import (
	"context"
	"errors"
	"fmt"

	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/internal/baton"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
)

// maxReplyBytes stops a model that streams for ever.
const maxReplyBytes = 64 << 20

// An invocation is one model call.
type invocation struct {
	session *Session
	tenure  *tenure
	ctx     context.Context
	asked   effect.Effect // an effect.InvokeModel, which is large

	size int // of the reply so far
}

// Do makes the call, and steps what comes of it.
func (in *invocation) Do(b *baton.Baton) {
	if answer := in.call(); answer != nil {
		in.session.answer(in.tenure, answer, b)
	}
}

func (in *invocation) call() signal.Signal {
	e := in.asked.(effect.InvokeModel) //nolint:forcetypeassert // nothing else is stored
	model, ok := in.session.modelFor(in.tenure, e.Request.Model.Name)
	if !ok {
		return nil
	}
	ticket := e.Ticket
	end, err := in.session.loop.stream(in.ctx, model, &e.Request, func(delta snapshot.Delta) {
		in.emit(&signal.Emission{Ticket: ticket, Delta: delta})
	})
	return endOf(e.Ticket, &end, err)
}

// endOf is apart from call, whose frame a waiting run holds.
func endOf(ticket snapshot.Ticket, end *snapshot.Completion, err error) signal.Signal {
	if err != nil {
		return signal.Fault{At: now(), Ticket: ticket, Failure: failureOf(err), Usage: end.Usage}
	}
	return signal.StreamEnd{At: now(), Ticket: ticket, Completion: *end}
}

func (in *invocation) emit(sig *signal.Emission) {
	if in.size > maxReplyBytes {
		return
	}
	block := &sig.Delta.Block
	if in.size += 1 + len(block.Text) + len(block.Data) + len(block.Provider.Data); in.size > maxReplyBytes {
		in.session.cutOff(in.tenure, sig.Ticket)
		return
	}
	in.session.emit(in.tenure, sig)
}

// cutOff ends a reply that is too long, and makes sure that its model stops.
func (s *Session) cutOff(t *tenure, ticket snapshot.Ticket) {
	s.mu.Lock()
	if _, receiving := s.latest.Receiving(); s.tenure == t && receiving == ticket {
		s.step(t, signal.Fault{At: now(), Ticket: ticket, Failure: snapshot.Failure{
			Kind: snapshot.FailurePermanent, Message: fmt.Sprintf("the reply is longer than %d MiB", maxReplyBytes>>20),
		}})
		t.stopWork()
	}
	s.mu.Unlock()
	s.advance()
}

// modelFor finds a model, or stops the tenure so that a process that has it can go on.
func (s *Session) modelFor(t *tenure, name string) (Model, bool) {
	model, err := s.loop.model(name)
	if err != nil {
		s.mu.Lock()
		s.stop(t, err)
		s.deliverAndUnlock()
	}
	return model, err == nil
}

// stream makes one model call. A panic in it is a failure like any other.
func (l *Loop) stream(ctx context.Context, model Model, req *snapshot.Request, emit func(snapshot.Delta)) (end snapshot.Completion, err error) {
	if l.opts.Observer != nil {
		var observed func(snapshot.Reply, snapshot.Completion, error)
		var seen snapshot.Snapshot
		ctx, observed = l.opts.Observer.Model(ctx, *req)
		defer func() { observed(seen.Reply(), end, err) }()
		pass := emit
		emit = func(delta snapshot.Delta) {
			seen = seen.Fold(delta)
			pass(delta)
		}
	}
	defer func() {
		if v := recover(); v != nil {
			err = fmt.Errorf("the model's driver panicked: %v", v)
		}
	}()
	return model.Stream(ctx, *req, emit)
}

func failureOf(err error) snapshot.Failure {
	if failure, ok := errors.AsType[snapshot.Failure](err); ok {
		return failure
	}
	return snapshot.Failure{Kind: snapshot.FailurePermanent, Message: err.Error()}
}
