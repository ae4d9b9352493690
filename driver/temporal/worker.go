package temporal

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"
	sdkworker "go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/effect"
)

const (
	beatsPerTimeout = 4

	// stickyTimeout is how long a wake waits for the worker that last had the
	// workflow, which may be gone, before it goes to any other.
	stickyTimeout = time.Second

	// farewell is how long a closed agent's activities have to tell Temporal so.
	farewell = 5 * time.Second
)

// An Option configures a worker.
type Option struct{ apply func(*worker) }

// HeartbeatTimeout sets how long a worker may be silent before its sessions
// move to another. The default is 10 seconds, and the least is one. A shorter
// one speeds up a takeover, but lets a brief stall cut a running tool short.
func HeartbeatTimeout(d time.Duration) Option { return Option{func(w *worker) { w.heartbeat = d }} }

// MaxSessions sets how many sessions the worker drives at once. The default is
// 200. Those that wait for a person or a timer do not count.
func MaxSessions(n int) Option { return Option{func(w *worker) { w.sessions = n }} }

// Grace sets how long a worker that is stopping waits for the model calls and
// tools under way. The default is 25 seconds.
func Grace(d time.Duration) Option { return Option{func(w *worker) { w.grace = d }} }

type worker struct {
	client client.Client
	agent  *pawl.Agent

	heartbeat, grace time.Duration
	sessions         int
}

func newWorker(c client.Client, agent *pawl.Agent, opts []Option) (*worker, error) {
	w := &worker{client: c, agent: agent, heartbeat: 10 * time.Second, grace: 25 * time.Second, sessions: 200}
	for _, opt := range opts {
		opt.apply(w)
	}
	switch {
	case agent == nil:
		return nil, errors.New("temporal: a worker needs an agent")
	case w.heartbeat < time.Second:
		return nil, fmt.Errorf("temporal: a heartbeat timeout of %v is too short; use at least 1s", w.heartbeat)
	case w.sessions < 1:
		return nil, fmt.Errorf("temporal: a worker cannot drive %d sessions at once; use at least 1", w.sessions)
	case w.grace < 0:
		return nil, fmt.Errorf("temporal: a grace period of %v is negative", w.grace)
	}
	return w, nil
}

// A registry is a Temporal worker, or the SDK's stand-in for one in tests.
type registry interface {
	RegisterWorkflowWithOptions(any, workflow.RegisterOptions)
	RegisterActivityWithOptions(any, activity.RegisterOptions)
}

func (w *worker) register(r registry) {
	r.RegisterWorkflowWithOptions(w.session, workflow.RegisterOptions{Name: workflowName})
	r.RegisterActivityWithOptions(w.drive, activity.RegisterOptions{Name: activityName})
}

// Work drives the cluster's sessions, of every namespace, until ctx ends. The
// agent must have the cluster's store and no handoff.
//
// When ctx ends, Work takes no more sessions and closes the agent: it starts no
// more tools, and each session moves to another worker once its model call or
// tools are done. It returns nil, unless Temporal refused the worker or the
// [Grace] period cut some work short.
func (c *Cluster) Work(ctx context.Context, agent *pawl.Agent, opts ...Option) error {
	w, err := newWorker(c.client, agent, opts)
	if err != nil {
		return err
	}
	fatal := make(chan error, 1)
	poller := sdkworker.New(c.client, c.queue, sdkworker.Options{
		MaxConcurrentActivityExecutionSize: w.sessions,
		StickyScheduleToStartTimeout:       stickyTimeout,
		WorkerStopTimeout:                  w.grace + farewell,
		OnFatalError: func(err error) {
			select {
			case fatal <- err:
			default:
			}
		},
	})
	w.register(poller)
	if err := poller.Start(); err != nil {
		return fmt.Errorf("temporal: cannot start a worker: %w", err)
	}
	select {
	case <-ctx.Done():
	case err = <-fatal:
		err = fmt.Errorf("temporal: the worker has failed: %w", err)
	}

	var stopping sync.WaitGroup
	defer stopping.Wait()
	stopping.Go(poller.Stop)
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), w.grace)
	defer cancel()
	if cut := agent.Close(grace); cut != nil {
		err = errors.Join(err, fmt.Errorf("temporal: work was still under way after %v, and is left to other workers: %w", w.grace, cut))
	}
	return err
}

// drive is the activity. It returns when the session next needs driving.
func (w *worker) drive(ctx context.Context, at address) (next time.Time, err error) {
	namespace, session, err := at.decode()
	if err != nil {
		return next, refuse(err)
	}
	ctx, stop := context.WithCancelCause(ctx)
	var beating sync.WaitGroup
	defer beating.Wait()
	defer stop(nil)
	beating.Go(func() { stop(w.beat(ctx)) })

	next, err = w.agent.In(namespace).Session(session).Drive(ctx)
	if errors.Is(err, effect.Invalid) {
		return next, refuse(err)
	}
	return next, err
}

func refuse(err error) error {
	return temporal.NewNonRetryableApplicationError(err.Error(), "invalid", nil)
}

// beat sends heartbeats until ctx ends or Temporal has given up on the activity.
//
// The SDK's own heartbeats end an activity after one slow call, which would cut
// every running tool short. Here a worker that cannot reach Temporal goes on,
// which is safe because the store fences it as soon as another takes over.
func (w *worker) beat(ctx context.Context) error {
	token := activity.GetInfo(ctx).TaskToken
	ticker := time.NewTicker(w.heartbeat / beatsPerTimeout)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-ticker.C:
		}
		call, cancel := context.WithTimeout(ctx, w.heartbeat)
		err := w.client.RecordActivityHeartbeat(call, token)
		cancel()
		if _, gone := errors.AsType[*serviceerror.NotFound](err); gone || temporal.IsCanceledError(err) {
			return fmt.Errorf("temporal: this worker no longer has the session: %w", err)
		}
	}
}
