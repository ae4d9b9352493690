package temporal

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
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
	"github.com/pawl/pawl/store"
)

const (
	beatsPerTimeout = 4

	// stickyTimeout is how long a wake waits for the worker that last had the
	// workflow, which may be gone, before it goes to any other.
	stickyTimeout = time.Second

	// leasePause is the time between two tries for a session that another
	// process has.
	leasePause = 500 * time.Millisecond

	// farewell is how long a closed agent's activities have to tell Temporal so.
	farewell = 5 * time.Second
)

// An Option configures a worker.
type Option struct{ apply func(*worker) }

// HeartbeatTimeout sets how long a worker may be silent before Temporal offers
// its sessions to another. The default is 10 seconds, and the least is one. They
// move once their leases in the store have expired too, so for a quicker
// takeover shorten postgres.LeaseTTL as well.
func HeartbeatTimeout(d time.Duration) Option { return Option{func(w *worker) { w.heartbeat = d }} }

// MaxSessions sets how many sessions the worker drives at once. The default is
// 200. Those that only wait, for a person, a time or a webhook, do not count.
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
//
// Temporal decides where a session is tried, and the store's lease decides who
// has it. Temporal times an activity out when it misses heartbeats, as it does
// through an outage of its own. So that is no reason to stop driving, and the
// retry does not take the session from an owner whose lease is live.
func (w *worker) drive(ctx context.Context, at address) (next time.Time, err error) {
	namespace, id, err := at.decode()
	if err != nil {
		return next, refuse(err)
	}
	ctx, stop := context.WithCancelCause(ctx)
	forgotten := make(chan struct{})
	var beating sync.WaitGroup
	defer beating.Wait()
	defer stop(nil)
	beating.Go(func() {
		if err := w.beat(ctx); temporal.IsCanceledError(err) {
			stop(fmt.Errorf("temporal: the session's workflow was cancelled: %w", err))
		} else if err != nil {
			close(forgotten)
		}
	})

	session := w.agent.In(namespace).Session(id)
	if err = take(ctx, session, forgotten); err == nil {
		next, err = session.Drive(ctx)
	}
	switch {
	case errors.Is(err, effect.Invalid):
		return next, refuse(err)
	case errors.Is(err, pawl.ErrStranded):
		// Another worker, or the next deploy, may have the run's agent.
		return next, temporal.NewApplicationErrorWithOptions(err.Error(), "stranded", temporal.ApplicationErrorOptions{NextRetryDelay: strandedPause()})
	default:
		return next, err
	}
}

// strandedPause returns the time before a run that this worker cannot drive is offered
// again. It is random because Temporal serves its workers in turn: runs that came back
// in the same order each time could reach the same wrong workers for ever.
func strandedPause() time.Duration { return time.Second + rand.N(2*time.Second) }

// take sets a session going in this process, once no other has its lease. It
// gives up if Temporal has forgotten the activity, since another then waits too.
func take(ctx context.Context, session *pawl.Session, forgotten <-chan struct{}) error {
	for {
		_, err := session.Resume(ctx)
		if errors.Is(err, pawl.ErrNotFound) {
			return nil // it has no run to disturb, but may have mail
		} else if !errors.Is(err, store.ErrLeased) {
			return err
		}
		select {
		case <-time.After(leasePause):
		case <-forgotten:
			return err
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

func refuse(err error) error {
	return temporal.NewNonRetryableApplicationError(err.Error(), "invalid", nil)
}

// beat sends heartbeats until ctx ends, or Temporal answers that the activity is
// cancelled or unknown. The SDK's own heartbeats end an activity after one slow
// call, which would cut every running tool short.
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
			return err
		}
	}
}
