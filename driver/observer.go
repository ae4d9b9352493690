package driver

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/pawl/pawl/dispatch"
	"github.com/pawl/pawl/internal/owner"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store"
)

// An Observer watches work being done, for tracing and metrics. Each method is
// called as the work begins. It returns the context to do it in, and a function
// that is called once when it ends. None of them may block or use the session.
type Observer interface {
	// Run sees one stretch of a run: from its start, or its resumption, until it
	// ends, can only wait, is stopped or is transferred. Its context is the parent
	// of the rest.
	Run(ctx context.Context, ref store.Ref, s snapshot.Snapshot) (context.Context, func(snapshot.Run))

	// Model sees one attempt at a reply, or at a piece of a summary, and then
	// as much of it as came.
	Model(ctx context.Context, req snapshot.Request) (context.Context, func(snapshot.Reply, snapshot.Completion, error))

	// Tool sees one call being run.
	Tool(ctx context.Context, req dispatch.Request) (context.Context, func(dispatch.Response, error))
}

// A TraceObserver is an [Observer] whose traces outlast a process.
type TraceObserver interface {
	Observer

	// Trace returns ctx's trace context, or "". That is stored with the input or
	// the decision that is being sent, where any process's observer finds it: in
	// [snapshot.Input] and [snapshot.Hold].
	Trace(ctx context.Context) string
}

// A DetachedObserver is an [Observer] that gives detached calls a parent context. They
// need one because they work outside any run that Observer.Run sees.
type DetachedObserver interface {
	Observer

	// Detached returns the context that Tool is given for a detached call, or for a
	// step of one that asks a sub-agent.
	Detached(ctx context.Context, ref store.Ref, s snapshot.Snapshot, call snapshot.Detached) context.Context
}

// A CommitObserver is an [Observer] that also watches the store.
type CommitObserver interface {
	Observer

	// Commit sees the end of one attempt to append to a session's journal.
	Commit(took time.Duration, err error)

	// Progress sees the session's run as each commit during a stretch leaves it. Its
	// context is the one that Run returned.
	Progress(ctx context.Context, run snapshot.Run)
}

// traced returns a submit or a decision with the sender's trace context, unless
// it has one.
func traced(ctx context.Context, observer TraceObserver, sig signal.Signal) signal.Signal {
	if submit, ok := owner.SubmitOf(sig); ok && submit.Trace == "" {
		submit.Trace = observer.Trace(ctx)
		return owner.WithSubmit(sig, submit)
	}
	if decision, ok := sig.(signal.Decide); ok && decision.Trace == "" {
		decision.Trace = observer.Trace(ctx)
		return decision
	}
	return sig
}

// append makes one attempt at a commit.
func (l *Loop) append(ctx context.Context, req store.AppendRequest) (err error) {
	if observer, ok := l.opts.Observer.(CommitObserver); ok {
		defer func(began time.Time) { observer.Commit(time.Since(began), err) }(time.Now())
	}
	return l.opts.Store.Append(ctx, req)
}

// An observedModel shows each of its calls to an observer.
type observedModel struct {
	Model
	observer Observer
}

var errPanicked = errors.New("it panicked")

func (m observedModel) Stream(ctx context.Context, req snapshot.Request, emit func(snapshot.Delta)) (end snapshot.Completion, err error) {
	var seen snapshot.Snapshot
	ctx, observed := m.observer.Model(ctx, req)
	err = errPanicked
	defer func() { observed(seen.Reply(), end, err) }()
	return m.Model.Stream(ctx, req, func(delta snapshot.Delta) {
		seen = seen.Fold(delta)
		emit(delta)
	})
}

// warnings passes warnings and errors to whatever the default logger is at the time.
type warnings struct{}

func (warnings) Enabled(ctx context.Context, level slog.Level) bool {
	return level >= slog.LevelWarn && slog.Default().Enabled(ctx, level)
}

func (warnings) Handle(ctx context.Context, r slog.Record) error {
	return slog.Default().Handler().Handle(ctx, r)
}

func (warnings) WithAttrs(attrs []slog.Attr) slog.Handler {
	return slog.Default().Handler().WithAttrs(attrs)
}

func (warnings) WithGroup(name string) slog.Handler { return slog.Default().Handler().WithGroup(name) }
