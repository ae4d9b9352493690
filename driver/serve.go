package driver

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/pawl/pawl/internal/journal"
	"github.com/pawl/pawl/store"
)

const (
	sweepInterval = time.Second
	sweepWidth    = 8 // sessions opened at once

	// A session that was handed off, or that this loop could not take on, is
	// left alone for this many sweeps.
	sweepsToWait = 10
)

// Serve picks up, in every namespace, the sessions that need an owner and have
// none: runs that a crash or a shutdown left, unread mail, and timers that are
// due, such as an approval's expiry. It looks once a second, until ctx ends or
// the loop is closed, and returns which it was.
func (l *Loop) Serve(ctx context.Context) error {
	ticker := time.NewTicker(sweepInterval)
	defer ticker.Stop()
	var waits map[store.Ref]int
	var last error // one that lasts is logged once
	for !l.closing.Load() {
		refs, err := l.unattended(ctx)
		if errors.Is(err, store.ErrClosed) {
			return err
		}
		if err != nil && ctx.Err() == nil && (last == nil || err.Error() != last.Error()) {
			l.log.Warn("pawl: cannot look everywhere for work", "error", err)
		}
		last = err
		waits = l.sweep(ctx, refs, waits)
		select {
		case <-ticker.C:
		case <-l.ctx.Done():
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return ErrClosed
}

func (l *Loop) unattended(ctx context.Context) ([]store.Ref, error) {
	due, err := journal.Due(ctx, l.opts.Store, now())
	mailed, mailErr := l.opts.Store.Inboxes(ctx)
	return append(due, mailed...), cmp.Or(err, mailErr)
}

// sweep attends to sessions. It takes and returns how many sweeps each should sit out.
func (l *Loop) sweep(ctx context.Context, refs []store.Ref, waits map[store.Ref]int) map[store.Ref]int {
	next := make(map[store.Ref]int, len(refs))
	var due []store.Ref
	for _, ref := range refs {
		if _, seen := next[ref]; !seen {
			if next[ref] = waits[ref] - 1; waits[ref] <= 0 {
				due = append(due, ref)
			}
		}
	}
	var mu sync.Mutex
	var all sync.WaitGroup
	slots := make(chan struct{}, sweepWidth)
	for _, ref := range due {
		slots <- struct{}{}
		all.Go(func() {
			defer func() { <-slots }()
			if !l.attend(ctx, ref) {
				mu.Lock()
				defer mu.Unlock()
				next[ref] = sweepsToWait
			}
		})
	}
	all.Wait()
	return next
}

// attend reports whether it is worth looking at the session again soon. A loop
// that hands work off does so as it gives the lease back, and so it leaves alone
// the sessions that a worker is driving.
func (l *Loop) attend(ctx context.Context, ref store.Ref) bool {
	s := l.Session(ref)
	if s.owned() {
		return true
	}
	cmd := command{swept: true}
	switch err := s.command(ctx, &cmd); {
	case errors.Is(err, store.ErrLeased) || errors.Is(err, ErrClosed) || ctx.Err() != nil:
		return l.opts.Handoff == nil
	case err != nil:
		l.log.Warn("pawl: cannot resume a session", "session", ref.Name, "error", err)
		return false
	case cmd.Stranded != nil:
		l.log.Info("pawl: leaving a session to another agent", "session", ref.Name, "reason", cmd.Stranded)
	}
	return l.opts.Handoff == nil && cmd.Stranded == nil
}

func (l *Loop) handOff(ctx context.Context, ref store.Ref) {
	if err := l.opts.Handoff(ctx, ref); err != nil && ctx.Err() == nil {
		l.log.Warn("pawl: cannot hand a session off", "session", ref.Name, "error", err)
	}
}
