package temporal

import (
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"
)

const (
	// drivesPerRun bounds a workflow's history. Running workflows replay against
	// it, so a change needs workflow.GetVersion.
	drivesPerRun = 100

	// minPause keeps the workflow from spinning if Temporal's clock says that a
	// timer is due and the worker's does not.
	minPause = 250 * time.Millisecond

	// longestDrive only has to be given: it is heartbeats that detect a death.
	longestDrive = 365 * 24 * time.Hour
)

// session is the workflow. It drives the session, sleeps until its timer or a
// wake, and completes once it has neither.
//
// A command is stored before its wake is sent, so any drive that starts after
// a wake serves it. Each run starts with a drive, and Temporal does not let a
// run complete over a signal that it has not been shown, so no wake is lost.
func (w *worker) session(ctx workflow.Context, at address) error {
	ctx = workflow.WithActivityOptions(ctx, workflow.ActivityOptions{
		StartToCloseTimeout: longestDrive,
		HeartbeatTimeout:    w.heartbeat,
		RetryPolicy:         &temporal.RetryPolicy{InitialInterval: 100 * time.Millisecond, MaximumInterval: 5 * time.Second},
	})
	wakes := workflow.GetSignalChannel(ctx, signalName)
	for drives := 0; ; drives++ {
		for wakes.ReceiveAsync(nil) {
			continue
		}
		if drives == drivesPerRun || workflow.GetInfo(ctx).GetContinueAsNewSuggested() {
			return workflow.NewContinueAsNewError(ctx, workflowName, at)
		}
		var next time.Time
		if err := workflow.ExecuteActivity(ctx, activityName, at).Get(ctx, &next); err != nil {
			return err
		}
		switch {
		case wakes.Len() > 0:
		case next.IsZero():
			return nil
		default:
			if err := sleep(ctx, next, wakes); err != nil {
				return err
			}
		}
	}
}

// sleep waits until a time or a wake.
func sleep(ctx workflow.Context, until time.Time, wakes workflow.ReceiveChannel) error {
	timing, cancel := workflow.WithCancel(ctx)
	defer cancel()
	// Going round again is cheap, and a longer timer could overflow.
	pause := min(max(until.Sub(workflow.Now(ctx)), minPause), longestDrive)
	workflow.NewSelector(ctx).
		AddFuture(workflow.NewTimer(timing, pause), func(workflow.Future) {}).
		AddReceive(wakes, func(workflow.ReceiveChannel, bool) {}).
		Select(ctx)
	return ctx.Err()
}
