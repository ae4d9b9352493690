package driver

import (
	"context"
	"errors"
	"fmt"

	"github.com/pawl/pawl/dispatch"
	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/internal/baton"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
)

// A toolHost joins a scheduler to its session. Once the session has dropped
// that scheduler, what it reports is ignored: its calls were cut short by a
// stop, and it is for recovery to say what became of them.
type toolHost struct {
	session   *Session
	scheduler *dispatch.Scheduler
	run       func(context.Context, *baton.Baton, []effect.Effect) (started bool)
}

func (s *Session) toolHost() *toolHost {
	if s.tools == nil {
		h := &toolHost{session: s}
		h.scheduler = dispatch.NewScheduler(h, s.loop.opts.Concurrency, nil)
		s.tools = h
	}
	return s.tools
}

// Join lets the session and its scheduler hand their goroutines to each other.
func (h *toolHost) Join(run func(context.Context, *baton.Baton, []effect.Effect) bool) func(*baton.Baton, []signal.Signal) []snapshot.Ticket {
	h.run = run
	return h.report
}

// report commits the scheduler's signals. A tool runs only if its start is on
// record and still stands.
func (h *toolHost) report(b *baton.Baton, signals []signal.Signal) (refused []snapshot.Ticket) {
	s := h.session
	s.mu.Lock()
	t, current := s.tenure, s.tools == h
	if current && t != nil {
		t.free = b
	}
	for _, sig := range signals {
		_, start := sig.(signal.ToolStarted)
		_, result := sig.(signal.ToolSettled)
		switch {
		case !current || start && s.draining():
		case t != nil:
			s.step(t, sig)
		case result:
			s.loop.errand(func(ctx context.Context) { h.sendLate(ctx, sig) })
		}
	}
	committed := current && t != nil && s.commit(t) == nil && s.tenure == t
	if current && t != nil {
		t.free = nil
	}
	for _, sig := range signals {
		if start, ok := sig.(signal.ToolStarted); ok {
			if call, _ := s.latest.Call(start.Ticket); !committed || call.Stage != snapshot.StageRunning {
				refused = append(refused, start.Ticket)
			}
		}
	}
	s.advanceAndUnlock(nil)
	return refused
}

// sendLate puts on record a result that came after its run had ended, unless
// the session has been deleted since.
func (h *toolHost) sendLate(ctx context.Context, result signal.Signal) {
	s := h.session
	err := s.catchUp(ctx)
	s.mu.Lock()
	current := s.tools == h
	s.mu.Unlock()
	if err == nil && current {
		err = s.Send(ctx, result)
	}
	if err != nil {
		s.loop.log.Warn("pawl: cannot record a late result", "session", s.journal.Ref.Name, "error", err)
	}
}

// Run runs one call for the scheduler.
func (h *toolHost) Run(ctx context.Context, req dispatch.Request) (res dispatch.Response, err error) {
	s := h.session
	opts := &s.loop.opts
	if opts.Tools == nil {
		return res, fmt.Errorf("there is no tool named %q", req.Tool.Name)
	}
	req.Namespace = s.journal.Ref.Namespace
	if opts.Observer != nil {
		var observed func(dispatch.Response, error)
		ctx, observed = opts.Observer.Tool(ctx, req)
		err = errPanicked
		defer func() { observed(res, err) }()
	}
	res, err = opts.Tools.Run(ctx, req)
	if err != nil && req.Tool.Idempotent && errors.Is(err, ErrStopped) && ctx.Err() == nil {
		s.mu.Lock()
		switch t := s.tenure; {
		case s.tools != h || t == nil:
		case s.draining():
			// The other calls keep their grace. This one stays running, for recovery.
			t.left++
			h.scheduler.Cancel(req.Call.Ticket)
			err = errors.Join(err, ctx.Err())
		default:
			s.stop(t, err)
		}
		s.mu.Unlock()
		s.advance()
	}
	return res, err
}

var errPanicked = errors.New("the tool panicked")
