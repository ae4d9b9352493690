package main

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/cmd/pawl/internal/terminal"
	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/fsm"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store"
	"github.com/pawl/pawl/store/postgres"
)

const (
	// leaseTTL is shorter than a service's, because a person who resumes after
	// a crash has to wait it out.
	leaseTTL = 6 * time.Second

	// How long work may go on after a signal. A model call can be made again,
	// and a tool may not be.
	modelGrace, toolGrace = 2 * time.Second, 8 * time.Second

	standByInterval = 250 * time.Millisecond
)

// A foreground is one session, driven while the user watches.
type foreground struct {
	*app
	records
	flags   *agentFlags
	session *pawl.Session
	before  snapshot.Snapshot // the session as the command found it
	view    *terminal.View
	kit     *kit               // nil until equip
	keys    *terminal.Keyboard // nil unless there is a person to ask

	// stays says that the command goes on after Ctrl-C, so its agent must stay open.
	stays bool

	// revising says that the run which the agent must fit is to be replaced, not continued.
	revising bool

	// grants is the mode in which held calls are approved unasked.
	grants snapshot.Mode

	// others is the outcomes of the detached calls that another process was running
	// before this command began. It does not wait for those.
	others []string
}

// inForeground opens a session for do, and then closes all that do has opened.
// With no id the session is a new one.
func (a *app) inForeground(ctx context.Context, flags *agentFlags, id *string, do func(context.Context, *foreground) error) error {
	ctx, stop := interruptible(ctx)
	defer stop()
	f := &foreground{app: a, flags: flags}
	err := f.open(ctx, id)
	if err == nil {
		err = do(ctx, f)
	}
	return f.finish(ctx, err)
}

// finish closes all that is open, and returns the command's error.
func (f *foreground) finish(ctx context.Context, err error) error {
	if errors.Is(err, context.Canceled) {
		err = cmp.Or(context.Cause(ctx), err)
	}
	f.close(ctx)
	return err
}

func (f *foreground) open(ctx context.Context, id *string) error {
	backend, err := f.openStore(ctx, postgres.LeaseTTL(leaseTTL))
	if err != nil {
		return err
	}
	f.records = f.app.records(backend)
	if f.session = f.agent.NewSession(); id != nil {
		f.session = f.agent.Session(*id)
	}
	if f.before, err = f.session.Snapshot(ctx); err != nil && !errors.Is(err, pawl.ErrNotFound) {
		return err
	}
	if terminal.IsTerminal(f.stdin) && terminal.IsTerminal(f.stderr) {
		f.keys = terminal.NewKeyboard(f.stdin)
	}
	f.watch(terminal.Piped)
	return nil
}

// watch makes the view, which has the given pace where the answer is piped.
func (f *foreground) watch(pace terminal.Pace) {
	if f.json {
		pace = terminal.Never
	} else if terminal.IsTerminal(f.stdout) {
		pace = terminal.Live
	}
	f.view = terminal.New(f.stdout, f.stderr, pace, f.before.Session().Depth)
	if f.verbose {
		f.view.Verbose()
	}
}

// registerVerbose is for the commands that have a foreground.
func (a *app) registerVerbose(cmd *cobra.Command) {
	cmd.Flags().BoolVarP(&a.verbose, "verbose", "v", false, "also show the model's reasoning and the shell's output, on standard error")
}

// equip replaces the agent that only reads with one that has a model and tools.
func (f *foreground) equip(ctx context.Context, k *kit) error {
	_ = f.agent.Close(ctx) // it has done no work
	f.kit = k
	k.define()
	f.agent = k.agent(f.backend, quiet()).In(f.namespace)
	f.session = f.agent.Session(f.session.ID())
	f.session.Subscribe(f.view.Handle)
	f.warnOfMode()
	if _, err := f.session.Snapshot(ctx); !errors.Is(err, pawl.ErrNotFound) {
		return err
	}
	return nil
}

