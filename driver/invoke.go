package driver

import (
	"context"
	"errors"
	"fmt"

	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
)

// maxReplyBytes stops a model that streams for ever.
const maxReplyBytes = 64 << 20

func (s *Session) invoke(ctx context.Context, t *tenure, e *effect.InvokeModel) {
	model, ok := s.modelFor(t, e.Request.Model.Name)
	if !ok {
		return
	}
	emission, size := signal.Emission{Ticket: e.Ticket}, 0
	end, err := s.loop.stream(ctx, model, &e.Request, func(delta snapshot.Delta) {
		if size > maxReplyBytes {
			return
		}
		if size += 1 + len(delta.Block.Text) + len(delta.Block.Data) + len(delta.Block.Provider.Data); size > maxReplyBytes {
			s.cutOff(t, e.Ticket)
			return
		}
		emission.Delta = delta
		s.emit(t, &emission)
	})
	if err != nil {
		s.answer(t, signal.Fault{At: now(), Ticket: e.Ticket, Failure: failureOf(err), Usage: end.Usage})
		return
	}
	s.answer(t, signal.StreamEnd{At: now(), Ticket: e.Ticket, Completion: end})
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