// close waits for the work under way, which may be on a run that another
// process queued. After a signal it waits only a little.
func (f *foreground) close(ctx context.Context) {
	if f.backend == nil {
		return
	}
	if f.view != nil {
		_ = f.view.End(snapshot.Turn{}) // any error has been reported
	}
	f.drain(ctx)
	if f.kit != nil {
		f.kit.close()
	}
	_ = f.backend.Close() // every commit is already durable
}

func (f *foreground) drain(ctx context.Context) {
	closing, cut := context.WithCancel(context.WithoutCancel(ctx))
	defer cut()
	defer context.AfterFunc(ctx, func() {
		grace := time.AfterFunc(toolGrace, cut)
		if snap, err := f.session.Snapshot(closing); err != nil || snap.Count(snapshot.StageRunning)+len(fsm.DetachedWork(snap)) == 0 {
			grace.Reset(modelGrace)
		}
	})()
	_ = f.agent.Close(closing) // what it cuts short stays resumable
}

// follow waits for a run, and has its held calls decided where it can. Ctrl-C
// aborts the run; SIGTERM leaves it resumable.
func (f *foreground) follow(ctx context.Context, run *pawl.Run) (result pawl.Result, err error) {
	for {
		if result, err = f.wait(ctx, run); !errors.Is(err, pawl.ErrHeld) || len(result.Pending) == 0 || heldApart(result) {
			break
		}
		if undecided := f.decide(ctx, result.Pending); undecided != nil {
			if !errors.Is(undecided, terminal.ErrLater) {
				err = undecided
			}
			break
		}
	}
	if ctx.Err() == nil || !errors.Is(err, context.Canceled) {
		return result, err
	}

	cause, after := context.Cause(ctx), context.WithoutCancel(ctx)
	if errors.Is(cause, errInterrupted) {
		switch err := run.Abort(after); {
		case err == nil:
			result, _ = run.Wait(after) // so that the view has seen the end
			return result, cause
		case !errors.Is(err, effect.Unknown):
			return result, err
		case f.stays:
			return result, cause
		}
	}
	f.view.Note("stopping; a second signal stops at once")
	f.drain(ctx)
	result, err = run.Result(after)
	if err == nil && result.Run.Phase == snapshot.Settled {
		return result, nil
	}
	return result, cause
}

// wait is Run.Wait that takes the session over if its owner goes away.
func (f *foreground) wait(ctx context.Context, run *pawl.Run) (pawl.Result, error) {
	waiting, stop := context.WithCancel(ctx)
	failed := make(chan error, 1)
	go func() {
		defer stop()
		failed <- f.standBy(waiting)
	}()
	result, err := run.Wait(waiting)
	stop()
	if why := <-failed; why != nil && errors.Is(err, context.Canceled) {
		err = why
	}
	return result, err
}

// standBy resumes the session whenever nobody drives it, until ctx ends.
func (f *foreground) standBy(ctx context.Context) error {
	// Another process may be standing by for a run that this one cannot drive.
	const patience = 20
	ticker := time.NewTicker(standByInterval)
	defer ticker.Stop()
	for misses := 0; ; {
		select {
		case <-ctx.Done():
			return nil
		case <-ticker.C:
		}
		snap, err := f.session.Snapshot(ctx)
		inputs := append(unfinished(snap), due(snap)...)
		if err != nil || len(inputs) == 0 {
			continue // Wait reports what matters
		}
		if err = f.fits(snap.Session(), inputs[0]); err == nil {
			_, err = f.session.Resume(ctx)
		} else if f.driven(ctx) {
			err = nil
		}
		if err == nil || errors.Is(err, store.ErrLeased) || errors.Is(err, store.ErrUnavailable) {
			misses = 0
		} else if misses++; misses == patience {
			return err
		}
	}
}

// driven reports whether some process has the session's lease.
func (f *foreground) driven(ctx context.Context) bool {
	lease, err := f.backend.Acquire(ctx, store.AcquireRequest{Ref: f.ref(f.session.ID())})
	if err == nil {
		_ = f.backend.Release(context.WithoutCancel(ctx), store.ReleaseRequest{Lease: lease, Force: true}) // or else it lapses
	}
	return errors.Is(err, store.ErrLeased)
}
